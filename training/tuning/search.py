"""Searches a rule's constants for the lowest score, on the same days for every candidate."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.stats import qmc

from training.simulator.simulation import Simulation
from training.simulator.stage import StagedDay
from unbunch.arrays import Floats
from unbunch.core.rules import DEFAULT_RULES, Rule

Ranges = dict[str, tuple[float, float]]
"""By constant: its lowest and highest value."""

RANGES: dict[str, Ranges] = {
    "daganzo": {"gain": (0.0, 2.0), "slack_s": (-180.0, 30.0)},
    "schedule": {"gain": (0.0, 1.5), "slack_s": (-180.0, 120.0)},
    "two-way": {"gain": (0.0, 3.0), "threshold_s": (-10.0, 180.0), "shared": (0.0, 1.0)},
    "prediction": {"gain": (0.0, 3.0), "threshold_s": (-10.0, 180.0), "followers": (0.5, 3.5)},
    "welfare": {
        "gain": (0.0, 5.0),
        "load_weight": (0.0, 4.0),
        "downstream_share": (0.0, 1.5),
        "shared": (0.0, 1.0),
    },
}
SPREAD = 32
"""Candidates spread over the ranges, for each constant beyond the first."""
POLISH = 25
"""Steps of Nelder-Mead from the best of those, for each constant."""


def search_rule(name: str, score: Callable[[Rule], float], ranges: Ranges | None = None) -> Rule:
    """Never worse than the rule's defaults, nor than constants that never hold."""
    ranges, default = ranges or RANGES[name], DEFAULT_RULES[name]
    low, high = np.array(list(ranges.values())).T

    def rule_at(point: Floats) -> Rule:
        values = (low + point * (high - low)).round(3).tolist()
        return replace(default, **dict(zip(ranges, values, strict=True)))

    starts = [
        (np.array([getattr(default, constant) for constant in ranges]) - low) / (high - low),
        np.clip(-low / (high - low), 0.0, 1.0),
        *qmc.Halton(len(ranges), rng=0).random(SPREAD * (len(ranges) - 1)),
    ]
    best = min(starts, key=lambda point: score(rule_at(point)))
    steps = np.diag(np.where(best < 0.5, 0.1, -0.1))
    options = {"maxfev": POLISH * len(ranges), "initial_simplex": [best, *(best + steps)]}
    found = minimize(
        lambda point: score(rule_at(point)),
        best,
        method="Nelder-Mead",
        bounds=[(0.0, 1.0)] * len(ranges),
        options=options,
    )
    return rule_at(found.x)


def mean_y_s(days: Sequence[StagedDay], rule: Rule) -> float:
    return float(np.mean([Simulation(day).run_rule(rule).y_s for day in days]))
