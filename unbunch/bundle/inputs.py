"""The columns that a bundle may name as its actor's inputs."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from unbunch.arrays import Ints, Singles
from unbunch.core.features import FEATURES, fill_features
from unbunch.core.observation import Observation
from unbunch.embeddings.basis import DIMENSIONS

SPACING = ("forward_spacing", "backward_spacing")
POSITION = "stop_position"
"""Unscaled, and -1 where unknown."""
EMBEDDING = tuple(f"embedding_{number}" for number in range(DIMENSIONS))
INPUTS = (*FEATURES, *SPACING, POSITION, *EMBEDDING)
MOST_SPACING = 4.0


def actor_inputs(
    names: tuple[str, ...], observations: Sequence[Observation], embeddings: Singles
) -> Singles:
    """A row for each observation. `embeddings` are by stop."""
    rows = []
    for seen in observations:
        row = [0.0] * len(FEATURES)
        fill_features(seen, row)
        row += min(seen.forward_spacing, MOST_SPACING), min(seen.backward_spacing, MOST_SPACING)
        rows.append([*row, seen.position, *embeddings[seen.stop].tolist()])
    return np.array(rows, np.float32).take(_columns(names), axis=1)


@cache
def _columns(names: tuple[str, ...]) -> Ints:
    return np.array([INPUTS.index(name) for name in names])
