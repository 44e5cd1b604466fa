"""The exact sign test and Student's interval, over paired blocks."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from unbunch.arrays import Flags, Floats

ALPHA = 0.025
"""Of each one-sided sign test."""
FEWEST_BLOCKS = math.ceil(-math.log2(ALPHA))
"""With fewer, even winning every block does not pass."""
CONFIDENCE = 0.95


@dataclass(frozen=True)
class SignTest:
    wins: int
    blocks: int
    p: float
    """The chance of at least this many heads from a fair coin."""
    passed: bool


@dataclass(frozen=True)
class Estimate:
    """A mean and its confidence interval. One block gives no interval."""

    mean: float
    low: float | None
    high: float | None


def sign_test(won: Flags) -> SignTest:
    """One-sided. Ties are not dropped: every block that is not won counts against."""
    wins, blocks = int(np.count_nonzero(won)), len(won)
    p = sum(math.comb(blocks, heads) for heads in range(wins, blocks + 1)) / 2**blocks
    return SignTest(wins, blocks, p, p <= ALPHA)


def estimate(by_block: Floats) -> Estimate:
    mean, blocks = float(by_block.mean()), len(by_block)
    if blocks < 2:
        return Estimate(mean, None, None)
    margin = critical_t(blocks - 1) * float(by_block.std(ddof=1)) / math.sqrt(blocks)
    return Estimate(mean, mean - margin, mean + margin)


@cache
def critical_t(freedom: int) -> float:
    """Student's two-sided critical value. The plain install has no SciPy to ask."""
    # With t = √n tan θ, the density of θ is proportional to cos(θ) to the power n - 1.
    edges = np.linspace(0.0, math.pi / 2, 20_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(CONFIDENCE * mass[-1], mass, edges[1:]))
