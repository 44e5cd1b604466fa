"""The binary heap that orders buses by their next event."""

from training.simulator.world import World
from unbunch.core.kernel import kernel


@kernel
def push(world: World, time_s: float, run: int) -> None:
    world.clock[0].due += 1
    _rise(world, world.clock[0].due - 1, time_s, run)


@kernel
def replace_first(world: World, time_s: float, run: int) -> None:
    _sink(world, 0, time_s, run)


@kernel
def remove_first(world: World) -> None:
    world.clock[0].due -= 1
    last = world.heap[world.clock[0].due]
    _sink(world, 0, last.time_s, last.run)


@kernel
def reschedule(world: World, time_s: float, run: int) -> None:
    for slot in range(world.clock[0].due):
        if world.heap[slot].run == run:
            if time_s < world.heap[slot].time_s:
                _rise(world, slot, time_s, run)
            else:
                _sink(world, slot, time_s, run)
            return


@kernel
def _rise(world: World, slot: int, time_s: float, run: int) -> None:
    heap = world.heap
    while slot > 0 and time_s < heap[(slot - 1) >> 1].time_s:
        parent = (slot - 1) >> 1
        heap[slot].time_s, heap[slot].run = heap[parent].time_s, heap[parent].run
        slot = parent
    heap[slot].time_s, heap[slot].run = time_s, run


@kernel
def _sink(world: World, slot: int, time_s: float, run: int) -> None:
    heap, size = world.heap, world.clock[0].due
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        child += int(child + 1 < size) & int(heap[child + 1].time_s < heap[child].time_s)
        if time_s <= heap[child].time_s:
            break
        heap[slot].time_s, heap[slot].run = heap[child].time_s, heap[child].run
        slot = child
    heap[slot].time_s, heap[slot].run = time_s, run
