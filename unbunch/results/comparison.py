"""Compares every model with every other on the same days, by a sign test on the objective."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import permutations, product
from typing import Any

import numpy as np

from unbunch.arrays import Floats
from unbunch.errors import UnbunchError
from unbunch.policies import is_rule
from unbunch.results.columns import (
    COLUMNS,
    COMPLETION,
    HOLD,
    OBJECTIVE,
    SERVICE_COLUMNS,
    Column,
    Y,
)
from unbunch.results.statistics import FEWEST_BLOCKS, Estimate, SignTest, estimate, sign_test
from unbunch.results.today import TODAY

COMPLETION_MARGIN = 0.003
"""Completion may fall by less than this."""
DECIMALS = 10
"""Differences are rounded to this, so that floating-point error cannot turn a tie into a win."""

NO_CONTROL = "none"


class Outcome(StrEnum):
    CONFIRMED = "confirmed"
    NOT_CONFIRMED = "not_confirmed"
    WORSE = "worse"
    """The same sign test, turned round, finds that the objective rose."""
    TOO_FEW_BLOCKS = "too_few_blocks"


@dataclass(frozen=True)
class Pair:
    """Differences are `model` less `against`, by the keys of an episode's result."""

    model: str
    against: str
    outcome: Outcome
    objective_test: SignTest
    y_test: SignTest
    """As published. It has no part in the outcome where the objective is more than Y."""
    completion_test: SignTest
    means_agree: bool
    """The mean and each demand level's mean would win on both the objective and completion."""
    objective_share: float
    y_share: float
    """The mean difference in Y, as a share of the Y of `against`."""
    overall: dict[str, Estimate]
    by_demand: dict[float, dict[str, Estimate]]
    objective_by_block: list[float]
    y_s_by_block: list[float]
    completion_by_block: list[float]


def judge_pair(
    model: str,
    ours: Floats,
    against: str,
    theirs: Floats,
    demands: Sequence[float],
    columns: Sequence[Column],
) -> Pair:
    """The arrays are by block, demand level and column."""
    change = ours - theirs
    by_block = change.mean(axis=1).round(DECIMALS)
    means = np.vstack([change.mean(axis=(0, 1)), change.mean(axis=0)]).round(DECIMALS)
    score, y, completion = map(columns.index, (OBJECTIVE, Y, COMPLETION))
    objective_test = sign_test(by_block[:, score] < 0)
    completion_test = sign_test(by_block[:, completion] > -COMPLETION_MARGIN)
    means_agree = bool(np.all((means[:, score] < 0) & (means[:, completion] > -COMPLETION_MARGIN)))
    if len(by_block) < FEWEST_BLOCKS:
        outcome = Outcome.TOO_FEW_BLOCKS
    elif objective_test.passed and completion_test.passed and means_agree:
        outcome = Outcome.CONFIRMED
    elif sign_test(by_block[:, score] > 0).passed and means[0, score] > 0:
        outcome = Outcome.WORSE
    else:
        outcome = Outcome.NOT_CONFIRMED
    their_means = theirs.mean(axis=(0, 1))
    shares = means[0] / np.where(their_means == 0, np.inf, their_means)
    return Pair(
        model=model,
        against=against,
        outcome=outcome,
        objective_test=objective_test,
        y_test=sign_test(by_block[:, y] < 0),
        completion_test=completion_test,
        means_agree=means_agree,
        objective_share=float(shares[score]),
        y_share=float(shares[y]),
        overall=_estimates(by_block, columns),
        by_demand={demand: _estimates(change[:, n], columns) for n, demand in enumerate(demands)},
        objective_by_block=by_block[:, score].tolist(),
        y_s_by_block=by_block[:, y].tolist(),
        completion_by_block=by_block[:, completion].tolist(),
    )


def _estimates(by_block: Floats, columns: Sequence[Column]) -> dict[str, Estimate]:
    return {column.key: estimate(by_block[:, n]) for n, column in enumerate(columns)}


@dataclass(frozen=True)
class Comparison:
    blocks: list[int]
    demands: list[float]
    models: dict[str, list[str]]
    """Each compared name and the models that it averages: a group's members, or else itself."""
    baseline: str
    """No control under the same operating rules, or the first model where that was not run."""
    best_rule: str | None
    """The holding rule with the lowest mean objective."""
    means: dict[str, dict[str, float]]
    """By model, then by the keys of an episode's result."""
    means_by_demand: dict[float, dict[str, dict[str, float]]]
    pairs: list[Pair]
    """Both ways round, since the test is one-sided."""
    cautions: tuple[str, ...] = ()
    """What a reader must know before trusting the figures."""
    featured: str | None = None
    """The model that the verdict is on, where that is not simply the best."""
    partial_compliance: "Comparison | None" = None
    """That model and the references on the same days, with drivers who follow less advice."""

    def pair(self, model: str, against: str) -> Pair:
        return {(pair.model, pair.against): pair for pair in self.pairs}[model, against]

    @property
    def service_columns(self) -> list[Column]:
        """Those that were compared."""
        return [column for column in SERVICE_COLUMNS if column.key in self.means[self.baseline]]

    @property
    def reference(self) -> str:
        """What the verdict is against: today's service, or the baseline where that was not run."""
        return TODAY if TODAY in self.models else self.baseline

    @property
    def cost_of_rules(self) -> Pair | None:
        """The baseline against today's service. None if the operating rules change nothing."""
        if self.means[self.baseline] == self.means[self.reference]:
            return None
        return self.pair(self.baseline, self.reference)

    @property
    def against_reference(self) -> list[Pair]:
        return [self.pair(pair.model, self.reference) for pair in self.against_baseline]

    @property
    def against_baseline(self) -> list[Pair]:
        """Each model's that gives advice."""
        return [p for p in self.pairs if p.against == self.baseline and p.model != TODAY]

    @property
    def never_held(self) -> list[str]:
        """The models that held no bus, so that each of their days is the one with no control."""
        return [
            pair.model
            for pair in self.against_baseline
            if self.means[pair.model][HOLD.key] == self.means[pair.against][HOLD.key] == 0
            and not any(pair.y_s_by_block)
        ]

    @property
    def controlled_nothing(self) -> bool:
        return 0 < len(self.never_held) == len(self.against_baseline)

    @property
    def against_best_rule(self) -> list[Pair]:
        """Each learned model's, unless the best rule is the baseline."""
        return [
            pair
            for pair in self.pairs
            if pair.against == self.best_rule != self.baseline
            and pair.model != TODAY
            and not _all_rules(self.models[pair.model])
        ]


def compare(
    results: Sequence[Mapping[str, Any]], groups: Mapping[str, Sequence[str]] | None = None
) -> Comparison:
    """Each model needs a result for every block at every demand level.

    A group, such as the training seeds of one learner, is compared as the mean of its members.
    A result that has no objective is judged on Y.
    """
    if not results:
        raise UnbunchError("there are no episodes to compare")
    results = [{OBJECTIVE.key: result.get(Y.key), **result} for result in results]
    blocks = sorted({int(result["block"]) for result in results})
    demands = sorted({float(result["demand"]) for result in results})
    known = [c for c in SERVICE_COLUMNS if all(r.get(c.key) is not None for r in results)]
    columns = [*COLUMNS, OBJECTIVE, *known]
    grids = _grids(results, blocks, demands, columns)
    models = _group(list(grids), groups or {})
    grids = {name: np.mean([grids[member] for member in models[name]], axis=0) for name in models}
    means = {name: _named(grid.mean(axis=(0, 1)), columns) for name, grid in grids.items()}
    rules = [name for name in models if name != NO_CONTROL and _all_rules(models[name])]
    return Comparison(
        blocks=blocks,
        demands=demands,
        models=models,
        baseline=min(models, key=lambda name: name == TODAY),
        best_rule=min(rules, key=lambda name: means[name][OBJECTIVE.key], default=None),
        means=means,
        means_by_demand={
            demand: {name: _named(grid[:, n].mean(axis=0), columns) for name, grid in grids.items()}
            for n, demand in enumerate(demands)
        },
        pairs=[
            judge_pair(a, grids[a], b, grids[b], demands, columns)
            for a, b in permutations(models, 2)
        ],
    )


def _grids(
    results: Sequence[Mapping[str, Any]],
    blocks: list[int],
    demands: list[float],
    columns: Sequence[Column],
) -> dict[str, Floats]:
    """Each model's figures, by block, demand level and column."""
    cells: dict[tuple[str, int, float], list[float]] = {}
    for result in results:
        cell = result["model"], result["block"], result["demand"]
        if cell in cells:
            raise _unusable("has two episodes", *cell)
        cells[cell] = [result.get(column.key, np.nan) for column in columns]
        for column, value in zip(columns, cells[cell], strict=True):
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
    """Today comes first, and then no control. A group takes the place of its first member."""
    grouped = {member for members in groups.values() for member in members}
    for name, members in groups.items():
        if not members or not set(members) <= set(models):
            raise UnbunchError(f"group {name!r} must list some of {', '.join(models)}")
        if name in models and name not in grouped:
            raise UnbunchError(f"group {name!r} has the name of a model")
    compared = {name: list(dict.fromkeys(members)) for name, members in groups.items()}
    compared |= {model: [model] for model in models if model not in grouped}
    order = sorted(
        compared,
        key=lambda name: (name != TODAY, name != NO_CONTROL, models.index(compared[name][0])),
    )
    return {name: compared[name] for name in order}


def _all_rules(members: list[str]) -> bool:
    return all(map(is_rule, members))


def _named(row: Floats, columns: Sequence[Column]) -> dict[str, float]:
    return {column.key: float(value) for column, value in zip(columns, row, strict=True)}
