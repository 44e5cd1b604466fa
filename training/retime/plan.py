"""The few numbers from which a whole timetable is built, and the ranges that are searched."""

from dataclasses import dataclass, replace

import numpy as np

from unbunch.arrays import Floats
from unbunch.diagnosis.periods import HOURS

STEP_S = 30.0
"""New times are whole multiples of this."""
RANGES = {
    "allowance": (-0.03, 0.11),
    "recovery": (0.0, 0.14),
    "head_start_s": (-120.0, 120.0),
    "firmness": (0.1, 1.5),
    "linger_s": (-300.0, 1200.0),
    "sooner_s": (0.0, 1200.0),
}
COSTLY = ("linger_s", "sooner_s")
"""They add bus-hours. Their ranges suit 10% more, and shrink to this share with no more."""
LEAST_REACH = 0.4
BY_PERIOD = ("allowance", "recovery")
PERIOD_SHARE = 0.5
"""A period's own value differs from the day's by up to half this share of the range."""


@dataclass(frozen=True)
class TimetablePlan:
    middles_s: tuple[float, ...]
    """Of the periods of the day. Values by period change smoothly from one to the next."""
    allowance: tuple[float, ...]
    """By period: the share that is added to the mean running time."""
    recovery: tuple[float, ...]
    """By period: the layover beyond the driver's break, as a share of the trip before it."""
    head_start_s: float
    """Added to the time to the first timepoint, and taken back at the last stop. It moves the
    timepoints' times within the on-time window, which is wider on the late side."""
    firmness: float
    """The seconds of waiting that each of a trip's riders would give for one of recovery."""
    linger_s: float
    """How much later than today buses start their last trips."""
    sooner_s: float
    """How much sooner than today they start their first."""

    def eased(self) -> "TimetablePlan":
        """With shorter blocks, and some of the running time turned into slack."""
        return replace(
            self,
            allowance=tuple(each - 0.025 for each in self.allowance),
            recovery=tuple(each + 0.015 for each in self.recovery),
            linger_s=self.linger_s - 240.0,
            sooner_s=self.sooner_s / 2,
        )

    def allowance_at(self, time_s: float) -> float:
        return float(np.interp(time_s, self.middles_s, self.allowance))

    def recovery_at(self, time_s: float) -> float:
        return float(np.interp(time_s, self.middles_s, self.recovery))


def period_middles_s(starts_s: Floats) -> tuple[float, ...]:
    """Of the planners' periods in which these trips start."""
    inside = ((3600 * first <= starts_s) & (starts_s < 3600 * end) for first, end in HOURS)
    return tuple(float(starts_s[own].mean()) for own in inside if own.any())


def dimensions(middles_s: tuple[float, ...]) -> int:
    return len(RANGES) + len(BY_PERIOD) * len(middles_s)


def plan_at(point: Floats, middles_s: tuple[float, ...], extra_hours: float) -> TimetablePlan:
    """`point` runs from 0 to 1 over each range, and then over each period's own differences."""
    whole_day = dict(zip(RANGES, point, strict=False))
    own = dict(zip(BY_PERIOD, point[len(RANGES) :].reshape(len(BY_PERIOD), -1), strict=True))

    def scaled(name: str, difference: float = 0.5) -> float:
        low, high = RANGES[name]
        share = np.clip(whole_day[name] + PERIOD_SHARE * (difference - 0.5), 0.0, 1.0)
        reach = LEAST_REACH + (1.0 - LEAST_REACH) * extra_hours / 0.1 if name in COSTLY else 1.0
        return round(float(low + share * (high - low)) * reach, 3)

    return TimetablePlan(
        middles_s=middles_s,
        allowance=tuple(scaled("allowance", each) for each in own["allowance"]),
        recovery=tuple(scaled("recovery", each) for each in own["recovery"]),
        head_start_s=scaled("head_start_s"),
        firmness=scaled("firmness"),
        linger_s=scaled("linger_s"),
        sooner_s=scaled("sooner_s"),
    )
