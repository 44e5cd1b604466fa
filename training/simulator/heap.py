"""The binary heap that orders buses by their next event."""

from training.simulator.world import World
from unbunch.core.kernel import kernel


@kernel
def push(world: World, time_s: float, run: int) -> None:
    heap, slot = world.heap, world.clock[0].due
    world.clock[0].due += 1
    while slot > 0 and time_s < heap[(slot - 1) >> 1].time_s:
        parent = (slot - 1) >> 1
        heap[slot].time_s, heap[slot].run = heap[parent].time_s, heap[parent].run
        slot = parent
    heap[slot].time_s, heap[slot].run = time_s, run


@kernel
def replace_first(world: World, time_s: float, run: int) -> None:
    heap, size, slot = world.heap, world.clock[0].due, 0
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        child += int(child + 1 < size) & int(heap[child + 1].time_s < heap[child].time_s)
        if time_s <= heap[child].time_s:
            break
        heap[slot].time_s, heap[slot].run = heap[child].time_s, heap[child].run
        slot = child
    heap[slot].time_s, heap[slot].run = time_s, run


@kernel
def remove_first(world: World) -> None:
    world.clock[0].due -= 1
    last = world.heap[world.clock[0].due]
    replace_first(world, last.time_s, last.run)
