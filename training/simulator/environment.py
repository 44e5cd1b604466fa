"""The fast simulator as a Gymnasium environment: one step is one hold decision."""

from typing import Any

import gymnasium
import numpy as np

from training.simulator.actor import BASE_FEATURES
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch.arrays import Singles
from unbunch.scenarios.day import TRAINING_SEEDS, draw_day
from unbunch.scenarios.scenario import Conditions, Scenario

FEATURE_BOUND = 10.0


class HoldingEnv(gymnasium.Env[Singles, Singles]):
    """One agent advises every bus, in the order in which they ask.

    An action of -1 is no hold and 1 the longest. A reward is minus the riders' cost since the last
    step, for each rider of the day, so an episode's rewards add up to -Y.
    """

    def __init__(self, scenario: Scenario, conditions: Conditions | None = None) -> None:
        self.observation_space = gymnasium.spaces.Box(
            -FEATURE_BOUND, FEATURE_BOUND, (len(BASE_FEATURES),), np.float32
        )
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (1,), np.float32)
        self._stage = set_stage(scenario)
        self._conditions = conditions or Conditions(events=("ready",))
        self._holding = scenario.network.holding

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        """`seed` names the day, as it does in `evaluate`. Without one, a training day is drawn."""
        super().reset(seed=seed)
        if seed is None:
            seed = TRAINING_SEEDS + int(self.np_random.integers(2**40))
        day = draw_day(self._stage.scenario, seed, self._conditions)
        self.simulation = Simulation(stage_day(self._stage, day))
        self._riders, self._charged_s = max(day.riders.count, 1), 0.0
        observation = self.simulation.ask()
        return self.simulation.features, {"observation": observation}

    def step(self, action: Singles) -> tuple[Singles, float, bool, bool, dict[str, Any]]:
        simulation = self.simulation
        observation = simulation.ask(self._holding.max_hold_s * (float(action[0]) + 1.0) / 2.0)
        cost_s = simulation.ledger.cost_s(simulation.clock.now_s, self._holding.wait_weight)
        reward, self._charged_s = (self._charged_s - cost_s) / self._riders, cost_s
        return simulation.features, reward, observation is None, False, {"observation": observation}
