"""Starts SUMO in this process, or reaches it over a socket, and closes it again."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import sumolib
import traci

from unbunch.errors import SumoError

with redirect_stdout(io.StringIO()):  # libsumo may print a warning about pyarrow.
    import libsumo

QUIET = ("--no-step-log", "--no-warnings", "--duration-log.disable")
CONNECT_TRIES = 15
"""A second apart."""
_FAULTS = (
    libsumo.TraCIException,
    libsumo.FatalTraCIError,
    traci.TraCIException,
    traci.FatalTraCIError,
    ConnectionError,
)


@dataclass(frozen=True)
class Launch:
    """How to reach SUMO. By default it runs in this process, through libsumo."""

    options: Sequence[str] = ()
    """More of SUMO's own, such as `--stop-output`. A `remote` SUMO does not get them."""
    gui: bool = False
    remote: tuple[str, int] | None = None
    """The host and port of a SUMO that was started with `--remote-port`."""


@contextmanager
def open_sumo(config: Path, launch: Launch) -> Iterator[Any]:
    """Give TraCI's interface to a simulation of `config` that has not yet stepped."""
    try:
        with redirect_stdout(io.StringIO()):  # traci prints every try.
            sumo = _start(["-c", str(config), *QUIET, *launch.options], launch)
    except _FAULTS as error:
        where = "at {}:{}".format(*launch.remote) if launch.remote else f"on {config.name}"
        raise SumoError(f"cannot start SUMO {where}: {error}") from error
    try:
        yield sumo
    except _FAULTS as error:
        raise SumoError(f"SUMO stopped before the run's end: {error}") from error
    finally:
        with suppress(*_FAULTS):  # It is gone already if its window was closed.
            sumo.close()


def count_teleports(sumo: Any) -> int:
    return int(sumo.simulation.getParameter("", "stats.teleports.total"))


def bus_stop_id(vehicles: Any, vehicle: str, index: int) -> str:
    """Of a vehicle's stop, with 0 for its current or next. Blank if it stands at no busStop."""
    stop_id = str(vehicles.getStopParameter(vehicle, index, "busStop"))
    return stop_id if stop_id and not is_waypoint(vehicles, vehicle, index) else ""


def is_waypoint(vehicles: Any, vehicle: str, index: int) -> bool:
    return float(vehicles.getStopParameter(vehicle, index, "speed")) > 0


def _start(options: list[str], launch: Launch) -> Any:
    if launch.remote:
        host, port = launch.remote
        return traci.connect(port, CONNECT_TRIES, host)
    if launch.gui:
        command = [sumolib.checkBinary("sumo-gui"), *options, "--start", "--quit-on-end"]
        label = uuid4().hex
        traci.start(command, sumolib.miscutils.getFreeSocketPort(), CONNECT_TRIES, label)
        return traci.getConnection(label)
    libsumo.start(["sumo", *options])
    return libsumo
