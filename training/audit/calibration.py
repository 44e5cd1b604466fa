"""The constants that bring the fast simulator's buses in line with SUMO's, and their file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from training.simulator.records import clone
from training.simulator.stage import StagedDay
from unbunch.errors import UnbunchError
from unbunch.files import write_atomically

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
    format_version: Literal[1]
    calibration: Calibration


_FILE = TypeAdapter(_File)


def calibrate(staged: StagedDay, calibration: Calibration) -> StagedDay:
    """Only the buses change. The controller knows the network as it is, as it does in SUMO."""
    clock, stays = clone(staged.clock), clone(staged.stays)
    run_s = calibration.run_scale * stays["run_s"] + calibration.run_extra_s
    stays["run_s"] = np.where(stays["run_s"] > 0, np.maximum(run_s, 0.0), 0.0)
    clock["door_s"] = np.maximum(clock["door_s"] + calibration.door_extra_s, 0.0)
    clock["min_dwell_s"] = np.maximum(clock["min_dwell_s"] + calibration.min_dwell_extra_s, 0.0)
    clock["board_s"] *= calibration.rider_scale
    clock["alight_s"] *= calibration.rider_scale
    return replace(staged, clock=clock, stays=stays)


def write_calibration(path: Path, calibration: Calibration) -> None:
    write_atomically(path, _FILE.dump_json(_File(1, calibration), indent=2) + b"\n")


def read_calibration(path: Path | None) -> Calibration:
    """With no file, the one that changes nothing."""
    if path is None:
        return Calibration()
    try:
        return _FILE.validate_json(path.read_bytes(), strict=True, extra="forbid").calibration
    except OSError as error:
        raise UnbunchError(f"cannot read {path}: {error.strerror}") from None
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the file"
        raise UnbunchError(f"{path} is not a calibration: {where}: {fault['msg']}") from None
