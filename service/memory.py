"""Keeps Python's garbage collector and threads from delaying answers, and gives memory back."""

import asyncio
import ctypes
import gc
import platform
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from service.slices import Steps, in_slices

GC_THRESHOLD = 10_000
COLLECTION_S = 5.0
FULL_COLLECTION_EVERY = 60
FREED_AT_ONCE = 1000
RELEASE_WAITS = 100
"""Of a tenth of a second each."""
SWITCH_INTERVAL_S = 0.0005
"""A request gives up the interpreter at each system call, and waits this long to get it back from
a thread that is loading files."""
M_MMAP_THRESHOLD, MAPPED_BYTES = -3, 256 * 1024
"""For glibc's `mallopt`: a block this large goes back to the system once it is freed. Left alone,
glibc raises that to 32 MB, and 10,000 buses keep 300 MB of the fleet that a reload replaced."""


def tune_interpreter() -> None:
    gc.set_threshold(GC_THRESHOLD)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES)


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


async def collect_garbage() -> None:
    """Python collects when the count of objects grows, which a steady fleet's does not.

    Its young objects would pile up, to be searched all at once.
    """
    for turn in count(1):
        await asyncio.sleep(COLLECTION_S)
        if gc.isenabled():
            gc.collect(1 if turn % FULL_COLLECTION_EVERY else 2)


async def free_gradually(owner: weakref.ref[Any], parts: list[list[Any] | dict[Any, Any]]) -> None:
    """Once their owner is gone, empty large containers a little at a time."""
    for _ in range(RELEASE_WAITS):
        if owner() is None:
            await in_slices(_emptying(parts))
            return
        await asyncio.sleep(0.1)


def _emptying(parts: list[list[Any] | dict[Any, Any]]) -> Steps[None]:
    for part in parts:
        while part:
            yield
            if isinstance(part, list):
                del part[-FREED_AT_ONCE:]
            else:
                part.popitem()
