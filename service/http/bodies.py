"""The request bodies of the POST routes."""

from typing import Annotated, NotRequired

from pydantic import BaseModel, ConfigDict, Field, with_config
from typing_extensions import TypedDict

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

# Strict, or `true` would be a load of 1. A misspelt field must not pass for an absent one.
_STRICT = ConfigDict(
    strict=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
)


class Body(BaseModel):
    model_config = _STRICT


# Items are dicts, which validate in half the time of a model.
@with_config(_STRICT)
class Event(TypedDict):
    """A bus at a stop. Name the run by trip or route, and the stop by id, sequence or both."""

    type: EventType
    """`arrival`: has reached the stop. `ready`: boarding is over. `departure`: has left."""
    time: Time
    """ISO 8601 with an offset, or POSIX seconds."""
    vehicle_id: Id
    trip_id: NotRequired[OptionalId]
    route_id: NotRequired[OptionalId]
    direction_id: NotRequired[Direction | None]
    start_time: NotRequired[StartTime | None]
    """H:MM:SS. Tells apart the runs of a `frequencies.txt` trip."""
    stop_id: NotRequired[OptionalId]
    stop_sequence: NotRequired[StopSequence | None]
    """As in the feed's `stop_times.txt`."""
    load: NotRequired[float | None]
    """Riders aboard. An impossible count is treated as unknown."""
    waiting: NotRequired[float | None]
    """Riders waiting at the stop."""
    service_date: NotRequired[ServiceDate | None]
    event_id: NotRequired[OptionalId]
    """An event with an id seen before gets its first answer again."""
    system_waiting: NotRequired[Riders | None]
    """Riders waiting in the whole system. Only H2O+ actors read it."""
    system_aboard: NotRequired[Riders | None]


class EventBatch(Body):
    events: list[Event] = Field(max_length=MAX_BATCH)
    simulation_id: Id | None = None
    """Gives the request a fleet of its own. Only with `--clock events`."""

    def stop_events(self) -> list[StopEvent]:
        return [StopEvent(**event) for event in self.events]


@with_config(_STRICT)
class Observation(TypedDict):
    """A bus ready to leave, described by a caller who has their own headways."""

    forward_headway_s: Headway | None
    """Since the leader left. Null: no such bus."""
    backward_headway_s: Headway | None
    """Until the follower comes. Null: no such bus."""
    forward_target_s: Target
    backward_target_s: Target
    load: float
    capacity: Annotated[float, Field(ge=1, le=10_000)]
    arrival_rate: Rate
    """Riders a second at this stop."""
    day_fraction: Annotated[float, Field(ge=0, le=1)]
    """The elapsed share of the route's service day."""
    route_id: NotRequired[OptionalId]
    direction_id: NotRequired[Direction | None]
    stop_id: NotRequired[OptionalId]
    vehicle_id: NotRequired[OptionalId]
    waiting: NotRequired[Annotated[float, Field(ge=0, le=100_000)] | None]
    lateness_s: NotRequired[Lateness | None]
    """Behind the timetable; negative when early."""
    downstream_rate: NotRequired[Rate | None]
    """Riders a second at the trip's later stops together."""
    useful_forward_s: NotRequired[Headway | None]
    """The gap to any bus ahead that these riders could take, where routes share stops."""
    useful_backward_s: NotRequired[Headway | None]
    dwell_s: NotRequired[Headway | None]
    """The time that boarding and alighting took."""
    system_waiting: NotRequired[Riders | None]
    """Riders waiting in the whole system. Only H2O+ actors read it."""
    system_aboard: NotRequired[Riders | None]


class ObservationBatch(Body):
    observations: list[Observation] = Field(max_length=MAX_BATCH)

    def situations(self) -> list[Situation]:
        return [Situation(**observation) for observation in self.observations]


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
