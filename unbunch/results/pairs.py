"""One model against another on the same days, by the published confirmation test."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from unbunch.arrays import Floats
from unbunch.results.columns import COLUMNS, COMPLETION, Y
from unbunch.results.statistics import FEWEST_BLOCKS, Estimate, SignTest, estimate, sign_test

COMPLETION_MARGIN = 0.003
"""Completion may fall by less than this."""
DECIMALS = 10
"""Differences are rounded to this, so that floating-point error cannot turn a tie into a win."""


class Outcome(StrEnum):
    CONFIRMED = "confirmed"
    NOT_CONFIRMED = "not_confirmed"
    WORSE = "worse"
    """The same sign test, turned round, finds that Y rose."""
    TOO_FEW_BLOCKS = "too_few_blocks"


@dataclass(frozen=True)
class Pair:
    """Differences are `model` less `against`, by the keys of an episode's result."""

    model: str
    against: str
    outcome: Outcome
    y_test: SignTest
    completion_test: SignTest
    means_agree: bool
    """The mean and each demand level's mean would win on both Y and completion."""
    y_share: float
    """The mean difference in Y, as a share of the Y of `against`."""
    overall: dict[str, Estimate]
    by_demand: dict[float, dict[str, Estimate]]
    y_s_by_block: list[float]
    completion_by_block: list[float]


def judge_pair(
    model: str, ours: Floats, against: str, theirs: Floats, demands: Sequence[float]
) -> Pair:
    """The arrays are by block, demand level and column."""
    change = ours - theirs
    by_block = change.mean(axis=1).round(DECIMALS)
    means = np.vstack([change.mean(axis=(0, 1)), change.mean(axis=0)]).round(DECIMALS)
    y, completion = COLUMNS.index(Y), COLUMNS.index(COMPLETION)
    y_test = sign_test(by_block[:, y] < 0)
    completion_test = sign_test(by_block[:, completion] > -COMPLETION_MARGIN)
    means_agree = bool(np.all((means[:, y] < 0) & (means[:, completion] > -COMPLETION_MARGIN)))
    if len(by_block) < FEWEST_BLOCKS:
        outcome = Outcome.TOO_FEW_BLOCKS
    elif y_test.passed and completion_test.passed and means_agree:
        outcome = Outcome.CONFIRMED
    elif sign_test(by_block[:, y] > 0).passed and means[0, y] > 0:
        outcome = Outcome.WORSE
    else:
        outcome = Outcome.NOT_CONFIRMED
    their_y_s = theirs[..., y].mean()
    return Pair(
        model=model,
        against=against,
        outcome=outcome,
        y_test=y_test,
        completion_test=completion_test,
        means_agree=means_agree,
        y_share=float(means[0, y] / their_y_s) if their_y_s else 0.0,
        overall=_estimates(by_block),
        by_demand={demand: _estimates(change[:, n]) for n, demand in enumerate(demands)},
        y_s_by_block=by_block[:, y].tolist(),
        completion_by_block=by_block[:, completion].tolist(),
    )


def _estimates(by_block: Floats) -> dict[str, Estimate]:
    return {column.key: estimate(by_block[:, n]) for n, column in enumerate(COLUMNS)}
