"""Writes files so that a reader sees the old one or the new one, never half of either."""

import os
import uuid
from pathlib import Path

from unbunch.errors import UnbunchError


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write `content` to `path`, making its folder if need be."""
    draft = path.parent / f".{path.name}.{uuid.uuid4().hex}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UnbunchError(f"cannot write {path}: {error.strerror}") from error
