"""Shows what a command would do to the gaps between buses, by trying it on a copy of their runs."""

from copy import copy
from itertools import pairwise
from typing import NamedTuple

from unbunch.control.orders import place_hold
from unbunch.control.runs import RunRegistry, TrackedBus, TrackedRun
from unbunch.core.forecast import due_s, is_lost, walk
from unbunch.core.listing import list_run
from unbunch.core.tables import DEPARTURE, GHOST_S, NONE, Visits
from unbunch.dispatch.commands import Command
from unbunch.network.layout import NO_PLATFORM

SAME_S = 1.0


class GapChange(NamedTuple):
    """At the first stop of a line where a bus would leave at another time, or not at all.

    The gaps are those from the bus ahead of it to the bus behind, before any new advice.
    """

    route_id: str
    trip_id: str
    stop_id: str
    usual_s: float
    before_s: list[float]
    after_s: list[float]


def gap_changes(registry: RunRegistry, command: Command, now_s: float) -> list[GapChange]:
    """One for each line whose buses a checked command would move, the soonest first."""
    schedule, found = registry.schedule, command.found
    names = command.run, found and found.run, found and found.gives_up
    named = [run for name in names if name and (run := schedule.run_named(name))]
    named += [run for each in named for run in list(registry.blocks.onward(each))[1:2]]
    starts = [(schedule.line_of[schedule.network.trips[r.trip].pattern], r.start_s) for r in named]
    before = _excerpt(registry, {line for line, _ in starts})
    for line, start_s in starts:
        before.list_scheduled(line, max(start_s, now_s))
    after = _excerpt(before, {line for line, _ in starts})
    changed = after.obey(command)
    if command.type == "hold_vehicle":
        place_hold(after, command, now_s)

    by_line: dict[int, GapChange] = {}
    for tracked in sorted(changed, key=lambda tracked: tracked.run.start_s):
        line = tracked.run.line
        if line not in by_line and (change := _change(before, after, tracked.index, now_s)):
            by_line[line] = change
    return list(by_line.values())


def _excerpt(registry: RunRegistry, lines: set[int]) -> RunRegistry:
    """A copy with only the lines' runs, and those that their buses are making first."""
    other, fleet = RunRegistry(registry.schedule), registry.fleet
    other.commands, other.blocks = registry.commands.copy(), registry.blocks
    other.turns, other.stand_ins = registry.turns, registry.stand_ins
    other.next_run = registry.next_run
    other.fleet.lines, other.fleet.links = fleet.lines, fleet.links
    kept = {index for line in lines for index in registry.by_line.get(line, ())}
    kept = {*kept, *(fleet.runs[index].previous for index in kept)} - {NONE}
    for index in sorted(kept):
        tracked, visits = copy(registry.tracked_runs[index]), Visits()
        run = tracked.run = copy(tracked.run)
        for name, column in vars(fleet.visits).items():
            setattr(visits, name, column[run.first_visit : run.first_visit + run.last_position + 1])
        run.first_visit, run.listed = len(other.fleet.visits), False
        run.previous, run.next = (at if at in kept else NONE for at in (run.previous, run.next))
        other.enter(tracked, visits)
        list_run(other.fleet, index)
    for vehicle_id, bus in registry.buses.items():
        current = other.tracked_runs.get(bus.current.index, bus.current)
        other.buses[vehicle_id] = TrackedBus(current, None, bus.time_s)
    return other


def _change(before: RunRegistry, after: RunRegistry, index: int, now_s: float) -> GapChange | None:
    tracked, fleet = before.tracked_runs[index], before.fleet
    was, will = (_departures_s(each, each.tracked_runs[index], now_s) for each in (before, after))
    run = tracked.run
    for position in range(max(run.position + (run.kind == DEPARTURE), 0), run.last_position):
        stop = fleet.pattern_stops[run.first_pattern_stop + position]
        own_s = [each[position] for each in (was, will) if position in each]
        same = not own_s or (len(own_s) == 2 and abs(own_s[0] - own_s[1]) < SAME_S)
        if same or stop.platform == NO_PLATFORM:
            continue
        times = [_passages_s(each, run.line, stop.platform, now_s) for each in (before, after)]
        others = [(at_s, n) for n, at_s in times[1].items() if n != index and n in times[0]]
        ahead = max((each for each in others if each[0] <= min(own_s)), default=(0.0, index))
        behind = min((each for each in others if each[0] > max(own_s)), default=(0.0, index))
        return GapChange(
            before.schedule.route_of[run.pattern],
            tracked.trip.id,
            before.schedule.network.stops[stop.stop].id,
            fleet.visits.mean_headway_s[run.first_visit + position],
            *(_gaps_s(each, {ahead[1], index, behind[1]}) for each in times),
        )
    return None


def _gaps_s(times_s: dict[int, float], runs: set[int]) -> list[float]:
    """From the first of some runs to the last."""
    ends_s = [times_s[index] for index in runs if index in times_s]
    within = sorted(
        at_s for at_s in times_s.values() if ends_s and min(ends_s) <= at_s <= max(ends_s)
    )
    return [later_s - at_s for at_s, later_s in pairwise(within)]


def _passages_s(registry: RunRegistry, line: int, platform: int, now_s: float) -> dict[int, float]:
    """By run: when it left a platform, or will."""
    stops = registry.fleet.pattern_stops
    return {
        index: at_s
        for index, tracked in registry.by_line[line].items()
        for position, at_s in _departures_s(registry, tracked, now_s).items()
        if stops[tracked.run.first_pattern_stop + position].platform == platform
    }


def _departures_s(registry: RunRegistry, tracked: TrackedRun, now_s: float) -> dict[int, float]:
    """By position, for the stops that a run has served or can be counted on to serve."""
    fleet, run = registry.fleet, tracked.run
    times_s = {at: fleet.visits.left_s[run.first_visit + at] for at in range(run.position + 1)}
    if run.position != NONE:
        coming = not is_lost(fleet, run, now_s)
    else:
        assigned = tracked.scheduled in registry.blocks.assigned
        coming = assigned or now_s <= due_s(fleet, run, now_s) + GHOST_S
    if coming and not run.closed:
        times_s |= {call.position: call.departure_s for call in walk(fleet, run, now_s)}
    return {
        at: at_s for at, at_s in times_s.items() if not fleet.visits.skipped[run.first_visit + at]
    }
