"""Lays torch modules and optimisers out as named arrays, for checkpoints, and reads them back."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray

from unbunch.errors import TrainingError

Parts = Mapping[str, torch.nn.Module | torch.optim.Optimizer]


def flatten(parts: Parts) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {}
    for name, part in parts.items():
        state = part.state_dict()
        if isinstance(part, torch.optim.Optimizer):
            moments = state["state"].items()
            state = {f"{n}.{key}": value for n, moment in moments for key, value in moment.items()}
        arrays |= {f"{name}/{key}": value.numpy() for key, value in state.items()}
    return arrays


def restore(parts: Parts, arrays: Mapping[str, NDArray[Any]]) -> None:
    for name, part in parts.items():
        own = (key for key in arrays if key.startswith(f"{name}/"))
        state = {key.removeprefix(f"{name}/"): torch.tensor(arrays[key]) for key in own}
        if isinstance(part, torch.nn.Module):
            try:
                part.load_state_dict(state)
            except RuntimeError as error:
                raise TrainingError(f"the checkpoint does not fit this learner: {error}") from None
            continue
        moments: defaultdict[int, dict[str, torch.Tensor]] = defaultdict(dict)
        for key, value in state.items():
            number, _, moment = key.partition(".")
            moments[int(number)][moment] = value
        part.load_state_dict(part.state_dict() | {"state": dict(moments)})
