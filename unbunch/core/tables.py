"""The records that make up a fleet's state, and the fixed ones that describe its network."""

from array import array
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

NONE = -1
"""No such run, position or platform; also a count that was not reported."""
NEVER = 1e18

DAY_S = 86400.0
LONGEST_HOLD_S = 1800.0

ARRIVAL, READY, DEPARTURE = 0, 1, 2

NO_WAIT, LAYOVER, TIMETABLED_WAIT, BREAK = range(4)
WAITS = (None, "layover", "timetabled_wait", "min_break")
"""Why a bus may not leave yet, whatever the model says."""

REGULARITY, BALANCED, PUNCTUALITY = range(3)
PRIORITIES = ("regularity", "balanced", "punctuality")
"""What a route is judged on."""
ON_TIME_S = (-120.0, 420.0)
"""A departure is on time from this early until this late, unless the agency has its own window."""


def setting(
    default: float, least: float = 0.0, most: float = DAY_S, off: float | None = None
) -> float:
    """A number that the limits file may give, within bounds. For a guard, `false` gives `off`."""
    return field(default=default, metadata={"bounds": {"ge": least, "le": most}, "off": off})


@dataclass(frozen=True, slots=True)
class Limits:
    """An agency's limits on one line. Those with an `off` value are guards, and on by default."""

    max_stop_hold_s: float = setting(inf)
    max_trip_hold_s: float = setting(900.0, off=inf)
    max_lateness_s: float = setting(inf, least=-DAY_S)
    min_layover_s: float = setting(-inf)
    min_hold_s: float = setting(0.0, most=LONGEST_HOLD_S)
    max_hold_s: float = setting(NONE, most=LONGEST_HOLD_S)
    """NONE: the network's. Each pattern stop has the value that applies to it."""
    max_terminal_hold_s: float = setting(NONE, most=LONGEST_HOLD_S)
    max_early_departure_s: float = setting(0.0, most=LONGEST_HOLD_S)
    min_break_s: float = setting(0.0, most=7200.0)
    full_load_share: float = setting(1.0, most=2.0, off=inf)
    max_last_bus_hold_s: float = setting(0.0, off=inf)
    timetable_headway_s: float = setting(900.0, off=inf)
    revise_gap_s: float = setting(30.0, least=1.0, off=inf)
    unheard_weight: float = setting(1.0, most=1.0, off=0.0)
    priority: int = BALANCED
    on_time_from_s: float = ON_TIME_S[0]
    on_time_until_s: float = ON_TIME_S[1]
    terminal_dispatch: bool = False
    """Whether a departure from a terminal is advised before the bus is there."""
    first_span: int = NONE
    """Its hours of holding, in the table of spans. NONE: all day."""
    end_span: int = NONE


@dataclass(frozen=True, slots=True)
class Span:
    """In seconds on the local clock. One that ends first runs past midnight."""

    from_s: float
    until_s: float


@dataclass(slots=True)
class PatternStop:
    """One position of one pattern. Rider counts are for each rider of a trip."""

    stop: int
    platform: int
    control: bool
    next_control: int
    """The position of the next control stop."""
    controls_left: int
    max_hold_s: float
    boarding: float
    alighting_share: float
    """Of those aboard."""
    load: float
    """Aboard on leaving."""
    load_ahead: float
    """The mean of that over the next few stops."""
    eligible: float
    """Waiting here for a destination that this bus serves, other lines' riders included."""
    downstream: float
    """`eligible`, summed over the later stops."""
    ahead: float
    """The same, with far stops counting less."""
    competition: float
    """Eligible riders for each one that this line carries, here and ahead."""
    first_common_line: int
    end_common_line: int
    distance_m: float
    """From the pattern's first stop."""
    loop: bool


@dataclass(slots=True)
class CommonLine:
    """Another line that serves a share of a bus's riders. At a stop, the largest is first."""

    platform: int
    position: int
    """Where on our pattern we next meet it."""
    share: float


@dataclass(slots=True)
class Platform:
    """One line's place at one stop, where its buses lead and follow each other."""

    first_stop: int
    end_stop: int


@dataclass(slots=True)
class PlatformStop:
    """One of the pattern stops that make up a platform."""

    pattern: int
    position: int


@dataclass(slots=True)
class Parameters:
    """The network's constants."""

    door_s: float
    board_s: float
    alight_s: float
    min_dwell_s: float
    min_layover_s: float
    wait_weight: float


@dataclass(slots=True)
class ActiveRuns:
    """The head of a pattern's linked list of current runs."""

    next_pattern: int
    """The patterns of a line form a ring."""
    first_run: int = NONE


@dataclass(slots=True)
class Line:
    """What recent events say about a line. The starting values are the priors."""

    driven_s: float = 3000.0
    planned_s: float = 3000.0
    pace: float = 1.0
    """Seconds taken for each scheduled second, holds aside."""
    variance_s: float = 3.0
    """Of running time, in s² for each scheduled second."""
    loss: float = 0.0
    """The share of stops that go unreported."""
    compliance: float = 0.9
    """The share of recent holds that drivers followed."""
    counted: float = 300.0
    expected: float = 300.0
    demand: float = 1.0
    """Reported loads over the network's expected ones."""


class Visits:
    """A visit is one run at one stop. They are in columns, since a large fleet has a million."""

    def __init__(self, count: int = 0) -> None:
        self.scheduled_s = array("d", [0.0]) * count
        self.forward_target_s = array("d", [0.0]) * count
        self.backward_target_s = array("d", [0.0]) * count
        self.mean_headway_s = array("d", [0.0]) * count
        self.wait_s = array("d", [0.0]) * count
        """The length of a timetabled wait here."""
        self.last_wait = array("i", [NONE]) * count
        """The latest position, up to this one, that has such a wait."""
        self.last_bus = array("b", [False]) * count
        self.left_s = array("d", [0.0]) * count
        """Once the run has come this far: reported, or else advised, or else interpolated."""
        self.held_s = array("d", [0.0]) * count
        """What the bus has been told to hold here."""

    def __len__(self) -> int:
        return len(self.scheduled_s)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Visits) and vars(self) == vars(other)

    def put(self, first: int, others: "Visits") -> None:
        """In place of those from `first` on, which may be the end."""
        span = slice(first, first + len(others))
        for name, column in vars(self).items():
            column[span] = getattr(others, name)


@dataclass(slots=True)
class Run:
    """One bus's pass along a pattern."""

    pattern: int
    line: int
    first_pattern_stop: int
    first_visit: int
    last_position: int
    capacity: float
    riders: float
    """Expected boardings over the trip."""
    start_s: float
    timetabled: bool
    through: bool
    """It runs straight into its bus's next run."""
    circling: bool
    """A nominal run of a headway-based loop, to be made by whichever bus comes round."""
    previous: int
    """Its bus's previous run, where the fleet holds that."""
    next_start_s: float
    """When its bus is due out again, or NEVER."""
    service_start_s: float
    service_length_s: float
    by_frequency: bool = False
    """Riders are promised a headway, and no times."""
    next: int = NONE
    """Its bus's next run, where the fleet holds that."""
    longest_break_s: float = NEVER
    """On a loop, where riders stay aboard, the timetable's layover after it."""
    clock_offset_s: float = 0.0
    """Added to a time, it gives the local clock's, give or take whole days."""
    # What has been seen of it
    listed: bool = False
    next_listed: int = NONE
    closed: bool = False
    """Its bus has moved on to another run, or it is withdrawn."""
    withdrawn: bool = False
    """It is cancelled, or its bus was taken out of service before the end."""
    first_report_s: float = NEVER
    position: int = NONE
    kind: int = ARRIVAL
    reported_s: float = 0.0
    forecast_s: float = 0.0
    """When it was expected to be ready at this position."""
    turn_s: float = 0.0
    """When it took its place among the buses at this stop."""
    rested_s: float = -NEVER
    """When its driver's break ends."""
    able_s: float = 0.0
    """When the bus could leave, but for the timetable."""
    ready_s: float = 0.0
    wait: int = NO_WAIT
    """What puts `ready_s` later than the bus could leave."""
    deadline_s: float = NEVER
    """Holds never stack: no advice for this visit goes past this."""
    dwell_s: float = 0.0
    load: float = 0.0
    waiting: float = 0.0
    gap_ratio: float = 1.0
    """The riders that it is finding at stops, over the usual number."""
    plan_position: int = NONE
    """Where provisional advice has it leaving at `plan_s`."""
    plan_s: float = 0.0
    # For revising its advice while it waits
    waits_until_s: float = -NEVER
    advised_s: float = 0.0
    advised_from_s: float = NEVER
    """What `advised_s` counts from, if the bus was standing."""
    advised_forward_s: float = 0.0
    advised_backward_s: float = 0.0
    leader: int = NONE
    follower: int = NONE
    reviewed_s: float = 0.0
    mark: int = 0


class Fleet(NamedTuple):
    """All tables. The last four change; a run's visits lie side by side."""

    parameters: list[Parameters]
    limits: list[Limits]
    """By line."""
    spans: list[Span]
    pattern_stops: list[PatternStop]
    common_lines: list[CommonLine]
    platforms: list[Platform]
    platform_stops: list[PlatformStop]
    active_runs: list[ActiveRuns]
    lines: list[Line]
    runs: dict[int, Run]
    visits: Visits
