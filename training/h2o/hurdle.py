"""The hurdle distribution: no hold with one probability, or else a logit-normal hold."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from unbunch.bundle.batch import NO_HOLD

EDGE = 1e-3
"""A recorded hold is kept this far inside (-1, 1), since rules give exactly the longest hold."""


class Hurdle(NamedTuple):
    gate: Tensor
    """The logit of p, the probability of holding."""
    mean: Tensor
    log_std: Tensor

    def log_density(self, action: Tensor) -> Tensor:
        """log(1 - p) at a = -1, and log(p × 2 N(ζ) / (1 - a²)) elsewhere."""
        zeta = torch.logit((action.clamp(-1 + EDGE, 1 - EDGE) + 1) / 2)
        return torch.where(action <= NO_HOLD, self.log_no_hold(), self._log_hold(zeta))

    def log_no_hold(self) -> Tensor:
        return logsigmoid(-self.gate)

    def sample_hold(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        """A reparameterised action beyond the hurdle, and its log-density."""
        zeta = self.mean + self.log_std.exp() * noise
        return 2 * torch.sigmoid(zeta) - 1, self._log_hold(zeta)

    def sample(self, uniform: Tensor, noise: Tensor) -> Tensor:
        return torch.where(uniform < torch.sigmoid(self.gate), self.sample_hold(noise)[0], NO_HOLD)

    def deployed(self) -> Tensor:
        """a = 2 sigmoid(μ) - 1 if p ≥ 0.5, else no hold."""
        return torch.where(self.gate >= 0, 2 * torch.sigmoid(self.mean) - 1, NO_HOLD)

    def _log_hold(self, zeta: Tensor) -> Tensor:
        deviation = (zeta - self.mean) / self.log_std.exp()
        log_normal = -(deviation**2) / 2 - self.log_std - math.log(2 * math.pi) / 2
        # 1 - a² = 4 sigmoid(ζ) sigmoid(-ζ), which stays finite where a rounds to ±1.
        log_slope = math.log(2) + logsigmoid(zeta) + logsigmoid(-zeta)
        return logsigmoid(self.gate) + log_normal - log_slope
