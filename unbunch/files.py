"""Writes files whole or not at all, and says when one must not be replaced."""

import os
import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pydantic_core import from_json

from unbunch.errors import UnbunchError

HEAD_BYTES = 2**20
"""A file's kind is told from this much of it."""


class Kind(NamedTuple):
    name: str
    """As in "this file is not ..."."""
    includes: Callable[[Path], bool]


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well. Its folder is made."""
    draft = path.parent / f".{path.name}.{uuid.uuid4().hex}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UnbunchError(f"cannot write {path}: {error.strerror}") from error


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def refuse_overwriting(outputs: Mapping[Path, Kind], inputs: Sequence[Path]) -> None:
    """An output may replace only an empty file, or one of its own kind, and never an input."""
    for path, kind in outputs.items():
        if path.is_dir() or not path.exists():
            continue
        if any(_same_file(path, each) for each in inputs):
            fault = "this command reads"
        elif not (path.is_file() and (not _head(path) or kind.includes(path))):
            fault = f"is not {kind.name}"
        else:
            continue
        raise UnbunchError(
            f"--out would overwrite {path}, which {fault}: give another --out, or move that file"
        )


def json_with(name: str, *keys: str) -> Kind:
    """A JSON object that has these keys."""

    def includes(path: Path) -> bool:
        with suppress(ValueError):
            document = from_json(_head(path), allow_partial=True)
            return isinstance(document, dict) and document.keys() >= set(keys)
        return False

    return Kind(name, includes)


def starting(name: str, pattern: str) -> Kind:
    """Text whose start matches a regular expression."""
    return Kind(name, lambda path: bool(re.match(pattern.encode(), _head(path))))


def beside(owner: str, kind: Kind | None = None) -> Kind:
    """A file that is written together with the one named `owner`, whose own kind is checked too."""

    def includes(path: Path) -> bool:
        return path.with_name(owner).is_file() and (kind is None or kind.includes(path))

    return Kind(f"one that this command wrote beside {owner}", includes)


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(HEAD_BYTES)
    except OSError as error:
        raise UnbunchError(f"cannot read {path}, to replace it: {error.strerror}") from error


def _same_file(path: Path, other: Path) -> bool:
    with suppress(OSError, ValueError):  # Most of a command's words name no file.
        return path.samefile(other)
    return False
