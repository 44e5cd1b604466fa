"""The columns that a bundle may name as its actor's inputs."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from unbunch.arrays import Ints, Singles
from unbunch.core.columns import over_columns
from unbunch.core.features import FEATURES, fill_features
from unbunch.core.observation import Observation
from unbunch.embeddings.basis import DIMENSIONS

SPACING = ("forward_spacing", "backward_spacing")
POSITION = "stop_position"
"""Unscaled, and -1 where unknown."""
EMBEDDING = tuple(f"embedding_{number}" for number in range(DIMENSIONS))
INPUTS = (*FEATURES, *SPACING, POSITION, *EMBEDDING)
MOST_SPACING = 4.0

_fill_columns = over_columns(fill_features)


def actor_inputs(
    names: tuple[str, ...], observations: Sequence[Observation], embeddings: Singles
) -> Singles:
    """A row for each observation. `embeddings` are by stop."""
    row, values = [0.0] * len(FEATURES), []
    for observation in observations:
        fill_features(observation, row)
        values += row
        values += (
            min(observation.forward_spacing, MOST_SPACING),
            min(observation.backward_spacing, MOST_SPACING),
        )
        values.append(observation.position)
        values += embeddings[observation.stop].tolist()
    rows = np.fromiter(values, np.float32, len(values)).reshape(-1, len(INPUTS))
    return rows.take(_columns(names), axis=1)


def column_inputs(names: tuple[str, ...], observation: Observation, embeddings: Singles) -> Singles:
    """The same, from one observation whose fields are columns."""
    rows = np.empty((np.size(observation.stop), len(INPUTS)), np.float32)
    _fill_columns(observation, rows.T)
    spacing = np.minimum([observation.forward_spacing, observation.backward_spacing], MOST_SPACING)
    rows[:, len(FEATURES) :] = np.column_stack(
        [*spacing, observation.position, embeddings[observation.stop]]
    )
    return rows.take(_columns(names), axis=1)


@cache
def _columns(names: tuple[str, ...]) -> Ints:
    return np.array([INPUTS.index(name) for name in names])
