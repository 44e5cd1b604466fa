"""The records that make up a fleet's state, and the fixed ones that describe its network."""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

NONE = -1
"""No such run, position or platform; also a count that was not reported."""
NEVER = 1e18

DAY_S = 86400.0

ARRIVAL, READY, DEPARTURE = 0, 1, 2


def setting(default: float, least: float = 0.0, most: float = DAY_S) -> float:
    """A number that the limits file may give, within these bounds."""
    return field(default=default, metadata={"ge": least, "le": most})


@dataclass(frozen=True, slots=True)
class Limits:
    """An agency's limits on one line. `advice.py` applies them."""

    max_stop_hold_s: float = setting(inf)
    max_trip_hold_s: float = setting(inf)
    max_lateness_s: float = setting(inf, least=-DAY_S)
    min_layover_s: float = setting(-inf)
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
    max_hold_s: float
    wait_weight: float


@dataclass(slots=True)
class ActiveRuns:
    """The head of a pattern's linked list of current runs."""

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
    counted: float = 300.0
    expected: float = 300.0
    demand: float = 1.0
    """Reported loads over the network's expected ones."""


@dataclass(slots=True)
class Visit:
    """One run at one stop."""

    scheduled_s: float
    forward_target_s: float
    backward_target_s: float
    mean_headway_s: float
    last_bus: bool
    left_s: float = 0.0
    """Once the run has come this far: reported, advised or interpolated, in that order of trust."""
    held_s: float = 0.0
    """What the bus has been told to hold here."""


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
    clock_offset_s: float = 0.0
    """Added to a time, it gives the local clock's, give or take whole days."""
    # What has been seen of it
    listed: bool = False
    next_listed: int = NONE
    closed: bool = False
    """Its bus has moved on to another run."""
    position: int = NONE
    kind: int = ARRIVAL
    reported_s: float = 0.0
    forecast_s: float = 0.0
    """When it was expected to be ready at this position."""
    turn_s: float = 0.0
    """When it took its place among the buses at this stop."""
    ready_s: float = 0.0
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
    visits: list[Visit]
