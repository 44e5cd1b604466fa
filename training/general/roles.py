"""Gives a drawn network's stops roles that fit their riders, for the actor to learn embeddings on.

The link is of our making, and loose: a third of the stops get a role at random.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from unbunch.arrays import Singles
from unbunch.embeddings.cache import Cache
from unbunch.embeddings.tags import tags_id
from unbunch.network.built_in.places import PLACES
from unbunch.network.model import Network

VOCABULARY_CACHE = Path(__file__).with_name("vocabulary.json")
"""From `unbunch stops vocabulary`."""
MISLABELLED = 1 / 3


def draw_embeddings(network: Network, vocabulary: Cache, random: np.random.Generator) -> Singles:
    """By stop. On one network in four the stops are all undescribed, and their tags say nothing."""
    riders, routes = np.ones((len(network.stops), 2)), [set[int]() for _ in network.stops]
    terminals = {pattern.stops[end] for pattern in network.patterns for end in (0, -1)}
    for pattern in network.patterns:
        pulls = np.transpose([pattern.demand.boarding, pattern.demand.alighting])
        riders[list(pattern.stops)] = np.maximum(pulls / pulls.mean(axis=0), 0.1)
        for stop in pattern.stops:
            routes[stop].add(pattern.route)
    kinds = list(PLACES)
    typical = np.log([(place.boarding, place.alighting) for place in PLACES.values()])
    nearest = np.linalg.norm(np.log(riders)[:, None] - typical, axis=2).argmin(axis=1)
    described = random.random() < 0.75
    history = random.choice(["observed", "sparse", "missing"], p=[0.25, 0.05, 0.7])
    vectors = []
    for stop, number in enumerate(nearest):
        truthful = described and random.random() > MISLABELLED
        kind = kinds[number] if truthful else str(random.choice(kinds))
        busy = riders[stop].mean() > 0.7 if truthful else random.random() < 0.6
        values = (
            kind,
            "terminal" if stop in terminals else "transfer" if len(routes[stop]) > 1 else "through",
            "busy" if busy else "quiet",
            "surges" if PLACES[kind].surge_share else "steady",
            "described" if described else "missing",
            history,
        )
        vectors.append(vocabulary.stops[tags_id(values)].vector)
    return np.array(vectors, np.float32)


def with_even_demand(network: Network) -> Network:
    """The network as a controller knows it from GTFS alone, where only tags tell stops apart."""
    patterns = []
    for pattern in network.patterns:
        even = (1.0,) * len(pattern.stops)
        patterns.append(
            replace(pattern, demand=replace(pattern.demand, boarding=even, alighting=even))
        )
    return replace(network, patterns=tuple(patterns))
