"""The structured encoder, and the actor, twin critic and value that each have one."""

import copy
import math

import torch
from torch import Tensor, nn

from training.dense import Dense
from training.h2o.hurdle import Hurdle
from training.h2o.settings import Settings
from training.h2o.state import Scales, State, encoded_width, read_state
from unbunch.arrays import Singles
from unbunch.bundle.batch import NO_HOLD, POSITION, PREFIX, SIZE, SLOTS
from unbunch.network.model import MAX_HOLD_S

VIEWS = 5
LOG_STD_RANGE = -5.0, 2.0
FIRST_HOLD_CHANCE, FIRST_HOLD_S = 0.35, 6.0


def head(inputs: int, width: int, outputs: int) -> nn.Sequential:
    """Two hidden layers with ReLU, and no layer norm."""
    return nn.Sequential(Dense(inputs, width), Dense(width, width), nn.Linear(width, outputs))


class Encoder(nn.Module):
    """One MLP for all slots, then five views of them, fused with the prefix."""

    def __init__(self, scales: Scales, settings: Settings) -> None:
        super().__init__()
        width = settings.slot_width
        self.slot = nn.Sequential(Dense(encoded_width(scales), width), Dense(width, width))
        self.fuse = Dense(len(PREFIX) + VIEWS * width, settings.width)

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
    def __init__(self, scales: Scales, settings: Settings) -> None:
        super().__init__()
        self.encoder = Encoder(scales, settings)
        self.head = head(settings.width, settings.width, 3)
        start = [_logit(FIRST_HOLD_CHANCE), _logit(FIRST_HOLD_S / MAX_HOLD_S), -0.5]
        with torch.no_grad():
            weight, bias = self.head[-1].parameters()
            weight.mul_(0.01)
            bias.copy_(torch.tensor(start))

    def forward(self, state: State) -> Hurdle:
        gate, mean, log_std = self.head(self.encoder(state)).unbind(1)
        return Hurdle(gate, mean, log_std.clamp(*LOG_STD_RANGE))


class Critic(nn.Module):
    def __init__(self, scales: Scales, settings: Settings) -> None:
        super().__init__()
        self.encoder = Encoder(scales, settings)
        self.heads = nn.ModuleList(head(settings.width + 1, settings.width, 1) for _ in range(2))

    def forward(self, state: State, action: Tensor) -> Tensor:
        """Both heads' Q, as [2, n]."""
        return self._heads(self.encoder(state), action)

    def either_side(self, state: State, hold: Tensor) -> tuple[Tensor, Tensor]:
        """The lesser head's Q for no hold and for `hold`. Gradients reach only `hold`."""
        with torch.no_grad():
            encoded = self.encoder(state)
            unheld = self._heads(encoded, torch.full_like(hold, NO_HOLD))
        return unheld.amin(0), self._heads(encoded, hold).amin(0)

    def _heads(self, encoded: Tensor, action: Tensor) -> Tensor:
        both = torch.cat([encoded, action[:, None]], 1)
        return torch.stack([one(both)[:, 0] for one in self.heads])


class Value(nn.Module):
    def __init__(self, scales: Scales, settings: Settings) -> None:
        super().__init__()
        self.encoder = Encoder(scales, settings)
        self.head = head(settings.width, settings.width, 1)

    def forward(self, state: State) -> Tensor:
        value: Tensor = self.head(self.encoder(state))[:, 0]
        return value


class Agent(nn.Module):
    """All that is learned, across both stages."""

    def __init__(self, scales: Scales, settings: Settings) -> None:
        super().__init__()
        torch.manual_seed(settings.seed)
        self.scales = scales
        self.actor = Actor(scales, settings)
        self.critic = Critic(scales, settings)
        self.value = Value(scales, settings)
        self.target = copy.deepcopy(self.critic).requires_grad_(False)
        self.anchor = copy.deepcopy(self.actor).requires_grad_(False)
        """The actor as the offline stage left it."""
        self.log_temperature = nn.Parameter(torch.tensor(math.log(settings.temperature)))

    def read(self, raw: Singles) -> State:
        return read_state(torch.from_numpy(raw), self.scales)


class Deployed(nn.Module):
    """The frozen, deterministic actor: a raw state goes in and a hold in seconds comes out."""

    def __init__(self, actor: Actor, scales: Scales) -> None:
        super().__init__()
        self.actor, self.scales = actor, scales

    def forward(self, features: Tensor) -> Tensor:
        hurdle: Hurdle = self.actor(read_state(features, self.scales))
        # A gate that is not a number must not pass for no hold: the service has a fallback for it.
        return MAX_HOLD_S * (hurdle.deployed() + 1) / 2 + 0 * hurdle.gate


def _logit(share: float) -> float:
    return math.log(share / (1 - share))
