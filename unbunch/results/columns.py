"""The measures that a comparison covers, and how each is worded and rounded."""

from dataclasses import dataclass

from unbunch.results.measures import BUNCHED_SHARE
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
