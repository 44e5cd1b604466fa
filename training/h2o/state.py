"""Turns the raw state into the canonical one. The scales are our choice."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from unbunch.bundle.batch import POSITION, PREFIX, SLOT_WIDTH, SLOTS
from unbunch.scenarios.scenario import Scenario

TYPICAL_WAIT_S, TYPICAL_RIDE_S = 300.0, 900.0
DWELL_S = 60.0
MID_ROUTE = 0.4
LIMIT = 5.0
"""No scaled value passes this, whatever a caller sends."""


@dataclass(frozen=True)
class Scales:
    """What is typical of a network."""

    services: int
    stops: int
    headway_s: float
    waiting: float
    """Riders in the whole system, as is `aboard`."""
    aboard: float


def scales_of(scenario: Scenario) -> Scales:
    timetable = scenario.timetable
    riders_per_s = max(float(timetable.riders.sum()), 1.0) / (scenario.end_s - scenario.start_s)
    return Scales(
        services=len(scenario.network_index.layout.lines),
        stops=max(len(pattern.stops) for pattern in scenario.network.patterns),
        headway_s=float(timetable.mean_headway_s.mean()),
        waiting=TYPICAL_WAIT_S * riders_per_s,
        aboard=TYPICAL_RIDE_S * riders_per_s,
    )


class State(NamedTuple):
    """Canonical states with their padding left out, as the encoders read them."""

    prefix: Tensor
    slots: Tensor
    """Of all states, end to end: the service one-hot, the other values, and the slot's marks."""
    owner: Tensor
    """By slot: the state that it belongs to."""
    turn: Tensor
    """By slot: 0 if it is already decided, 1 if it is the current one, and 2 if it is to come."""


def encoded_width(scales: Scales) -> int:
    """Capacity is gone, the service is one-hot, and there are two flags and a position more."""
    return SLOT_WIDTH - 2 + scales.services + 3


def read_state(raw: Tensor, scales: Scales) -> State:
    """`raw` may be padded to any number of slots that holds its batches."""
    padded = _slots(raw)
    owner, place = padded[..., 0].nonzero().unbind(1)
    active, service, rest = _scale_slots(padded[owner, place], scales).tensor_split([1, 2], 1)
    one_hot = (service == torch.arange(scales.services)).float()
    one_hot = torch.where(service < 0, 1 / scales.services, one_hot)
    offset = place - raw[owner, POSITION]
    marks = torch.stack([(offset < 0).float(), (offset == 0).float(), offset / SLOTS], 1)
    slots = torch.cat([active, one_hot, rest, marks], 1)
    return State(_scale_prefix(raw, scales), slots, owner, offset.sign().long() + 1)


def canonical(raw: Tensor, scales: Scales) -> Tensor:
    """5 + 16 × 14 = 229 values, from the raw 245."""
    slots = _scale_slots(_slots(raw), scales)
    return torch.cat([_scale_prefix(raw, scales), slots.flatten(1)], 1)


def _slots(raw: Tensor) -> Tensor:
    slots: Tensor = raw[:, len(PREFIX) :].unflatten(1, (-1, SLOT_WIDTH))  # type: ignore[no-untyped-call]
    return slots


def _scale_prefix(raw: Tensor, scales: Scales) -> Tensor:
    """A count that is unknown, so negative, is taken to be typical."""
    units = torch.tensor([1.0, SLOTS, SLOTS, scales.waiting, scales.aboard])
    prefix = raw[:, : len(PREFIX)]
    return torch.where(prefix < 0, 1.0, prefix / units).clamp(max=LIMIT)


def _scale_slots(slots: Tensor, scales: Scales) -> Tensor:
    """Capacity is folded into the counts."""
    flag_and_service, stop, headways_s, riders, rate, dwell_s, present, capacity, action = (
        torch.split(slots, [2, 1, 4, 2, 1, 1, 2, 1, 1], dim=-1)
    )
    capacity = capacity.clamp(min=1.0)
    scaled = [
        torch.where(stop < 0, MID_ROUTE, stop / scales.stops),
        headways_s / scales.headway_s,
        riders / capacity,
        rate * scales.headway_s / capacity,
        dwell_s / DWELL_S,
    ]
    parts = [flag_and_service, torch.cat(scaled, -1).clamp(max=LIMIT), present, action]
    return torch.cat(parts, -1)
