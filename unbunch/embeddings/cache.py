"""Reads and writes the embedding cache, in which people can read and correct each stop's tags."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from unbunch.embeddings.basis import DIMENSIONS, Basis
from unbunch.embeddings.tags import TAGS
from unbunch.errors import EmbeddingError
from unbunch.files import write_atomically
from unbunch.versioned import parse_versioned

FORMAT_VERSION = 1
MAX_FILE_BYTES = 100_000_000

Coordinate = Annotated[float, Field(ge=-1e3, le=1e3)]


@dataclass(frozen=True)
class CachedStop:
    name: str
    tags: tuple[str, ...]
    labelled_by: Literal["model", "user"]
    record_sha256: str
    """Of the language model's name and all that it was told and asked."""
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
