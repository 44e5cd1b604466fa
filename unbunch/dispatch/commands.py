"""What a dispatcher can tell the controller, and the commands that stand."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

CommandType = Literal[
    "pause",
    "resume",
    "start_shadow",
    "end_shadow",
    "cancel_trip",
    "reinstate_trip",
    "remove_vehicle",
    "return_vehicle",
]

RunName = tuple[str | None, date | None, str | None]
"""A `trip_id`, its service date, and the start of a `frequencies.txt` run."""


@dataclass(frozen=True, slots=True)
class Command:
    """A pause or shadow mode with no `route_id` is for every route."""

    type: CommandType
    route_id: str | None = None
    trip_id: str | None = None
    service_date: date | None = None
    start_time: str | None = None
    vehicle_id: str | None = None


@dataclass(slots=True)
class ActiveCommands:
    """Among routes, None stands for all of them."""

    paused: set[str | None] = field(default_factory=set)
    shadowed: set[str | None] = field(default_factory=set)
    cancelled: set[RunName] = field(default_factory=set)
    vehicles_out: set[str | None] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.paused or self.shadowed or self.cancelled or self.vehicles_out)

    def is_paused(self, route_id: str | None) -> bool:
        return None in self.paused or route_id in self.paused

    def is_shadowed(self, route_id: str | None) -> bool:
        return None in self.shadowed or route_id in self.shadowed

    def take(self, command: Command) -> None:
        run = command.trip_id, command.service_date, command.start_time
        match command.type:
            case "pause":
                self.paused.add(command.route_id)
            case "resume":
                _lift(self.paused, command.route_id)
            case "start_shadow":
                self.shadowed.add(command.route_id)
            case "end_shadow":
                _lift(self.shadowed, command.route_id)
            case "cancel_trip":
                self.cancelled.add(run)
            case "reinstate_trip":
                self.cancelled.discard(run)
            case "remove_vehicle":
                self.vehicles_out.add(command.vehicle_id)
            case "return_vehicle":
                self.vehicles_out.discard(command.vehicle_id)

    def forget_before(self, day: date) -> None:
        self.cancelled -= {run for run in self.cancelled if (run[1] or day) < day}

    def standing(self) -> list[Command]:
        """The commands that would bring this state about."""
        commands = [Command("pause", route_id) for route_id in self.paused]
        commands += [Command("start_shadow", route_id) for route_id in self.shadowed]
        commands += [Command("cancel_trip", None, *run) for run in self.cancelled]
        commands += [Command("remove_vehicle", vehicle_id=id_) for id_ in self.vehicles_out]
        return sorted(commands, key=repr)


def _lift(routes: set[str | None], route_id: str | None) -> None:
    if route_id is None:
        routes.clear()
    routes.discard(route_id)
