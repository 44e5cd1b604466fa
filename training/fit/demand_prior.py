"""Spreads a pattern's riders by its stops' tags, where nobody has counted them."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod

from unbunch.embeddings.cache import Cache
from unbunch.network.model import Demand, Network, Pattern

WEIGHTS = {"network:terminal": 2.0, "network:transfer": 2.0}
"""A stop's boardings, against those of one with no such tag. Round guesses, fitted to no counts."""


def is_even(demand: Demand) -> bool:
    """As an import leaves it: 1 at each stop where riders can board."""
    return set(demand.boarding) <= {0.0, 1.0}


def with_demand_prior(
    network: Network, cache: Cache, weights: Mapping[str, float] = WEIGHTS
) -> Network:
    """Each trip keeps its number of riders. Demand that was counted or edited is left alone."""
    tags = (cache.stops[stop.id].tags if stop.id in cache.stops else () for stop in network.stops)
    by_stop = [prod(weights.get(tag, 1.0) for tag in own) for own in tags]

    def spread(pattern: Pattern) -> Pattern:
        demand = pattern.demand
        if demand.source != "assumed" or not is_even(demand):
            return pattern
        shares = zip(demand.boarding, pattern.stops, strict=True)
        boarding = tuple(even * by_stop[stop] for even, stop in shares)
        return replace(pattern, demand=replace(demand, boarding=boarding))

    return replace(network, patterns=tuple(map(spread, network.patterns)))
