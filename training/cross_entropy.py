"""The cross-entropy method: a search of the unit cube that bears noisy scores.

Each round's points are drawn around the mean of the last round's best, so the luck of single
points averages out, where a search that follows its one best point would chase it.
"""

import numpy as np

from unbunch.arrays import Floats

ELITE_SHARE = 0.3
LEAST_SPREAD = 0.04
"""So that a lucky round does not end the search."""
MEMORY = 0.3
"""The share of the last mean that is kept."""


class CrossEntropy:
    def __init__(self, dimensions: int) -> None:
        self._random, self._spread = np.random.default_rng(0), np.zeros(dimensions)
        self.mean = np.full(dimensions, 0.5)
        self.ranked = np.zeros((0, dimensions))
        """The last round's points that had a score, the lowest first."""

    def draw(self, count: int) -> Floats:
        """In opposite pairs around the mean. Until a point has a score, evenly over the cube."""
        if not len(self.ranked):
            cells = np.tile(np.arange(count), (len(self.mean), 1)).T  # A Latin hypercube.
            even: Floats = (self._random.permuted(cells, axis=0) + 0.5) / count
            return even
        noise = self._random.standard_normal(((count + 1) // 2, len(self.mean)))
        steps = np.maximum(self._spread, LEAST_SPREAD) * np.vstack([noise, -noise])[:count]
        points: Floats = (self.mean + steps).clip(0.0, 1.0)
        return points

    def learn(self, points: Floats, scores: Floats) -> None:
        """A score of NaN is a point that could not be tried."""
        if not (scored := np.count_nonzero(~np.isnan(scores))):
            return
        first, self.ranked = (
            not len(self.ranked),
            points[np.argsort(scores, kind="stable")[:scored]],
        )
        elite = self.ranked[: max(round(ELITE_SHARE * len(points)), 2)]
        if first:
            self.mean, self._spread = elite.mean(axis=0), elite.std(axis=0)
            return
        self._spread = np.sqrt((self._spread**2 + np.square(elite - self.mean).mean(axis=0)) / 2)
        self.mean = MEMORY * self.mean + (1.0 - MEMORY) * elite.mean(axis=0)
