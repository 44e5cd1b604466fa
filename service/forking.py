"""Has a copy of this process pack what is in memory, while the original goes on changing it.

Redis saves its data in the same way. The copy sees one instant's state, and costs only the pages
that either of the two then touches.
"""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import AsyncGenerator, Callable, Iterable
from typing import NoReturn

CAN_FORK = sys.platform == "linux"
PART_BYTES = 1 << 20
LONGEST_S = 600
NICENESS = 5

Maker = Callable[[], Iterable[bytes | memoryview]]


async def made_in_a_copy(make: Maker) -> AsyncGenerator[bytes, None]:
    """The result, in parts. Raises OSError if there can be no copy, or if that fails.

    `make` must take no lock, since a thread that holds one is not copied.
    """
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe:
        try:
            if not (child := os.fork()):
                _be_the_copy(make, writing)
        finally:
            os.close(writing)
        try:
            while part := await asyncio.to_thread(pipe.read, PART_BYTES):
                yield part
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        finally:
            _, status = await asyncio.to_thread(os.waitpid, child, 0)
    if status:
        raise ChildProcessError(f"the copy ended with {os.waitstatus_to_exitcode(status)}")


def _be_the_copy(make: Maker, writing: int) -> NoReturn:
    status = 1
    try:
        gc.disable()  # It would touch every page.
        # Or the port and the clients' connections would stay open for as long as this runs.
        os.closerange(3, writing)
        os.closerange(writing + 1, os.sysconf("SC_OPEN_MAX"))
        signal.alarm(LONGEST_S)
        os.nice(NICENESS)
        with os.fdopen(writing, "wb") as pipe:
            pipe.writelines(make())
        status = 0
    finally:
        os._exit(status)
