"""Lists the commands in force for the console, with who gave each, when, and what it concerns."""

import heapq

from typing_extensions import TypedDict

from service.answers import local_time
from service.console.vehicles import last_report, stop_name
from unbunch.control.controller import Controller
from unbunch.dispatch.commands import Command, Origin
from unbunch.network.calendar import gtfs_time

MOST_LISTED = 500


class StandingCommand(TypedDict):
    """`by` names a key or a feed. `route_id` is also that of a trip, or of a bus that reports.

    For a trip, `stop_name` and `starts` say where and when it starts. For a bus, `stop_name` and
    `reported_at` are of its last report.
    """

    command: Command
    by: str | None
    at: str | None
    route_id: str | None
    stop_name: str | None
    starts: str | None
    reported_at: str | None


def standing_commands(controller: Controller) -> list[StandingCommand]:
    """The widest first, dispatchers' before a feed's, and then the latest."""
    origins = controller.commands.origins.items()
    listed = heapq.nlargest(MOST_LISTED, reversed(origins), key=_rank)
    return [_describe(controller, command, origin) for command, origin in listed]


def _rank(standing: tuple[Command, Origin]) -> tuple[bool, bool, float]:
    command, origin = standing
    on_routes = command.trip_id is None and command.vehicle_id is None
    return on_routes, command.source is None, origin.at_s or 0.0


def _describe(controller: Controller, command: Command, origin: Origin) -> StandingCommand:
    schedule, network = controller.schedule, controller.network
    described: StandingCommand = {
        "command": command,
        "by": origin.by,
        "at": None if origin.at_s is None else local_time(origin.at_s, schedule.zone),
        "route_id": command.route_id,
        "stop_name": None,
        "starts": None,
        "reported_at": None,
    }
    if (index := schedule.trip_index.get(command.trip_id or "")) is not None:
        trip = network.trips[index]
        described["route_id"] = schedule.route_of[trip.pattern]
        described["stop_name"] = stop_name(network, trip, 0)
        described["starts"] = command.start_time or gtfs_time(trip.start_s)
    elif command.vehicle_id and (report := last_report(controller, command.vehicle_id)):
        described["route_id"] = schedule.route_of[report.trip.pattern]
        described["stop_name"] = stop_name(network, report.trip, report.position)
        described["reported_at"] = local_time(report.time_s, schedule.zone)
    return described
