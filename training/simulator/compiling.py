"""Tells the user when the simulator has to be compiled, since that takes about a minute."""

import sys
from multiprocessing import parent_process
from pathlib import Path
from tempfile import gettempdir

from numba.core import event

NOTICE = "Compiling the simulator. This takes about a minute, once for each install."


def announce_compiling(function: object) -> None:
    """Numba sends no event for a function that it finds in its cache."""
    event.register("numba:compile", _Announcer(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, function: object) -> None:
        self._function = function

    def on_start(self, compiling: event.Event) -> None:
        if compiling.data["dispatcher"] is self._function and _speaks_for_the_command():
            print(NOTICE, file=sys.stderr, flush=True)

    def on_end(self, compiling: event.Event) -> None:
        pass


def _speaks_for_the_command() -> bool:
    """Of a pool's workers, only the first does. They share a temporary folder for the run."""
    if parent := parent_process():
        try:
            Path(gettempdir(), f"unbunch-compiling-{parent.pid}").touch(exist_ok=False)
        except FileExistsError:
            return False
    return True
