"""Riders queue, board the first bus that serves their destination, alight and change."""

from training.simulator.world import StopQueue, World
from unbunch.core.kernel import kernel
from unbunch.core.tables import NONE, Fleet


@kernel
def alight(world: World, index: int, visit: int, now_s: float) -> None:
    bus, leg = world.buses[index], world.visits[visit].first_alighting
    while leg != NONE:
        rider = world.legs[leg]
        rider.alight_s = now_s
        bus.load -= 1
        bus.door_s += world.clock[0].alight_s
        if rider.next_leg != NONE:
            onward = world.legs[rider.next_leg]
            onward.start_s = now_s + onward.walk_s
            _admit(world, world.queues[onward.origin], now_s)
            _join_queue(world, world.queues[onward.origin], rider.next_leg)
        leg = rider.link


@kernel
def board(world: World, fleet: Fleet, stop: int, now_s: float) -> None:
    """Bring a stop up to date. Those who came while buses stood there boarded as they came."""
    queue = world.queues[stop]
    _admit(world, queue, now_s)
    index = queue.first_standing
    while index != NONE and queue.first_waiting != NONE:
        bus, capacity = world.buses[index], fleet.runs[index].capacity
        before, leg = NONE, queue.first_waiting
        while leg != NONE and bus.load < capacity:
            rider = world.legs[leg]
            after = rider.link
            visit = _alighting_visit(world, fleet, index, rider.destination)
            if visit == NONE or rider.start_s > now_s:
                before = leg
            else:
                if before == NONE:
                    queue.first_waiting = after
                else:
                    world.legs[before].link = after
                if after == NONE:
                    queue.last_waiting = before
                rider.link = world.visits[visit].first_alighting
                world.visits[visit].first_alighting = leg
                rider.board_s = max(bus.door_s, rider.start_s)
                bus.door_s = rider.board_s + world.clock[0].board_s
                bus.load += 1
            leg = after
        index = bus.next_standing


@kernel
def stand(world: World, stop: int, index: int) -> None:
    queue = world.queues[stop]
    if queue.first_standing == NONE:
        queue.first_standing = index
        return
    last = world.buses[queue.first_standing]
    while last.next_standing != NONE:
        last = world.buses[last.next_standing]
    last.next_standing = index


@kernel
def pull_away(world: World, stop: int, index: int) -> None:
    queue, bus = world.queues[stop], world.buses[index]
    if queue.first_standing == index:
        queue.first_standing = bus.next_standing
    else:
        before = world.buses[queue.first_standing]
        while before.next_standing != index:
            before = world.buses[before.next_standing]
        before.next_standing = bus.next_standing
    bus.next_standing = NONE


@kernel
def _admit(world: World, queue: StopQueue, now_s: float) -> None:
    while queue.next_comer < queue.end_comer and world.legs[queue.next_comer].start_s <= now_s:
        _join_queue(world, queue, queue.next_comer)
        queue.next_comer += 1


@kernel
def _join_queue(world: World, queue: StopQueue, leg: int) -> None:
    if queue.first_waiting == NONE:
        queue.first_waiting = leg
    else:
        world.legs[queue.last_waiting].link = leg
    queue.last_waiting = leg


@kernel
def _alighting_visit(world: World, fleet: Fleet, index: int, stop: int) -> int:
    """Where this bus would set down a rider for `stop`, or NONE."""
    bus, run = world.buses[index], fleet.runs[index]
    position = world.first_drop[run.pattern * world.clock[0].stops + stop]
    while position != NONE and position <= bus.position:
        position = world.next_drop[run.first_pattern_stop + position]
    if position == NONE and bus.carries_on:
        run = fleet.runs[bus.next_run]
        position = world.first_drop[run.pattern * world.clock[0].stops + stop]
    return NONE if position == NONE else run.first_visit + position
