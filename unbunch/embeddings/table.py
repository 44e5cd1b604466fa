"""Finds the cache for a model and a network, and lays it out for look-up by stop."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unbunch.arrays import Flags, Singles
from unbunch.embeddings.basis import DIMENSIONS, Basis
from unbunch.embeddings.cache import Cache, read_cache
from unbunch.embeddings.tags import canonical_text
from unbunch.errors import EmbeddingError
from unbunch.network.model import Network

NO_EMBEDDINGS = "none"
"""In place of a file: every stop is neutral, even on a built-in scenario."""

_FOLDER = Path(__file__).with_name("built_in")
BUILT_IN_CACHES = {
    "city": _FOLDER / "city.json",
    "city-calm": _FOLDER / "city.json",
    "campus-a": _FOLDER / "campus-a.json",
    "campus-b": _FOLDER / "campus-b.json",
}
"""By the network's name."""


@dataclass(frozen=True)
class StopTable:
    """By stop index, with a last row for NONE. A stop with no embedding is neutral: all 0."""

    vectors: Singles
    known: Flags

    def describe(self) -> dict[str, object]:
        digest = hashlib.sha256(self.vectors.tobytes()).hexdigest()[:7]
        return {"stops": int(self.known.sum()), "of": len(self.known) - 1, "digest": digest}


def find_cache(network: Network, given: str | Path | None, basis: Basis | None) -> Cache | None:
    """The given file, or else a built-in scenario's own. It must be in the `basis`, if any."""
    if given == NO_EMBEDDINGS or (given is None and network.name not in BUILT_IN_CACHES):
        return None
    cache = read_cache(BUILT_IN_CACHES[network.name] if given is None else Path(given))
    if basis and cache.basis != basis:
        if given is None:
            raise EmbeddingError(
                f"the model's basis is not that of {network.name}'s own embeddings: give the cache "
                f"that it was trained with as --embeddings, or {NO_EMBEDDINGS}"
            )
        raise EmbeddingError(
            f"{given} was made for the basis {cache.basis.digest}, and the model's is "
            f"{basis.digest}: run `unbunch stops embed` again with the model as --basis"
        )
    for stop_id, stop in cache.stops.items():
        if stop.text != canonical_text(stop.tags):
            raise EmbeddingError(
                f"{given}: the tags of stop {stop_id!r} were edited: "
                "run `unbunch stops embed` again to bring its vector up to date"
            )
    if given is not None and not any(stop.id in cache.stops for stop in network.stops):
        raise EmbeddingError(f"{given} has none of the stops of the network {network.name!r}")
    return cache


def stop_table(network: Network, cache: Cache | None) -> StopTable:
    rows = len(network.stops) + 1
    table = StopTable(np.zeros((rows, DIMENSIONS), np.float32), np.zeros(rows, np.bool_))
    for index, stop in enumerate(network.stops):
        if cache and stop.id in cache.stops:
            table.vectors[index], table.known[index] = cache.stops[stop.id].vector, True
    return table
