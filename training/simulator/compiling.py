"""Has one process compile the simulator, and tell the user, while any others wait for it."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba.core import event

NOTICE = "Compiling the simulator. This takes a minute or two, once for each install."


def compiled_once(function: Any) -> Callable[..., Any]:
    """`function` is Numba's, with a cache. Those who have waited then find it there."""

    def call(*arguments: object) -> object:
        if function.overloads:
            return function(*arguments)
        lock = FileLock(Path(function.stats.cache_path, "compiling.lock"))
        with lock, event.install_listener("numba:compile", _Announcer(function)):
            return function(*arguments)

    return call


class _Announcer(event.Listener):  # type: ignore[misc]
    """Numba sends no event for a function that it finds in its cache."""

    def __init__(self, function: object) -> None:
        self._function = function

    def on_start(self, compiling: event.Event) -> None:
        if compiling.data["dispatcher"] is self._function:
            print(NOTICE, file=sys.stderr, flush=True)

    def on_end(self, compiling: event.Event) -> None:
        pass
