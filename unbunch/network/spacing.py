"""Says when a bus is bunched and when it ends a gap, for every screen, report and simulator.

The functions take numbers or NumPy arrays. `mean_headway_s` is the timetable's mean at that stop
and time of day, and `target_s` its headway in front of that very bus.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unbunch.arrays import Floats
from unbunch.errors import UnbunchError

BUNCHED_SHARE = 0.25
GAP_HEADWAYS = 2.0
BREAK_S = 3600.0
"""A scheduled headway this much longer than the mean is a break in service."""


@dataclass(frozen=True)
class Spacing:
    bunched_share: float = BUNCHED_SHARE
    """Of the mean headway."""
    bunched_s: float | None = None
    """In place of `bunched_share`."""
    gap_headways: float = GAP_HEADWAYS
    gap_over_s: float | None = None
    """Beyond the scheduled headway, in place of `gap_headways`."""

    def __post_init__(self) -> None:
        if not 0 < self.bunched_share < 1:
            raise UnbunchError(f"the bunched share must be between 0 and 1: {self.bunched_share}")
        if not 1 < self.gap_headways <= 10:
            raise UnbunchError(f"a gap must be over 1 and up to 10 headways: {self.gap_headways}")
        for name, seconds in (("bunch", self.bunched_s), ("gap", self.gap_over_s)):
            if seconds is not None and not 0 < seconds <= BREAK_S:
                raise UnbunchError(
                    f"the threshold of a {name} must be over 0 and up to {BREAK_S:g} s: {seconds}"
                )

    def is_bunched(self, headway_s: Floats | float, mean_headway_s: Floats | float) -> Any:
        return headway_s < (self.bunched_s or self.bunched_share * mean_headway_s)

    def is_gap(
        self, headway_s: Floats | float, mean_headway_s: Floats | float, target_s: Floats | float
    ) -> Any:
        # Where the timetable itself leaves a long wait, a bus that keeps to it makes no gap.
        scheduled_s = np.maximum(mean_headway_s, target_s)
        if self.gap_over_s:
            return headway_s > scheduled_s + self.gap_over_s
        return headway_s > scheduled_s * self.gap_headways


SPACING = Spacing()
"""The thresholds that apply unless `diagnose` is given an agency's own."""
