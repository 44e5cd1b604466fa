"""Fits the fast simulator's run times and dwells to SUMO's, on days without control."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from training.audit.calibration import Calibration, calibrate
from training.simulator.simulation import Simulation
from training.simulator.stage import StagedDay
from unbunch.arrays import Floats
from unbunch.core.rules import DEFAULT_RULES
from unbunch.errors import UnbunchError
from unbunch.results.measures import Episode
from unbunch.results.trace import Trace

DWELL_CLASSES = 20
"""Dwells are sorted into this many classes of equal size, whose means are matched."""
SCALES = (0.25, 4.0)
DWELL_EXTRAS_S = (-30.0, 60.0)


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
    taken_s = np.concatenate([seen.arrival_s[1:] - seen.departure_s[:-1] for seen in observed])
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
