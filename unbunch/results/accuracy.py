"""Scores predictions of when a bus will come: by their mean error, and by their ETA score.

The score is that of the ETA Accuracy Benchmark (github.com/TransitApp/ETA-Accuracy-Benchmark). It
forgives a bus that comes after its prediction more than one that comes before, and is missed.
"""

from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple


class Horizon(NamedTuple):
    """A span of time before a bus really comes, and how early and late it may then be."""

    name: str
    until_s: float
    early_s: float
    late_s: float

    def accepts(self, late_s: float) -> bool:
        return -self.early_s <= late_s <= self.late_s


HORIZONS = (
    Horizon("0-3 min", 180.0, 30.0, 90.0),
    Horizon("3-6 min", 360.0, 60.0, 150.0),
    Horizon("6-10 min", 600.0, 60.0, 210.0),
    Horizon("10-15 min", 900.0, 90.0, 270.0),
)
FURTHEST_S = HORIZONS[-1].until_s


def horizon_of(ahead_s: float) -> Horizon | None:
    """None for a bus that had come already, or is further off than is scored."""
    return next((each for each in HORIZONS if 0 < ahead_s < each.until_s), None)


def timetable_plus_delay_s(scheduled_s: float, delay_s: float, now_s: float) -> float:
    """The yardstick: what an app predicts that knows only how late the bus last was."""
    return max(scheduled_s + delay_s, now_s)


@dataclass
class Accuracy:
    """Of one predictor. Its counts are by horizon."""

    predictions: Counter[Horizon] = field(default_factory=Counter)
    accepted: Counter[Horizon] = field(default_factory=Counter)
    error_s: dict[Horizon, float] = field(default_factory=lambda: dict.fromkeys(HORIZONS, 0.0))

    def add(self, horizon: Horizon, late_s: float) -> None:
        """`late_s` is how long after its prediction the bus came."""
        self.predictions[horizon] += 1
        self.accepted[horizon] += horizon.accepts(late_s)
        self.error_s[horizon] += abs(late_s)

    def __add__(self, other: "Accuracy") -> "Accuracy":
        error_s = {each: self.error_s[each] + other.error_s[each] for each in HORIZONS}
        return Accuracy(
            self.predictions + other.predictions, self.accepted + other.accepted, error_s
        )

    @property
    def mean_error_s(self) -> float:
        return sum(self.error_s.values()) / self.predictions.total()

    @property
    def eta_score(self) -> float:
        """The plain mean of the shares that are accepted, over the horizons that have any."""
        return fmean(self.accepted[each] / count for each, count in self.predictions.items())
