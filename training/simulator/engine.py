"""The event loop, and its compilation together with every kernel that it calls."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

from training.simulator.buses import move_next_bus, on_clock, push
from training.simulator.deciding import answer, deliver, propose_s
from training.simulator.indexing import as_tables
from training.simulator.world import FEED, Decider, World
from unbunch.core.headways import LOOKAHEAD_S
from unbunch.core.kernel import KERNELS, kernel
from unbunch.core.tables import NEVER, NONE, Fleet
from unbunch.core.tracking import list_run


@kernel
def _advance(world: World, fleet: Fleet, decider: Decider, hold_s: float) -> bool:
    """Run until the day ends (False) or pauses (True). `hold_s` answers a pending observation."""
    clock = world.clock[0]
    if clock.asking_run != NONE:
        answer(world, fleet, decider, hold_s)
    while True:
        move_s = world.heap[0].time_s if clock.due else NEVER
        report_s = NEVER
        if clock.delivered < clock.sent:
            report_s = world.reports[clock.delivered].time_s + clock.delay_s
        now_s = min(move_s, report_s)
        if clock.listed < len(world.buses) and (
            fleet.runs[clock.listed].start_s <= now_s + LOOKAHEAD_S
        ):
            list_run(fleet, clock.listed)
            if world.buses[clock.listed].pulls_out:
                push(world, on_clock(world, world.buses[clock.listed].due_s), clock.listed)
            clock.listed += 1
            continue
        clock.now_s = min(now_s, clock.end_s)
        if now_s > clock.end_s:
            return False
        if move_s <= report_s:
            move_next_bus(world, fleet)
        elif decider.mode == FEED:
            return True
        else:
            deliver(world, fleet, decider)
            if clock.asking_run != NONE:
                return True


def _compile() -> Callable[[Any, Any, Any, float], bool]:
    # Kernels allocate nothing, so counting references to their tables would be pure cost.
    options = {"_nrt": False, "error_model": "numpy", "forceinline": True}
    for function in KERNELS:
        register_jitable(**options)(function)
    register_jitable(**options, fastmath=True)(propose_s)

    # Numba's cache checks only this file, but its key covers what a function closes over.
    folders = sorted({Path(inspect.getfile(function)).parent for function in KERNELS})
    sources = b"".join(path.read_bytes() for at in folders for path in sorted(at.glob("*.py")))
    digest = int(hashlib.sha256(sources).hexdigest()[:15], 16)

    def advance(world: World, fleet: Fleet, decider: Decider, hold_s: float) -> bool:
        return digest >= 0 and _advance(as_tables(world), as_tables(fleet), decider, hold_s)

    jit = numba.njit(cache=True, nogil=True, _nrt=False)
    compiled: Callable[[Any, Any, Any, float], bool] = jit(advance)
    return compiled


advance = _compile()
