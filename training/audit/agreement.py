"""Fits the fast simulator's run times and dwells to SUMO's, then checks how far the two agree.

The checks are the two published audits: bootstrap intervals of the simulators' differences.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from scipy.optimize import minimize

from training.audit.calibration import Calibration, calibrate
from training.simulator.simulation import Simulation
from training.simulator.stage import StagedDay
from unbunch.arrays import Floats
from unbunch.core.rules import DEFAULT_RULES
from unbunch.errors import UnbunchError
from unbunch.results.comparison import NO_CONTROL
from unbunch.results.measures import Episode
from unbunch.results.statistics import CONFIDENCE
from unbunch.results.trace import Trace

DWELL_CLASSES = 20
"""Dwells are sorted into this many classes of equal size, whose means are matched."""
SCALES = (0.25, 4.0)
DWELL_EXTRAS_S = (-30.0, 60.0)
RESAMPLES = 10_000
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
"""By measure: the mean over the episodes as they are, and then over each resample of them."""


def fit_calibration(days: Sequence[StagedDay], observed: Sequence[Episode]) -> Calibration:
    """`days` are not yet calibrated, and `observed` are the same days in SUMO."""
    driven = _fit_run_times(days, observed)
    target_s = _dwell_profile(days, observed)

    def at(point: Floats) -> Calibration:
        door_s, least_s, scale = point.round(3).tolist()
        return replace(driven, door_extra_s=door_s, min_dwell_extra_s=least_s, rider_scale=scale)

    # Buses drift apart between simulators and meet other riders, so dwells are matched as a
    # distribution and not visit by visit.
    def misfit(point: Floats) -> float:
        simulations = [Simulation(calibrate(day, at(point))) for day in days]
        traces = [each.run_rule(DEFAULT_RULES["none"]).trace for each in simulations]
        return float(np.mean((_dwell_profile(days, traces) - target_s) ** 2))

    # A least dwell that is too short to bind gives the search no slope, so it starts where it must.
    least_s = days[0].stage.scenario.network.operations.min_dwell_s
    start = np.array([0.0, np.clip(target_s[0] - least_s, *DWELL_EXTRAS_S), 1.0])
    # Steps of under a second would be lost in the clock's rounding.
    options = {"initial_simplex": [start, *(start + np.diag([2.0, 2.0, 0.2]))], "maxfev": 150}
    bounds = [DWELL_EXTRAS_S, DWELL_EXTRAS_S, SCALES]
    return at(minimize(misfit, start, method="Nelder-Mead", bounds=bounds, options=options).x)


def _fit_run_times(days: Sequence[StagedDay], observed: Sequence[Episode]) -> Calibration:
    """Least squares of each link's time in SUMO on the time that was drawn for it."""
    drawn_s = np.concatenate([day.day.disturbances.run_s[1:] for day in days])
    taken_s = np.concatenate([each.arrival_s[1:] - each.departure_s[:-1] for each in observed])
    driven = (drawn_s > 0) & ~np.isnan(taken_s)
    drawn_s, taken_s = drawn_s[driven], taken_s[driven]
    if len(drawn_s) < 2 * DWELL_CLASSES:
        raise UnbunchError(f"buses drove only {len(drawn_s)} links: raise --calibration-days")
    scale = 1.0
    if drawn_s.std() > 1.0:  # Links that are all alike say nothing of a slope.
        scale = float(np.clip(np.polyfit(drawn_s, taken_s, 1)[0], *SCALES))
    extra_s = float(np.mean(taken_s - scale * drawn_s))
    return Calibration(run_scale=round(scale, 4), run_extra_s=round(extra_s, 3))


def _dwell_profile(days: Sequence[StagedDay], runs: Sequence[Episode | Trace]) -> Floats:
    """First stops are left out: there a bus waits for its scheduled start."""
    first = days[0].stage.scenario.timetable.first_visit[:-1]
    dwell_s = np.concatenate([np.delete(run.departure_s - run.arrival_s, first) for run in runs])
    dwell_s = np.sort(dwell_s[~np.isnan(dwell_s)])
    if len(dwell_s) < DWELL_CLASSES:
        raise UnbunchError(f"buses made only {len(dwell_s)} stops: raise --calibration-days")
    return np.array([each.mean() for each in np.array_split(dwell_s, DWELL_CLASSES)])


@dataclass(frozen=True)
class AuditCheck:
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


def audit_checks(sumo: Results, fast: Results) -> list[AuditCheck]:
    """Each simulator's results must hold every model, `none` included, on every day."""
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
    by_episode = {
        (result["model"], result["demand"], result["block"]): result for result in results
    }
    models, demands, blocks = (list(dict.fromkeys(part)) for part in zip(*by_episode, strict=True))
    chances = np.full(len(blocks), 1.0 / len(blocks))
    counts = random.multinomial(len(blocks), chances, (1 + RESAMPLES, len(demands)))
    counts[0] = 1
    weights = counts.reshape(1 + RESAMPLES, -1) / (len(demands) * len(blocks))
    return {
        model: {
            name: weights
            @ [by_episode[model, each, block][name] for each in demands for block in blocks]
            for name in WITHOUT_CONTROL | EFFECTS | HOLDS
        }
        for model in models
    }


def _check(
    model: str, measure: str, gap: Floats, reference: Floats, tolerance: float
) -> AuditCheck:
    relative = measure not in ABSOLUTE
    if relative:  # A rule that holds in neither simulator agrees: 0 / 0 counts as 0.
        gap = gap / np.maximum(reference, 1e-9)
    low, high = np.quantile(gap[1:], [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    return AuditCheck(model, measure, relative, float(gap[0]), low, high, tolerance)
