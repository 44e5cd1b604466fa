"""Searches each option's plan by the cross-entropy method, in the simulator with its controller.

Each round tries plans on new days, and draws the next round's plans around the best. A last round
runs the few best on many days, since one missed trip can outweigh the difference between two.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from training.cross_entropy import CrossEntropy
from training.evaluation.cache import remembered
from training.retime.plan import TimetablePlan, dimensions, period_middles_s, plan_at
from training.retime.study import Option, RetimeStudy
from unbunch.arrays import Floats
from unbunch.pool import Pool
from unbunch.scenarios.day import TUNING_SEEDS

ROUNDS = ((30, 1), (20, 2), (16, 3), (5, 8))
"""The plans that each tries, and a factor on its days."""
FEWEST_PLANS = 2
VISITS = 50_000
"""Simulated for each plan in the first round, on between 3 and 16 days."""


@dataclass(frozen=True)
class PlanTrial:
    study: RetimeStudy
    option: Option
    plan: TimetablePlan
    seeds: range

    @property
    def key(self) -> str:
        return self.study.key(__name__, asdict(self.option), asdict(self.plan), [*self.seeds])


def search_plans(
    study: RetimeStudy, options: Sequence[Option], effort: float, cache: Path, pool: Pool
) -> dict[Option, TimetablePlan]:
    """Without the options for which no plan could be run. Finished trials are not run again."""
    timetable = study.service.scenario.timetable
    middles_s, seed = period_middles_s(timetable.start_s), TUNING_SEEDS
    days = np.clip(VISITS / len(timetable.run), 3, 16) * math.sqrt(effort)
    searches = {option: CrossEntropy(dimensions(middles_s)) for option in options}

    def plan(option: Option, point: Floats) -> TimetablePlan:
        assert option.resources
        return plan_at(point, middles_s, option.resources.extra_hours)

    for number, (plans, factor) in enumerate(ROUNDS, 1):
        seeds = range(seed, seed := seed + max(round(days * factor), 2))
        points = {}
        for option in options:
            count = max(round(plans * option.effort * math.sqrt(effort)), FEWEST_PLANS)
            points[option] = _next_points(searches[option], count, last=number == len(ROUNDS))
        trials = [
            PlanTrial(study, o, plan(o, point), seeds) for o in options for point in points[o]
        ]
        title = f"Timetables, round {number} of {len(ROUNDS)}"
        scores = iter(remembered(_score_s, trials, cache, title, pool))
        for option, tried in points.items():
            searches[option].learn(tried, np.array([next(scores) for _ in tried], dtype=np.float64))
    return {o: plan(o, search.ranked[0]) for o, search in searches.items() if len(search.ranked)}


def _next_points(search: CrossEntropy, count: int, last: bool) -> Floats:
    """The mean and the best two are tried as they are: a plan near a good one may lose a trip."""
    kept = search.ranked if last else search.ranked[:2]
    return np.vstack([search.mean, kept, search.draw(count)])[:count]


def _score_s(trial: PlanTrial) -> float | None:
    """The mean objective. None if the plan cannot be run."""
    if (retimed := trial.study.timetable(trial.option, trial.plan)) is None:
        return None
    scores_s = []
    for stage, _, trace in trial.study.play(trial.option, retimed, trial.seeds, thin=True):
        scenario = stage.scenario
        y_s = trace.ledger.y_s(scenario.end_s, scenario.network.holding.wait_weight)
        scores_s.append(stage.objective.value_s(y_s, trace.departure_s, trace.hold_s))
    return float(np.mean(scores_s))
