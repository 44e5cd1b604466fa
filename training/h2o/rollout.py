"""Plays the paper's decision process on simulated days, and records each transition as it ends."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from training.audit.calibration import Calibration, calibrate
from training.h2o.learner import Experience
from training.h2o.networks import Agent
from training.h2o.settings import H2oSettings
from training.offline.process import Batch, DecisionProcess, published_conditions
from training.offline.trajectory import Trajectory
from training.simulator.simulation import Simulation
from training.simulator.stage import StagedDay, set_stage, stage_day
from unbunch.arrays import Singles
from unbunch.bundle.batch import ACTION, SLOTS, raw_states
from unbunch.errors import TrainingError
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.options import DEMAND_LEVELS
from unbunch.scenarios.scenario import Scenario

OnBatch = Callable[[Singles, float, float], None]
"""Takes a batch's rows, the time and the cost so far, and writes the rows' actions."""


class Episodes(Protocol):
    def __call__(self, number: int, on_batch: OnBatch) -> tuple[float, float]:
        """Run an episode, the same for the same number and actions. Gives its end and cost."""


class Rollout:
    """`act(state, event)` chooses each action. `on_event(n)` follows the n-th transition."""

    def __init__(self, events: int) -> None:
        self.events = events
        self.trajectory = Trajectory.blank(events + SLOTS + 1)

    def run(
        self,
        episodes: Episodes,
        act: Callable[[Singles, int], float],
        on_event: Callable[[int], object] = lambda event: None,
    ) -> Trajectory:
        trajectory, event, number = self.trajectory, 0, 0
        pending: tuple[float, float] | None = None

        def complete(time_s: float, cost_s: float) -> None:
            """The last decision's transition ends where the next begins."""
            nonlocal event, pending
            if pending:
                trajectory.elapsed_s[event] = time_s - pending[0]
                trajectory.cost_s[event] = cost_s - pending[1]
                event, pending = event + 1, None
                on_event(event)

        def on_batch(rows: Singles, time_s: float, cost_s: float) -> None:
            nonlocal pending
            if event == self.events:
                return  # The rest of the day goes unheld and unrecorded.
            first = event + (pending is not None)
            trajectory.rows[first : first + len(rows)] = rows
            for row in rows:
                complete(time_s, cost_s)
                if event < self.events:
                    state = raw_states(trajectory.rows, np.array([event]), None)
                    row[ACTION] = trajectory.rows[event, ACTION] = act(state, event)
                    pending = time_s, cost_s

        while event < self.events:
            end = episodes(number, on_batch)
            trajectory.terminal[event] = pending is not None
            complete(*end)
            number += 1
        return trajectory


class OnlineEvents:
    """The paper's online stage: an update follows each decision."""

    def __init__(self, episodes: Episodes, settings: H2oSettings) -> None:
        self._episodes, self._settings = episodes, settings
        self._rollout = Rollout(settings.events)

    def play(
        self, agent: Agent, taken: Sequence[float], learn: Callable[[int, Experience], object]
    ) -> Experience:
        def act(state: Singles, event: int) -> float:
            if event < len(taken):
                return taken[event]
            return agent.explore(state, self._settings.stream("act", event))[0]

        played = self._rollout.trajectory
        self._rollout.run(self._episodes, act, lambda event: learn(event, (played, range(event))))
        return played, range(self._settings.events)

    def actions(self, event: int) -> Singles:
        return self._rollout.trajectory.rows[:event, ACTION]

    def whole_days(self, agent: Agent) -> Experience:
        """Played with no learning, and less a last day that was cut short."""
        played, rows = self.play(agent, (), lambda event, experience: None)
        ends = np.flatnonzero(self._rollout.trajectory.terminal)
        return played, range(ends[-1] + 1) if len(ends) else rows


class SimulatedDays:
    """Seeds count up from `first_seed`, and the demand levels take turns."""

    def __init__(self, scenario: Scenario, calibration: Calibration, first_seed: int) -> None:
        self._stage, self._calibration = set_stage(scenario), calibration
        self._first_seed = first_seed

    def staged(self, number: int) -> StagedDay:
        seed = self._first_seed + number
        conditions = published_conditions(DEMAND_LEVELS[seed % len(DEMAND_LEVELS)])
        day = draw_day(self._stage.scenario, seed, conditions)
        return calibrate(stage_day(self._stage, day, whole_seconds=True), self._calibration)

    def __call__(self, number: int, on_batch: OnBatch) -> tuple[float, float]:
        scenario, staged = self._stage.scenario, self.staged(number)
        wait_weight = scenario.network.holding.wait_weight
        simulation, times_s = Simulation(staged), list[float]()

        def decide(batch: Batch) -> None:
            times_s.append(batch.time_s)
            on_batch(batch.rows, batch.time_s, simulation.ledger.cost_s(batch.time_s, wait_weight))

        simulation.run_feed(DecisionProcess(staged.day, decide).handle)
        if not times_s:
            raise TrainingError(f"no bus of {scenario.network.name!r} asks for a decision")
        return scenario.end_s, simulation.ledger.cost_s(scenario.end_s, wait_weight)
