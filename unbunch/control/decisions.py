"""What the controller answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from typing import NamedTuple, Self

from unbunch.control.events import StopEvent
from unbunch.control.hold_checks import Stay


class OpenEnum(StrEnum):
    """Any word is a value, so that a new limit, or a newer service, can name what is not listed."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        if not (isinstance(value, str) and value.isidentifier()):
            return None
        member = str.__new__(cls, value)
        member._name_, member._value_ = value.upper(), value
        return member

    def __reduce_ex__(self, protocol: object) -> tuple[type[Self], tuple[str]]:
        """By value. Debian 12's Python pickles by name, which only listed values have."""
        return type(self), (self.value,)


class Status(OpenEnum):
    ADVISED = "advised"
    """The hold may be 0."""
    SKIPPED = "skipped"
    """Understood, but no advice applies."""
    REJECTED = "rejected"
    """Not usable. The fleet's state is untouched."""


class Reason(OpenEnum):
    """Advice that a limit has settled has that limit's name, whether or not it is listed here."""

    # Advised
    POLICY = "policy"
    """The model's own answer, after calibration."""
    RESERVE = "reserve"
    """The completion reserve raised the hold."""
    FALLBACK = "fallback"
    """The actor failed or gave a non-finite value, so the welfare rule answered."""
    MAX_HOLD = "max_hold"
    """Shortened, so that the whole visit stays within the longest hold."""
    INFREQUENT = "infrequent"
    """No hold: buses are so far apart here that riders go by the timetable."""
    MAX_STOP_HOLD = "max_stop_hold"
    """Shortened by the route's limit of that name, as are the next three."""
    MAX_TRIP_HOLD = "max_trip_hold"
    MAX_LATENESS = "max_lateness"
    MIN_LAYOVER = "min_layover"
    MIN_HOLD = "min_hold"
    """No hold, since it would be too short to be worth giving."""
    FULL_BUS = "full_bus"
    LAST_BUS = "last_bus"
    TIMETABLE = "timetable"
    """Riders go by the timetable, so the bus is held only until it is on time."""
    UNHEARD_BUSES = "unheard_buses"
    """Shortened, since buses that do not report may be filling the gaps."""
    EARLY_DEPARTURE = "early_departure"
    DISPATCHER = "dispatcher"
    """A dispatcher's own hold, which takes the place of the model's."""
    # Skipped
    LAST_STOP = "last_stop"
    NOT_CONTROL_STOP = "not_control_stop"
    STALE = "stale"
    """Too old to act on."""
    OUT_OF_ORDER = "out_of_order"
    """The bus has since reported from further on."""
    OUTSIDE_HOURS = "outside_hours"
    PAUSED = "paused"
    SHADOW = "shadow"
    """The advice was computed and recorded, but is not issued."""
    TRIP_CANCELLED = "trip_cancelled"
    VEHICLE_OUT = "vehicle_out"
    STOP_CLOSED = "stop_closed"
    REASSIGNED = "reassigned"
    # Rejected
    UNKNOWN_TRIP = "unknown_trip"
    UNKNOWN_ROUTE = "unknown_route"
    UNKNOWN_STOP = "unknown_stop"
    """Not in the network, not on this trip, or `stop_id` and `stop_sequence` disagree."""
    AMBIGUOUS_STOP = "ambiguous_stop"
    TIME_FAR_FROM_CLOCK = "time_far_from_clock"
    FLEET_FULL = "fleet_full"
    """The limit on tracked vehicles is reached."""


class Reported(NamedTuple):
    """The stop visit that an event was matched to."""

    service_date: date
    trip_id: str
    start_s: int | None
    """In the service day, for a run of a frequency trip or one that is not in the timetable."""
    stop_id: str
    stop_sequence: int


class Wait(NamedTuple):
    """A time before which the bus may not leave, whatever the model says."""

    name: str
    until: float


@dataclass(slots=True, unsafe_hash=True)
class Decision:
    """Treat it as read-only. A frozen dataclass takes five times as long to make."""

    status: Status
    reason: Reason
    model: str
    vehicle_id: str | None = None
    route_id: str | None = None
    """Always one of the network's own ids."""
    stop_id: str | None = None
    """The stop that the advice is for: after a `departure`, the next control stop."""
    stop_sequence: int | None = None
    provisional: bool = False
    hold_s: float = 0.0
    depart_at: float | None = None
    """POSIX seconds. This is what the driver follows."""
    proposal_s: float | None = None
    calibrated_s: float | None = None
    reserve: bool = False
    forward_headway_s: float | None = None
    backward_headway_s: float | None = None
    forward_target_s: float | None = None
    backward_target_s: float | None = None
    detail: str | None = None
    """Why an event was not advised, in words."""
    neutral_embedding: bool = False
    """The model reads stop embeddings, and this stop has none."""
    repeat: bool = False
    """The event was seen before, and this is its first answer again."""
    shadow_hold_s: float | None = None
    """What shadow mode would have advised, and why."""
    shadow_reason: Reason | None = None
    followed: bool | None = field(default=None, compare=False)
    """For a departure after a hold: whether the bus stood for half of it, for whatever cause."""
    reported: Reported | None = field(default=None, compare=False)
    adjusted_by: str | None = None
    """The guard, limit or wait that changed the advice. New names may be added."""
    leader_assumed: bool = False
    """The forward headway allows for a scheduled trip that has not been heard from."""
    follower_assumed: bool = False
    revised: tuple["Decision", ...] | None = None
    """New advice for waiting buses whose gaps this event changed."""
    wait: Wait | None = field(default=None, compare=False)
    next_trip_id: str | None = None
    """Set when the advice, with its route and stop, is for the start of the bus's next trip."""
    ready_at: float | None = field(default=None, compare=False)
    """When the bus could leave with no advice. It is kept when the advice is withheld."""
    stay: Stay | None = field(default=None, compare=False)
    """For a departure from a stop at which the model was asked. Compliance is measured from it."""
    limited_by: str | None = field(default=None, compare=False)
    """Only in journals of 0.1.0, whose `reason` did not name every limit. It keeps their place."""


Advisor = Callable[[Sequence[StopEvent]], Sequence[Decision]]
"""Answers one instant's events, in order: the `handle` of a controller or of a service client."""


WHY_SKIPPED = {
    Reason.LAST_STOP: "the trip has no stop left to hold at",
    Reason.NOT_CONTROL_STOP: "there is no control stop to advise for",
    Reason.STALE: "the report is too old to act on",
    Reason.OUT_OF_ORDER: "the bus has already reported from further on",
    Reason.OUTSIDE_HOURS: "this route is not held at this time of day",
    Reason.PAUSED: "a dispatcher has paused holding",
    Reason.SHADOW: "in shadow mode, advice is recorded and not issued",
    Reason.TRIP_CANCELLED: "this trip is cancelled",
    Reason.VEHICLE_OUT: "a dispatcher has taken this vehicle out of service",
    Reason.STOP_CLOSED: "this stop is closed",
    Reason.REASSIGNED: "a dispatcher has assigned this vehicle to another trip",
}


def withheld(decision: Decision, reason: Reason) -> Decision:
    """The bus is told only to finish any wait. Shadow mode alone keeps what it would have held."""
    if reason is Reason.SHADOW:
        decision = replace(decision, shadow_hold_s=decision.hold_s, shadow_reason=decision.reason)
    else:
        decision = replace(decision, proposal_s=None, calibrated_s=None)
    kept = reason not in (Reason.VEHICLE_OUT, Reason.TRIP_CANCELLED, Reason.REASSIGNED)
    return replace(
        decision,
        status=Status.SKIPPED,
        reason=reason,
        hold_s=0.0,
        depart_at=decision.wait.until if kept and decision.wait else None,
        adjusted_by=decision.wait.name if kept and decision.wait else None,
        reserve=False,
        detail=WHY_SKIPPED[reason],
    )


def lapsed(decision: Decision) -> Decision:
    """What is left of a withheld decision once the cause is gone: any wait, and no advice."""
    return replace(
        withheld(decision, Reason.STALE),
        shadow_hold_s=None,
        shadow_reason=None,
        detail="advice resumes with the next report",
    )
