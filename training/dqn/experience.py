"""Plays a day in the fast simulator. A transition takes one bus from a stop to its next."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from training.dqn.network import HOLDS_S
from training.dqn.settings import Settings
from training.simulator.simulation import Simulation
from training.simulator.stage import Stage, stage_day
from unbunch.arrays import Singles
from unbunch.bundle.inputs import actor_inputs
from unbunch.core.observation import Observation
from unbunch.results.measures import BUNCHED_SHARE, Measures, measure
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions

CONDITIONS = Conditions(drained=True, events=("ready",))
"""The paper acts as a bus is about to depart."""


def reward(before: Observation, hold_s: float, after: Observation, settings: Settings) -> float:
    """A term for equal spacing, a penalty for a new bunching, and a small cost of holding."""
    uneven = (abs(after.forward_spacing - 1.0) + abs(after.backward_spacing - 1.0)) / 2.0
    bunching = settings.bunching_penalty * (_bunched(after) and not _bunched(before))
    return -uneven - bunching - settings.hold_cost * hold_s / HOLDS_S[-1]


def _bunched(seen: Observation) -> bool:
    return seen.has_leader and seen.forward_headway_s < BUNCHED_SHARE * seen.mean_headway_s


@dataclass(frozen=True)
class Route:
    stage: Stage
    embeddings: Singles
    settings: Settings

    def play(self, seed: int, choose: Callable[[Singles], int]) -> tuple[Singles, Measures]:
        """A row for each transition: the action, the reward, the state and the next state."""
        scenario, features = self.stage.scenario, self.settings.inputs.features
        day = draw_day(scenario, seed, CONDITIONS)
        simulation = Simulation(stage_day(self.stage, day), spacing=True)
        last: dict[int, tuple[Observation, Singles, int]] = {}
        rows, action = [], 0
        while seen := simulation.ask(HOLDS_S[action]):
            bus = int(day.bus[simulation.clock.asking_run])
            state = actor_inputs(features, [seen], self.embeddings)
            if bus in last:
                before, earlier, chosen = last[bus]
                gained = reward(before, HOLDS_S[chosen], seen, self.settings)
                rows.append(np.concatenate([[chosen, gained], earlier[0], state[0]]))
            action = choose(state)
            last[bus] = seen, state, action
        transitions = np.array(rows, np.float32).reshape(len(rows), 2 + 2 * len(features))
        return transitions, measure(scenario, simulation.trace)
