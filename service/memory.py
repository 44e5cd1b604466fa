"""Keeps Python's garbage collector and its threads from holding up answers."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

GC_THRESHOLD = 50_000
SWITCH_INTERVAL_S = 0.0005
"""A request gives up the interpreter at each system call, and waits this long to get it back from
a thread that is loading files."""


def tune_interpreter() -> None:
    gc.set_threshold(GC_THRESHOLD)
    sys.setswitchinterval(SWITCH_INTERVAL_S)


@contextmanager
def building_tables() -> Iterator[None]:
    """What is made meanwhile is never searched for cycles, so it must have none.

    A large timetable is a million objects, and each search of them would stop the service.
    """
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if enabled:
            gc.enable()
