"""The diagnostic of how SUMO's dynamics differ from the simulator's. It never weights the critic.

log p_SUMO(s' | s, a) / p_sim(s' | s, a) is the logit of a classifier on (s, a, s', Δt / T) minus
that of one on (s, a).
"""

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from training.h2o.networks import head
from training.h2o.settings import Settings
from training.h2o.state import Scales, canonical
from training.h2o.updates import Figures, adam, descend, stream, tensor
from training.offline.chronicle import Chronicle, Transitions, join
from unbunch.arrays import Floats, Ints
from unbunch.bundle.batch import RAW_WIDTH, SLOTS

CANONICAL_WIDTH = RAW_WIDTH - SLOTS
SCORED_ROWS = 4096
"""From each simulator."""

Source = tuple[Chronicle, range]
"""Decisions, and the rows of them that may be drawn."""


class RatioDiagnostic(nn.Module):
    def __init__(self, scales: Scales, horizon_s: float, settings: Settings) -> None:
        super().__init__()
        self.scales, self.horizon_s, self.settings = scales, horizon_s, settings
        self.before = head(CANONICAL_WIDTH + 1, settings.slot_width, 1)
        self.across = head(2 * CANONICAL_WIDTH + 2, settings.slot_width, 1)
        self.optimiser = adam(self.parameters(), settings.ratio_learning_rate)

    def update(self, sumo: Source, simulator: Source, event: int) -> Figures:
        """Warm-up comes with the critic's first update. Later, every fourth has one with it."""
        settings, updates = self.settings, event - self.settings.critic_from
        if updates < 1 or (updates > 1 and updates % settings.ratio_every):
            return {}
        random, half = stream(settings, "ratio", event), settings.critic_batch // 2
        from_sumo = tensor(np.arange(2 * half) < half).expand(2, -1)
        for _ in range(settings.ratio_warm_up if updates == 1 else 1):
            logits = self(_balanced(sumo, simulator, half, random))
            loss = descend(self.optimiser, binary_cross_entropy_with_logits(logits, from_sumo))
        return {"ratio_loss": loss}

    @torch.no_grad()
    def score(self, sumo: Source, simulator: Source) -> dict[str, float]:
        random = stream(self.settings, "ratio score", 0)
        before, across = self(_balanced(sumo, simulator, SCORED_ROWS, random)).double().numpy()
        log_ratio = across - before
        weight = np.exp(log_ratio[SCORED_ROWS:] - log_ratio[SCORED_ROWS:].max())
        return {
            "auc": auc(*np.split(log_ratio, 2)),
            "auc_state_action": auc(*np.split(before, 2)),
            "auc_transition": auc(*np.split(across, 2)),
            "effective_sample_share": float(weight.sum() ** 2 / (weight**2).sum() / len(weight)),
        }

    def forward(self, transitions: Transitions) -> Tensor:
        """Both classifiers' logits that a transition is SUMO's, as [2, n]."""
        state, next_state = (
            canonical(tensor(raw), self.scales)
            for raw in (transitions.state, transitions.next_state)
        )
        before = torch.cat([state, tensor(transitions.action)[:, None]], 1)
        elapsed = tensor(transitions.elapsed_s / self.horizon_s)[:, None]
        across = torch.cat([before, next_state, elapsed], 1)
        return torch.stack([self.before(before)[:, 0], self.across(across)[:, 0]])


def auc(positive: Floats, negative: Floats) -> float:
    """The chance that a positive scores above a negative, with ties as half."""
    ranks = rankdata(np.concatenate([positive, negative]))[: len(positive)]
    return float((ranks.mean() - (len(positive) + 1) / 2) / len(negative))


def _balanced(
    sumo: Source, simulator: Source, count: int, random: np.random.Generator
) -> Transitions:
    def draw(rows: range) -> Ints:
        return random.integers(rows.start, rows.stop, count)

    return join([chronicle.transitions(draw(rows), SLOTS) for chronicle, rows in (sumo, simulator)])
