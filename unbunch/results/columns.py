"""The measures that a comparison shows: each one's key, headings, precision and meaning."""

from dataclasses import dataclass

from unbunch.core.tables import ON_TIME_S
from unbunch.network.spacing import BUNCHED_SHARE, GAP_HEADWAYS
from unbunch.results.headways import LATE_START_S
from unbunch.results.statistics import Estimate


@dataclass(frozen=True)
class Column:
    key: str
    """In an episode's result."""
    title: str
    brief: str
    """For a terminal, on two lines."""
    decimals: int
    meaning: str
    scale: float = 1.0

    def show(self, value: float, sign: str = "") -> str:
        return f"{value * self.scale:{sign}z,.{self.decimals}f}"

    def show_interval(self, change: Estimate) -> str:
        if change.low is None or change.high is None:
            return ""
        return f"{self.show(change.low, '+')} to {self.show(change.high, '+')}"


Y = Column(
    "y_s",
    "Weighted time Y (s)",
    "Y\ns",
    1,
    "Waiting times its weight, plus riding, for each rider who started, finished or not.",
)
WAIT = Column("wait_s", "Waiting (s)", "Wait\ns", 1, "At stops, for each rider.")
RIDE = Column("ride_s", "Riding (s)", "Ride\ns", 1, "Aboard, holds included, for each rider.")
COMPLETION = Column(
    "completion", "Completion (%)", "Done\n%", 2, "Riders who finished their journey.", scale=100.0
)
UNFINISHED = Column(
    "unfinished", "Unfinished", "Not\ndone", 1, "Riders still on their way when the day ends."
)
HEADWAY_CV = Column(
    "headway_cv",
    "Headway CV",
    "Headway\nCV",
    3,
    "How uneven the gaps between buses are, averaged over stops: 0 is even, 1 as bad as random.",
)
EXCESS_WAIT = Column(
    "excess_wait_s",
    "Excess wait (s)",
    "Excess\nwait s",
    1,
    "The mean wait that the headways imply, less the timetable's.",
)
BUNCHING = Column(
    "bunching_events",
    "Bunching events",
    "Bunch\nevents",
    1,
    f"How often in a day a bus closed to under {BUNCHED_SHARE:.0%} of its scheduled headway.",
)
HOLD = Column(
    "mean_hold_s", "Mean hold (s)", "Hold\ns", 1, "For each visit to a control stop, held or not."
)
COLUMNS = (Y, WAIT, RIDE, COMPLETION, UNFINISHED, HEADWAY_CV, EXCESS_WAIT, BUNCHING, HOLD)

OBJECTIVE = Column(
    "objective",
    "Objective (s)",
    "Objective\ns",
    1,
    "Y with the costs of instructions to drivers and, by each route's priority, of departures "
    "that are not on time. Lower is better.",
)

HOLDS_PER_TRIP = Column(
    "holds_per_trip", "Holds a trip", "Holds\na trip", 1, "With changed departures from terminals."
)
BUNCHED = Column(
    "bunched_share",
    "Bunched (%)",
    "Bunched\n%",
    1,
    f"Headways under {BUNCHED_SHARE:.0%} of the scheduled one.",
    scale=100.0,
)
GAPS = Column(
    "gap_share",
    "Gaps (%)",
    "Gaps\n%",
    1,
    f"Headways over {GAP_HEADWAYS:g} times the scheduled one.",
    scale=100.0,
)
ON_TIME = Column(
    "on_time_share",
    "On time (%)",
    "On time\n%",
    1,
    f"Departures from timepoints, from {-ON_TIME_S[0] / 60:g} minutes early to "
    f"{ON_TIME_S[1] / 60:g} late unless the limits set on_time_s.",
    scale=100.0,
)
LATE_STARTS = Column(
    "late_start_share",
    "Late starts (%)",
    "Late\nstarts %",
    1,
    f"Trips that start over {LATE_START_S / 60:g} minutes late.",
    scale=100.0,
)
TRIP = Column("trip_s", "Trip (min)", "Trip\nmin", 1, "The mean of completed trips.", scale=1 / 60)
BUS_HOURS = Column(
    "bus_hours", "Bus-hours", "Bus\nhours", 1, "In a day, between terminals and without layovers."
)
RELIEFS = Column(
    "relief_late_s",
    "Late at reliefs (min)",
    "Reliefs\nmin late",
    1,
    "How late buses are, on average, where a driver is relieved or a duty ends.",
    scale=1 / 60,
)
MISSED = Column(
    "missed_connections",
    "Missed connections",
    "Missed\nconn.",
    1,
    "In a day: timed transfers at which the bus left before its feeder's riders could change.",
)
SERVICE_COLUMNS = (
    *(HOLDS_PER_TRIP, BUNCHED, GAPS, ON_TIME, LATE_STARTS),
    *(MISSED, RELIEFS, TRIP, BUS_HOURS),
)
"""Each is compared only where every result has it: older files and frequency-based lines do not."""
