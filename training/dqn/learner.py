"""Deep Q-learning (Mnih et al. 2015), with one network and one memory for all buses."""

import copy
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import huber_loss

from training.checkpoint import load_checkpoint, save_checkpoint
from training.curves import Curves
from training.dqn.experience import Route
from training.dqn.network import HOLDS_S, QNetwork
from training.seeds import DAYS_PER_SEED
from training.torch_state import Parts, flatten, restore
from unbunch.arrays import Singles
from unbunch.errors import TrainingError
from unbunch.scenarios.day import TRAINING_SEEDS, TUNING_SEEDS

CHECK_EVERY, CHECK_DAYS = 5, 3
"""The curves come from the greedy policy, on the same few days each time. They select nothing."""


class Dqn:
    def __init__(self, network: QNetwork, route: Route) -> None:
        self.network, self.route, self.settings = network, route, route.settings
        self.target = copy.deepcopy(network)
        self.optimiser = torch.optim.Adam(network.parameters(), fused=True)
        self.memory = np.zeros((0, 2 + 2 * len(self.settings.inputs.features)), np.float32)
        self.curves = Curves()

    def train(
        self, checkpoint: Path, inputs: Mapping[str, Any], on_day: Callable[[int], object]
    ) -> None:
        """`inputs` names what it trains on, so that another run's checkpoint is refused."""
        settings, run = self.settings, asdict(self.settings) | dict(inputs)
        parts: Parts = {"network": self.network, "target": self.target, "adam": self.optimiser}
        if saved := load_checkpoint(checkpoint, run):
            restore(parts, saved)
            self.memory, self.curves.rows = saved["memory"], json.loads(str(saved["curves"]))
        else:
            self._check(0)
        for day in range(int(self.curves.rows[-1]["step"]), settings.days):
            random = np.random.default_rng([settings.seed, day])
            seed = TRAINING_SEEDS + DAYS_PER_SEED * settings.seed + day
            transitions, _ = self.route.play(seed, partial(self.explore, random, day))
            self.memory = np.concatenate([self.memory, transitions])[-settings.memory :]
            if not len(self.memory):
                raise TrainingError("no bus of this network makes two decisions to learn from")
            self.optimiser.param_groups[0]["lr"] = settings.learning_rate * (
                1 - day / settings.days
            )
            for update in range(day * settings.updates, (day + 1) * settings.updates):
                if update % settings.target_every == 0:
                    self.target.load_state_dict(self.network.state_dict())
                batch = self.memory[random.integers(len(self.memory), size=settings.batch)]
                self.curves.add(day + 1, {"loss": self.update(batch)})
            if (day + 1) % CHECK_EVERY == 0 or day + 1 == settings.days:
                self._check(day + 1)
                progress = {"memory": self.memory, "curves": json.dumps(self.curves.rows)}
                save_checkpoint(checkpoint, run, flatten(parts) | progress)
            on_day(day + 1)

    @torch.no_grad()
    def greedy(self, state: Singles) -> int:
        return int(self.network(torch.from_numpy(state)).argmax())

    def explore(self, random: np.random.Generator, day: int, state: Singles) -> int:
        at_random = random.random() < self.settings.epsilon(day)
        return int(random.integers(len(HOLDS_S))) if at_random else self.greedy(state)

    def update(self, batch: Singles) -> float:
        """Q(s, a) toward r + discount × max Q'(s'). A bus's day is cut off, and never ends."""
        rows = torch.from_numpy(batch)
        action, reward, (state, next_state) = (
            rows[:, :1].long(),
            rows[:, 1],
            rows[:, 2:].chunk(2, 1),
        )
        with torch.no_grad():
            goal = reward + self.settings.discount * self.target(next_state).amax(1)
        loss = huber_loss(self.network(state).gather(1, action)[:, 0], goal)
        self.optimiser.zero_grad()
        torch.autograd.backward(loss)
        self.optimiser.step()
        return loss.item()

    def _check(self, day: int) -> None:
        for seed in range(TUNING_SEEDS, TUNING_SEEDS + CHECK_DAYS):
            transitions, measures = self.route.play(seed, self.greedy)
            names = "headway_cv", "bunching_events", "wait_s", "y_s"
            figures = {name: float(getattr(measures, name)) for name in names}
            reward = float(transitions[:, 1].sum()) / max(len(transitions), 1)
            self.curves.add(day, {"reward": reward} | figures)
        self.curves.close_stretch(day)
