"""What a dispatcher or an agency's feed can tell the controller, and the commands that stand."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NamedTuple, get_args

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

FeedName = Literal["trip_updates", "vehicle_positions"]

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
    source: FeedName | None = None
    """The agency's feed that cancels the trip, or withdraws that. None: a dispatcher."""
    overrules: FeedName | None = None
    """Filled in where a dispatcher reinstates a trip that this feed has cancelled."""


class Origin(NamedTuple):
    """Who gave a command, and when by the fleet's clock. None where it is not known."""

    by: str | None = None
    at_s: float | None = None


@dataclass(slots=True)
class ActiveCommands:
    """Among routes, None stands for all of them."""

    paused: set[str | None] = field(default_factory=set)
    shadowed: set[str | None] = field(default_factory=set)
    cancelled: set[RunName] = field(default_factory=set)
    """By anyone."""
    vehicles_out: set[str | None] = field(default_factory=set)
    cancelled_by: dict[FeedName | None, set[RunName]] = field(default_factory=dict)
    """None is a dispatcher."""
    overruled: dict[RunName, FeedName] = field(default_factory=dict)
    """Runs that a dispatcher keeps running, which no feed can cancel again."""
    origins: dict[Command, Origin] = field(default_factory=dict, compare=False)
    """Of every command that stands."""

    def __bool__(self) -> bool:
        return bool(self.origins)

    def is_paused(self, route_id: str | None) -> bool:
        return None in self.paused or route_id in self.paused

    def is_shadowed(self, route_id: str | None) -> bool:
        return None in self.shadowed or route_id in self.shadowed

    def cancelling_feed(self, run: RunName) -> FeedName | None:
        return next((by for by, runs in self.cancelled_by.items() if by and run in runs), None)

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
                self._cancel(run, command.source)
            case "reinstate_trip":
                self._reinstate(run, command.source, command.overrules)
            case "remove_vehicle":
                self.vehicles_out.add(command.vehicle_id)
            case "return_vehicle":
                self.vehicles_out.discard(command.vehicle_id)
        for each, stands in self._affected(command).items():
            if stands:
                self.origins.setdefault(each, Origin())
            else:
                self.origins.pop(each, None)

    def note_origin(self, command: Command, origin: Origin) -> None:
        """For a command that was just taken. One that is given again keeps its first origin."""
        if self.origins.get(command) == Origin():
            self.origins[command] = origin

    def forget_before(self, day: date) -> None:
        past = {run for run in (*self.cancelled, *self.overruled) if (run[1] or day) < day}
        for runs in (self.cancelled, *self.cancelled_by.values()):
            runs -= past
        self.overruled = {run: feed for run, feed in self.overruled.items() if run not in past}
        self.origins = {c: by for c, by in self.origins.items() if (c.service_date or day) >= day}

    def standing(self) -> list[Command]:
        """The commands that would bring this state about."""
        return sorted(self.origins, key=repr)

    def _affected(self, command: Command) -> dict[Command, bool]:
        """The commands that one may have set or lifted, and whether each now stands."""
        if command.type in ("cancel_trip", "reinstate_trip"):
            run = command.trip_id, command.service_date, command.start_time
            return {
                Command("cancel_trip", None, *run, source=source): run in runs
                for source, runs in self.cancelled_by.items()
            } | {
                Command("reinstate_trip", None, *run, overrules=feed): self.overruled.get(run)
                == feed
                for feed in get_args(FeedName)
            }
        if command.type in ("remove_vehicle", "return_vehicle"):
            id_ = command.vehicle_id
            return {Command("remove_vehicle", vehicle_id=id_): id_ in self.vehicles_out}
        pausing = command.type in ("pause", "resume")
        type_: CommandType = "pause" if pausing else "start_shadow"
        routes = self.paused if pausing else self.shadowed
        named = {command.route_id, *(each.route_id for each in self.origins if each.type == type_)}
        return {Command(type_, route_id): route_id in routes for route_id in named}

    def _cancel(self, run: RunName, source: FeedName | None) -> None:
        if source is None and run in self.overruled:
            self.cancelled_by.setdefault(self.overruled.pop(run), set()).add(run)
        if run not in self.overruled:
            self.cancelled_by.setdefault(source, set()).add(run)
            self.cancelled.add(run)

    def _reinstate(self, run: RunName, source: FeedName | None, overrules: FeedName | None) -> None:
        """A feed takes back only its own cancellation, and a dispatcher anyone's."""
        for by, runs in self.cancelled_by.items():
            if source in (None, by):
                runs.discard(run)
        if not any(run in runs for runs in self.cancelled_by.values()):
            self.cancelled.discard(run)
        if overrules:
            self.overruled[run] = overrules


def _lift(routes: set[str | None], route_id: str | None) -> None:
    if route_id is None:
        routes.clear()
    routes.discard(route_id)
