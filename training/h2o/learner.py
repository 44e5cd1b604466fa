"""H2O+: offline IQL, then online soft actor-critic, with checkpoints that resume exactly.

In order: the steps that both stages share, each stage, the ratio diagnostic, and the loop.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, huber_loss

from training.checkpoint import load_checkpoint, save_checkpoint
from training.curves import Curves
from training.h2o.networks import Agent, Critic, Hurdle, Inputs, head, tensor
from training.h2o.settings import H2oSettings
from training.offline.trajectory import Replay, Transitions, join
from training.torch_state import Parts, flatten, restore
from unbunch.arrays import Floats, Singles
from unbunch.bundle.batch import SLOTS

CurvePoint = dict[str, float]
"""An update's losses and the like, for the learning curves."""
SCORED_ROWS = 4096
"""From each simulator."""
Experience = tuple[Replay, range]
"""Decisions, and the rows of them that may be drawn."""
STRETCH = 250
"""Steps for each point of the curves. A step is an IQL update, and later an event."""
CHECKPOINT_EVERY = 4 * STRETCH


class Online(Protocol):
    """The online stage's days in the fast simulator."""

    def play(
        self, agent: Agent, taken: Sequence[float], learn: Callable[[int, Experience], object]
    ) -> Experience:
        """Calls `learn` with each event's number and the experience so far, and gives all of it.

        The first actions are those `taken` before, in place of the agent's.
        """

    def actions(self, event: int) -> Singles:
        """Those taken by the time that this event was learned from."""


class Sample(NamedTuple):
    state: Any
    action: Tensor
    reward: Tensor
    next_state: Any
    discount: Tensor


def as_sample(agent: Agent, transitions: Transitions, settings: H2oSettings) -> Sample:
    return Sample(
        state=agent.read(transitions.state),
        action=tensor(transitions.action),
        reward=tensor(-settings.reward_scale * transitions.cost_s),
        next_state=agent.read(transitions.next_state),
        discount=tensor(transitions.discount),
    )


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
    settings: H2oSettings,
) -> CurvePoint:
    """Both heads toward r + discount × V(s'); then the target heads toward them."""
    q = agent.critic(sample.state, sample.action)
    goal = (sample.reward + sample.discount * next_value).expand_as(q)
    loss = descend(optimiser, 2 * huber_loss(q, goal, delta=settings.huber_threshold))
    move_toward(agent.target, agent.critic, settings.polyak)
    return {"critic_loss": loss, "q": q.mean().item()}


class Iql:
    """The offline stage: implicit Q-learning (Kostrikov, Nair and Levine, arXiv:2110.06169)."""

    def __init__(self, agent: Agent, offline: Replay, settings: H2oSettings) -> None:
        self.agent, self.offline, self.settings = agent, offline, settings
        self.optimisers = {
            name: adam(getattr(agent, name).parameters(), settings.learning_rate)
            for name in ("value", "critic", "actor")
        }

    def update(self, step: int) -> CurvePoint:
        agent, settings, optimisers = self.agent, self.settings, self.optimisers
        index = settings.stream("iql", step).integers(len(self.offline), size=settings.critic_batch)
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


class Continuation:
    """The online stage: soft actor-critic in the fast simulator, kept near what IQL learned."""

    def __init__(self, agent: Agent, offline: Replay, settings: H2oSettings) -> None:
        self.agent, self.offline, self.settings = agent, offline, settings
        self.optimisers = {
            "critic": adam(agent.critic.parameters(), settings.learning_rate),
            "actor": adam(agent.actor.parameters(), settings.learning_rate),
            "temperature": adam([agent.log_temperature], settings.learning_rate),
        }

    def update(self, online: Experience, event: int) -> CurvePoint:
        figures: CurvePoint = {}
        random = self.settings.stream("continuation", event)
        if event > self.settings.critic_from:
            figures |= self._update_critic(online, random)
        if event > self.settings.actor_from:
            figures |= self._update_actor(online, event, random)
        return figures

    def _update_critic(self, online: Experience, random: np.random.Generator) -> CurvePoint:
        agent, settings = self.agent, self.settings
        offline_rows = round(settings.offline_share * settings.critic_batch)
        parts = [_draw(online, settings.critic_batch - offline_rows, random)]
        if offline_rows:
            index = random.integers(len(self.offline), size=offline_rows)
            parts.append(self.offline.transitions(index))
        sample = as_sample(agent, join(parts), settings)
        with torch.no_grad():
            next_value, _, _ = self._soft_value(agent.target, sample.next_state, random)
            if settings.iql_share:
                next_value = next_value.lerp(agent.value(sample.next_state), settings.iql_share)
        return fit_critic(agent, self.optimisers["critic"], sample, next_value, settings)

    def _update_actor(
        self, online: Experience, event: int, random: np.random.Generator
    ) -> CurvePoint:
        agent, settings = self.agent, self.settings
        state = _draw(online, settings.actor_batch, random).state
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
        self, critic: Critic, state: Any, random: np.random.Generator
    ) -> tuple[Tensor, Tensor, Tensor]:
        """E[Q - α log π], the entropy, and p. The gate is summed exactly, and the hold sampled."""
        hurdle: Hurdle = self.agent.actor(state)
        hold, log_hold = hurdle.sample_hold(tensor(random.standard_normal(len(hurdle.gate))))
        q_unheld, q_held = critic.either_side(state, hold)
        p = hurdle.gate.sigmoid()
        entropy = -(1 - p) * hurdle.log_no_hold() - p * log_hold
        temperature = self.agent.log_temperature.detach().exp()
        return (1 - p) * q_unheld + p * q_held + temperature * entropy, entropy, p


class RatioDiagnostic(nn.Module):
    """How SUMO's dynamics differ from the fast simulator's. It never weights the critic.

    log p_SUMO(s' | s, a) / p_sim(s' | s, a) is the logit of a classifier on (s, a, s', Δt / T)
    minus that of one on (s, a).
    """

    def __init__(self, inputs: Inputs, horizon_s: float, settings: H2oSettings) -> None:
        super().__init__()
        self.inputs, self.horizon_s, self.settings = inputs, horizon_s, settings
        self.before = head(inputs.flat_width + 1, settings.slot_width, 1)
        self.across = head(2 * inputs.flat_width + 2, settings.slot_width, 1)
        self.optimiser = adam(self.parameters(), settings.ratio_learning_rate)

    def update(self, sumo: Experience, simulator: Experience, event: int) -> CurvePoint:
        """Warm-up comes with the critic's first update. Later, every few have one with them."""
        settings, updates = self.settings, event - self.settings.critic_from
        if updates < 1 or (updates > 1 and updates % settings.ratio_every):
            return {}
        random, half = settings.stream("ratio", event), settings.critic_batch // 2
        from_sumo = tensor(np.arange(2 * half) < half).expand(2, -1)
        for _ in range(settings.ratio_warm_up if updates == 1 else 1):
            logits = self(_balanced(sumo, simulator, half, random))
            loss = descend(self.optimiser, binary_cross_entropy_with_logits(logits, from_sumo))
        return {"ratio_loss": loss}

    @torch.no_grad()
    def score(self, sumo: Experience, simulator: Experience) -> dict[str, float]:
        random = self.settings.stream("ratio score", 0)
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
            self.inputs.flat(tensor(raw)) for raw in (transitions.state, transitions.next_state)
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
    sumo: Experience, simulator: Experience, count: int, random: np.random.Generator
) -> Transitions:
    return join([_draw(source, count, random, SLOTS) for source in (sumo, simulator)])


def _draw(
    source: Experience, count: int, random: np.random.Generator, slots: int | None = None
) -> Transitions:
    replay, rows = source
    return replay.transitions(random.integers(rows.start, rows.stop, count), slots)


class Trainer:
    """The ratio diagnostic learns only from the first `ratio_rows` of the offline data."""

    def __init__(
        self,
        settings: H2oSettings,
        inputs: Inputs,
        offline: Replay,
        ratio_rows: int = 0,
        horizon_s: float = 1.0,
    ) -> None:
        self.settings, self.offline, self.ratio_rows = settings, offline, ratio_rows
        self.agent = Agent(inputs, settings)
        self.iql = Iql(self.agent, offline, settings)
        self.continuation = Continuation(self.agent, offline, settings)
        self.ratio = RatioDiagnostic(inputs, horizon_s, settings)
        self.curves = Curves()

    def train(
        self,
        online: Online,
        checkpoint: Path,
        origin: Mapping[str, Any],
        on_step: Callable[[int], object] = lambda step: None,
    ) -> Experience:
        """Gives the online experience.

        `origin` names the data and the simulator, so that another's checkpoint is refused.
        """
        settings, run = self.settings, asdict(self.settings) | dict(origin)
        done, actions = 0, list[float]()
        if saved := load_checkpoint(checkpoint, run):
            restore(self._parts(), saved)
            done, actions = int(saved["step"]), saved["actions"].tolist()
            self.curves.rows = json.loads(str(saved["curves"]))

        def finish_step(step: int, figures: CurvePoint) -> None:
            last = step == settings.iql_updates + settings.events
            self.curves.add(step, figures)
            if step % STRETCH == 0 or last:
                self.curves.close_stretch(step)
            if step % CHECKPOINT_EVERY == 0 or last:
                taken = online.actions(max(step - settings.iql_updates, 0))
                progress = {"step": step, "actions": taken, "curves": json.dumps(self.curves.rows)}
                save_checkpoint(checkpoint, run, flatten(self._parts()) | progress)
            on_step(step)

        for step in range(done + 1, settings.iql_updates + 1):
            finish_step(step, self.iql.update(step))
        if done <= settings.iql_updates:
            self.agent.anchor.load_state_dict(self.agent.actor.state_dict())

        def learn(event: int, experience: Experience) -> None:
            if settings.iql_updates + event > done:
                figures = self.continuation.update(experience, event)
                if self.ratio_rows:
                    sumo = self.offline, range(self.ratio_rows)
                    figures |= self.ratio.update(sumo, experience, event)
                finish_step(settings.iql_updates + event, figures)

        # The simulator is not in the checkpoint: the same actions bring it back to where it was.
        return online.play(self.agent, actions, learn)

    def _parts(self) -> Parts:
        stages = {"iql": self.iql.optimisers, "continuation": self.continuation.optimisers}
        return {
            "agent": self.agent,
            "ratio": self.ratio,
            "ratio-adam": self.ratio.optimiser,
            **{f"{stage}-{n}": one for stage, own in stages.items() for n, one in own.items()},
        }
