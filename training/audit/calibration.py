"""The constants that bring the fast simulator's buses in line with SUMO's, and their file."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter

from training.simulator.records import clone
from training.simulator.stage import StagedDay
from unbunch.errors import UnbunchError
from unbunch.files import write_atomically
from unbunch.versioned import parse_versioned

FORMAT_VERSION = 1

Scale = Annotated[float, Field(ge=0.1, le=10)]
Extra = Annotated[float, Field(ge=-600, le=600)]


@dataclass(frozen=True)
class Calibration:
    """Changes to the network's own constants. The defaults change nothing."""

    run_scale: Scale = 1.0
    """A link takes this many times its drawn time, plus `run_extra_s`."""
    run_extra_s: Extra = 0.0
    door_extra_s: Extra = 0.0
    min_dwell_extra_s: Extra = 0.0
    rider_scale: Scale = 1.0
    """A factor on each rider's time to board or alight."""


@dataclass(frozen=True)
class _File:
    calibration: Calibration


_FILE = TypeAdapter(_File)


def calibrate(staged: StagedDay, calibration: Calibration) -> StagedDay:
    """Only the buses change. The controller knows the network as it is, as it does in SUMO."""
    clock, visits = clone(staged.clock), clone(staged.visits)
    run_s = calibration.run_scale * visits["run_s"] + calibration.run_extra_s
    visits["run_s"] = np.where(visits["run_s"] > 0, np.maximum(run_s, 0.0), 0.0)
    clock["door_s"] = np.maximum(clock["door_s"] + calibration.door_extra_s, 0.0)
    clock["min_dwell_s"] = np.maximum(clock["min_dwell_s"] + calibration.min_dwell_extra_s, 0.0)
    clock["board_s"] *= calibration.rider_scale
    clock["alight_s"] *= calibration.rider_scale
    return replace(staged, clock=clock, visits=visits)


def write_calibration(path: Path, calibration: Calibration) -> None:
    fields = {"format_version": FORMAT_VERSION, "calibration": asdict(calibration)}
    write_atomically(path, json.dumps(fields, indent=2) + "\n")


def read_calibration(path: Path | None) -> Calibration:
    """With no file, the one that changes nothing."""
    if path is None:
        return Calibration()
    try:
        return parse_versioned(path.read_bytes(), _FILE, FORMAT_VERSION).calibration
    except OSError as error:
        raise UnbunchError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise UnbunchError(f"{path} is not a usable calibration: {error}") from None
