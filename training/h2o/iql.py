"""The offline stage: implicit Q-learning (Kostrikov, Nair and Levine, arXiv:2110.06169)."""

import torch

from training.h2o.networks import Agent
from training.h2o.settings import Settings
from training.h2o.updates import Figures, adam, as_sample, descend, fit_critic, stream
from training.offline.chronicle import Chronicle


class Iql:
    def __init__(self, agent: Agent, offline: Chronicle, settings: Settings) -> None:
        self.agent, self.offline, self.settings = agent, offline, settings
        self.optimisers = {
            name: adam(getattr(agent, name).parameters(), settings.learning_rate)
            for name in ("value", "critic", "actor")
        }

    def update(self, step: int) -> Figures:
        agent, settings, optimisers = self.agent, self.settings, self.optimisers
        index = stream(settings, "iql", step).integers(
            len(self.offline), size=settings.critic_batch
        )
        sample = as_sample(agent, self.offline.transitions(index), settings)
        with torch.no_grad():
            q = agent.target(sample.state, sample.action).amin(0)
            next_value = agent.value(sample.next_state)

        # V: the upper expectile of Q over the actions in the data.
        advantage = q - agent.value(sample.state)
        side = torch.where(advantage > 0, settings.expectile, 1 - settings.expectile)
        value_loss = descend(optimisers["value"], (side * advantage**2).mean())

        figures = fit_critic(agent, optimisers["critic"], sample, next_value, settings)

        # The actor: the data's actions, each weighted by min(exp(3 × advantage), 100).
        weight = (settings.advantage_scale * advantage.detach()).exp()
        weight = weight.clamp(max=settings.largest_weight)
        hurdle = agent.actor(sample.state)
        actor_loss = -(weight * hurdle.log_density(sample.action)).mean()
        return figures | {
            "value_loss": value_loss,
            "actor_loss": descend(optimisers["actor"], actor_loss),
            "hold_chance": hurdle.gate.sigmoid().mean().item(),
        }
