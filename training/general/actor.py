"""The small actor as a torch module, which is what gets exported."""

import numpy as np
import torch
from torch import Tensor, nn

from training.export import export_actor
from training.general.evolution import EARLIEST_S, LONGEST_S
from training.simulator.actor import HEADS, Weights
from unbunch.core.features import UNIT_S


class SmallActor(nn.Module):
    def __init__(self, weights: Weights, max_hold_s: float = LONGEST_S) -> None:
        super().__init__()
        self.max_hold_s = max_hold_s
        self.weight, self.bias, self.output = (
            nn.Parameter(torch.tensor(np.ascontiguousarray(part)))
            for part in (weights.rows[:, :-1].T, weights.rows[:, -1], weights.output)
        )

    def forward(self, features: Tensor) -> Tensor:
        levels = torch.addmm(self.bias, features, self.weight)
        sizes = [1] * HEADS + [len(self.output)]
        linear, gain, floor, ceiling, hidden = torch.split(levels, sizes, 1)
        hold = (linear + torch.relu(hidden) @ self.output[:, None]) * torch.relu(gain)
        hold_s = UNIT_S * torch.minimum(torch.maximum(hold, floor), ceiling)
        return hold_s.clamp(-EARLIEST_S, self.max_hold_s).squeeze(1)


def export_weights(weights: Weights, max_hold_s: float = LONGEST_S) -> bytes:
    examples = np.random.default_rng(0).normal(size=(512, len(weights.inputs))).astype(np.float32)
    return export_actor(SmallActor(weights, max_hold_s), examples)
