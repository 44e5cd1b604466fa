"""Searches each option's plan by the cross-entropy method, in the simulator with its controller.

Each round tries plans on new days, and draws the next round's plans around the best. A last round
runs the few best on many days, since one missed trip can outweigh the difference between two.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy.stats import qmc

from training.evaluation.cache import remembered
from training.retime.plan import Plan, dimensions, period_middles_s, plan_at
from training.retime.study import Option, Study
from unbunch.arrays import Floats
from unbunch.pool import Pool
from unbunch.scenarios.day import TUNING_SEEDS

ROUNDS = ((30, 1), (20, 2), (16, 3), (5, 8))
"""The plans that each tries, and a factor on its days."""
FEWEST_PLANS = 2
VISITS = 50_000
"""Simulated for each plan in the first round, on between 3 and 16 days."""
ELITE_SHARE = 0.25
LEAST_SPREAD = 0.07
"""Of a range, so that a lucky round does not end the search."""


@dataclass(frozen=True)
class Trial:
    study: Study
    option: Option
    plan: Plan
    seeds: range

    @property
    def key(self) -> str:
        return self.study.key(__name__, asdict(self.option), asdict(self.plan), [*self.seeds])


def search_plans(
    study: Study, options: Sequence[Option], effort: float, cache: Path, pool: Pool
) -> dict[Option, Plan]:
    """Without the options for which no plan could be run. Finished trials are not run again."""
    timetable, random = study.service.scenario.timetable, np.random.default_rng(0)
    middles_s, seed = period_middles_s(timetable.start_s), TUNING_SEEDS
    days = np.clip(VISITS / len(timetable.run), 3, 16) * math.sqrt(effort)
    ranked = {option: np.zeros((0, dimensions(middles_s))) for option in options}

    def plan(option: Option, point: Floats) -> Plan:
        assert option.resources
        return plan_at(point, middles_s, option.resources.extra_hours)

    for number, (plans, factor) in enumerate(ROUNDS, 1):
        seeds = range(seed, seed := seed + max(round(days * factor), 2))
        points = {}
        for option in options:
            count = max(round(plans * option.effort * math.sqrt(effort)), FEWEST_PLANS)
            last = number == len(ROUNDS)
            points[option] = (
                ranked[option][:count] if last else _draw(ranked[option], count, random)
            )
        trials = [Trial(study, o, plan(o, point), seeds) for o in options for point in points[o]]
        title = f"Timetables, round {number} of {len(ROUNDS)}"
        scores = iter(remembered(_score_s, trials, cache, title, pool))
        for option, tried in points.items():
            own = np.array([next(scores) for _ in tried], dtype=np.float64)
            ranked[option] = tried[np.argsort(own)[: np.count_nonzero(~np.isnan(own))]]
    return {option: plan(option, best[0]) for option, best in ranked.items() if len(best)}


def _draw(ranked: Floats, count: int, random: np.random.Generator) -> Floats:
    """Around the best so far, and with the best two. With none yet, evenly over all the ranges."""
    size = ranked.shape[1]
    if not len(ranked):
        return np.vstack([np.full(size, 0.5), qmc.Halton(size, rng=random).random(count - 1)])
    elite = ranked[: max(round(ELITE_SHARE * len(ranked)), 3)]
    spread = np.hypot(elite.std(axis=0), LEAST_SPREAD)
    drawn = elite.mean(axis=0) + spread * random.standard_normal((count, size))
    return np.vstack([ranked[:2], elite.mean(axis=0), drawn.clip(0.0, 1.0)])[:count]


def _score_s(trial: Trial) -> float | None:
    """The mean objective. None if the plan cannot be run."""
    if (retimed := trial.study.timetable(trial.option, trial.plan)) is None:
        return None
    scores_s = []
    for stage, _, trace in trial.study.play(trial.option, retimed, trial.seeds):
        scenario = stage.scenario
        y_s = trace.ledger.y_s(scenario.end_s, scenario.network.holding.wait_weight)
        scores_s.append(stage.objective.value_s(y_s, trace.departure_s, trace.hold_s))
    return float(np.mean(scores_s))
