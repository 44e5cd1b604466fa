"""Decisions in order of time, each with its cost: what learners draw their transitions from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from unbunch.arrays import Flags, Floats, Ints, Singles
from unbunch.bundle.batch import ACTION, ROW, raw_states
from unbunch.core.features import FORMULAS
from unbunch.core.observation import Observation

FEATURES = (
    *("welfare", "own_evening", "useful_evening", "load_cost", "forward_gap", "backward_gap"),
    *("leader_gap", "second_gap", "useful_forward_gap", "log_headway", "no_leader", "no_follower"),
    *("follower_not_started", "shared", "load", "leader_load", "follower_load", "load_trend"),
    *("rate_here", "rate_ahead", "instability", "progress", "first_stop", "nearly_full"),
)
"""Those that a dataset stores. Another list would be another format."""
CONTEXT = ("vehicle", "downstream_rate", "imbalance_s", *FEATURES)
"""Besides the paper's row. `vehicle` is NONE unless the bus has just arrived."""
_FORMULAS = [FORMULAS[name] for name in FEATURES]


def context_of(obs: Observation, vehicle: int) -> list[float]:
    features = [formula(obs) for formula in _FORMULAS]
    return [vehicle, obs.downstream_rate, imbalance_of(obs), *features]


def imbalance_of(obs: Observation) -> float:
    """The gap behind less the gap ahead, to any bus that the riders could take, in seconds."""
    return obs.useful_backward_s - obs.useful_forward_s


@dataclass(frozen=True)
class Transitions:
    state: Singles
    action: Singles
    cost_s: Floats
    elapsed_s: Floats
    next_state: Singles
    discount: Singles
    """Of the next state's value. 0 after a terminal decision, whose next state means nothing."""

    def __len__(self) -> int:
        return len(self.action)

    def transitions(self, index: Ints, slots: int | None = None) -> "Transitions":
        return Transitions(**{name: column[index] for name, column in vars(self).items()})


class Replay(Protocol):
    def __len__(self) -> int: ...

    def transitions(self, index: Ints, slots: int | None = None) -> Transitions:
        """States that are batches are padded to `slots`, or else to the widest of them."""


@dataclass
class Trajectory:
    """By decision. Only a batch's last decision carries elapsed time and cost."""

    rows: Singles
    cost_s: Floats
    elapsed_s: Floats
    terminal: Flags
    context: Singles | None = None
    """The CONTEXT columns, which datasets have from format version 2."""

    @classmethod
    def blank(cls, length: int) -> Self:
        rows = np.zeros((length, len(ROW)), np.float32)
        return cls(rows, np.zeros(length), np.zeros(length), np.zeros(length, np.bool_))

    def __len__(self) -> int:
        return len(self.rows)

    def transitions(self, index: Ints, slots: int | None = None) -> Transitions:
        terminal = self.terminal[index]
        return Transitions(
            state=raw_states(self.rows, index, slots),
            action=self.rows[index, ACTION],
            cost_s=self.cost_s[index],
            elapsed_s=self.elapsed_s[index],
            next_state=raw_states(self.rows, index + ~terminal, slots),
            discount=(~terminal).astype(np.float32),
        )


def join(parts: Sequence[Transitions]) -> Transitions:
    """One after another, with their states padded to the widest."""
    columns = {name: [vars(part)[name] for part in parts] for name in vars(parts[0])}
    for name in ("state", "next_state"):
        width = max(states.shape[1] for states in columns[name])
        columns[name] = [_widened(states, width) for states in columns[name]]
    return Transitions(**{name: np.concatenate(column) for name, column in columns.items()})


def _widened(states: Singles, width: int) -> Singles:
    missing = width - states.shape[1]
    return np.pad(states, ((0, 0), (0, missing))) if missing else states
