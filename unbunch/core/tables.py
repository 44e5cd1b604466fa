"""The records that make up a fleet's state, and the fixed ones that describe its network."""

from array import array
from dataclasses import dataclass, field
from math import inf

from unbunch.network.spacing import BUNCHED_SHARE

NONE = -1
"""No such run, position or platform; also a count that was not reported."""
NEVER = 1e18

DAY_S = 86400.0
LONGEST_HOLD_S = 1800.0

LOOKAHEAD_S = 1800.0
"""A scheduled run counts as a follower from this long before its start."""
GHOST_S = 300.0
"""A run not seen by this long after it should have started is no known follower."""
FORGET_S = 3600.0
"""A bus that passed longer ago than this is nobody's leader."""
LOST_S = 600.0
"""A bus this overdue at its next stop is not counted on, unless the limits say otherwise."""
LINE_MEMORY = 0.995
"""A line's estimates forget over about 200 reports."""
RELIEF_LATENESS_S = 180.0

ARRIVAL, READY, DEPARTURE = 0, 1, 2

NO_WAIT, LAYOVER, TIMETABLED_WAIT, BREAK, CONNECTION = range(5)
WAITS = (None, "layover", "timetabled_wait", "min_break", "connection")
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
    meal_break_from_s: float = setting(1200.0, off=inf)
    max_relief_lateness_s: float = setting(NONE, off=inf)
    """NONE: RELIEF_LATENESS_S on a trip whose duty is known, and off on the others."""
    max_transfer_hold_s: float = setting(180.0, most=LONGEST_HOLD_S, off=0.0)
    silent_after_s: float = setting(180.0, least=30.0, most=FORGET_S)
    lost_after_s: float = setting(LOST_S, least=30.0, most=FORGET_S)
    bunched_share: float = setting(BUNCHED_SHARE, least=0.01, most=0.99)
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
    position: int
    end: int
    """The pattern stop after the pattern's last."""
    platform: int
    twin: int
    """The line's pattern stops that end the same link form a ring."""
    prior_buses: float
    """How many buses the link's expected time counts as, beside those that are seen."""
    control: bool
    next_control: int
    """The position of the next control stop."""
    controls_left: int
    max_hold_s: float
    boarding: float
    alighting: float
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
class LinePattern:
    """One of a line's patterns, which form a ring."""

    next_pattern: int
    first_pattern_stop: int


@dataclass(slots=True)
class Line:
    """What recent events say about a line. The starting values are the priors."""

    heard_s: float = -NEVER
    """The time of its latest report."""
    variance_s: float = 3.0
    """Of running time, in s² for each second."""
    spread_s: float = 0.0
    """The same with no prior, so that a forecast allows only for the noise that has been seen."""
    crowded_s: float = 0.0
    """The two sums of a regression of buses' surprises on their gaps."""
    crowding_s: float = 0.0
    slip_s: float = 0.0
    """What a bus that has not yet come to its next stop still has to go, at the least."""
    reports_leaving: bool = False
    """Whether the latest visit to end did so with a report."""
    ends_heard: int = NONE
    """1 if the latest bus to start another trip had reported coming to its terminal, else 0."""
    keeping: float = 1.0
    """Of its latest buses that were early at a timetabled wait, the share that kept it."""
    holding: bool = False
    """Whether its latest advice was issued."""
    loss: float = 0.0
    """The share of stops that go unreported."""
    compliance: float = 0.9
    """The share of recent holds that drivers followed."""
    counted: float = 100.0
    expected: float = 100.0
    demand: float = 1.0
    """Reported loads over the network's expected ones."""


class Columns:
    """A table in arrays, for one that can have a million rows."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(self) == vars(other)


class Visits(Columns):
    """A visit is one run at one stop."""

    def __init__(self, count: int = 0) -> None:
        self.scheduled_s = array("d", [0.0]) * count
        self.expected_s = array("f", [0.0]) * count
        """From the run's start, with no waits: as calibrated for the hour, or as scheduled."""
        self.forward_target_s = array("d", [0.0]) * count
        self.backward_target_s = array("d", [0.0]) * count
        self.mean_headway_s = array("d", [0.0]) * count
        self.longest_gap_s = array("f", [0.0]) * count
        """The longest scheduled gap in front of the run, here or at a later stop."""
        self.skew_s = array("f", [0.0]) * count
        """The scheduled gap behind less that in front: how much more for riders ahead than here."""
        self.timing = array("f", [0.0]) * count
        """Riders who come by the timetable, here and later, for each of the trip's."""
        self.last_wait = array("h", [NONE]) * count
        """The latest position after the first, up to this one, where the bus keeps its time."""
        self.break_s = array("f", [0.0]) * count
        """The driver's scheduled break, in mid-trip."""
        self.relief = array("b", [False]) * count
        """A driver's work on the bus ends on reaching it."""
        self.last_bus = array("b", [False]) * count
        self.skipped = array("b", [False]) * count
        """The bus will not serve the stop."""
        self.connection_s = array("f", [0.0]) * count
        """How long after its scheduled time the bus is to wait for a feeder's riders."""
        self.left_s = array("d", [0.0]) * count
        """Once the run has come this far: reported, or else advised, or else interpolated."""
        self.held_s = array("d", [0.0]) * count
        """What the bus has been told to hold here, and once it has left, what it stood of that."""

    def put(self, first: int, others: "Visits") -> None:
        """In place of those from `first` on, which may be the end."""
        span, given = slice(first, first + len(others.left_s)), vars(others)
        for name, column in vars(self).items():
            column[span] = given[name]


class Links(Columns):
    """By pattern stop: what buses have shown of the link that ends there."""

    def __init__(self, count: int = 0) -> None:
        self.gained_s = array("d", [0.0]) * count
        """What is added to the expected time from the pattern's start: for traffic, and holds."""
        self.buses = array("d", [0.0]) * count
        self.mean_s = array("d", [0.0]) * count
        """Beyond the expected time."""
        self.recent_s = array("d", [0.0]) * count
        """The latest buses' surprises, and the last one's if it was large."""
        self.large_s = array("d", [0.0]) * count
        self.dwell_s = array("d", [0.0]) * count
        """Beyond what the riders explain."""
        self.hold_s = array("d", [0.0]) * count
        """The likely hold at the stop, the last bus's, and the shorter of the last two."""
        self.last_hold_s = array("d", [0.0]) * count
        self.common_hold_s = array("d", [0.0]) * count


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
    has_duty: bool = False
    duty_break_s: float = 0.0
    """The driver's scheduled break after it."""
    rest_s: float = 0.0
    """The layover before it. NEVER for a scheduled break, or a change of driver."""
    keeps_time: bool = False
    """Somewhere on its way, riders go by the timetable."""
    connects: bool = False
    """Its reports bear on a timed transfer."""
    starts_at_connection: bool = False
    last_relief: int = NONE
    later_relief_s: float = NEVER
    """If it ends after this, its bus will be late at a relief on a later trip."""
    clock_offset_s: float = 0.0
    """Added to a time, it gives the local clock's, give or take whole days."""
    # What dispatchers have changed
    diverted: bool = False
    """It skips some of its stops."""
    joins_at: int = 0
    """The position where it begins, if its bus has been turned short on the trip before."""
    cut_stops: int = 0
    """How many stops before the last it ends, if it is turned short."""
    # What has been seen of it
    listed: bool = False
    closed: bool = False
    """Its bus has moved on to another run, or it is withdrawn."""
    withdrawn: bool = False
    """It is cancelled or has no bus, or its bus was taken out of service before the end."""
    first_report_s: float = NEVER
    position: int = NONE
    kind: int = ARRIVAL
    reported_s: float = 0.0
    arrived_s: float = 0.0
    """The time of its first report from this position."""
    was_ready: bool = False
    """It has reported that boarding is over there."""
    reports_arriving: bool = False
    reports_leaving: bool = False
    untimed_from: int = NONE
    """The position that it came from, until that stretch has been learned from."""
    pace: float = 1.0
    """Seconds taken for each usual second, from its surprises over so much driving."""
    surprise_s: float = 0.0
    driven_s: float = 0.0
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
    release_s: float = NEVER
    """If it stands waiting for a feeder, the soonest that the feeder is likely to free it."""
    deadline_s: float = NEVER
    """Holds never stack: no advice for this visit goes past this."""
    hold_from_s: float = NEVER
    """When the hold that it was last told of begins."""
    dwell_s: float = 0.0
    load: float = 0.0
    overfull: bool = False
    """Its counter gives a load that cannot be true, so it may be full."""
    waiting: float = 0.0
    gap_ratio: float = 1.0
    """The riders that it is finding at stops, over the usual number."""
    plan_position: int = NONE
    """Where it has provisional advice: to leave at `plan_s`, or when it can if that is -NEVER."""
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


@dataclass(slots=True)
class Fleet:
    """All tables. The last five change; a run's visits lie side by side."""

    parameters: list[Parameters]
    limits: list[Limits]
    """By line."""
    spans: list[Span]
    pattern_stops: list[PatternStop]
    common_lines: list[CommonLine]
    platforms: list[Platform]
    platform_stops: list[PlatformStop]
    patterns: list[LinePattern]
    listed: list[list[int]]
    """By pattern: the runs that can be a leader or a follower."""
    lines: list[Line]
    links: Links
    runs: dict[int, Run]
    visits: Visits
