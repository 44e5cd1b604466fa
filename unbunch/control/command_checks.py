"""Checks a command against the timetable and the active commands, and fills in its run."""

import datetime
from dataclasses import replace

from unbunch.control.schedule import Schedule, run_near, start_seconds
from unbunch.core.tables import DAY_S
from unbunch.dispatch.commands import ActiveCommands, Command, FeedName
from unbunch.errors import CommandError
from unbunch.network.model import Trip

MAX_STANDING = 20_000
"""Runs that dispatchers have cancelled and vehicles out of service; also each feed's runs."""
LATE_S = 2 * 3600.0
"""A command with no date means a trip's next run, or one that was due to end within this."""


def checked(
    command: Command, schedule: Schedule, commands: ActiveCommands, now_s: float | None
) -> Command:
    """The command as it is to be obeyed. Raises CommandError."""
    if command.type in ("cancel_trip", "remove_vehicle"):
        _check_room(commands, command.source)
    if command.type in ("remove_vehicle", "return_vehicle"):
        _check_fields(command, "vehicle_id")
        if command.vehicle_id is None:
            raise CommandError("vehicle_id", f"{command.type} needs a vehicle_id")
        return command
    if command.type in ("cancel_trip", "reinstate_trip"):
        _check_fields(command, "trip_id", "service_date", "start_time")
        command = _with_run(command, schedule, commands, now_s)
        if command.type == "reinstate_trip" and command.source is None:
            run = command.trip_id, command.service_date, command.start_time
            return replace(command, overrules=commands.cancelling_feed(run))
        return command
    _check_fields(command, "route_id")
    if command.route_id is None:
        return command
    lifted = {"resume": commands.paused, "end_shadow": commands.shadowed}.get(command.type, set())
    if command.route_id not in schedule.route_patterns and command.route_id not in lifted:
        raise CommandError("route_id", "this route_id is not in the network")
    if None in lifted:
        message = f"the command stands for every route: send {command.type} with no route_id"
        raise CommandError("route_id", message, conflict=True)
    return command


def _check_room(commands: ActiveCommands, source: FeedName | None) -> None:
    vehicles = 0 if source else len(commands.vehicles_out)
    if len(commands.cancelled_by.get(source, ())) + vehicles >= MAX_STANDING:
        message = f"{MAX_STANDING:,} trips and vehicles are out already, which is the limit"
        raise CommandError("type", message, conflict=True)


def _check_fields(command: Command, *taken: str) -> None:
    """Or a pause that names a vehicle would pause the whole network."""
    for name in ("route_id", "trip_id", "service_date", "start_time", "vehicle_id"):
        if name not in taken and getattr(command, name) is not None:
            raise CommandError(name, f"{command.type} takes {', '.join(taken)}, not {name}")


def _with_run(
    command: Command, schedule: Schedule, commands: ActiveCommands, now_s: float | None
) -> Command:
    if (command.trip_id, command.service_date, command.start_time) in commands.cancelled:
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
