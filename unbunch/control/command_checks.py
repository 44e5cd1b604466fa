"""Checks a command against the timetable, the buses and the active commands, and fills it in."""

import datetime
from dataclasses import fields, replace
from math import isfinite

from unbunch.control.bus_checks import for_its_bus
from unbunch.control.orders import LATE_S
from unbunch.control.runs import RunRegistry
from unbunch.control.schedule import Schedule, run_near, start_seconds
from unbunch.core.tables import DAY_S, LONGEST_HOLD_S
from unbunch.dispatch.commands import UNDO, ActiveCommands, Command, CommandType, Scope
from unbunch.errors import CommandError
from unbunch.network.model import Trip

MAX_STANDING = 20_000
"""The commands of dispatchers; also the runs that each feed cancels, or skips stops of."""
MAX_NOTE_LENGTH = 500

_RUN = ("trip_id", "service_date", "start_time")
_NEEDS: dict[CommandType, tuple[str, ...]] = {
    **dict.fromkeys(("cancel_trip", "reinstate_trip"), ("trip_id",)),
    **dict.fromkeys(("close_stops", "open_stops"), ("stop_ids",)),
    **dict.fromkeys(("remove_vehicle", "return_vehicle", "release_vehicle"), ("vehicle_id",)),
    **dict.fromkeys(("end_short_turn", "unassign_vehicle"), ("vehicle_id",)),
    "hold_vehicle": ("vehicle_id", "hold_s"),
    "short_turn": ("vehicle_id", "stop_id"),
    "assign_vehicle": ("vehicle_id", "trip_id"),
}
_MAY_TAKE: dict[CommandType, tuple[str, ...]] = {
    **dict.fromkeys(("pause", "resume"), ("route_id", "direction_id", "vehicle_id")),
    **dict.fromkeys(("start_shadow", "end_shadow", "close_stops", "open_stops"), ("route_id",)),
    **dict.fromkeys(("cancel_trip", "reinstate_trip", "assign_vehicle", "unassign_vehicle"), _RUN),
}
_FOR_ALL = ("type", "source", "overrules", "note", "found")


def checked(command: Command, registry: RunRegistry, now_s: float | None) -> Command:
    """The command as it is to be obeyed. Raises CommandError."""
    schedule, commands = registry.schedule, registry.commands
    if not command.source:
        _check_fields(command)
        _check_values(command, now_s)
    if command.type in UNDO and command.type not in ("pause", "start_shadow"):
        _check_room(commands, command)
    if command.trip_id is not None:
        command = _with_run(command, schedule, commands, now_s)
    match command.type:
        case "pause" | "resume" | "start_shadow" | "end_shadow":
            _check_scope(command, schedule, commands)
        case "close_stops" | "open_stops" if not command.source:
            command = replace(command, stop_ids=list(dict.fromkeys(command.stop_ids or ())))
            _check_stops(command, schedule, commands)
        case "reinstate_trip" if not command.source:
            return replace(command, overrules=commands.cancelling_feed(command.run))
        case "remove_vehicle" | "hold_vehicle" | "short_turn" | "assign_vehicle":
            return replace(command, found=for_its_bus(command, registry, now_s or 0.0))
    return command


def _check_fields(command: Command) -> None:
    """Or shadow mode that names a vehicle would cover the whole network."""
    if command.type not in _NEEDS | _MAY_TAKE:
        raise CommandError("type", f"there is no command {command.type!r}")
    needed = _NEEDS.get(command.type, ())
    taken = dict.fromkeys((*needed, *_MAY_TAKE.get(command.type, ())))
    taken |= dict.fromkeys(["until"] * (command.type in UNDO))
    for name in (each.name for each in fields(Command)):
        if name not in (*taken, *_FOR_ALL) and getattr(command, name) is not None:
            raise CommandError(name, f"{command.type} takes {', '.join(taken)}, not {name}")
    for name in needed:
        if getattr(command, name) in (None, (), ""):
            raise CommandError(name, f"{command.type} needs {name}")


def _check_values(command: Command, now_s: float | None) -> None:
    if isinstance(command.stop_ids, str):
        raise CommandError("stop_ids", "stop_ids is a list, even of one stop")
    if command.hold_s is not None and not 0 < command.hold_s <= LONGEST_HOLD_S:
        raise CommandError("hold_s", f"a hold is above 0 s and at most {LONGEST_HOLD_S:g} s")
    if len(command.note or "") > MAX_NOTE_LENGTH:
        raise CommandError("note", f"a note has at most {MAX_NOTE_LENGTH} characters")
    until = command.until
    if until is not None and not (isfinite(until) and until > (now_s or 0.0)):
        raise CommandError("until", "this time has passed, by the service's clock")


def _check_room(commands: ActiveCommands, command: Command) -> None:
    if command.source and command.type == "close_stops":
        count = len(commands.skipping)
    else:
        count = len(commands.cancelled_by[command.source])
    if not command.source:
        count += len(commands.vehicles_out) + len(commands.assigned)
    if count >= MAX_STANDING:
        message = f"{MAX_STANDING:,} commands about trips and vehicles stand, which is the limit"
        raise CommandError("type", message, conflict=True)


def _check_scope(command: Command, schedule: Schedule, commands: ActiveCommands) -> None:
    scope, pausing = Scope.of(command), command.type in ("pause", "resume")
    standing, lifting = commands.paused if pausing else commands.shadowed, command.type not in UNDO
    if scope.vehicle_id is not None:
        if scope != Scope(vehicle_id=scope.vehicle_id):
            raise CommandError("vehicle_id", f"{command.type} takes a vehicle or a route, not both")
        if not lifting and len(standing) >= MAX_STANDING:
            message = f"{MAX_STANDING:,} pauses stand, which is the limit"
            raise CommandError("vehicle_id", message, conflict=True)
        return
    if scope.route_id is None:
        if scope.direction_id is not None:
            raise CommandError("route_id", "a direction_id needs its route_id")
        return
    if not (lifting and scope in standing):  # Its route may have left the timetable since.
        patterns = _patterns_of(schedule, scope.route_id)
        directions = {schedule.network.patterns[at].direction_id for at in patterns}
        if scope.direction_id not in {None, *directions}:
            raise CommandError("direction_id", "this route has no trip in this direction")
    if lifting and Scope() in standing:
        message = f"the command stands for every route: send {command.type} with no route_id"
        raise CommandError("route_id", message, conflict=True)
    if lifting and scope.direction_id is not None and Scope(scope.route_id) in standing:
        message = "the whole route is paused: send resume with no direction_id"
        raise CommandError("direction_id", message, conflict=True)


def _patterns_of(schedule: Schedule, route_id: str) -> list[int]:
    if route_id not in schedule.route_patterns:
        raise CommandError("route_id", "this route_id is not in the network")
    return schedule.route_patterns[route_id]


def _check_stops(command: Command, schedule: Schedule, commands: ActiveCommands) -> None:
    route_id, opening = command.route_id, command.type == "open_stops"
    closed = {stop_id for on, stop_id in commands.closed if route_id in (None, on)}
    by_feed = {stop_id for each in commands.skipping.values() for stop_id in each.stop_ids or ()}
    for stop_id in command.stop_ids or ():
        if opening and route_id is not None and (None, stop_id) in commands.closed:
            message = f"stop {stop_id!r} is closed to every route: open it with no route_id"
            raise CommandError("route_id", message, conflict=True)
        if opening and stop_id in closed:  # It may have left the timetable since.
            continue
        if stop_id not in schedule.stop_index:
            raise CommandError("stop_ids", f"stop {stop_id!r} is not in the network")
        if route_id is not None and not any(
            stop_id in schedule.stop_positions[at] for at in _patterns_of(schedule, route_id)
        ):
            raise CommandError("stop_ids", f"this route does not call at stop {stop_id!r}")
        if opening and stop_id in by_feed:
            message = f"the agency's feed skips stop {stop_id!r}, and only that can open it"
            raise CommandError("stop_ids", message, conflict=True)
    for turn in () if opening else commands.turned.values():
        trip_id, day, _ = turn.found.run if turn.found and turn.found.run else turn.run
        trip = schedule.trip_on(trip_id, day) if day else None
        on_route = trip and route_id in (None, schedule.route_of[trip.pattern])
        if on_route and turn.stop_id in (command.stop_ids or ()):
            message = f"bus {turn.vehicle_id} is to turn at stop {turn.stop_id!r}: end that first"
            raise CommandError("stop_ids", message, conflict=True)


def _with_run(
    command: Command, schedule: Schedule, commands: ActiveCommands, now_s: float | None
) -> Command:
    standing = commands.is_cancelled(command.run) or command.run in commands.skipping
    if standing or command.run in commands.assigned:
        return command  # Its trip may have left the timetable since.
    trips = [schedule.network.trips[n] for n in schedule.trips.versions(command.trip_id)]
    if not trips:
        raise CommandError("trip_id", f"{command.type} needs a trip_id that is in the network")
    if (date := command.service_date) is None:
        if now_s is None:
            raise CommandError("service_date", "no event has set the clock: give a service_date")
        dates = [_next_date(trip, command, schedule, now_s) for trip in trips]
        own = [
            d for d, trip in zip(dates, trips, strict=True) if schedule.trip_on(trip.id, d) is trip
        ]
        date = min(own or dates)
    trip = schedule.trip_on(command.trip_id, date) or trips[0]
    start_s = start_seconds(command.start_time) if trip.frequencies else trip.start_s
    if start_s is None:
        raise CommandError("start_time", "this trip has many runs a day: give a start_time")
    if (run := run_near(trip, date, start_s)) is None:
        raise CommandError("start_time", "this trip has no run that starts near that time")
    return replace(command, service_date=date, start_time=run[2])


def _next_date(trip: Trip, command: Command, schedule: Schedule, now_s: float) -> datetime.date:
    start_s = (start_seconds(command.start_time) or 0.0) if trip.frequencies else trip.start_s
    end_s = start_s + schedule.timing(trip).arrival_s[-1]
    return schedule.nearest_date(now_s + DAY_S / 2 - LATE_S, end_s)
