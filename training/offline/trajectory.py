"""Decisions in order of time, each with its cost: what learners draw their transitions from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from unbunch.arrays import Flags, Floats, Ints, Singles
from unbunch.bundle.batch import ACTION, ROW, raw_states


@dataclass(frozen=True)
class Transitions:
    state: Singles
    action: Singles
    cost_s: Floats
    elapsed_s: Floats
    next_state: Singles
    """Meaningless after a terminal decision."""
    terminal: Flags


@dataclass
class Trajectory:
    """By decision. Only a batch's last decision carries elapsed time and cost."""

    rows: Singles
    cost_s: Floats
    elapsed_s: Floats
    terminal: Flags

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
            terminal=terminal,
        )


def join(parts: Sequence[Transitions]) -> Transitions:
    """One after another, with their states padded to the widest."""
    columns = {name: [vars(part)[name] for part in parts] for name in vars(parts[0])}
    for name in ("state", "next_state"):
        width = max(states.shape[1] for states in columns[name])
        columns[name] = [np.pad(s, ((0, 0), (0, width - s.shape[1]))) for s in columns[name]]
    return Transitions(**{name: np.concatenate(column) for name, column in columns.items()})
