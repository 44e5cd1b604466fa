"""Stores a learner's arrays with the settings that they belong to, and with no pickle."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from unbunch.errors import TrainingError
from unbunch.files import write_atomically
from unbunch.pool import cluster

CHECKPOINT = cluster.CHECKPOINT


def save_checkpoint(path: Path, run: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """`run` is plain JSON: everything that must be the same for the run to go on."""
    buffer, named = io.BytesIO(), dict[str, Any](arrays, run=json.dumps(run))
    np.savez(buffer, **named)
    write_atomically(path, buffer.getvalue())


def load_checkpoint(path: Path, run: Mapping[str, Any]) -> dict[str, NDArray[Any]] | None:
    """None if there is none yet."""
    if not path.exists():
        return None
    try:
        with np.load(io.BytesIO(path.read_bytes())) as saved:
            arrays = dict(saved)
        earlier = json.loads(str(arrays.pop("run")))
    except (OSError, ValueError, KeyError, EOFError, TypeError, BadZipFile) as error:
        raise TrainingError(f"the checkpoint {path} is damaged: {error}") from error
    for name, value in json.loads(json.dumps(run)).items():
        if earlier.get(name) != value:
            raise TrainingError(
                f"{path} is from a run with other settings ({name} was {earlier.get(name)}, "
                f"not {value}): delete it, or use another --out"
            )
    return arrays
