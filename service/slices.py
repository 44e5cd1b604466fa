"""Runs long work on the event loop a slice at a time, so that requests are answered meanwhile."""

import asyncio
import time
from collections.abc import Generator
from typing import TypeVar
from weakref import WeakKeyDictionary

SLICE_S = 0.01
PAUSE_S = 0.001
"""A request takes several turns of the loop, and would wait for a slice in each without this."""

Result = TypeVar("Result")
Steps = Generator[None, None, Result]
"""Work that yields wherever it may be interrupted."""

_turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


async def in_slices(steps: Steps[Result]) -> Result:
    """Several such jobs take turns, or one's slices would fill the pauses of another."""
    try:
        _run_a_slice(steps)
        turns = _turns.setdefault(asyncio.get_running_loop(), asyncio.Lock())
        while True:
            async with turns:
                await asyncio.sleep(PAUSE_S)
                _run_a_slice(steps)
    except StopIteration as end:
        result: Result = end.value
        return result


def _run_a_slice(steps: Steps[object]) -> None:
    until_s = time.monotonic() + SLICE_S
    next(steps)
    while time.monotonic() < until_s:
        next(steps)


def at_once(steps: Steps[Result]) -> Result:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: Result = end.value
            return result
