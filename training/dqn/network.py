"""The Q-network that all buses share, and the greedy actor that is exported from it."""

from enum import StrEnum

import onnx
import torch
from onnx.numpy_helper import to_array
from torch import Tensor, nn

from unbunch.bundle.inputs import EMBEDDING, POSITION, SPACING
from unbunch.bundle.store import Bundle
from unbunch.errors import ModelError

HOLDS_S = (0.0, 20.0, 40.0, 60.0)
HIDDEN = 64


class Inputs(StrEnum):
    """What the network is told of the stop, beside the two spacings."""

    SPACING = "spacing"
    STOP_ID = "stop-id"
    SEMANTIC = "semantic"

    @property
    def features(self) -> tuple[str, ...]:
        return SPACING + {"spacing": (), "stop-id": (POSITION,), "semantic": EMBEDDING}[self]


class QNetwork(nn.Module):
    def __init__(self, inputs: Inputs, stops: int) -> None:
        """A stop's id is its position on the route, one-hot over `stops`."""
        super().__init__()
        self.stops = stops if inputs is Inputs.STOP_ID else 0
        width = len(SPACING) + self.stops if self.stops else len(inputs.features)
        self.layers = nn.Sequential(
            nn.Linear(width, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, len(HOLDS_S)),
        )

    def forward(self, features: Tensor) -> Tensor:
        spacing, stop = features[:, : len(SPACING)], features[:, len(SPACING) :]
        # Scaled so that each kind of stop input is about as long as the spacings are.
        stop = (stop == torch.arange(self.stops)).float() if self.stops else stop / 4
        q: Tensor = self.layers(torch.cat([2 * (spacing - 1), stop], 1))
        return q


class GreedyActor(nn.Module):
    def __init__(self, q: QNetwork) -> None:
        super().__init__()
        self.q = q

    def forward(self, features: Tensor) -> Tensor:
        q = self.q(features)
        # A Q that is not a number must not pass for a choice: the service has a fallback for it.
        hold_s: Tensor = torch.tensor(HOLDS_S)[q.argmax(1)] + 0 * q.sum(1)
        return hold_s


def load_weights(network: QNetwork, bundle: Bundle) -> None:
    """From the bundle's ONNX file, for a warm start."""
    stored = onnx.load_from_string(bundle.onnx).graph.initializer
    weights = {one.name.removeprefix("q."): torch.tensor(to_array(one)) for one in stored}
    try:
        network.load_state_dict({name: weights[name] for name in network.state_dict()})
    except (KeyError, RuntimeError):
        raise ModelError(f"{bundle.path} is not a DQN with these --inputs") from None
