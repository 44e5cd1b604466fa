"""Lists the commands in force for the console, with who gave each, when, and what it concerns."""

import heapq

from typing_extensions import TypedDict

from service.answers import GivenCommand, command_of
from service.console.facts import Describer
from unbunch.dispatch.commands import Command, Origin
from unbunch.network.calendar import gtfs_time

MOST_LISTED = 500


class StandingCommand(TypedDict):
    """`by` names a key or a feed. `route_id` is also that of a trip, or of a bus that reports.

    For a trip, `stop_name` and `starts` say where and when it starts. For a bus, `stop_name` and
    `reported_at` are of its last report. `stop_names` are of the stops that the command names.
    """

    command: GivenCommand
    by: str | None
    at: str | None
    route_id: str | None
    stop_name: str | None
    starts: str | None
    reported_at: str | None
    stop_names: list[str]


def standing_commands(describe: Describer) -> list[StandingCommand]:
    """The widest first, dispatchers' before a feed's, and then the latest."""
    origins = describe.fleet.commands.origins.items()
    listed = heapq.nlargest(MOST_LISTED, reversed(origins), key=_rank)
    return [_standing(describe, command, origin) for command, origin in listed]


def _rank(standing: tuple[Command, Origin]) -> tuple[bool, bool, float]:
    command, origin = standing
    on_routes = command.trip_id is None and command.vehicle_id is None
    return on_routes, command.source is None, origin.at_s or 0.0


def _standing(describe: Describer, command: Command, origin: Origin) -> StandingCommand:
    schedule = describe.fleet.schedule
    stop_ids = *(command.stop_ids or ()), command.stop_id
    described: StandingCommand = {
        "command": command_of(command, schedule.zone),
        "by": origin.by,
        "at": describe.time_or_none(origin.at_s),
        "route_id": command.route_id,
        "stop_name": None,
        "starts": None,
        "reported_at": None,
        "stop_names": [describe.name_of(id_) for id_ in stop_ids if id_],
    }
    if command.service_date and (trip := schedule.trip_on(command.trip_id, command.service_date)):
        described["route_id"] = schedule.route_of[trip.pattern]
        described["stop_name"] = describe.stop_name(trip, 0)
        described["starts"] = command.start_time or gtfs_time(trip.start_s)
    elif command.vehicle_id and (bus := describe.view.bus(command.vehicle_id)):
        described["route_id"] = bus.run.route_id
        described["stop_name"] = describe.stop_name(bus.run.trip, bus.position)
        described["reported_at"] = describe.time(bus.reported_s)
    return described
