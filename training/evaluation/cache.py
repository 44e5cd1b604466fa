"""Keeps finished episodes, one file each, so that no command runs one twice."""

import io
import json
import zlib
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from unbunch.files import write_atomically
from unbunch.results.episode import Episode

_ARRAYS = ("arrival_s", "departure_s", "hold_s")


def save_episode(cache: Path, key: str, episode: Episode) -> None:
    content = io.BytesIO()
    arrays = {name: getattr(episode, name) for name in _ARRAYS}
    np.savez_compressed(content, result=json.dumps(episode.result), **arrays)
    write_atomically(cache / f"{key}.npz", content.getvalue())


def load_episode(cache: Path, key: str) -> Episode | None:
    """None if it is missing or damaged: either way it is run again."""
    try:
        content = io.BytesIO((cache / f"{key}.npz").read_bytes())
        with np.load(content, allow_pickle=False) as stored:
            return Episode(json.loads(str(stored["result"])), *(stored[name] for name in _ARRAYS))
    except (OSError, ValueError, KeyError, EOFError, BadZipFile, zlib.error):
        return None
