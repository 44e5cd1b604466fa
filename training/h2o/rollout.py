"""Plays a policy through a decision process, and writes down each transition as it completes."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from training.offline.chronicle import Chronicle
from unbunch.arrays import Singles
from unbunch.bundle.batch import ACTION, SLOTS, raw_states

OnBatch = Callable[[Singles, float, float], None]
"""Takes a batch's rows, the time and the cost so far, and writes the rows' actions."""


class Episodes(Protocol):
    def __call__(self, number: int, on_batch: OnBatch) -> tuple[float, float]:
        """Play an episode, the same for the same number and actions. Gives its end and cost."""


class Rollout:
    """`act(state, event)` chooses each action. `on_event(n)` follows the n-th transition."""

    def __init__(self, events: int) -> None:
        self.events = events
        self.chronicle = Chronicle.blank(events + SLOTS + 1)

    def play(
        self,
        episodes: Episodes,
        act: Callable[[Singles, int], float],
        on_event: Callable[[int], object] = lambda event: None,
    ) -> Chronicle:
        chronicle, event, number = self.chronicle, 0, 0
        pending: tuple[float, float] | None = None

        def complete(time_s: float, cost_s: float) -> None:
            """The last decision's transition ends where the next begins."""
            nonlocal event, pending
            if pending:
                chronicle.elapsed_s[event] = time_s - pending[0]
                chronicle.cost_s[event] = cost_s - pending[1]
                event, pending = event + 1, None
                on_event(event)

        def on_batch(rows: Singles, time_s: float, cost_s: float) -> None:
            nonlocal pending
            if event == self.events:
                return  # The rest of the day goes unheld and unrecorded.
            first = event + (pending is not None)
            chronicle.rows[first : first + len(rows)] = rows
            for row in rows:
                complete(time_s, cost_s)
                if event < self.events:
                    state = raw_states(chronicle.rows, np.array([event]), None)
                    row[ACTION] = chronicle.rows[event, ACTION] = act(state, event)
                    pending = time_s, cost_s

        while event < self.events:
            end = episodes(number, on_batch)
            chronicle.terminal[event] = pending is not None
            complete(*end)
            number += 1
        return chronicle
