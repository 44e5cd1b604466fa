"""The demand that is assumed where nobody has counted riders."""

from dataclasses import replace

import numpy as np

from unbunch.network.demand import journey_shares, possible_rides
from unbunch.network.model import Demand, Pattern

PEAK_LOAD_SHARE = 0.5
"""Of capacity, on the busiest link of a trip in the busiest hour."""
HOURLY_SHARE = (
    *(0.2, 0.15, 0.1, 0.1, 0.2, 0.4),
    *(0.7, 1.0, 1.0, 0.7, 0.6, 0.6),
    *(0.6, 0.6, 0.7, 0.9, 1.0, 1.0),
    *(0.8, 0.6, 0.5, 0.4, 0.3, 0.25),
    0.2,
)
"""Riders a trip as a share of the peak's, from midnight. The last is for 24:00 and later."""

NO_DEMAND = Demand((0.0,), (), ())


def with_assumed_demand(pattern: Pattern, capacity: int) -> Pattern:
    """Every stop that riders can use is equally busy. A loop's terminal is counted once."""
    rides = possible_rides(pattern)
    even = Demand((1.0,), tuple(rides.max(axis=1).tolist()), tuple(rides.max(axis=0).tolist()))
    shares = journey_shares(replace(pattern, demand=even))
    aboard_at_start = np.tril(shares).sum()
    peak_load = float(aboard_at_start + np.cumsum(shares.sum(axis=1) - shares.sum(axis=0)).max())
    riders = PEAK_LOAD_SHARE * capacity / peak_load if peak_load else 0.0
    by_hour = tuple(round(riders * share, 1) for share in HOURLY_SHARE)
    return replace(pattern, demand=replace(even, riders_per_trip=by_hour))
