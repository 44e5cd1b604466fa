"""Starts SUMO, in this process or behind a socket, and closes it again."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unbunch.errors import SumoError

with redirect_stdout(io.StringIO()):  # libsumo may print a warning about pyarrow.
    import libsumo

QUIET = ("--no-step-log", "--no-warnings", "--duration-log.disable")


@dataclass(frozen=True)
class Launch:
    """How to reach SUMO. By default it runs in this process, through libsumo."""

    options: Sequence[str] = ()
    """More of SUMO's own, such as `--stop-output`."""


@contextmanager
def open_sumo(config: Path, launch: Launch) -> Iterator[Any]:
    """Give TraCI's interface to a simulation of `config` that has not yet stepped."""
    try:
        libsumo.start(["sumo", "-c", str(config), *QUIET, *launch.options])
        try:
            yield libsumo
        finally:
            libsumo.close()
    except (libsumo.TraCIException, libsumo.FatalTraCIError) as error:
        raise SumoError(f"SUMO failed on {config.name}: {error}") from error


def count_teleports(sumo: Any) -> int:
    return int(sumo.simulation.getParameter("", "stats.teleports.total"))
