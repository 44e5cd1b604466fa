"""The state of an actor that decides one instant's events in turn (arXiv:2609.39868).

A *row* is one decision: the prefix, the event's own values, and its action. A batch's rows are
consecutive, so any decision's state can be put together from them, and no padding is ever stored.
"""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unbunch.arrays import Ints, Singles
from unbunch.core.observation import Observation
from unbunch.core.tables import NONE
from unbunch.network.layout import lay_out
from unbunch.network.model import MAX_HOLD_S, Network

SLOTS = 16
PREFIX = ("time", "batch_size", "batch_position", "system_waiting", "system_aboard")
EVENT = (
    "service",
    "stop",
    "forward_headway_s",
    "backward_headway_s",
    "forward_target_s",
    "backward_target_s",
    "waiting",
    "aboard",
    "arrival_rate",
    "dwell_s",
    "leader_present",
    "follower_present",
    "capacity",
)
ROW = (*PREFIX, *EVENT, "action")
SIZE, POSITION, ACTION = (ROW.index(name) for name in ("batch_size", "batch_position", "action"))
SLOT_WIDTH = 1 + len(EVENT) + 1
"""An active flag, the event, and the action chosen so far."""
RAW_WIDTH = len(PREFIX) + SLOTS * SLOT_WIDTH
NO_HOLD = -1.0


class SystemCounts(NamedTuple):
    """Riders in the whole system. NONE where unknown."""

    waiting: float = NONE
    aboard: float = NONE


UNCOUNTED = SystemCounts()


def action_of(hold_s: float) -> float:
    return 2.0 * hold_s / MAX_HOLD_S - 1.0


def hold_of(action: float) -> float:
    return MAX_HOLD_S * (action + 1.0) / 2.0


def split_instant(observations: Sequence[Observation]) -> list[list[int]]:
    """The indices of each batch: by service, then in the order given, SLOTS at a time."""
    order = sorted(range(len(observations)), key=lambda index: observations[index].line)
    return [order[start : start + SLOTS] for start in range(0, len(order), SLOTS)]


def batch_rows(batch: Sequence[Observation], counts: SystemCounts) -> Singles:
    """A row for each event, with no action chosen yet."""
    time = min(obs.day_fraction for obs in batch)
    rows = [
        (
            *(time, len(batch), position, *counts),
            obs.line,
            obs.position,
            obs.forward_headway_s,
            obs.backward_headway_s,
            obs.forward_target_s,
            obs.backward_target_s,
            obs.waiting,
            obs.load,
            obs.arrival_rate,
            obs.dwell_s,
            obs.has_leader,
            obs.follower_on_road,
            obs.capacity,
            NO_HOLD,
        )
        for position, obs in enumerate(batch)
    ]
    return np.array(rows, np.float32)


def raw_states(rows: Singles, index: Ints, slots: int | None = SLOTS) -> Singles:
    """The state at each of the indexed rows. With `slots` None, padded only to the widest batch."""
    own = rows[index]
    size, position = own[:, SIZE, None], own[:, POSITION, None]
    slot = np.arange(slots or int(size.max()))
    active = slot < size
    members = rows[np.where(active, index[:, None] - position.astype(int) + slot, 0)]
    filled = np.zeros((len(index), len(slot), SLOT_WIDTH), np.float32)
    filled[..., 0] = active
    filled[..., 1:-1] = np.where(active[..., None], members[..., len(PREFIX) : ACTION], 0.0)
    filled[..., -1] = np.where(slot < position, members[..., ACTION], NO_HOLD)
    return np.concatenate([own[:, : len(PREFIX)], filled.reshape(len(index), -1)], axis=1)


def services_digest(network: Network) -> str:
    """Alike for networks in which a service's index and a stop's position mean the same."""
    layout = lay_out(network)
    services = [(network.routes[route].id, direction) for route, direction in layout.lines]
    patterns = sorted(
        (line, [network.stops[stop].id for stop in pattern.stops])
        for line, pattern in zip(layout.line.tolist(), network.patterns, strict=True)
    )
    return hashlib.sha256(json.dumps([services, patterns]).encode()).hexdigest()
