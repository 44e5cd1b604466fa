"""The networks of H2O+: the scaled state, the action's distribution, actor, critic and value."""

import copy
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from training.h2o.settings import H2oSettings
from unbunch.arrays import Singles
from unbunch.bundle.batch import NO_HOLD, POSITION, PREFIX, RAW_WIDTH, SIZE, SLOT_WIDTH, SLOTS
from unbunch.network.model import MAX_HOLD_S
from unbunch.scenarios.scenario import Scenario

TYPICAL_WAIT_S, TYPICAL_RIDE_S = 300.0, 900.0
DWELL_S = 60.0
MID_ROUTE = 0.4
SCALED_LIMIT = 5.0
"""No scaled value passes this, whatever a caller sends."""
ACTION_MARGIN = 1e-3
"""A recorded hold is kept this far inside (-1, 1), since rules give exactly the longest hold."""
VIEWS = 5
LOG_STD_RANGE = -5.0, 2.0
FIRST_HOLD_CHANCE, FIRST_HOLD_S = 0.35, 6.0


class Inputs(Protocol):
    """How the networks read a raw state, which is what a bundle's actor is given."""

    @property
    def longest_hold_s(self) -> float:
        """That of action 1."""

    @property
    def flat_width(self) -> int: ...

    def flat(self, raw: Tensor) -> Tensor:
        """Scaled values, for a plain MLP."""

    def read(self, raw: Tensor) -> Any:
        """What an `encoder` takes."""

    def encoder(self, settings: H2oSettings) -> nn.Module:
        """A new one, with `settings.width` outputs."""


@dataclass(frozen=True)
class FeatureInputs:
    """One bus's named features, which are about unit size already."""

    flat_width: int
    longest_hold_s: float

    def flat(self, raw: Tensor) -> Tensor:
        return raw

    def read(self, raw: Tensor) -> Tensor:
        return raw

    def encoder(self, settings: H2oSettings) -> nn.Module:
        return LinearRelu(self.flat_width, settings.width)


@dataclass(frozen=True)
class Scales:
    """Reads the paper's batch state by what is typical of a network. The scales are our choice."""

    services: int
    stops: int
    headway_s: float
    waiting: float
    """Riders in the whole system, as is `aboard`."""
    aboard: float
    longest_hold_s: float = MAX_HOLD_S
    flat_width: int = RAW_WIDTH - SLOTS

    def flat(self, raw: Tensor) -> Tensor:
        return canonical(raw, self)

    def read(self, raw: Tensor) -> "State":
        return read_state(raw, self)

    def encoder(self, settings: H2oSettings) -> nn.Module:
        return Encoder(self, settings)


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
    return torch.where(prefix < 0, 1.0, prefix / units).clamp(max=SCALED_LIMIT)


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
    parts = [flag_and_service, torch.cat(scaled, -1).clamp(max=SCALED_LIMIT), present, action]
    return torch.cat(parts, -1)


class Hurdle(NamedTuple):
    """The action's distribution: no hold with one probability, or else a logit-normal hold."""

    gate: Tensor
    """The logit of p, the probability of holding."""
    mean: Tensor
    log_std: Tensor

    def log_density(self, action: Tensor) -> Tensor:
        """log(1 - p) at a = -1, and log(p × 2 N(ζ) / (1 - a²)) elsewhere."""
        zeta = torch.logit((action.clamp(-1 + ACTION_MARGIN, 1 - ACTION_MARGIN) + 1) / 2)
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


class LinearRelu(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input).relu()


def head(inputs: int, width: int, outputs: int) -> nn.Sequential:
    """Two hidden layers with ReLU, and no layer norm."""
    return nn.Sequential(
        LinearRelu(inputs, width), LinearRelu(width, width), nn.Linear(width, outputs)
    )


class Encoder(nn.Module):
    """One MLP for all slots, then five views of them, fused with the prefix."""

    def __init__(self, scales: Scales, settings: H2oSettings) -> None:
        super().__init__()
        width = settings.slot_width
        self.slot = nn.Sequential(
            LinearRelu(encoded_width(scales), width), LinearRelu(width, width)
        )
        self.fuse = LinearRelu(len(PREFIX) + VIEWS * width, settings.width)

    def forward(self, state: State) -> Tensor:
        hidden, count = self.slot(state.slots), state.prefix.shape[0]
        width = hidden.shape[1]
        group = (3 * state.owner + state.turn)[:, None].expand_as(hidden)
        sums = hidden.new_zeros(3 * count, width).scatter_add(0, group, hidden)
        earlier, current, later = sums.view(count, 3, width).unbind(1)
        size, position = (SLOTS * state.prefix[:, column, None] for column in (SIZE, POSITION))
        owner = state.owner[:, None].expand_as(hidden)
        views = [
            current,
            (earlier + current + later) / size.clamp(min=1),
            hidden.new_zeros(count, width).scatter_reduce(0, owner, hidden, "amax"),
            earlier / position.clamp(min=1),
            later / (size - position - 1).clamp(min=1),
        ]
        fused: Tensor = self.fuse(torch.cat([state.prefix, *views], 1))
        return fused


class Actor(nn.Module):
    def __init__(self, inputs: Inputs, settings: H2oSettings) -> None:
        super().__init__()
        self.encoder = inputs.encoder(settings)
        self.head = head(settings.width, settings.width, 3)
        start = [_logit(FIRST_HOLD_CHANCE), _logit(FIRST_HOLD_S / MAX_HOLD_S), -0.5]
        with torch.no_grad():
            weight, bias = self.head[-1].parameters()
            weight.mul_(0.01)
            bias.copy_(torch.tensor(start))

    def forward(self, state: Any) -> Hurdle:
        gate, mean, log_std = self.head(self.encoder(state)).unbind(1)
        return Hurdle(gate, mean, log_std.clamp(*LOG_STD_RANGE))


class Critic(nn.Module):
    def __init__(self, inputs: Inputs, settings: H2oSettings) -> None:
        super().__init__()
        self.encoder = inputs.encoder(settings)
        self.heads = nn.ModuleList(head(settings.width + 1, settings.width, 1) for _ in range(2))

    def forward(self, state: Any, action: Tensor) -> Tensor:
        """Both heads' Q, as [2, n]."""
        return self._heads(self.encoder(state), action)

    def either_side(self, state: Any, hold: Tensor) -> tuple[Tensor, Tensor]:
        """The lesser head's Q for no hold and for `hold`. Gradients reach only `hold`."""
        with torch.no_grad():
            encoded = self.encoder(state)
            unheld = self._heads(encoded, torch.full_like(hold, NO_HOLD))
        return unheld.amin(0), self._heads(encoded, hold).amin(0)

    def _heads(self, encoded: Tensor, action: Tensor) -> Tensor:
        both = torch.cat([encoded, action[:, None]], 1)
        return torch.stack([one(both)[:, 0] for one in self.heads])


class Value(nn.Module):
    def __init__(self, inputs: Inputs, settings: H2oSettings) -> None:
        super().__init__()
        self.encoder = inputs.encoder(settings)
        self.head = head(settings.width, settings.width, 1)

    def forward(self, state: Any) -> Tensor:
        value: Tensor = self.head(self.encoder(state))[:, 0]
        return value


class Agent(nn.Module):
    """All that is learned, across both stages."""

    def __init__(self, inputs: Inputs, settings: H2oSettings) -> None:
        super().__init__()
        torch.manual_seed(settings.seed)
        self.inputs = inputs
        self.actor = Actor(inputs, settings)
        self.critic = Critic(inputs, settings)
        self.value = Value(inputs, settings)
        self.target = copy.deepcopy(self.critic).requires_grad_(False)
        self.anchor = copy.deepcopy(self.actor).requires_grad_(False)
        """The actor as the offline stage left it."""
        self.log_temperature = nn.Parameter(torch.tensor(math.log(settings.temperature)))

    def read(self, raw: Singles) -> Any:
        return self.inputs.read(torch.from_numpy(raw))

    @torch.no_grad()
    def explore(self, raw: Singles, random: np.random.Generator) -> list[float]:
        """An action for each state, drawn from the actor."""
        hurdle: Hurdle = self.actor(self.read(raw))
        uniform, noise = random.random(len(raw)), random.standard_normal(len(raw))
        return hurdle.sample(tensor(uniform), tensor(noise)).tolist()


class Deployed(nn.Module):
    """The frozen, deterministic actor: a raw state goes in and a hold in seconds comes out."""

    def __init__(self, actor: Actor, inputs: Inputs) -> None:
        super().__init__()
        self.actor, self.inputs = actor, inputs

    def forward(self, features: Tensor) -> Tensor:
        hurdle: Hurdle = self.actor(self.inputs.read(features))
        # A gate that is not a number must not pass for no hold: the service has a fallback for it.
        return self.inputs.longest_hold_s * (hurdle.deployed() + 1) / 2 + 0 * hurdle.gate


def tensor(values: object) -> Tensor:
    return torch.from_numpy(np.asarray(values, np.float32))


def _logit(share: float) -> float:
    return math.log(share / (1 - share))
