"""What a dispatcher or an agency's feed can tell the controller, and the commands that stand."""

from collections.abc import Hashable, Sequence
from copy import copy
from dataclasses import dataclass, field, fields, replace
from datetime import date
from math import inf
from typing import Any, Literal, NamedTuple, get_args

CommandType = Literal[
    "pause",
    "resume",
    "start_shadow",
    "end_shadow",
    "cancel_trip",
    "reinstate_trip",
    "remove_vehicle",
    "return_vehicle",
    "close_stops",
    "open_stops",
    "hold_vehicle",
    "release_vehicle",
    "short_turn",
    "end_short_turn",
    "assign_vehicle",
    "unassign_vehicle",
]
UNDO: dict[CommandType, CommandType] = {
    "pause": "resume",
    "start_shadow": "end_shadow",
    "cancel_trip": "reinstate_trip",
    "remove_vehicle": "return_vehicle",
    "close_stops": "open_stops",
    "hold_vehicle": "release_vehicle",
    "short_turn": "end_short_turn",
    "assign_vehicle": "unassign_vehicle",
}

FeedName = Literal["trip_updates", "vehicle_positions"]

RunName = tuple[str | None, date | None, str | None]
"""A `trip_id`, its service date, and the start of a `frequencies.txt` run."""


class Found(NamedTuple):
    """Where a command found its bus. With this it means the same after a restart."""

    run: RunName | None = None
    """That of a hold or a short turn, or the one that an assigned bus is to make first."""
    extra: bool = False
    """The run only borrows that name."""
    stop_sequence: int | None = None
    leaves_s: float | None = None
    """When a hold ends, once it has begun."""
    gives_up: RunName | None = None
    """The first of its runs that the bus will not finish."""


@dataclass(frozen=True, slots=True)
class Command:
    """A pause, shadow mode or closure with no `route_id` is for every route."""

    type: CommandType
    route_id: str | None = None
    trip_id: str | None = None
    service_date: date | None = None
    start_time: str | None = None
    vehicle_id: str | None = None
    source: FeedName | None = None
    """The agency's feed that cancels the trip or skips its stops. None: a dispatcher."""
    overrules: FeedName | None = None
    """Filled in where a dispatcher reinstates a trip that this feed has cancelled."""
    direction_id: int | None = None
    stop_id: str | None = None
    stop_ids: Sequence[str] | None = None
    stop_sequences: tuple[int, ...] | None = None
    """Of the `stop_ids` that a feed skips, since a trip may call twice at one."""
    hold_s: float | None = None
    note: str | None = None
    until: float | None = None
    """POSIX seconds, by the fleet's clock. The command then ends by itself."""
    found: Found | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.stop_ids is not None and not isinstance(self.stop_ids, str):
            object.__setattr__(self, "stop_ids", tuple(self.stop_ids))

    @property
    def run(self) -> RunName:
        return self.trip_id, self.service_date, self.start_time


class Origin(NamedTuple):
    """Who gave a command, and when by the fleet's clock. None where it is not known."""

    by: str | None = None
    at_s: float | None = None


class Scope(NamedTuple):
    """What a pause or shadow mode covers. With no field set, everything."""

    route_id: str | None = None
    direction_id: int | None = None
    vehicle_id: str | None = None

    @classmethod
    def of(cls, command: Command) -> "Scope":
        return cls(command.route_id, command.direction_id, command.vehicle_id)

    def covers(self, other: "Scope") -> bool:
        return all(own in (None, theirs) for own, theirs in zip(self, other, strict=True))


@dataclass(slots=True)
class ActiveCommands:
    """The commands that stand. Each is in `origins`, and in one table under what it is about."""

    origins: dict[Command, Origin] = field(default_factory=dict, compare=False)
    paused: dict[Scope, Command] = field(default_factory=dict)
    shadowed: dict[Scope, Command] = field(default_factory=dict)
    cancelled_by: dict[FeedName | None, dict[RunName, Command]] = field(
        default_factory=lambda: {source: {} for source in (*get_args(FeedName), None)}
    )
    """None is a dispatcher."""
    overruled: dict[RunName, Command] = field(default_factory=dict)
    """Runs that a dispatcher keeps running, which no feed can cancel again."""
    closed: dict[tuple[str | None, str], Command] = field(default_factory=dict)
    """By `route_id`, or None for all routes, and `stop_id`."""
    skipping: dict[RunName, Command] = field(default_factory=dict)
    """The feed's closures, which are each of one run."""
    vehicles_out: dict[str | None, Command] = field(default_factory=dict)
    held: dict[str | None, Command] = field(default_factory=dict)
    turned: dict[str | None, Command] = field(default_factory=dict)
    assigned: dict[RunName, Command] = field(default_factory=dict)
    ending: dict[Command, float] = field(default_factory=dict)
    """Those with an `until`."""
    next_end_s: float = field(default=inf, compare=False)
    """None of those ends before this."""

    def __bool__(self) -> bool:
        return bool(self.origins)

    def copy(self) -> "ActiveCommands":
        other = ActiveCommands(*(copy(getattr(self, each.name)) for each in fields(self)))
        other.cancelled_by = {source: dict(runs) for source, runs in self.cancelled_by.items()}
        return other

    @property
    def cancelled(self) -> set[RunName]:
        """By anyone."""
        return set().union(*self.cancelled_by.values())

    def is_cancelled(self, run: RunName) -> bool:
        return any(run in runs for runs in self.cancelled_by.values())

    def cancelling_feed(self, run: RunName) -> FeedName | None:
        return next((by for by, runs in self.cancelled_by.items() if by and run in runs), None)

    def is_paused(self, route_id: str | None, direction_id: int | None = None) -> bool:
        scopes = (None, None, None), (route_id, None, None), (route_id, direction_id, None)
        return bool(self.paused) and not self.paused.keys().isdisjoint(scopes)

    def is_vehicle_paused(self, vehicle_id: str | None) -> bool:
        return bool(self.paused) and Scope(vehicle_id=vehicle_id or "") in self.paused

    def is_shadowed(self, route_id: str | None) -> bool:
        shadowed = self.shadowed
        return bool(shadowed) and (Scope() in shadowed or Scope(route_id) in shadowed)

    def closures_of(self, route_id: str | None, stop_id: str) -> list[Command]:
        """The dispatchers' that keep a route's buses from a stop."""
        keys = {(None, stop_id), (route_id, stop_id)}
        return [self.closed[key] for key in keys if key in self.closed]

    def assignments_of(self, vehicle_id: str | None) -> list[Command]:
        return [each for each in self.assigned.values() if each.vehicle_id == vehicle_id]

    def standing(self) -> list[Command]:
        """The commands that would bring this state about."""
        return sorted(self.origins, key=repr)

    def take(self, command: Command) -> None:
        match command.type:
            case "resume" | "end_shadow":
                table = self.paused if command.type == "resume" else self.shadowed
                for scope in list(filter(Scope.of(command).covers, table)):
                    self.lift(table[scope])
            case "unassign_vehicle":
                for each in self.assignments_of(command.vehicle_id):
                    if command.trip_id is None or each.run == command.run:
                        self.lift(each)
            case "close_stops" | "open_stops" if command.source is None:
                self._close_or_open(command)
            case "cancel_trip":
                self._cancel(command)
            case "reinstate_trip":
                self._reinstate(command)
            case _ if command.type in UNDO:
                self._put(command)
            case _:
                table, (key,) = self._place(command)
                if key in table:
                    self.lift(table[key])

    def lift(self, standing: Command) -> Origin:
        table, keys = self._place(standing)
        for key in keys:
            del table[key]
        self.ending.pop(standing, None)
        return self.origins.pop(standing)

    def amend(self, standing: Command, **changes: Any) -> Command:
        """It keeps its origin."""
        origin, amended = self.lift(standing), replace(standing, **changes)
        self._put(amended)
        self.origins[amended] = origin
        return amended

    def note_origin(self, command: Command, origin: Origin) -> None:
        """For a command that was just taken. One that is given again keeps its first origin."""
        if self.origins.get(command) == Origin():
            self.origins[command] = origin

    def ended(self, now_s: float) -> list[Command]:
        """Those whose `until` has come, for the caller to lift."""
        self.next_end_s = min((at_s for at_s in self.ending.values() if at_s > now_s), default=inf)
        return [command for command, until in self.ending.items() if until <= now_s]

    def forget_before(self, day: date) -> None:
        for command in [each for each in self.origins if (each.service_date or day) < day]:
            self.lift(command)

    def _place(self, command: Command) -> tuple[dict[Any, Command], Sequence[Hashable]]:
        """The table of a command or of what it undoes, and its keys there."""
        match command.type:
            case "pause" | "resume":
                return self.paused, [Scope.of(command)]
            case "start_shadow" | "end_shadow":
                return self.shadowed, [Scope.of(command)]
            case "cancel_trip":
                return self.cancelled_by[command.source], [command.run]
            case "reinstate_trip":
                return self.overruled, [command.run]
            case "close_stops" | "open_stops":
                if command.source:
                    return self.skipping, [command.run]
                return self.closed, [(command.route_id, id_) for id_ in command.stop_ids or ()]
            case "remove_vehicle" | "return_vehicle":
                return self.vehicles_out, [command.vehicle_id]
            case "hold_vehicle" | "release_vehicle":
                return self.held, [command.vehicle_id]
            case "short_turn" | "end_short_turn":
                return self.turned, [command.vehicle_id]
            case "assign_vehicle" | "unassign_vehicle":
                return self.assigned, [command.run]

    def _put(self, command: Command) -> None:
        """In place of any other about the same thing."""
        (table, keys), origin = self._place(command), Origin()
        if before := table.get(keys[0]):
            first = self.lift(before)
            origin = first if (before, before.found) == (command, command.found) else origin
        table.update(dict.fromkeys(keys, command))
        self.origins[command] = origin
        if command.until is not None:
            self.ending[command] = command.until
            self.next_end_s = min(self.next_end_s, command.until)

    def _close_or_open(self, command: Command) -> None:
        """An earlier closure keeps the stops that this does not name."""
        named, closing = set(command.stop_ids or ()), command.type == "close_stops"
        any_route = not closing and command.route_id is None
        earlier = {
            each: None
            for (route_id, stop_id), each in self.closed.items()
            if stop_id in named and (any_route or route_id == command.route_id) and each != command
        }
        for each in earlier:
            if rest := [id_ for id_ in each.stop_ids or () if id_ not in named]:
                self.amend(each, stop_ids=rest)
            else:
                self.lift(each)
        if closing:
            self._put(command)

    def _cancel(self, command: Command) -> None:
        if command.source is None and (kept := self.overruled.get(command.run)):
            self.lift(kept)
            self._put(Command("cancel_trip", None, *command.run, source=kept.overrules))
        if command.run not in self.overruled:
            self._put(command)

    def _reinstate(self, command: Command) -> None:
        """A feed takes back only its own cancellation, and a dispatcher anyone's."""
        for by, runs in self.cancelled_by.items():
            if command.source in (None, by) and command.run in runs:
                self.lift(runs[command.run])
        if command.overrules:
            self._put(command)
