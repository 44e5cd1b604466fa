"""Means by group that lean on a prior where a group has few records."""

import numpy as np

from unbunch.arrays import Floats, Ints

PRIOR_RECORDS = 10.0
"""The prior counts as this many records."""


def shrunk_means(
    group: Ints, values: Floats, prior: Floats, worth: float = PRIOR_RECORDS
) -> Floats:
    """By group, as `prior` is. A value that is NaN is no record."""
    known = ~np.isnan(values)
    total, count = (np.bincount(group[known], w, len(prior)) for w in (values[known], None))
    means: Floats = (total + worth * prior) / (count + worth)
    return means


def shrunk_ratios(group: Ints, values: Floats, expected: Floats, prior: Floats) -> Floats:
    """By group: the total of `values` over that of `expected`."""
    known = ~np.isnan(values)
    worth = PRIOR_RECORDS * max(float(expected[known].mean()), 1e-9) if known.any() else 1.0
    total, due = (np.bincount(group[known], w[known], len(prior)) for w in (values, expected))
    ratios: Floats = (total + worth * prior) / (due + worth)
    return ratios
