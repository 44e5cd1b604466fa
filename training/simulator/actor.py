"""The small actor, compiled: a linear term plus one hidden layer, times a gain.

Its inputs are known by name. The gain is 1 plus a second linear term, and lets one way of holding
serve under rules that allow many short holds or a few long ones.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from unbunch.arrays import Singles
from unbunch.bundle.inputs import INPUTS
from unbunch.core.features import FORMULAS, UNIT_S
from unbunch.core.kernel import kernel
from unbunch.core.observation import Observation

HIDDEN = 32
WIDTH = len(INPUTS)
"""The compiled actor has every input, with no weight on those that a bundle does not name."""
ROW = 16 * (WIDTH // 16 + 1)
"""Its inputs, then a constant 1 for the biases, then zeros to fill whole vector registers."""
BASE_FEATURES = (
    *("welfare", "own_evening", "useful_evening", "load_cost", "forward_gap", "backward_gap"),
    *("leader_gap", "second_gap", "third_gap", "useful_forward_gap", "target_skew", "log_headway"),
    *("no_leader", "no_follower", "follower_not_started", "shared", "load", "leader_load"),
    *("follower_load", "load_trend", "rate_here", "rate_ahead", "instability", "progress"),
    *("first_stop", "lateness", "layover_shortfall", "few_controls", "noise", "loss"),
    *("provisional", "nearly_full"),
)
"""For callers who know features by position, such as Gymnasium agents. It never changes."""
_COLUMN = {name: column for column, name in enumerate(INPUTS)}

Fill = Callable[[Observation, list[float]], None]


class Parts(NamedTuple):
    """Views into the vector. The torch module, and so the ONNX file, use the same names."""

    hidden: Singles
    """A row for each input."""
    hidden_bias: Singles
    output: Singles
    linear: Singles
    linear_bias: Singles
    gain: Singles
    """Empty for an actor without one."""


class Weights(NamedTuple):
    values: Singles
    """The parts, one after another."""
    inputs: tuple[str, ...]

    @classmethod
    def zeros(cls, inputs: Sequence[str]) -> "Weights":
        return cls(
            np.zeros((len(inputs) + 2) * HIDDEN + 2 * len(inputs) + 1, np.float32), tuple(inputs)
        )

    @property
    def parts(self) -> Parts:
        width = len(self.inputs)
        hidden, *others = np.split(
            self.values, np.cumsum([width * HIDDEN, HIDDEN, HIDDEN, width, 1])
        )
        return Parts(hidden.reshape(width, HIDDEN), *others)

    def widened(self, inputs: Sequence[str]) -> "Weights":
        """The same actor on more inputs, with no weight on the new ones."""
        wider, rows = Weights.zeros(inputs), [inputs.index(name) for name in self.inputs]
        old, new = self.parts, wider.parts
        new.hidden[rows], new.linear[rows] = old.hidden, old.linear
        new.hidden_bias[:], new.output[:] = old.hidden_bias, old.output
        new.linear_bias[:] = old.linear_bias
        new.gain[rows[: len(old.gain)]] = old.gain
        return wider

    def compiled(self) -> Singles:
        """A ROW for each hidden unit, the linear term and the gain, then the output weights."""
        parts, columns = self.parts, [_COLUMN[name] for name in self.inputs]
        rows = np.zeros((HIDDEN + 2, ROW), np.float32)
        rows[:HIDDEN, columns], rows[:HIDDEN, WIDTH] = parts.hidden.T, parts.hidden_bias
        rows[HIDDEN, columns], rows[HIDDEN, WIDTH] = parts.linear, parts.linear_bias[0]
        rows[HIDDEN + 1, columns[: len(parts.gain)]], rows[HIDDEN + 1, WIDTH] = parts.gain, 1.0
        return np.concatenate([rows.ravel(), parts.output], dtype=np.float32)


def blank_inputs() -> Singles:
    return np.array(np.arange(ROW) == WIDTH, np.float32)


def propose_s(weights: Singles, inputs: list[float]) -> float:
    """With its sizes fixed, and leave to reorder its sums, this compiles to vector instructions."""
    total = np.float32(0.0)
    for unit in range(HIDDEN + 2):
        level = np.float32(0.0)
        for column in range(ROW):
            level += weights[unit * ROW + column] * inputs[column]
        if unit < HIDDEN:
            total += weights[(HIDDEN + 2) * ROW + unit] * max(level, np.float32(0.0))
        elif unit == HIDDEN:
            total += level
        else:
            total *= max(level, np.float32(0.0))
    return float(UNIT_S * total)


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
