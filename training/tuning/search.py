"""Searches a rule's constants in the fast simulator, shortlists them, and chooses in SUMO."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import cycle, islice, starmap
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from training.audit.calibration import Calibration
from training.cross_entropy import CrossEntropy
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
MOSTLY_LOW = ("gain", "load_weight", "threshold_s", "max_lateness_s")
"""Their best values are seldom high, so half of the search goes to the lowest quarter."""
ROUNDS = ((6, 1), *[(4, 1)] * 3, *[(4, 2)] * 5)
"""The sets of constants that each tries, for each of the rule's, and a factor on its days."""
DAYS_SHARE = 1 / 12
"""Of the tuning days, which the rounds take in turn."""
NEAR = 0.005
"""A candidate is near the best if it loses no more than this share of the objective."""


def objective_s(day: StagedDay, rule: Rule) -> float:
    return Simulation(day).run_rule(rule).objective_s


def search_rule(
    name: str,
    days: Sequence[StagedDay],
    score: Callable[[StagedDay, Rule], float] = objective_s,
    ranges: Ranges | None = None,
    rivals: int = 0,
) -> list[tuple[Rule, float]]:
    """The finalists with their mean scores on all the days, the lowest first.

    They are what the search found, the rule's defaults, constants that never hold, and as many
    `rivals` from the search's rounds.
    """
    default, ranges = DEFAULT_RULES[name], ranges or RANGES[name]
    search, turn, leaders = CrossEntropy(len(ranges)), cycle(days), list[Floats]()
    for count, factor in ROUNDS:
        these = list(islice(turn, max(round(factor * DAYS_SHARE * len(days)), 1)))
        points = search.draw(count * max(len(ranges), 2))
        rules = (_rule_at(default, ranges, point) for point in points)
        search.learn(points, np.array([fmean(score(d, rule) for d in these) for rule in rules]))
        leaders[:0] = search.ranked[:2]
    zeros = {key: min(max(0.0, low), high) for key, (low, high) in ranges.items()}
    finalists = [default, _with_constants(default, zeros)]
    finalists += [_rule_at(default, ranges, point) for point in (search.mean, *leaders[:rivals])]
    scored = [(rule, fmean(score(day, rule) for day in days)) for rule in finalists]
    return sorted(scored, key=itemgetter(1))


def _rule_at(rule: Rule, ranges: Ranges, point: Floats) -> Rule:
    """`point` runs from 0 to 1 over each range."""
    low, high = np.array(list(ranges.values())).T
    share = np.where([name in MOSTLY_LOW for name in ranges], point**2, point)
    values = (low + share * (high - low)).round(3).tolist()
    return _with_constants(rule, dict(zip(ranges, values, strict=True)))


def _with_constants(rule: Rule, constants: Mapping[str, Any]) -> Rule:
    return replace(rule, **constants)


def mean_objective_s(days: Sequence[StagedDay], rule: Rule) -> float:
    return fmean(objective_s(day, rule) for day in days)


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
    rivals: int = 0

    @property
    def key(self) -> str:
        days = [(seed, asdict(conditions)) for seed, conditions in self.specs]
        code = code_digest(__name__)
        inputs = self.hashed.key, asdict(self.calibration), self.rule, days, self.rivals
        return cache_key(code, *inputs)


def run_searches(searches: Sequence[Search], cache: Path, pool: Pool) -> dict[str, list[Candidate]]:
    """By rule: its finalists, the best first. A finished search is not run again."""
    found = remembered(_try_candidates, searches, cache, "Rules searched", pool)
    return {
        search.rule: list(starmap(Candidate, own))
        for search, own in zip(searches, found, strict=True)
    }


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
    days = staged_days(search.hashed, search.specs, search.calibration, thin=True)
    unheld_s, names = mean_objective_s(days, DEFAULT_RULES["none"]), RANGES[search.rule]
    return [
        Candidate(
            search.rule,
            {name: getattr(rule, name) for name in names},
            score_s / unheld_s - 1.0 if unheld_s else 0.0,
        )
        for rule, score_s in search_rule(search.rule, days, rivals=search.rivals)
    ]


def choose(
    candidates: Sequence[Candidate], sumo: Mapping[str, float], fast: Mapping[str, float]
) -> Candidate:
    """The lowest expected objective in SUMO, given each simulator's changes on a few days.

    A few days favour some constants by luck, and alike in both simulators, which share the days'
    riders and disturbances. So they measure only how SUMO differs from the fast simulator, and
    that is added to the change over all the days of the search: a control variate.
    """
    return min(candidates, key=lambda each: each.change + sumo[each.model] - fast[each.model])
