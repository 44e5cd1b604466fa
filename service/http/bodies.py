"""The request bodies of the POST routes."""

from pydantic import BaseModel, ConfigDict, Field

from service.http.fields import (
    Direction,
    Headway,
    Id,
    Lateness,
    OptionalId,
    Rate,
    Riders,
    ServiceDate,
    StartTime,
    StopSequence,
    Target,
    Time,
)
from unbunch.client import MAX_BATCH
from unbunch.control.events import EventType, Situation, StopEvent
from unbunch.dispatch.commands import Command, CommandType

MAX_BODY_BYTES = 2 * 1024 * 1024


class Body(BaseModel):
    # Strict, or `true` would be a load of 1. A misspelt field must not pass for an absent one.
    model_config = ConfigDict(
        strict=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


class Event(Body):
    """A bus at a stop. Name the run by trip or route, and the stop by id, sequence or both."""

    type: EventType
    """`arrival`: has reached the stop. `ready`: boarding is over. `departure`: has left."""
    time: Time
    """ISO 8601 with an offset, or POSIX seconds."""
    vehicle_id: Id
    trip_id: OptionalId = None
    route_id: OptionalId = None
    direction_id: Direction | None = None
    start_time: StartTime | None = None
    """H:MM:SS. Tells apart the runs of a `frequencies.txt` trip."""
    stop_id: OptionalId = None
    stop_sequence: StopSequence | None = None
    """As in the feed's `stop_times.txt`."""
    load: float | None = None
    """Riders aboard. An impossible count is treated as unknown."""
    waiting: float | None = None
    """Riders waiting at the stop."""
    service_date: ServiceDate | None = None
    event_id: OptionalId = None
    """An event with an id seen before gets its first answer again."""
    system_waiting: Riders | None = None
    """Riders waiting in the whole system. Only H2O+ actors read it."""
    system_aboard: Riders | None = None


class EventBatch(Body):
    events: list[Event] = Field(max_length=MAX_BATCH)
    simulation_id: Id | None = None
    """Gives the request a fleet of its own. Only with `--clock events`."""

    def stop_events(self) -> list[StopEvent]:
        return [StopEvent(**vars(event)) for event in self.events]


class Observation(Body):
    """A bus ready to leave, described by a caller who has their own headways."""

    forward_headway_s: Headway | None
    """Since the leader left. Null: no such bus."""
    backward_headway_s: Headway | None
    """Until the follower comes. Null: no such bus."""
    forward_target_s: Target
    backward_target_s: Target
    load: float
    capacity: float = Field(ge=1, le=10_000)
    arrival_rate: Rate
    """Riders a second at this stop."""
    day_fraction: float = Field(ge=0, le=1)
    """The elapsed share of the route's service day."""
    route_id: OptionalId = None
    direction_id: Direction | None = None
    stop_id: OptionalId = None
    vehicle_id: OptionalId = None
    waiting: float | None = Field(None, ge=0, le=100_000)
    lateness_s: Lateness | None = None
    """Behind the timetable; negative when early."""
    downstream_rate: Rate | None = None
    """Riders a second at the trip's later stops together."""
    useful_forward_s: Headway | None = None
    """The gap to any bus ahead that these riders could take, where routes share stops."""
    useful_backward_s: Headway | None = None
    dwell_s: Headway | None = None
    """The time that boarding and alighting took."""
    system_waiting: Riders | None = None
    """Riders waiting in the whole system. Only H2O+ actors read it."""
    system_aboard: Riders | None = None


class ObservationBatch(Body):
    observations: list[Observation] = Field(max_length=MAX_BATCH)

    def situations(self) -> list[Situation]:
        return [Situation(**vars(observation)) for observation in self.observations]


class CommandBody(Body):
    """A dispatcher's command. It takes only the fields that name what it is about."""

    type: CommandType
    route_id: Id | None = None
    """For a pause or shadow mode. Without it, every route."""
    trip_id: Id | None = None
    service_date: ServiceDate | None = None
    """Without it, the trip's next run, or one that was due to end in the last two hours."""
    start_time: StartTime | None = None
    """Needed for a `frequencies.txt` trip."""
    vehicle_id: Id | None = None
    simulation_id: Id | None = None

    def command(self) -> Command:
        return Command(**{name: value for name, value in self if name != "simulation_id"})
