"""Searches a rule's constants in the fast simulator, shortlists them, and chooses in SUMO."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import starmap
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.stats import qmc

from training.audit.calibration import Calibration
from training.evaluation.cache import cache_key, code_digest, remembered
from training.evaluation.fast import staged_days
from training.evaluation.specs import EpisodeSpec, HashedNetwork
from training.simulator.simulation import Simulation
from training.simulator.stage import StagedDay
from unbunch.arrays import Floats
from unbunch.core.rules import DEFAULT_RULES, Rule
from unbunch.policies import rule_name
from unbunch.pool import Pool

Ranges = dict[str, tuple[float, float]]
"""By constant: its lowest and highest value."""

LATENESS: Ranges = {"max_lateness_s": (0.0, 1500.0)}
RANGES: dict[str, Ranges] = {
    "daganzo": {"gain": (0.0, 2.0), "slack_s": (-300.0, 90.0), **LATENESS},
    "schedule": {"gain": (0.0, 1.5), "slack_s": (-300.0, 300.0)},
    "two-way": {
        "gain": (0.0, 3.0),
        "threshold_s": (-30.0, 300.0),
        "shared": (0.0, 1.0),
        **LATENESS,
    },
    "prediction": {
        "gain": (0.0, 3.0),
        "threshold_s": (-30.0, 300.0),
        "followers": (0.5, 3.5),
        **LATENESS,
    },
    "welfare": {
        "gain": (0.0, 5.0),
        "load_weight": (0.0, 4.0),
        "downstream_share": (0.0, 1.5),
        "shared": (0.0, 1.0),
        "late_start_weight": (0.0, 1.0),
        **LATENESS,
    },
}
SPREAD = 32
"""Candidates spread over the ranges, for each constant beyond the first."""
POLISH = 25
"""Steps of Nelder-Mead from the best of those, for each constant."""
NEAR = 0.005
"""A candidate is near the best if it loses no more than this share of the objective."""
LOST = 0.005
FEWEST_DAYS = 2
"""From this many days on, a candidate is given up once it is surely behind by that share."""


def spread(name: str, ranges: Ranges) -> list[Rule]:
    """The defaults, constants that never hold, and an even cover of the ranges."""
    default = DEFAULT_RULES[name]
    zeros = {key: min(max(0.0, low), high) for key, (low, high) in ranges.items()}
    idle = _with_constants(default, zeros)
    points = qmc.Halton(len(ranges), rng=0).random(SPREAD * (len(ranges) - 1))
    return [default, idle, *(_rule_at(default, ranges, point) for point in points)]


def polish(start: Rule, score: Callable[[Rule], float], ranges: Ranges) -> Rule:
    point = np.array([(getattr(start, key) - lo) / (hi - lo) for key, (lo, hi) in ranges.items()])
    point = point.clip(0.0, 1.0)  # By default, lateness has no limit.
    steps = np.diag(np.where(point < 0.5, 0.1, -0.1))
    options = {"maxfev": POLISH * len(ranges), "initial_simplex": [point, *(point + steps)]}
    found = minimize(
        lambda tried: score(_rule_at(start, ranges, tried)),
        point,
        method="Nelder-Mead",
        bounds=[(0.0, 1.0)] * len(ranges),
        options=options,
    )
    return _rule_at(start, ranges, found.x)


def _rule_at(rule: Rule, ranges: Ranges, point: Floats) -> Rule:
    """`point` runs from 0 to 1 over each range."""
    low, high = np.array(list(ranges.values())).T
    values = (low + point * (high - low)).round(3).tolist()
    return _with_constants(rule, dict(zip(ranges, values, strict=True)))


def _with_constants(rule: Rule, constants: Mapping[str, Any]) -> Rule:
    return replace(rule, **constants)


def mean_objective_s(days: Sequence[StagedDay], rule: Rule) -> float:
    return float(np.mean([Simulation(day).run_rule(rule).objective_s for day in days]))


class Race:
    """Scores rules by the mean objective, estimated from fewer days for one that has lost."""

    def __init__(self, days: Sequence[StagedDay]) -> None:
        self._days = days
        self._best_s: Floats | None = None

    def __call__(self, rule: Rule) -> float:
        scores_s, best_s = np.zeros(len(self._days)), self._best_s
        for done, day in enumerate(self._days, 1):
            scores_s[done - 1] = Simulation(day).run_rule(rule).objective_s
            if best_s is not None and done >= FEWEST_DAYS:
                behind_s = scores_s[:done] - best_s[:done]
                doubt_s = 3.0 * behind_s.std(ddof=1) / np.sqrt(done)
                if behind_s.mean() - doubt_s > LOST * best_s.mean():
                    return float(best_s.mean() + behind_s.mean())
        if best_s is None or scores_s.mean() < best_s.mean():
            self._best_s = scores_s
        return float(scores_s.mean())


class Candidate(NamedTuple):
    rule: str
    constants: dict[str, float]
    change: float
    """In the fast simulator's mean objective, as a share of that without control."""

    @property
    def model(self) -> str:
        return rule_name(self.rule, self.constants)


@dataclass(frozen=True)
class Search:
    hashed: HashedNetwork
    calibration: Calibration
    rule: str
    specs: tuple[EpisodeSpec, ...]
    start: Candidate | None = None
    """To polish. Without one, the search tries the spread."""

    @property
    def key(self) -> str:
        days = [(seed, asdict(conditions)) for seed, conditions in self.specs]
        code = code_digest(__name__)
        inputs = self.hashed.key, asdict(self.calibration), self.rule, days, self.start
        return cache_key(code, *inputs)


def run_searches(
    searches: Sequence[Search], cache: Path, pool: Pool, most_behind: float = math.inf
) -> dict[str, list[Candidate]]:
    """By rule: every candidate that was tried. A finished search is not run again.

    A rule is not polished if its spread leaves it over `most_behind` from the best, as a share of
    the objective without control.
    """
    tried = _run(searches, cache, pool, "Rules searched")
    best = {rule: min(each, key=attrgetter("change")) for rule, each in tried.items()}
    cutoff = min(each.change for each in best.values()) + most_behind
    contenders = [
        replace(search, start=best[search.rule])
        for search in searches
        if best[search.rule].change <= cutoff
    ]
    polished = _run(contenders, cache, pool, "Rules refined")
    return {rule: each + polished.get(rule, []) for rule, each in tried.items()}


def _run(
    searches: Sequence[Search], cache: Path, pool: Pool, title: str
) -> dict[str, list[Candidate]]:
    ordered = sorted(searches, key=lambda search: -len(RANGES[search.rule]))  # The longest first.
    tried = remembered(_try_candidates, ordered, cache, title, pool)
    by_rule = {search.rule: own for search, own in zip(ordered, tried, strict=True)}
    return {search.rule: list(starmap(Candidate, by_rule[search.rule])) for search in searches}


def shortlist(tried: Sequence[Candidate], count: int) -> list[Candidate]:
    """The best, then each time the near one that is least like those listed."""
    ranked = sorted(tried, key=lambda candidate: candidate.change)
    # Constants that score exactly alike give the same holds, often none: one stands for all.
    distinct = list({each.change: each for each in reversed(ranked)}.values())[::-1]
    near = [each for each in distinct if each.change <= distinct[0].change + NEAR]
    near = max(near, distinct[:count], key=len)
    points = np.array([_scaled(each.constants, RANGES[each.rule]) for each in near])
    chosen = [0]
    while len(chosen) < min(count, len(near)):
        distance = np.linalg.norm(points[:, None] - points[chosen], axis=2).min(axis=1)
        chosen.append(int(distance.argmax()))
    return [near[index] for index in chosen]


def _scaled(
    constants: Mapping[str, float], ranges: Mapping[str, tuple[float, float]]
) -> list[float]:
    return [constants[name] / (high - low) for name, (low, high) in ranges.items()]


def _try_candidates(search: Search) -> list[Candidate]:
    days = staged_days(search.hashed, search.specs, search.calibration)
    unheld_s, tried = mean_objective_s(days, DEFAULT_RULES["none"]), list[Candidate]()

    race = Race(days)

    def score(rule: Rule) -> float:
        change = race(rule) / unheld_s - 1.0 if unheld_s else 0.0
        constants = {name: getattr(rule, name) for name in RANGES[search.rule]}
        tried.append(Candidate(search.rule, constants, change))
        return change

    ranges = RANGES[search.rule]
    if search.start:
        polish(_with_constants(DEFAULT_RULES[search.rule], search.start.constants), score, ranges)
    else:
        for rule in spread(search.rule, ranges):
            score(rule)
    return tried


def choose(
    candidates: Sequence[Candidate], sumo: Mapping[str, float], fast: Mapping[str, float]
) -> Candidate:
    """The lowest expected objective in SUMO, given each simulator's changes on a few days.

    A few days favour some constants by luck, and alike in both simulators, which share the days'
    riders and disturbances. So they measure only how SUMO differs from the fast simulator, and
    that is added to the change over all the days of the search: a control variate.
    """
    return min(candidates, key=lambda each: each.change + sumo[each.model] - fast[each.model])
