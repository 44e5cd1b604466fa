"""The columns that a bundle may name as its actor's inputs."""

from collections.abc import Sequence

import numpy as np

from unbunch.arrays import Singles
from unbunch.core.features import FORMULAS
from unbunch.core.observation import Observation
from unbunch.embeddings.basis import DIMENSIONS

SPACING = ("forward_spacing", "backward_spacing")
"""These cost time to estimate, so an observation has them only for a model that reads them."""
POSITION = "stop_position"
EMBEDDING = tuple(f"embedding_{number}" for number in range(DIMENSIONS))
INPUTS = (*FORMULAS, *EMBEDDING)


class ActorInputs:
    """Makes the named inputs, in a row for each observation. `embeddings` are by stop."""

    def __init__(self, names: Sequence[str], embeddings: Singles) -> None:
        features = [name for name in names if name in FORMULAS]
        self._formulas = [FORMULAS[name] for name in features]
        self._embeddings = embeddings
        self._columns = np.array([[*features, *EMBEDDING].index(name) for name in names])

    def __call__(self, observations: Sequence[Observation]) -> Singles:
        values: list[float] = []
        for obs in observations:
            values += [formula(obs) for formula in self._formulas]
            values += self._embeddings[obs.stop].tolist()
        rows = np.fromiter(values, np.float32, len(values))
        return rows.reshape(-1, len(self._formulas) + DIMENSIONS).take(self._columns, axis=1)
