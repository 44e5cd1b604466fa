"""Arranges episodes' results in paired blocks, and compares every model with every other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations, product
from typing import Any

import numpy as np

from unbunch.arrays import Floats
from unbunch.errors import UnbunchError
from unbunch.policies import is_rule
from unbunch.results.columns import COLUMNS, Y
from unbunch.results.pairs import Pair, judge_pair

NO_CONTROL = "none"


@dataclass(frozen=True)
class Comparison:
    blocks: list[int]
    demands: list[float]
    models: dict[str, list[str]]
    """Each compared name and the models that it averages: a group's members, or else itself."""
    baseline: str
    """No control, or the first model where that was not run."""
    best_rule: str | None
    """The holding rule with the lowest mean Y."""
    means: dict[str, dict[str, float]]
    """By model, then by the keys of an episode's result."""
    means_by_demand: dict[float, dict[str, dict[str, float]]]
    pairs: list[Pair]
    """Both ways round, since the test is one-sided."""
    cautions: tuple[str, ...] = ()
    """What a reader must know before trusting the figures."""
    featured: str | None = None
    """The model that the verdict is on, where that is not simply the best."""

    def pair(self, model: str, against: str) -> Pair:
        return {(pair.model, pair.against): pair for pair in self.pairs}[model, against]

    @property
    def against_baseline(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.against == self.baseline]

    @property
    def against_best_rule(self) -> list[Pair]:
        """Each learned model's, unless the best rule is the baseline."""
        return [
            pair
            for pair in self.pairs
            if pair.against == self.best_rule != self.baseline
            and not _all_rules(self.models[pair.model])
        ]


def compare(
    results: Sequence[Mapping[str, Any]], groups: Mapping[str, Sequence[str]] | None = None
) -> Comparison:
    """Each model needs a result for every block at every demand level.

    A group, such as the training seeds of one learner, is compared as the mean of its members.
    """
    if not results:
        raise UnbunchError("there are no episodes to compare")
    blocks = sorted({int(result["block"]) for result in results})
    demands = sorted({float(result["demand"]) for result in results})
    grids = _grids(results, blocks, demands)
    models = _group(list(grids), groups or {})
    grids = {name: np.mean([grids[member] for member in models[name]], axis=0) for name in models}
    means = {name: _named(grid.mean(axis=(0, 1))) for name, grid in grids.items()}
    rules = [name for name in models if name != NO_CONTROL and _all_rules(models[name])]
    return Comparison(
        blocks=blocks,
        demands=demands,
        models=models,
        baseline=next(iter(models)),
        best_rule=min(rules, key=lambda name: means[name][Y.key], default=None),
        means=means,
        means_by_demand={
            demand: {name: _named(grid[:, n].mean(axis=0)) for name, grid in grids.items()}
            for n, demand in enumerate(demands)
        },
        pairs=[judge_pair(a, grids[a], b, grids[b], demands) for a, b in permutations(models, 2)],
    )


def _grids(
    results: Sequence[Mapping[str, Any]], blocks: list[int], demands: list[float]
) -> dict[str, Floats]:
    """Each model's figures, by block, demand level and column."""
    cells: dict[tuple[str, int, float], list[float]] = {}
    for result in results:
        cell = result["model"], result["block"], result["demand"]
        if cell in cells:
            raise _unusable("has two episodes", *cell)
        cells[cell] = [result.get(column.key, np.nan) for column in COLUMNS]
        for column, value in zip(COLUMNS, cells[cell], strict=True):
            if value is None or not np.isfinite(value):
                raise _unusable(f"has no finite {column.key}", *cell)
    models = list(dict.fromkeys(model for model, _, _ in cells))
    for cell in product(models, blocks, demands):
        if cell not in cells:
            raise _unusable("has no episode", *cell)
    return {
        model: np.array([[cells[model, b, d] for d in demands] for b in blocks], dtype=np.float64)
        for model in models
    }


def _unusable(fault: str, model: str, block: int, demand: float) -> UnbunchError:
    return UnbunchError(f"cannot compare: {model} {fault} for block {block} at demand {demand:g}")


def _group(models: list[str], groups: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """No control comes first. A group takes the place of its first member."""
    grouped = {member for members in groups.values() for member in members}
    for name, members in groups.items():
        if not members or not set(members) <= set(models):
            raise UnbunchError(f"group {name!r} must list some of {', '.join(models)}")
        if name in models and name not in grouped:
            raise UnbunchError(f"group {name!r} has the name of a model")
    compared = {name: list(dict.fromkeys(members)) for name, members in groups.items()}
    compared |= {model: [model] for model in models if model not in grouped}
    order = sorted(compared, key=lambda name: (name != NO_CONTROL, models.index(compared[name][0])))
    return {name: compared[name] for name in order}


def _all_rules(members: list[str]) -> bool:
    return all(map(is_rule, members))


def _named(row: Floats) -> dict[str, float]:
    return {column.key: float(value) for column, value in zip(COLUMNS, row, strict=True)}
