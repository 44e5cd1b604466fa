"""What an AVL system tells the controller."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NamedTuple

from unbunch.core.tables import ARRIVAL, DEPARTURE, READY

EventType = Literal["arrival", "ready", "departure"]
KINDS: dict[EventType, int] = {"arrival": ARRIVAL, "ready": READY, "departure": DEPARTURE}
EVENT_TYPES = {kind: type_ for type_, kind in KINDS.items()}


class FeedHints(NamedTuple):
    """What a feed of positions shows of an event, beyond what an AVL system would report."""

    extra: bool = False
    """The run is not in the timetable, so it takes no scheduled run's place."""
    full: bool = False
    """Nobody more can board, whatever the estimate of the load."""
    former_vehicle_id: str | None = None
    """What the bus was called until lately."""
    other_event_id: str | None = None
    """The id that another replica may have given the same passage."""


# Read-only, but not frozen: such a dataclass takes five times as long to make.
@dataclass(slots=True, unsafe_hash=True)
class StopEvent:
    """A bus at a stop.

    Name the run by `trip_id`, or by `route_id` with an optional `direction_id` and `start_time`.
    Name the stop by `stop_id`, `stop_sequence` or both.
    """

    type: EventType
    time: float
    """POSIX seconds."""
    vehicle_id: str
    trip_id: str | None = None
    route_id: str | None = None
    direction_id: int | None = None
    start_time: str | None = None
    """H:MM:SS of the service day. Names a run of a `frequencies.txt` trip, or of the route."""
    stop_id: str | None = None
    stop_sequence: int | None = None
    load: float | None = None
    """Riders aboard: before anyone alights on `arrival`, and after boarding otherwise."""
    waiting: float | None = None
    service_date: date | None = None
    event_id: str | None = None
    system_waiting: float | None = None
    """Riders in the whole system, which only a batch actor reads."""
    system_aboard: float | None = None
    interpolated_over_s: float | None = field(default=None, compare=False)
    """For a time that was worked out from positions: how far apart their two reports were."""
    hints: FeedHints | None = field(default=None, compare=False)


@dataclass(slots=True, unsafe_hash=True)
class Situation:
    """A bus ready to leave, described by a caller who has their own headways."""

    forward_headway_s: float | None
    """None: no such bus."""
    backward_headway_s: float | None
    forward_target_s: float
    backward_target_s: float
    load: float
    capacity: float
    arrival_rate: float
    """Riders a second at this stop."""
    day_fraction: float
    route_id: str | None = None
    direction_id: int | None = None
    stop_id: str | None = None
    vehicle_id: str | None = None
    waiting: float | None = None
    lateness_s: float | None = None
    downstream_rate: float | None = None
    """Riders a second at the trip's later stops together."""
    useful_forward_s: float | None = None
    """Gaps to any bus that this bus's riders could take, where routes share stops."""
    useful_backward_s: float | None = None
    dwell_s: float | None = None
    system_waiting: float | None = None
    """Riders in the whole system, which only a batch actor reads."""
    system_aboard: float | None = None
