"""What the view says of buses, runs and routes. Times are POSIX seconds."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from unbunch.control.decisions import Decision
from unbunch.core.forecast import Call
from unbunch.dispatch.commands import RunName
from unbunch.network.model import Trip

BusState = Literal["running", "ended", "silent", "out_of_service", "cancelled", "reassigned"]
"""`running` includes a layover. A bus has `ended` at its last stop, with no next trip in sight.
A `reassigned` one still names the trip that it has been taken off."""
StartState = Literal[
    "no_bus",
    "inbound",
    "silent",
    "at_terminal",
    "under_way",
    "bus_out",
    "bus_reassigned",
    "assigned",
]
GapKind = Literal["bunched", "even", "gapped"]


@dataclass(frozen=True, slots=True)
class RunView:
    trip: Trip
    route_id: str
    name: RunName
    """For an extra run, that of the scheduled one whose times it borrows."""
    service_date: date
    origin_s: float
    """What the times of its service day count from."""
    start_s: float
    timetabled: bool
    """False for a run that goes by headway."""
    extra: bool
    cancelled: bool
    start_time: str | None = None
    """As its bus's events give it."""
    skipped: tuple[int, ...] = ()
    """The positions that it does not serve."""
    joins_at: int = 0
    """Where it begins, if its bus is turned short on the trip before."""
    turns_at: int | None = None
    """Where it ends, if it is turned short."""


@dataclass(frozen=True, slots=True)
class Gaps:
    """At the stop where a bus is, or else the one that it is coming to. Before any hold."""

    position: int
    ahead_s: float | None
    behind_s: float | None
    leader_id: str | None
    follower_id: str | None
    leader_assumed: bool
    """The gap allows for a scheduled run that has not been heard from."""
    follower_assumed: bool
    usual_s: float
    spacing: GapKind | None
    """None with no bus ahead, and where riders go by the timetable."""


class Relief(NamedTuple):
    """Where another driver takes the bus over, or its driver's duty ends."""

    stop: int
    """Into the network's."""
    scheduled_s: float
    expected_s: float
    by_duties: bool
    """False where no duties are known, and it is the end of the bus's block."""


@dataclass(frozen=True, slots=True)
class ConnectionWait:
    """A timed transfer at which the onward bus is to wait for the feeder's riders."""

    feeder: RunView
    onward: RunView
    onward_position: int
    arrives_s: float
    """When the feeder came in, or will."""
    until_s: float


@dataclass(frozen=True, slots=True)
class BusView:
    """A bus that has come to the end of a trip is on its next, whichever of the two it names."""

    vehicle_id: str
    state: BusState
    run: RunView
    position: int
    """Its last reported stop."""
    reported_s: float
    advice: Decision | None
    on_the_road: bool
    """False once it has ended, or been silent, for so long that it is no longer drawn."""
    stale: bool
    """Its advice is too old to act on."""
    progress: float = 0.0
    """The estimated share of the way to its next stop."""
    next_run: RunView | None = None
    standing: bool = False
    """It is at the stop that its advice is about."""
    wait: str | None = None
    """What it must stand here for, even with no hold: one of WAITS."""
    leaves_s: float | None = None
    """If it is standing, when it is to leave. Otherwise the forecast for the stop of its advice."""
    hold_withdrawn: bool = False
    """Its driver had been given the hold that shadow mode is keeping back."""
    gaps: Gaps | None = None
    relief: Relief | None = None
    waits_for: tuple[ConnectionWait, ...] = ()
    """On its trip or its next."""
    awaited_by: tuple[ConnectionWait, ...] = ()


@dataclass(frozen=True, slots=True)
class Start:
    """A scheduled run, with the bus that is to make it."""

    run: RunView
    state: StartState
    vehicle_id: str | None = None
    arrives_s: float | None = None
    """When the bus came in, or will."""
    rested_s: float | None = None
    """When its driver's break ends."""
    leaves_s: float | None = None
    advice: Decision | None = None
    relief: Relief | None = None


@dataclass(frozen=True, slots=True)
class Prediction:
    """A run's calls, whose `shown` times are for riders."""

    vehicle_id: str
    reported_s: float
    run: RunView
    position: int
    """Its last reported stop, or NONE for a bus's next trip."""
    calls: list[Call]


class Passage(NamedTuple):
    position: int
    left_s: float
    hold_s: float
    issued: bool
    """False for a hold that shadow mode kept from the driver."""


@dataclass(frozen=True, slots=True)
class RunTrail:
    """The stops that a run has come to."""

    vehicle_id: str | None
    run: RunView
    passages: list[Passage]


@dataclass(frozen=True, slots=True)
class CorridorBus:
    """A bus on a street that routes share, behind whichever route's bus is ahead of it."""

    vehicle_id: str
    route_id: str
    place: float
    """Among the corridor's stops."""
    leader_id: str | None
    leader_route_id: str | None
    ahead_s: float | None
    usual_s: float
    """Between buses of any of the routes."""
    spacing: GapKind | None


@dataclass(frozen=True, slots=True)
class RouteCounts:
    buses: int
    bunched: int
    gapped: int
    headway_cv: float | None
    hold_share: float
    """The share of a hold that is given, for want of reports, in the worse direction."""
    too_few_report: bool
