"""Runs long work on the event loop a slice at a time, so that requests are answered meanwhile."""

import asyncio
import time
from collections.abc import Generator
from typing import TypeVar

SLICE_S = 0.01
PAUSE_S = 0.001
"""A request takes several turns of the loop, and would wait for a slice in each without this."""

Result = TypeVar("Result")
Steps = Generator[None, None, Result]
"""Work that yields wherever it may be interrupted."""


async def in_slices(steps: Steps[Result]) -> Result:
    until_s = time.monotonic() + SLICE_S
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: Result = end.value
            return result
        if time.monotonic() >= until_s:
            await asyncio.sleep(PAUSE_S)
            until_s = time.monotonic() + SLICE_S


def at_once(steps: Steps[Result]) -> Result:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: Result = end.value
            return result
