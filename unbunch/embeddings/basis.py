"""The spaces that stops are projected into: a sentence embedder, standardisation, then PCA."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from unbunch.arrays import Floats
from unbunch.embeddings.tags import TAGS, VOCABULARY, family_tags

DIMENSIONS = 8
FAMILY_DIMENSIONS = dict.fromkeys(VOCABULARY, 1) | {"place": 3}
"""How the eight numbers are shared out, in order."""


@dataclass(frozen=True)
class _Space:
    embedder: str
    """The sentence embedder's name or folder."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self)).encode()).hexdigest()[:7]


@dataclass(frozen=True)
class TextBasis(_Space):
    """As published: all of a stop's tags are embedded as one text, which `place` dominates."""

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

    def project(self, embedded: Floats) -> Floats:
        """0 is the mean of the stops that the basis was fitted on."""
        projected: Floats = (embedded - self.mean) / self.scale @ np.transpose(self.components)
        return projected


@dataclass(frozen=True)
class FamilyBasis(_Space):
    """Each family of tags is embedded apart, and has numbers of its own.

    A stop's vector is then the sum of its tags', so placing a stop takes no model.
    """

    tags: dict[str, tuple[float, ...]]

    def __post_init__(self) -> None:
        if self.tags.keys() != set(TAGS) or {len(v) for v in self.tags.values()} != {DIMENSIONS}:
            raise ValueError(f"a basis by family has {DIMENSIONS} numbers for each of the tags")
        if not (np.abs(list(self.tags.values())) <= 100).all():
            raise ValueError("a basis by family has numbers from -100 to 100")

    def vector(self, tags: Collection[str]) -> tuple[float, ...]:
        """A family with no tag is left at 0, the mean of the stops that it was fitted on."""
        total = sum((np.array(self.tags[tag]) for tag in tags), np.zeros(DIMENSIONS))
        return tuple(total.tolist())


Basis = TextBasis | FamilyBasis


def fit_text_basis(embedder: str, embedded: Floats) -> TextBasis:
    """Stops with under nine different sets of tags leave the last components at 0."""
    mean, scale = embedded.mean(axis=0), np.maximum(embedded.std(axis=0), 1e-4)
    _, singular, directions = np.linalg.svd((embedded - mean) / scale, full_matrices=False)
    components = np.zeros((DIMENSIONS, len(mean)))
    for number, value in enumerate(singular[:DIMENSIONS]):
        if value > 1e-2 * max(singular[0], 1.0):
            direction = directions[number]
            sign = np.sign(direction[np.abs(direction).argmax()])
            components[number] = sign * direction * np.sqrt(len(embedded)) / value
    return TextBasis(embedder, _rounded(mean), _rounded(scale), tuple(map(_rounded, components)))


def fit_family_basis(embedder: str, embedded: Mapping[str, Floats]) -> FamilyBasis:
    """`embedded` has each tag's words. All tags weigh the same, so the basis favours no route."""
    vectors, first = dict[str, tuple[float, ...]](), 0
    for family, dimensions in FAMILY_DIMENSIONS.items():
        tags = family_tags(family)
        own = np.array([embedded[tag] for tag in tags])
        reduced = fit_text_basis(embedder, own).project(own)[:, :dimensions]
        # Between two tags every column counts alike, so only this gives the sign a meaning.
        reduced *= np.where(reduced[0] < 0, -1, 1)
        padded = np.pad(reduced, ((0, 0), (first, DIMENSIONS - first - dimensions)))
        vectors |= dict(zip(tags, map(tuple, (padded.round(3) + 0.0).tolist()), strict=True))
        first += dimensions
    return FamilyBasis(embedder, vectors)


def _rounded(values: Floats) -> tuple[float, ...]:
    return tuple(float(f"{value:.4g}") for value in values)
