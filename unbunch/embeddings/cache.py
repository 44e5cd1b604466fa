"""The embedding cache, in which people can read and correct each stop's tags.

This reads and writes it, finds the one for a model and a network, and lays it out by stop.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, TypeAdapter

from unbunch.arrays import Flags, Singles
from unbunch.embeddings.basis import DIMENSIONS, Basis, FamilyBasis, TextBasis
from unbunch.embeddings.tags import TAGS, canonical_text
from unbunch.errors import EmbeddingError
from unbunch.files import write_atomically
from unbunch.network.model import Network
from unbunch.versioned import parse_versioned

FORMAT_VERSION = 1
MAX_FILE_BYTES = 100_000_000

Coordinate = Annotated[float, Field(ge=-1e3, le=1e3)]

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
FAMILY_BASIS_CACHE = _FOLDER / "families.json"
"""The basis of `unbunch stops vocabulary`, with none of its stops."""


@dataclass(frozen=True)
class CachedStop:
    name: str
    tags: tuple[str, ...]
    labelled_by: Literal["model", "user"]
    record_sha256: str
    """Of the language model's name and all of its prompts."""
    text: str
    """The canonical text that `vector` was made from. If `tags` give another, they were edited."""
    vector: Annotated[tuple[Coordinate, ...], Field(min_length=DIMENSIONS, max_length=DIMENSIONS)]


@dataclass(frozen=True)
class Cache:
    language_model: str
    stops: dict[str, CachedStop]
    """By `stop_id`."""
    basis: Basis


_CACHE = TypeAdapter(Cache)


def read_cache(path: Path) -> Cache:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it passes the limit of {MAX_FILE_BYTES / 1e6:.0f} MB")
        cache = parse_versioned(path.read_bytes(), _CACHE, FORMAT_VERSION)
    except OSError as error:
        raise EmbeddingError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise EmbeddingError(f"{path} is not a usable embedding cache: {error}") from None
    for stop_id, stop in cache.stops.items():
        if unknown := [tag for tag in stop.tags if tag not in TAGS]:
            raise EmbeddingError(
                f"{path}: stop {stop_id!r} has the tag {unknown[0]!r}. "
                f"The tags are {', '.join(TAGS)}"
            )
        if len({tag.partition(":")[0] for tag in stop.tags}) < len(stop.tags):
            raise EmbeddingError(f"{path}: stop {stop_id!r} has two tags of one family")
    return cache


def write_cache(path: Path, cache: Cache) -> None:
    """One stop to a line, and the basis last."""

    def line(key: str, value: object) -> str:
        return f"{json.dumps(key, ensure_ascii=False)}: {json.dumps(value, ensure_ascii=False)}"

    stops = ",\n".join(f"  {line(id_, asdict(stop))}" for id_, stop in cache.stops.items())
    lines = [
        line("format_version", FORMAT_VERSION),
        line("language_model", cache.language_model),
        f'"stops": {{\n{stops}\n}}',
        line("basis", asdict(cache.basis)),
    ]
    write_atomically(path, "{\n" + ",\n".join(lines) + "\n}\n")


@dataclass(frozen=True)
class StopTable:
    """By stop index, with a last row for NONE. A stop with no embedding is neutral: all 0."""

    vectors: Singles
    known: Flags

    def describe(self) -> dict[str, object]:
        digest = hashlib.sha256(self.vectors.tobytes()).hexdigest()[:7]
        return {"stops": int(self.known.sum()), "of": len(self.known) - 1, "digest": digest}


def find_cache(network: Network, given: str | Path | None, basis: Basis | None) -> Cache | None:
    """The given file, or else a built-in scenario's own, with its vectors in the `basis`, if any.

    Any cache can be put in a basis by family. It must have been made in any other.
    """
    if given == NO_EMBEDDINGS or (given is None and network.name not in BUILT_IN_CACHES):
        return None
    cache = read_cache(BUILT_IN_CACHES[network.name] if given is None else Path(given))
    if isinstance(basis, TextBasis) and cache.basis != basis:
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
    if not isinstance(basis, FamilyBasis):
        return cache
    stops = {id_: replace(one, vector=basis.vector(one.tags)) for id_, one in cache.stops.items()}
    return replace(cache, stops=stops, basis=basis)


def stop_table(network: Network, cache: Cache | None) -> StopTable:
    rows = len(network.stops) + 1
    table = StopTable(np.zeros((rows, DIMENSIONS), np.float32), np.zeros(rows, np.bool_))
    for index, stop in enumerate(network.stops):
        if cache and stop.id in cache.stops:
            table.vectors[index], table.known[index] = cache.stops[stop.id].vector, True
    return table
