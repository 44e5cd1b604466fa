"""Every constant of the method, and the schedules that follow from them.

Where the preset `paper` departs from arXiv:2609.39868, or the paper is silent:

- The state's scales, the split of a large batch and the recorded policies' constants are ours.
- The paper adds the hold to the dwell. Here a long dwell uses up some of it.
- It is trained and tested on `arrival` events. The service also asks it on the others.
- "No follower" means that the next bus is not on the road. `:scheduled` is the other reading.
- Riders are drawn anew for each day and level, where the paper jitters one list.
- The slot MLP has two layers, which gives the published 318,000 weights. Each head of the critic
  takes the encoding and the action.
- A hold of exactly 60 s is moved 0.03 s inside the range, where the hurdle's density is finite.
- In the online stage Adam starts afresh, and actions are sampled with no transforms.
- The ratio's classifiers have two layers of 128, and the last fifth of the days is held out.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class H2oSettings:
    """The defaults are the published values."""

    seed: int = 0
    slot_width: int = 128
    width: int = 256
    learning_rate: float = 3e-4
    reward_scale: float = 1e-4
    """Rewards are minus the cost in rider-seconds, times this."""
    polyak: float = 0.005
    critic_batch: int = 256
    huber_threshold: float = 1.0

    # Offline: implicit Q-learning
    iql_updates: int = 50_000
    expectile: float = 0.7
    advantage_scale: float = 3.0
    largest_weight: float = 100.0

    # Online: the continuation, counted in the simulator's events
    critic_from: int = 5_000
    actor_from: int = 10_000
    ramp_until: int = 15_000
    events: int = 25_000
    offline_share: float = 0.5
    """Of a critic's batch."""
    iql_share: float = 0.1
    """Of its bootstrap: the frozen IQL value. The rest is the soft value."""
    actor_batch: int = 128
    temperature: float = 1.0
    target_entropy: float = 0.0
    first_actor_rate: float = 0.1
    last_actor_rate: float = 0.25
    pull: float = 5e-5
    """After each step, the actor moves this much of the way back to that of `actor_from`."""

    # The ratio diagnostic
    ratio_learning_rate: float = 1e-4
    ratio_warm_up: int = 1_000
    ratio_every: int = 4

    def actor_rate(self, event: int) -> float:
        """The factor on the actor's learning rate: frozen, then a ramp, then a taper."""
        points = self.actor_from, self.ramp_until, self.events
        factors = self.first_actor_rate, 1.0, self.last_actor_rate
        return float(np.interp(event, points, factors, left=0.0))

    def stream(self, purpose: str, step: int) -> np.random.Generator:
        """Each step draws from a stream of its own, so a checkpoint holds no generator's state."""
        return np.random.default_rng([self.seed, step, *purpose.encode()])

    def online_only(self) -> Self:
        """Plain SAC on the same schedule, with nothing from the offline data."""
        return replace(self, iql_updates=0, offline_share=0.0, iql_share=0.0, pull=0.0)


@dataclass(frozen=True)
class TripSettings(H2oSettings):
    """For transitions from a stop to the same trip's next. Its `events` count updates."""

    slot_width: int = 64
    width: int = 64
    learning_rate: float = 1e-3
    reward_scale: float = 0.002
    polyak: float = 0.02
    huber_threshold: float = 10.0
    iql_updates: int = 3_000
    critic_from: int = 0
    actor_from: int = 500
    ramp_until: int = 1_500
    events: int = 4_500
    temperature: float = 0.01
    last_actor_rate: float = 0.05
    ratio_learning_rate: float = 1e-3
    ratio_warm_up: int = 200
    ratio_every: int = 16

    discount: float = 0.95
    """For each stop along the trip."""
    imbalance_weight: float = 2.0
    """On the waiting that uneven gaps cause. Above 1, since they also slow the buses behind."""
    shared: float = 0.6
    """0 charges for the gaps on the bus's own line, and 1 for those to any useful bus."""
    largest_imbalance_s: float = 900.0
    days_per_round: int = 6
    """Simulated side by side, so that one call of the actor serves them all."""
    updates_per_round: int = 1_500


PRESETS = {
    "per-trip": TripSettings(),
    "paper": H2oSettings(),
    "quick": H2oSettings(
        slot_width=32,
        width=64,
        iql_updates=2_000,
        critic_from=500,
        actor_from=1_000,
        ramp_until=1_500,
        events=2_500,
        ratio_warm_up=100,
    ),
}
