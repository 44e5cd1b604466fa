"""The small actor, compiled. Its inputs are known by name, and its hold is, in minutes,

    min(max((linear + hidden layer) × gain, floor), ceiling)

where each of the four *heads* is linear in the inputs. The first evens the gaps. The gain lets one
way of holding serve under rules that allow many short holds or a few long ones. The floor keeps a
bus from running early, and the ceiling from being made late.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from unbunch.arrays import Ints, Singles
from unbunch.bundle.inputs import INPUTS
from unbunch.core.features import FORMULAS, UNIT_S
from unbunch.core.kernel import kernel
from unbunch.core.observation import Observation

LINEAR, GAIN, FLOOR, CEILING = range(4)
HEADS = 4
UNBOUNDED = 1000.0
WIDTH = len(INPUTS)
"""The compiled actor has every input, with no weight on those that a bundle does not name."""
ROW = 8 * ((WIDTH + 1) // 8 + 1)
"""Its inputs, a constant 1 for the bias, and zeros to fill whole vector registers."""
BASE_FEATURES = (
    *("welfare", "own_evening", "useful_evening", "load_cost", "forward_gap", "backward_gap"),
    *("leader_gap", "second_gap", "third_gap", "useful_forward_gap", "target_skew", "log_headway"),
    *("no_leader", "no_follower", "follower_not_started", "shared", "load", "leader_load"),
    *("follower_load", "load_trend", "rate_here", "rate_ahead", "instability", "progress"),
    *("first_stop", "lateness", "layover_shortfall", "few_controls", "noise", "loss"),
    *("provisional", "nearly_full"),
)
"""For callers who know features by position, such as Gymnasium agents. It never changes."""
_ZERO = np.float32(0.0)
_COLUMN = {name: column for column, name in enumerate(INPUTS)}

Fill = Callable[[Observation, list[float]], None]


class Weights(NamedTuple):
    rows: Singles
    """One for each head and then each hidden unit: a weight for each input, and last the bias."""
    output: Singles
    """By hidden unit."""
    inputs: tuple[str, ...]

    @classmethod
    def idle(cls, inputs: Sequence[str], units: int = 0) -> "Weights":
        """An actor that never holds, with a gain of 1 and no bounds."""
        rows = np.zeros((HEADS + units, len(inputs) + 1), np.float32)
        rows[:HEADS, -1] = 0.0, 1.0, -UNBOUNDED, UNBOUNDED
        return cls(rows, np.zeros(units, np.float32), tuple(inputs))

    def columns(self, *names: str) -> list[int]:
        return [self.inputs.index(name) for name in names]

    def widened(self, inputs: Sequence[str]) -> "Weights":
        """The same actor on more inputs, with no weight on the new ones."""
        wider = Weights.idle(inputs, len(self.output))
        wider.rows[:, [*wider.columns(*self.inputs), -1]] = self.rows
        return wider._replace(output=self.output)

    def compiled(self) -> Singles:
        """In fours, and each row as a ROW, whose last place has a hidden unit's output weight."""
        count = len(self.rows)
        rows = np.zeros((count + -count % HEADS, ROW), np.float32)
        rows[:count, compiled_columns(self.inputs)], rows[HEADS:count, -1] = self.rows, self.output
        return rows.ravel()


@cache
def compiled_columns(inputs: tuple[str, ...]) -> Ints:
    """Where the compiled actor has these inputs, and then the bias."""
    return np.array([*(_COLUMN[name] for name in inputs), WIDTH])


def blank_inputs() -> Singles:
    return np.array(np.arange(ROW) == WIDTH, np.float32)


@kernel
def propose_s(weights: Singles, inputs: list[float]) -> float:
    hold, gain, floor, ceiling = levels(weights, 0, inputs)
    for first in range(HEADS, len(weights) // ROW, HEADS):
        for unit, level in enumerate(levels(weights, first, inputs)):
            hold += weights[(first + unit) * ROW + ROW - 1] * max(level, _ZERO)
    return float(UNIT_S * min(max(hold * max(gain, _ZERO), floor), ceiling))


@kernel
def levels(weights: Singles, first: int, inputs: list[float]) -> tuple[Any, Any, Any, Any]:
    """Of four rows at once. With leave to reorder its sums, it compiles to vector instructions."""
    one = two = three = four = _ZERO
    for column in range(ROW):
        at, value = first * ROW + column, inputs[column]
        one += weights[at] * value
        two += weights[at + ROW] * value
        three += weights[at + 2 * ROW] * value
        four += weights[at + 3 * ROW] * value
    return one, two, three, four


def _filler(names: Sequence[str]) -> Fill:
    """Numba cannot loop over functions, so this joins the features into one kernel, by halves."""
    if len(names) == 1:
        formula, column = FORMULAS[names[0]], _COLUMN[names[0]]

        def fill_one(obs: Observation, inputs: list[float]) -> None:
            inputs[column] = formula(obs)

        return kernel(fill_one)
    first, second = _filler(names[::2]), _filler(names[1::2])

    def fill_both(obs: Observation, inputs: list[float]) -> None:
        first(obs, inputs)
        second(obs, inputs)

    return kernel(fill_both)


fill_features = _filler(list(FORMULAS))
