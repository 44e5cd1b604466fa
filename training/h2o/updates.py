"""What both stages' update rules are made of."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from training.h2o.networks import Agent
from training.h2o.settings import Settings
from training.h2o.state import State
from training.offline.chronicle import Transitions

Figures = dict[str, float]
"""An update's losses and the like, for the learning curves."""


class Sample(NamedTuple):
    state: State
    action: Tensor
    reward: Tensor
    next_state: State
    continues: Tensor


def as_sample(agent: Agent, transitions: Transitions, settings: Settings) -> Sample:
    return Sample(
        state=agent.read(transitions.state),
        action=tensor(transitions.action),
        reward=tensor(-settings.reward_scale * transitions.cost_s),
        next_state=agent.read(transitions.next_state),
        continues=tensor(~transitions.terminal),
    )


def tensor(values: object) -> Tensor:
    return torch.from_numpy(np.asarray(values, np.float32))


def stream(settings: Settings, purpose: str, step: int) -> np.random.Generator:
    """Each step draws from a stream of its own, so a checkpoint holds no generator's state."""
    return np.random.default_rng([settings.seed, step, *purpose.encode()])


def adam(parameters: Iterable[Tensor], learning_rate: float) -> torch.optim.Adam:
    return torch.optim.Adam(parameters, learning_rate, fused=True)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> float:
    """One step, on this optimiser's parameters alone."""
    optimiser.zero_grad()
    torch.autograd.backward(loss, inputs=optimiser.param_groups[0]["params"])
    optimiser.step()
    return loss.item()


@torch.no_grad()
def move_toward(module: nn.Module, goal: nn.Module, share: float) -> None:
    for own, other in zip(module.parameters(), goal.parameters(), strict=True):
        own.lerp_(other, share)


def fit_critic(
    agent: Agent,
    optimiser: torch.optim.Optimizer,
    sample: Sample,
    next_value: Tensor,
    settings: Settings,
) -> Figures:
    """Both heads toward r + V(s'), undiscounted; then the target heads toward them."""
    q = agent.critic(sample.state, sample.action)
    goal = (sample.reward + sample.continues * next_value).expand_as(q)
    loss = descend(optimiser, 2 * huber_loss(q, goal, delta=settings.huber_threshold))
    move_toward(agent.target, agent.critic, settings.polyak)
    return {"critic_loss": loss, "q": q.mean().item()}
