"""A day of one batch of two buses, in which the best policy is known.

A bus with the longer gap behind it should hold 40 s, and the other kind not at all. The cost comes
only after the second decision, so the first can be learned only through the bootstrap.
"""

from dataclasses import replace

import numpy as np
import torch

from training.h2o.networks import Deployed, Scales
from training.h2o.rollout import Rollout
from training.h2o.settings import H2oSettings, TripSettings
from unbunch.bundle.batch import ACTION, SystemCounts, batch_rows, hold_of, raw_states
from unbunch.core.observation import Observation

SCALES = Scales(services=2, stops=10, headway_s=300.0, waiting=100.0, aboard=100.0)
SMALL = H2oSettings(slot_width=16, width=32, critic_batch=64, actor_batch=64, polyak=0.05)
TINY = replace(
    SMALL, iql_updates=7, critic_from=4, actor_from=8, ramp_until=12, events=17, ratio_warm_up=2
)
TINY_TRIPS = TripSettings(
    iql_updates=7,
    actor_from=4,
    ramp_until=8,
    events=11,
    updates_per_round=4,
    days_per_round=2,
    ratio_warm_up=2,
)


def bus(bunched, line=0):
    gaps_s = (60.0, 540.0) if bunched else (540.0, 60.0)
    return Observation(
        line=line, position=3, forward_headway_s=gaps_s[0], backward_headway_s=gaps_s[1]
    )


def rows_of(kinds):
    buses = [bus(bunched, line % 2) for line, bunched in enumerate(kinds)]
    return batch_rows(buses, SystemCounts(80, 120))


def episodes(number, on_batch):
    kinds = np.random.default_rng(number).random(2) < 0.5
    rows = rows_of(kinds)
    on_batch(rows, 0.0, 0.0)
    errors_s = hold_of(rows[:, ACTION]) - 40.0 * kinds
    return 1.0, 500.0 * float(np.abs(errors_s).sum())


def random_play(events=4000):
    random = np.random.default_rng(0)

    def act(state, event):
        return -1.0 if random.random() < 0.5 else random.uniform(-1, 1)

    recorded = Rollout(events).run(episodes, act)
    columns = ((name, column) for name, column in vars(recorded).items() if name != "context")
    return replace(recorded, **{name: column[:events] for name, column in columns})


def holds_s(actor, kinds):
    """The deployed holds of a batch, each given those before it."""
    rows = rows_of(kinds)
    for position in range(len(kinds)):
        state = torch.from_numpy(raw_states(rows, np.array([position])))
        rows[position, ACTION] = Deployed(actor, SCALES)(state).item() / 30 - 1
    return hold_of(rows[:, ACTION]).tolist()
