"""Works out which of its stops a run serves, given the closures and the short turns."""

from math import inf
from typing import NamedTuple

from unbunch.control.schedule import Schedule, ScheduledRun
from unbunch.dispatch.commands import ActiveCommands, Command
from unbunch.network.distances import between_m
from unbunch.network.model import Stop, Trip

ACROSS_M = 400.0
"""A bus that turns short joins its trip back at the nearest stop, if that is within this."""
EARLY_S = 300.0
"""A bus that is due this long after a closure ends may still come to the stop before then."""


class Turn(NamedTuple):
    """A short turn: the bus leaves one run at a position."""

    vehicle_id: str | None
    run: ScheduledRun
    extra: bool
    position: int


def planned_turns(schedule: Schedule, commands: ActiveCommands) -> list[Turn]:
    return [
        Turn(command.vehicle_id, run, command.found.extra, position)
        for command in commands.turned.values()
        if command.found and (run := schedule.run_named(command.found.run))
        for position in found_positions(schedule, schedule.network.trips[run.trip], command)[:1]
    ]


def found_positions(schedule: Schedule, trip: Trip, command: Command) -> list[int]:
    """Of a command's stop on a trip. A new timetable may have renumbered it, or dropped it."""
    sequence = command.found.stop_sequence if command.found else None
    exact = schedule.positions(trip, command.stop_id, sequence)
    return exact or schedule.positions(trip, command.stop_id, None)


def closed_positions(
    schedule: Schedule, commands: ActiveCommands, run: ScheduledRun, shift_s: float | None
) -> set[int]:
    """`shift_s` is None for the scheduled run, and else how much later an extra one is."""
    network, closed = schedule.network, set[int]()
    trip = network.trips[run.trip]
    route_id, departure_s = schedule.route_of[trip.pattern], schedule.timing(trip).departure_s
    for position, stop in enumerate(
        network.patterns[trip.pattern].stops if commands.closed else ()
    ):
        due_s = run.start_s + (shift_s or 0.0) + departure_s[position]
        closures = commands.closures_of(route_id, network.stops[stop].id)
        if any(due_s < (each.until or inf) + EARLY_S for each in closures):
            closed.add(position)
    if shift_s is None and (skipping := commands.skipping.get(schedule.run_name(run))):
        for named in zip(skipping.stop_ids or (), skipping.stop_sequences or (), strict=True):
            closed.update(schedule.positions(trip, *named))
    return closed


def join_position(schedule: Schedule, turn: Turn, onward: ScheduledRun) -> int:
    """Where a bus that turns short begins its next run: across the street, if that goes back."""
    network = schedule.network
    out, back = (network.trips[run.trip].pattern for run in (turn.run, onward))
    stops_out, stops_back = (
        [network.stops[stop] for stop in network.patterns[pattern].stops] for pattern in (out, back)
    )
    if schedule.line_of[out] == schedule.line_of[back]:
        return 0
    here = stops_out[turn.position]
    apart_m, position = min((_apart_m(here, stop), at) for at, stop in enumerate(stops_back[:-1]))
    return position if apart_m <= ACROSS_M else 0


def _apart_m(one: Stop, other: Stop) -> float:
    if one.lat is None or other.lat is None:
        return 0.0 if one.name == other.name else inf
    return between_m(one, other)
