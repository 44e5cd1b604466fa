"""Says where riders go by the timetable, which makes its times a promise."""

import numpy as np

from unbunch.arrays import Floats

TIMING_GAPS_S, MOST_TIMING_SHARE = (600.0, 1500.0), 0.9
"""The share of riders who come by the timetable rises between these scheduled gaps. Assumed."""
EARLY_GAP_S = 720.0
"""With buses further apart, enough riders come by the timetable that none may leave early."""


def timing_share(gap_s: Floats) -> Floats:
    """Of a trip's riders at a stop, given the scheduled gap before it there."""
    rise = np.interp(gap_s, TIMING_GAPS_S, (0.0, 1.0))
    share: Floats = MOST_TIMING_SHARE * rise**2 * (3.0 - 2.0 * rise)  # An S-curve.
    return share
