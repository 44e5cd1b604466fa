"""The chronological decision process: a simulated day as one sequence of batches.

It runs on the served controller, in either simulator, so that a learner gets the observations
that it will have in service.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from unbunch.arrays import Singles
from unbunch.bundle.batch import ACTION, UNCOUNTED, SystemCounts, batch_rows, hold_of, split_instant
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision, Reason
from unbunch.control.events import StopEvent
from unbunch.core.observation import Observation
from unbunch.policies import Advice
from unbunch.scenarios.day import Day
from unbunch.scenarios.scenario import Conditions


@dataclass(frozen=True)
class Batch:
    time_s: float
    """Of the service day."""
    observations: list[Observation]
    rows: Singles
    """Whoever decides writes each row's action, in order."""


def published_conditions(demand: float) -> Conditions:
    """A bus is asked on arrival, and riders keep coming after the last bus."""
    return Conditions(demand=demand, events=("arrival",))


class DecisionProcess:
    """Give `handle` to a simulator as its advisor, and `decide` is called with each batch."""

    joint: ClassVar[bool] = True
    label, reads_spacing = "learner", False

    def __init__(self, day: Day, decide: Callable[[Batch], None]) -> None:
        self._decide, self._time_s = decide, 0.0
        self._day_start_s = day.scenario.timetable.day_start_s
        self._controller = Controller(day.scenario.network, self)

    def handle(self, events: Sequence[StopEvent]) -> list[Decision]:
        self._time_s = events[0].time - self._day_start_s
        return self._controller.handle(events)

    def advise(
        self, observations: Sequence[Observation], counts: SystemCounts = UNCOUNTED
    ) -> list[Advice]:
        holds_s: dict[int, float] = {}
        for indices in split_instant(observations):
            members = [observations[index] for index in indices]
            batch = Batch(self._time_s, members, batch_rows(members, counts))
            self._decide(batch)
            holds_s.update(zip(indices, map(hold_of, batch.rows[:, ACTION].tolist()), strict=True))
        in_order = (holds_s[index] for index in range(len(holds_s)))
        return [Advice(Reason.POLICY, hold_s, hold_s, hold_s) for hold_s in in_order]

    def describe(self) -> dict[str, Any]:
        return {"model": self.label}
