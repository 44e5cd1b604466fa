"""Moves the bus whose event is next: it arrives, boards, asks for advice, holds and leaves."""

import math

from training.simulator.heap import remove_first, replace_first, reschedule
from training.simulator.riders import alight, board, pull_away, stand
from training.simulator.world import ASKING, BOARDING, DRIVING, HOLDING, World
from unbunch.core.driver import advance_s, leave_s, ready_from_s
from unbunch.core.forecast import turnaround_s
from unbunch.core.kernel import kernel
from unbunch.core.tables import ARRIVAL, DEPARTURE, NEVER, NONE, READY, Fleet

MOMENT_S = 1e-7
"""A driver acts on advice this much after asking, so that one instant's reports come first."""


@kernel
def move_next_bus(world: World, fleet: Fleet) -> None:
    clock, index, now_s = world.clock[0], world.heap[0].run, world.heap[0].time_s
    bus, run = world.buses[index], fleet.runs[index]
    visit = world.visits[run.first_visit + bus.position]
    pattern_stop = fleet.pattern_stops[run.first_pattern_stop + bus.position]
    if bus.phase == DRIVING:
        _arrive(world, fleet, index, now_s)
        return
    if bus.phase == ASKING:
        now_s, bus.phase = visit.ready_s, HOLDING
        until_s = _hold(world, fleet, index, now_s)
        if clock.doors_shut and pattern_stop.platform != NONE:
            pull_away(world, pattern_stop.stop, index)
        if until_s > now_s:
            replace_first(world, on_clock(world, until_s), index)
            return
    if pattern_stop.platform != NONE:
        board(world, fleet, pattern_stop.stop, now_s)
    if bus.phase == HOLDING:
        if pattern_stop.platform != NONE and not clock.doors_shut:
            pull_away(world, pattern_stop.stop, index)
        visit.departure_s, visit.load = now_s, bus.load
        _report(world, fleet, index, DEPARTURE, now_s)
        bus.position, bus.phase = bus.position + 1, DRIVING
        # Whoever stepped on as the hold ended is still aboard before the next stop.
        arrival_s = max(now_s + world.visits[run.first_visit + bus.position].run_s, bus.door_s)
        replace_first(world, on_clock(world, arrival_s), index)
    elif bus.door_s > now_s + (0.5 if clock.whole_seconds else 0.0):
        replace_first(world, on_clock(world, bus.door_s), index)
    else:
        _report(world, fleet, index, READY, now_s)
        visit.ready_s, bus.phase = now_s, ASKING
        replace_first(world, now_s + MOMENT_S, index)


@kernel
def instruct(world: World, fleet: Fleet, index: int, position: int, instructed_s: float) -> None:
    """Tell a driver when to leave a stop. One who is waiting there already follows it too."""
    bus, visit = world.buses[index], world.visits[fleet.runs[index].first_visit + position]
    if not visit.complies or instructed_s == visit.instructed_s:
        return
    now_s, before_s = world.clock[0].now_s, ready_from_s(visit.aim_s, visit.instructed_s)
    visit.instructed_s = instructed_s
    if bus.position != position:
        return
    if bus.phase == HOLDING:
        reschedule(world, on_clock(world, _hold(world, fleet, index, now_s)), index)
    elif position == 0 and bus.phase == DRIVING and bus.rested_s > -NEVER and not bus.runs_on:
        reschedule(world, on_clock(world, max(_comes_s(world, fleet, index), now_s)), index)
    elif bus.phase == BOARDING and ready_from_s(visit.aim_s, instructed_s) != before_s:
        reschedule(world, on_clock(world, max(_ready_s(world, fleet, index), now_s)), index)


@kernel
def follow_instructions(world: World, fleet: Fleet) -> None:
    for entry in range(len(world.instructions)):
        told = world.instructions[entry]
        instruct(world, fleet, told.run, told.position, told.instructed_s)


@kernel
def _hold(world: World, fleet: Fleet, index: int, now_s: float) -> float:
    """When a bus that is ready leaves. Its hold is how much later that is than with no advice."""
    bus, run = world.buses[index], fleet.runs[index]
    visit = world.visits[run.first_visit + bus.position]
    aim_s = on_clock(world, visit.aim_s) if visit.aim_s > -NEVER else visit.aim_s
    until_s = max(leave_s(visit.ready_s, aim_s, visit.instructed_s, visit.longest_s), now_s)
    sooner_s = bus.advance_s if bus.position == 0 else 0.0
    visit.hold_s = until_s - max(visit.ready_s + sooner_s, aim_s)
    return until_s


@kernel
def _comes_s(world: World, fleet: Fleet, index: int) -> float:
    """When a bus on layover comes to its first stop."""
    bus, run = world.buses[index], fleet.runs[index]
    instructed_s = world.visits[run.first_visit].instructed_s
    return max(bus.rested_s, bus.due_s - advance_s(run.start_s, instructed_s))


@kernel
def _ready_s(world: World, fleet: Fleet, index: int) -> float:
    bus = world.buses[index]
    visit = world.visits[fleet.runs[index].first_visit + bus.position]
    earliest_s = max(bus.rested_s, ready_from_s(visit.aim_s, visit.instructed_s))
    return max(bus.door_s, visit.arrival_s + world.clock[0].min_dwell_s, earliest_s)


@kernel
def on_clock(world: World, time_s: float) -> float:
    return float(math.floor(time_s + 0.5)) if world.clock[0].whole_seconds else time_s


@kernel
def _arrive(world: World, fleet: Fleet, index: int, now_s: float) -> None:
    clock, bus, run = world.clock[0], world.buses[index], fleet.runs[index]
    visit, last = run.first_visit + bus.position, bus.position == run.last_position
    world.visits[visit].arrival_s = now_s
    if not (last and run.through):
        _report(world, fleet, index, ARRIVAL, now_s)
    bus.door_s = max(bus.door_s, now_s + clock.door_s)
    alight(world, index, visit, now_s)
    if last:
        _finish(world, fleet, index, now_s)
        return
    pattern_stop = fleet.pattern_stops[run.first_pattern_stop + bus.position]
    if pattern_stop.platform != NONE:
        stand(world, pattern_stop.stop, index)
        board(world, fleet, pattern_stop.stop, now_s)
    bus.phase = BOARDING
    if fleet.visits.break_s[visit] > 0:
        bus.rested_s = now_s + fleet.visits.break_s[visit]
    if bus.position == 0 and bus.rested_s > -NEVER and not bus.runs_on:
        bus.advance_s = max(on_clock(world, max(bus.rested_s, bus.due_s)) - now_s, 0.0)
    replace_first(world, on_clock(world, _ready_s(world, fleet, index)), index)


@kernel
def _finish(world: World, fleet: Fleet, index: int, now_s: float) -> None:
    bus = world.buses[index]
    if bus.next_run == NONE:
        remove_first(world)
        return
    onward = world.buses[bus.next_run]
    onward.load, onward.door_s = bus.load, bus.door_s
    onward.rested_s, onward.runs_on = now_s + turnaround_s(fleet, fleet.runs[index]), bus.through
    if not bus.through:
        now_s = _comes_s(world, fleet, bus.next_run)
    replace_first(world, on_clock(world, now_s), bus.next_run)


@kernel
def _report(world: World, fleet: Fleet, index: int, kind: int, now_s: float) -> None:
    clock, bus = world.clock[0], world.buses[index]
    if world.visits[fleet.runs[index].first_visit + bus.position].reported >> kind & 1:
        report = world.reports[clock.sent]
        report.time_s, report.run, report.position, report.kind = now_s, index, bus.position, kind
        report.load = bus.load if clock.loads else NONE
        clock.sent += 1
