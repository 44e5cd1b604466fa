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
from unbunch.control.decisions import Decision
from unbunch.control.events import StopEvent
from unbunch.core.advice import advise
from unbunch.core.observation import Observation
from unbunch.core.tables import NONE
from unbunch.core.transforms import RAW
from unbunch.policies import ModelAnswer, Question
from unbunch.scenarios.day import Day
from unbunch.scenarios.scenario import Conditions


@dataclass(frozen=True)
class Batch:
    time_s: float
    """Of the service day."""
    questions: list[Question]
    vehicles: list[int]
    """By question: the bus's number. NONE for advice ahead of its arrival, or for a revision."""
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
        self._controller = Controller(day.scenario.network, self, limits=day.scenario.rules)
        self._controller.on_observation = self._note_arrival
        self._numbers: dict[str, int] = {}
        self._arrivals: list[tuple[Observation, int]] = []

    def handle(self, events: Sequence[StopEvent]) -> list[Decision]:
        self._time_s = events[0].time - self._day_start_s
        self._arrivals.clear()
        return self._controller.handle(events)

    def answer(
        self, questions: Sequence[Question], counts: SystemCounts = UNCOUNTED
    ) -> list[ModelAnswer]:
        answers: dict[int, ModelAnswer] = {}
        for indices in split_instant([obs for obs, _ in questions]):
            members = [questions[index] for index in indices]
            vehicles = [self._vehicle_of(obs) for obs, _ in members]
            rows = batch_rows([obs for obs, _ in members], counts)
            batch = Batch(self._time_s, members, vehicles, rows)
            self._decide(batch)
            for index, action in zip(indices, batch.rows[:, ACTION].tolist(), strict=True):
                obs, limits = questions[index]
                answers[index] = ModelAnswer(advise(limits, RAW, obs, hold_of(action)))
        return [answers[index] for index in range(len(questions))]

    def describe(self) -> dict[str, Any]:
        return {"model": self.label}

    def _note_arrival(self, event: StopEvent, obs: Observation) -> None:
        if not obs.provisional:
            number = self._numbers.setdefault(event.vehicle_id, len(self._numbers))
            self._arrivals.append((obs, number))

    def _vehicle_of(self, obs: Observation) -> int:
        return next((number for arrival, number in self._arrivals if arrival is obs), NONE)
