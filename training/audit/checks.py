"""The two published audits: bootstrap intervals of how the fast simulator differs from SUMO."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from unbunch.arrays import Floats
from unbunch.results.comparison import NO_CONTROL

RESAMPLES = 10_000
CONFIDENCE = 0.95

# Zhang, Zhang and Zheng, arXiv:2609.39868. Each is a share of SUMO's mean, unless it is ABSOLUTE.
WITHOUT_CONTROL = {
    "riders": 0.03,
    "decisions": 0.05,
    "y_s": 0.15,
    "wait_s": 0.15,
    "ride_s": 0.10,
    "trip_s": 0.05,
    "completion": 0.03,
}
EFFECTS = {
    "y_s": 0.10,
    "wait_s": 0.10,
    "ride_s": 0.10,
    "decisions": 0.05,
    "trip_s": 0.05,
    "completion": 0.03,
}
"""On a policy's difference from no control in the same simulator."""
HOLDS = {"mean_hold_s": 0.35, "zero_hold_share": 0.10}
ABSOLUTE = ("completion", "zero_hold_share")

Results: TypeAlias = Sequence[Mapping[str, Any]]
Means: TypeAlias = dict[str, Floats]
"""By measure: the mean over the cells as they are, and then over each resample of them."""


@dataclass(frozen=True)
class Check:
    """The fast simulator less SUMO."""

    model: str
    measure: str
    relative: bool
    difference: float
    low: float
    high: float
    tolerance: float

    @property
    def passed(self) -> bool:
        return -self.tolerance <= self.low and self.high <= self.tolerance


def audit_checks(sumo: Results, fast: Results) -> list[Check]:
    """Each simulator's results must hold every model, `none` included, in every cell."""
    for_sumo, for_fast = np.random.default_rng(0).spawn(2)
    real, ours = _resampled(sumo, for_sumo), _resampled(fast, for_fast)
    real_unheld, our_unheld = real.pop(NO_CONTROL), ours.pop(NO_CONTROL)
    checks = [
        _check(NO_CONTROL, name, our_unheld[name] - real_unheld[name], real_unheld[name], tolerance)
        for name, tolerance in WITHOUT_CONTROL.items()
    ]
    for model, real_held in real.items():
        for name, tolerance in EFFECTS.items():
            gap = (ours[model][name] - our_unheld[name]) - (real_held[name] - real_unheld[name])
            checks.append(_check(model, name, gap, real_unheld[name], tolerance))
        for name, tolerance in HOLDS.items():
            gap = ours[model][name] - real_held[name]
            checks.append(_check(model, name, gap, real_held[name], tolerance))
    return checks


def _resampled(results: Results, random: np.random.Generator) -> dict[str, Means]:
    """Blocks are drawn within each demand level. All models share the draws, and stay paired."""
    cells = {(result["model"], result["demand"], result["block"]): result for result in results}
    models, demands, blocks = (list(dict.fromkeys(part)) for part in zip(*cells, strict=True))
    chances = np.full(len(blocks), 1.0 / len(blocks))
    counts = random.multinomial(len(blocks), chances, (1 + RESAMPLES, len(demands)))
    counts[0] = 1
    weights = counts.reshape(1 + RESAMPLES, -1) / (len(demands) * len(blocks))
    return {
        model: {
            name: weights
            @ [cells[model, each, block][name] for each in demands for block in blocks]
            for name in WITHOUT_CONTROL | EFFECTS | HOLDS
        }
        for model in models
    }


def _check(model: str, measure: str, gap: Floats, reference: Floats, tolerance: float) -> Check:
    relative = measure not in ABSOLUTE
    if relative:  # A rule that holds in neither simulator agrees: 0 / 0 counts as 0.
        gap = gap / np.maximum(reference, 1e-9)
    low, high = np.quantile(gap[1:], [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    return Check(model, measure, relative, float(gap[0]), low, high, tolerance)
