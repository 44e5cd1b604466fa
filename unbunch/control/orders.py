"""Carries out a dispatcher's hold, and ends the commands about a bus that are spent."""

from math import inf
from typing import NamedTuple

from unbunch.control.diversions import found_positions
from unbunch.control.runs import RunRegistry, TrackedRun
from unbunch.core.forecast import end_position, ready_s
from unbunch.core.tables import DEPARTURE, LOST_S, NEVER, NONE, READY
from unbunch.dispatch.commands import Command, Found

LATE_S = 2 * 3600.0
"""A run is over once it was due to end this long ago."""


class Hold(NamedTuple):
    """A dispatcher's, in place of the model's."""

    tracked: TrackedRun
    position: int
    hold_s: float
    leaves_s: float


def place_hold(registry: RunRegistry, command: Command, now_s: float) -> Hold | None:
    """Put it into the forecast, after each report. None if its bus is not coming to its stop."""
    bus, found = registry.buses.get(command.vehicle_id or ""), command.found or Found()
    runs = (bus.current, registry.tracked_runs.get(bus.current.run.next)) if bus else ()
    tracked = next((each for each in runs if each and _is_about(registry, found, each)), None)
    if not bus or not tracked or (position := _hold_position(registry, command, tracked)) == NONE:
        return None
    fleet, run = registry.fleet, tracked.run
    forget_advice(registry, bus.current)
    here = position == run.position
    free_s = run.ready_s if here else ready_s(fleet, run, position, now_s)
    leaves_s = found.leaves_s or free_s + (command.hold_s or 0.0)
    if here and run.kind == READY and not found.leaves_s:
        registry.commands.amend(command, found=found._replace(leaves_s=leaves_s))
    cut_s = max(leaves_s - (command.until or inf), 0.0)
    leaves_s = max(leaves_s - cut_s, free_s)
    if here:
        fleet.visits.left_s[run.first_visit + position] = leaves_s
        # So that the time that it stands is not learned as the stop's dwell or the road's.
        run.was_ready, run.untimed_from, run.hold_from_s = True, NONE, NEVER
    else:
        run.plan_position, run.plan_s = position, leaves_s
    return Hold(tracked, position, max((command.hold_s or 0.0) - cut_s, 0.0), leaves_s)


def forget_advice(registry: RunRegistry, reported: TrackedRun) -> None:
    """The forecast stops expecting what a bus was last told."""
    visits, run = registry.fleet.visits, reported.run
    if run.kind != DEPARTURE:
        visits.left_s[run.first_visit + run.position] = run.ready_s
    onward = registry.fleet.runs.get(run.next)
    for each in (run, onward) if onward and onward.position == NONE else (run,):
        if each.plan_position > each.position:
            visits.held_s[each.first_visit + each.plan_position] = 0.0
        each.plan_position, each.waits_until_s, each.advised_s = NONE, -NEVER, 0.0


def follow_report(registry: RunRegistry, tracked: TrackedRun) -> None:
    """A report may show that a run has a bus after all, or that a command is carried out."""
    if registry.is_uncovered(tracked):
        registry.replan([tracked])
    for table in registry.commands.held, registry.commands.turned:
        if (command := table.get(tracked.vehicle_id)) and _is_carried_out(registry, command):
            registry.obey(command, lift=True)


def end_past_commands(registry: RunRegistry, now_s: float) -> None:
    """A vehicle stays out of service, but leaves no more trips without a bus."""
    commands = registry.commands
    for table in commands.held, commands.turned, commands.assigned:
        for command in [each for each in table.values() if _is_over(registry, each, now_s)]:
            registry.obey(command, lift=True)
    for command in list(commands.vehicles_out.values()):
        if command.found and _is_over(registry, command, now_s):
            commands.amend(command, found=None)


def _is_carried_out(registry: RunRegistry, command: Command) -> bool:
    """Whether a bus has left the stop of its hold, or the run that it was turned short on."""
    bus, found = registry.buses.get(command.vehicle_id or ""), command.found or Found()
    if bus is None:
        return False
    if _is_about(registry, found, bus.current):
        holds = command.type == "hold_vehicle"
        return holds and _hold_position(registry, command, bus.current) == NONE
    return bus.previous is not None and _is_about(registry, found, bus.previous)


def _is_over(registry: RunRegistry, command: Command, now_s: float) -> bool:
    """Whether the runs that a command about a bus has changed are long past."""
    found, schedule = command.found or Found(), registry.schedule
    if found.leaves_s:
        return now_s > found.leaves_s + LOST_S
    runs = [
        *filter(None, map(schedule.run_named, (command.run, found.run))),
        *registry.blocks.onward(schedule.run_named(found.gives_up)),
    ]
    return all(now_s > run.end_s + LATE_S for run in runs)


def _is_about(registry: RunRegistry, found: Found, tracked: TrackedRun) -> bool:
    same = registry.schedule.run_name(tracked.scheduled) == found.run
    return same and tracked.extra == found.extra and tracked.index in registry.tracked_runs


def _hold_position(registry: RunRegistry, command: Command, tracked: TrackedRun) -> int:
    """NONE once the bus has left. If the stop is closed before it comes, it holds at the next."""
    run, skipped = tracked.run, registry.fleet.visits.skipped
    (position, *_) = found_positions(registry.schedule, tracked.trip, command) or [NONE]
    begun = command.found is not None and command.found.leaves_s is not None
    while 0 <= position < end_position(run) and skipped[run.first_visit + position] and not begun:
        position += 1
    coming = run.position + (run.kind == DEPARTURE) <= position < end_position(run)
    return position if coming else NONE
