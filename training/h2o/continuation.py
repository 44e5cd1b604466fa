"""The online stage: soft actor-critic in the fast simulator, held close to what IQL learned."""

import numpy as np
import torch
from torch import Tensor

from training.h2o.hurdle import Hurdle
from training.h2o.networks import Agent, Critic
from training.h2o.settings import Settings
from training.h2o.state import State
from training.h2o.updates import (
    Figures,
    adam,
    as_sample,
    descend,
    fit_critic,
    move_toward,
    stream,
    tensor,
)
from training.offline.chronicle import Chronicle, join
from unbunch.arrays import Singles
from unbunch.bundle.batch import raw_states


class Continuation:
    def __init__(self, agent: Agent, offline: Chronicle, settings: Settings) -> None:
        self.agent, self.offline, self.settings = agent, offline, settings
        self.optimisers = {
            "critic": adam(agent.critic.parameters(), settings.learning_rate),
            "actor": adam(agent.actor.parameters(), settings.learning_rate),
            "temperature": adam([agent.log_temperature], settings.learning_rate),
        }

    @torch.no_grad()
    def act(self, state: Singles, event: int) -> float:
        random = stream(self.settings, "act", event)
        hurdle: Hurdle = self.agent.actor(self.agent.read(state))
        return hurdle.sample(tensor(random.random(1)), tensor(random.standard_normal(1))).item()

    def update(self, online: Chronicle, event: int) -> Figures:
        """After `event` events, whose transitions are the first `event` of `online`."""
        figures: Figures = {}
        random = stream(self.settings, "continuation", event)
        if event > self.settings.critic_from:
            figures |= self._update_critic(online, event, random)
        if event > self.settings.actor_from:
            figures |= self._update_actor(online, event, random)
        return figures

    def _update_critic(self, online: Chronicle, event: int, random: np.random.Generator) -> Figures:
        agent, settings = self.agent, self.settings
        offline_rows = round(settings.offline_share * settings.critic_batch)
        parts = [
            online.transitions(random.integers(event, size=settings.critic_batch - offline_rows))
        ]
        if offline_rows:
            index = random.integers(len(self.offline), size=offline_rows)
            parts.append(self.offline.transitions(index))
        sample = as_sample(agent, join(parts), settings)
        with torch.no_grad():
            next_value, _, _ = self._soft_value(agent.target, sample.next_state, random)
            if settings.iql_share:
                next_value = next_value.lerp(agent.value(sample.next_state), settings.iql_share)
        return fit_critic(agent, self.optimisers["critic"], sample, next_value, settings)

    def _update_actor(self, online: Chronicle, event: int, random: np.random.Generator) -> Figures:
        agent, settings = self.agent, self.settings
        state = raw_states(online.rows, random.integers(event, size=settings.actor_batch), None)
        soft_value, entropy, hold_chance = self._soft_value(agent.critic, agent.read(state), random)
        rate = settings.learning_rate * settings.actor_rate(event)
        self.optimisers["actor"].param_groups[0]["lr"] = rate
        actor_loss = descend(self.optimisers["actor"], -soft_value.mean())
        move_toward(agent.actor, agent.anchor, settings.pull)

        surplus = entropy.mean().item() - settings.target_entropy
        descend(self.optimisers["temperature"], agent.log_temperature * surplus)
        return {
            "actor_loss": actor_loss,
            "entropy": surplus + settings.target_entropy,
            "temperature": agent.log_temperature.exp().item(),
            "hold_chance": hold_chance.mean().item(),
        }

    def _soft_value(
        self, critic: Critic, state: State, random: np.random.Generator
    ) -> tuple[Tensor, Tensor, Tensor]:
        """E[Q - α log π], the entropy, and p. The gate is summed exactly, and the hold sampled."""
        hurdle: Hurdle = self.agent.actor(state)
        hold, log_hold = hurdle.sample_hold(tensor(random.standard_normal(len(state.prefix))))
        q_unheld, q_held = critic.either_side(state, hold)
        p = hurdle.gate.sigmoid()
        entropy = -(1 - p) * hurdle.log_no_hold() - p * log_hold
        temperature = self.agent.log_temperature.detach().exp()
        return (1 - p) * q_unheld + p * q_held + temperature * entropy, entropy, p
