"""Searches a rule's constants in the fast simulator, and lists the best and some varied rivals."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter, ValidationError

from training.audit.calibration import Calibration
from training.evaluation.days import Cell
from training.evaluation.fast import staged_cells
from training.evaluation.jobs import Ground, cache_key
from training.pool import Pool, run_jobs
from training.tuning.search import RANGES, mean_y_s, search_rule
from unbunch.core.rules import DEFAULT_RULES, Rule
from unbunch.files import write_atomically
from unbunch.policies import rule_name

NEAR = 0.005
"""A rival is near the best if it loses no more than this share of Y without control."""


class Candidate(NamedTuple):
    rule: str
    constants: dict[str, float]
    change: float
    """In the fast simulator's mean Y, as a share of that without control."""

    @property
    def model(self) -> str:
        return rule_name(self.rule, self.constants)


@dataclass(frozen=True)
class Search:
    ground: Ground
    calibration: Calibration
    rule: str
    cells: tuple[Cell, ...]

    @property
    def file_name(self) -> str:
        days = [(seed, asdict(conditions)) for seed, conditions in self.cells]
        space = self.rule, RANGES[self.rule]
        return cache_key(self.ground.digest, asdict(self.calibration), space, days) + ".json"


_CANDIDATES = TypeAdapter(list[Candidate])


def run_searches(searches: Sequence[Search], cache: Path, pool: Pool) -> dict[str, list[Candidate]]:
    """By rule: every candidate that its search tried. A finished search is not run again."""
    tried = {search.rule: _cached(cache / search.file_name) for search in searches}
    missing = [search for search in searches if not tried[search.rule]]
    missing.sort(key=lambda search: -len(RANGES[search.rule]))  # The longest first.
    for search, candidates in run_jobs(_try_candidates, missing, "Rules searched", pool):
        write_atomically(cache / search.file_name, _CANDIDATES.dump_json(candidates))
        tried[search.rule] = candidates
    return tried


def shortlist(tried: Sequence[Candidate], count: int) -> list[Candidate]:
    """The best, then each time the near one that is least like those listed."""
    ranked = sorted(tried, key=lambda candidate: candidate.change)
    # Constants that score exactly alike give the same holds, often none: one stands for all.
    distinct = list({each.change: each for each in reversed(ranked)}.values())[::-1]
    near = [each for each in distinct if each.change <= distinct[0].change + NEAR]
    near = max(near, distinct[:count], key=len)
    points = np.array([_place(each.constants, RANGES[each.rule]) for each in near])
    chosen = [0]
    while len(chosen) < min(count, len(near)):
        distance = np.linalg.norm(points[:, None] - points[chosen], axis=2).min(axis=1)
        chosen.append(int(distance.argmax()))
    return [near[index] for index in chosen]


def _place(
    constants: Mapping[str, float], ranges: Mapping[str, tuple[float, float]]
) -> list[float]:
    return [constants[name] / (high - low) for name, (low, high) in ranges.items()]


def _try_candidates(search: Search) -> list[Candidate]:
    days = staged_cells(search.ground, search.cells, search.calibration)
    unheld_s, tried = mean_y_s(days, DEFAULT_RULES["none"]), list[Candidate]()

    def score(rule: Rule) -> float:
        change = mean_y_s(days, rule) / unheld_s - 1.0 if unheld_s else 0.0
        constants = {name: getattr(rule, name) for name in RANGES[search.rule]}
        tried.append(Candidate(search.rule, constants, change))
        return change

    search_rule(search.rule, score)
    return tried


def _cached(path: Path) -> list[Candidate]:
    try:
        return _CANDIDATES.validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return []
