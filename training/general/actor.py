"""The small actor as a torch module, which is what gets exported."""

import numpy as np
import torch
from torch import Tensor, nn

from training.export import export_actor
from training.general.evolution import EARLIEST_S, LONGEST_S
from training.simulator.actor import Weights
from unbunch.core.features import UNIT_S


class SmallActor(nn.Module):
    """A linear term, which starts as the welfare rule, plus one hidden layer, times a gain."""

    def __init__(self, weights: Weights, max_hold_s: float = LONGEST_S) -> None:
        super().__init__()
        self.max_hold_s = max_hold_s
        self.hidden, self.hidden_bias, self.output, self.linear, self.linear_bias, self.gain = (
            nn.Parameter(torch.tensor(part)) for part in weights.widened(weights.inputs).parts
        )

    def forward(self, features: Tensor) -> Tensor:
        learned = torch.relu(features @ self.hidden + self.hidden_bias) @ self.output
        hold_s = UNIT_S * (features @ self.linear + self.linear_bias + learned)
        hold_s = hold_s * torch.relu(1.0 + features @ self.gain)
        return hold_s.clamp(-EARLIEST_S, self.max_hold_s)


def export_weights(weights: Weights, max_hold_s: float = LONGEST_S) -> bytes:
    examples = np.random.default_rng(0).normal(size=(512, len(weights.inputs))).astype(np.float32)
    return export_actor(SmallActor(weights, max_hold_s), examples)
