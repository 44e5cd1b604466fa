"""Draws which route-days a pilot advises, and keeps that plan in a file.

Days are paired by weekday, and a coin gives one of each pair the advice. Routes that can affect
each other's buses form a group, which shares its coins.
"""

import json
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from functools import cached_property
from hashlib import sha256
from itertools import count, islice
from pathlib import Path

from pydantic import TypeAdapter

from unbunch.control.schedule import Schedule
from unbunch.errors import PilotError
from unbunch.files import write_atomically
from unbunch.network.calendar import calendars_on, day_types, service_span
from unbunch.network.model import Network
from unbunch.versioned import parse_versioned

FORMAT_VERSION = 1
CORRIDOR_STOPS = 3
"""Routes that call at this many of the same stops in a row share a corridor."""
MAX_DAYS = 730
MAX_BYTES = 2**26
LAST_YEAR = 2999
SATURDAY = 5


@dataclass(frozen=True)
class DatePair:
    """Two like service dates."""

    on: date
    off: date


@dataclass(frozen=True)
class Group:
    routes: tuple[str, ...]
    pairs: tuple[DatePair, ...]


@dataclass(frozen=True)
class PilotPlan:
    network: str
    seed: int
    groups: tuple[Group, ...]

    @cached_property
    def id(self) -> str:
        """A checksum, by which people and journals tell plans apart."""
        return sha256(json.dumps(asdict(self), default=str).encode()).hexdigest()[:12]

    @cached_property
    def arms(self) -> dict[tuple[str | None, date | None], bool]:
        """By `route_id` and service date: whether it is advised."""
        return {
            (route_id, day): day == pair.on
            for group in self.groups
            for route_id in group.routes
            for pair in group.pairs
            for day in (pair.on, pair.off)
        }

    @cached_property
    def dates(self) -> list[date]:
        return sorted({day for _, day in self.arms if day})

    @property
    def routes(self) -> list[str]:
        return [route_id for group in self.groups for route_id in group.routes]


@dataclass(frozen=True)
class _File:
    id: str
    plan: PilotPlan


_FILE = TypeAdapter(_File)


def route_groups(network: Network, route_ids: Sequence[str]) -> list[tuple[str, ...]]:
    """Joins routes that share a corridor, riders, or buses through their blocks."""
    schedule = Schedule(network)
    for route_id in route_ids:
        if not schedule.route_patterns.get(route_id):
            known = ", ".join(repr(route.id) for route in network.routes[:10])
            raise PilotError(f"network {network.name!r} has no route {route_id!r}: it has {known}")
    route_of = dict(zip(schedule.line_of, schedule.route_of, strict=True))
    sharing: defaultdict[Hashable, set[str]] = defaultdict(set)
    for pattern, route_id in zip(network.patterns, schedule.route_of, strict=True):
        for at in range(len(pattern.stops) - CORRIDOR_STOPS + 1):
            sharing[pattern.stops[at : at + CORRIDOR_STOPS]].add(route_id)
    for line, others in enumerate(schedule.line_dependencies):
        for other in others:
            sharing[line, other] |= {route_of[line], route_of[other]}
    groups = {route_id: {route_id} for route_id in route_ids}
    for routes in sharing.values():
        joined = set[str]().union(*(groups[each] for each in routes if each in groups))
        groups |= dict.fromkeys(joined, joined)
    return sorted({tuple(sorted(group)) for group in groups.values()})


def draw_plan(
    network: Network, groups: Sequence[tuple[str, ...]], first: date, days: int, seed: int
) -> PilotPlan:
    """Over the first `days` dates on which any of the routes runs, rounded up to even."""
    if not 2 <= days <= MAX_DAYS:
        raise PilotError(f"a pilot has from 2 to {MAX_DAYS} days, not {days}")
    if not 1970 <= first.year <= LAST_YEAR:
        raise PilotError(f"a pilot starts in a year from 1970 to {LAST_YEAR}, not on {first}")
    services = [_service_on(network, routes) for routes in groups]
    calendar_days = (first + timedelta(n) for n in count())
    running = (day for day in calendar_days if any(service(day) for service in services))
    dates, coin = list(islice(running, days + days % 2)), random.Random(seed)
    drawn = []
    for routes, service in zip(groups, services, strict=True):
        paired = _pair_up([day for day in dates if service(day)], service)
        if not paired:
            raise PilotError(f"route {routes[0]!r} runs on fewer than 2 of the pilot's days")
        pairs = (DatePair(a, b) if coin.random() < 0.5 else DatePair(b, a) for a, b in paired)
        drawn.append(Group(routes, tuple(pairs)))
    return PilotPlan(network.name, seed, tuple(drawn))


def _service_on(network: Network, routes: Sequence[str]) -> Callable[[date], frozenset[int]]:
    """The routes' calendars on a date. Outside the timetable's span, its usual week repeats."""
    patterns = [network.routes[pattern.route].id in routes for pattern in network.patterns]
    theirs = frozenset(trip.calendar for trip in network.trips if patterns[trip.pattern])
    weekdays: defaultdict[int, list[frozenset[int]]] = defaultdict(list)
    for running, days in day_types(network).items():
        for day in days if running & theirs else ():
            weekdays[day.weekday()].append(running & theirs)
    if not weekdays:
        raise PilotError(f"route {routes[0]!r} runs on no date")
    usual = {day: max(dict.fromkeys(kinds), key=kinds.count) for day, kinds in weekdays.items()}
    first, last = service_span(network)

    def service(day: date) -> frozenset[int]:
        if first <= day <= last:
            return calendars_on(network, day) & theirs
        return usual.get(day.weekday(), frozenset())

    return service


def _pair_up(
    dates: Sequence[date], service: Callable[[date], frozenset[int]]
) -> list[tuple[date, date]]:
    """Each date with the next on its weekday and timetable. The rest, with the likest left."""
    likenesses: list[Callable[[date], Hashable]] = [
        lambda day: (service(day), day.weekday()),
        lambda day: (service(day), day.weekday() >= SATURDAY),
        lambda day: day.weekday() >= SATURDAY,
        lambda day: None,
    ]
    pairs = []
    for kind_of in likenesses:
        waiting: dict[Hashable, date] = {}
        for day in dates:
            if earlier := waiting.pop(kind_of(day), None):
                pairs.append((earlier, day))
            else:
                waiting[kind_of(day)] = day
        dates = sorted(waiting.values())
    return sorted(pairs)


def plan_text(plan: PilotPlan) -> str:
    document = {"format_version": FORMAT_VERSION, **asdict(_File(plan.id, plan))}
    return json.dumps(document, indent=1, default=str) + "\n"


def parse_plan(content: bytes, source: str) -> PilotPlan:
    try:
        stored = parse_versioned(content, _FILE, FORMAT_VERSION)
    except ValueError as error:
        raise PilotError(f"{source} is not a pilot's plan: {error}") from None
    if stored.plan.id != stored.id or not stored.plan.dates:
        raise PilotError(
            f"{source} was changed after it was drawn, so its days are no longer random: "
            "restore it, or draw another with `unbunch pilot plan`"
        )
    return stored.plan


def save_plan(plan: PilotPlan, path: Path) -> None:
    write_atomically(path, plan_text(plan))


def read_plan(path: Path) -> PilotPlan:
    try:
        with path.open("rb") as file:
            return parse_plan(file.read(MAX_BYTES), str(path))
    except OSError as error:
        raise PilotError(f"cannot read {path}: {error.strerror}") from None
