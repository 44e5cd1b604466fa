"""The space that all routes' stops are projected into: standardisation, then PCA."""

import hashlib
import json
from dataclasses import asdict, dataclass

import numpy as np

from unbunch.arrays import Floats

DIMENSIONS = 8


@dataclass(frozen=True)
class Basis:
    embedder: str
    """The sentence embedder's name or folder."""
    mean: tuple[float, ...]
    scale: tuple[float, ...]
    components: tuple[tuple[float, ...], ...]
    """Each divided by its standard deviation, so that all eight numbers are of about unit size."""

    def __post_init__(self) -> None:
        rows = (self.mean, self.scale, *self.components)
        if len(self.components) != DIMENSIONS or len({len(row) for row in rows}) > 1:
            raise ValueError(
                f"a basis has a mean, a scale and {DIMENSIONS} components, all as long"
            )
        if not np.isfinite(rows).all() or not min(self.scale, default=0.0) > 0:
            raise ValueError("a basis must be finite, with a positive scale")

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self)).encode()).hexdigest()[:7]

    def project(self, embedded: Floats) -> Floats:
        """0 is the mean of the stops that the basis was fitted on."""
        projected: Floats = (embedded - self.mean) / self.scale @ np.transpose(self.components)
        return projected


def fit_basis(embedder: str, embedded: Floats) -> Basis:
    """Stops with under nine different sets of tags leave the last components at 0."""
    mean, scale = embedded.mean(axis=0), np.maximum(embedded.std(axis=0), 1e-4)
    _, singular, directions = np.linalg.svd((embedded - mean) / scale, full_matrices=False)
    components = np.zeros((DIMENSIONS, len(mean)))
    for number, value in enumerate(singular[:DIMENSIONS]):
        if value > 1e-2 * max(singular[0], 1.0):
            direction = directions[number]
            sign = np.sign(direction[np.abs(direction).argmax()])
            components[number] = sign * direction * np.sqrt(len(embedded)) / value
    return Basis(embedder, _rounded(mean), _rounded(scale), tuple(map(_rounded, components)))


def _rounded(values: Floats) -> tuple[float, ...]:
    return tuple(float(f"{value:.4g}") for value in values)
