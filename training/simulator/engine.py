"""The event loop, and its compilation together with every kernel that it calls."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

from training.simulator.actor import levels
from training.simulator.buses import follow_instructions, move_next_bus, on_clock
from training.simulator.compiling import compiled_once
from training.simulator.deciding import answer, deliver, propose, review_onward, revise, tell
from training.simulator.heap import push
from training.simulator.pointers import allow_columns, pointers
from training.simulator.world import FEED, LEARNER, Decider, FleetTables, World
from unbunch.core.connections import plan_waits
from unbunch.core.features import FORMULAS
from unbunch.core.kernel import KERNELS, kernel
from unbunch.core.listing import list_run
from unbunch.core.observation import Observation
from unbunch.core.tables import LOOKAHEAD_S, NEVER, NONE, Fleet, Links, Visits


@kernel
def _advance(world: World, fleet: Fleet, decider: Decider, hold_s: float) -> bool:
    """Run until the day ends (False) or pauses (True). `hold_s` answers a pending observation."""
    clock = world.clock[0]
    if decider.mode == FEED:
        follow_instructions(world, fleet)
    while True:
        if clock.asking_run != NONE:
            answer(world, fleet, decider, hold_s)
        told = NONE
        if clock.next_onward < clock.end_onward:
            told = review_onward(world, fleet)
        elif clock.revising_pattern != NONE:
            revise(world, fleet, decider)
        elif not _run_to_report(world, fleet):
            return False
        elif decider.mode == FEED:
            return True
        else:
            told = deliver(world, fleet)
        if told != NONE:
            tell(world, fleet, decider, told)
        if clock.asking_run != NONE:
            hold_s = propose(fleet, clock.asking_run, decider, clock.decisions)
            if decider.mode == LEARNER:
                return True


@kernel
def _run_to_report(world: World, fleet: Fleet) -> bool:
    """Move the buses until a report reaches the controller. False at the day's end."""
    clock = world.clock[0]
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
        if report_s < move_s:
            return True
        move_next_bus(world, fleet)


def _compile() -> Callable[[Any, Any, Any, float], bool]:
    allow_columns({*vars(Visits()), *vars(Links())})
    # Arithmetic may be reordered only where its result is rounded to single precision.
    rounded = {*FORMULAS.values(), levels}
    for function in KERNELS:
        # This one is large and seldom called, so copies of it would only slow the compiling.
        inline, fast = function is not plan_waits, function in rounded
        register_jitable(error_model="numpy", forceinline=inline, fastmath=fast)(function)

    # Numba's cache checks only this file, but its key covers what a function closes over.
    parts: list[Callable[..., object]] = [*KERNELS, pointers, Fleet, Observation, World]
    files = {inspect.getfile(part) for part in parts}
    sources = b"".join(Path(file).read_bytes() for file in sorted(files))
    digest = int(hashlib.sha256(sources).hexdigest()[:15], 16)

    def advance(world: World, fleet: Fleet, decider: Decider, hold_s: float) -> bool:
        tables: Any = FleetTables(*pointers(fleet))
        return digest >= 0 and _advance(
            World(*pointers(world)), tables, Decider(*pointers(decider)), hold_s
        )

    return compiled_once(numba.njit(cache=True, nogil=True)(advance))


advance = _compile()
