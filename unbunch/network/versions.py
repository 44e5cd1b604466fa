"""Puts several versions of a timetable together as one network, with each date given to one.

Each version's calendars are cut to its own dates, so nothing else needs to know of versions.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import chain, pairwise
from typing import NamedTuple, TypeVar

from unbunch.errors import NetworkError
from unbunch.network.calendar import (
    ONE_DAY,
    busiest_weekday,
    effective_date,
    ever_runs,
    expiry_date,
    joined,
    overlaps,
    runs_on,
    service_span,
    weekly_spans,
)
from unbunch.network.model import (
    Calendar,
    Network,
    Pattern,
    Route,
    Span,
    Stop,
    TimedTransfer,
    Timing,
    Transfer,
    Trip,
)

KEPT_DAYS = 7
"""A service that is given its next timetable keeps the trips that ran this recently."""

Part = TypeVar("Part", Stop, Route)


class Version(NamedTuple):
    network: Network
    spans: Sequence[Span]
    """The dates that are its own."""


def dates_in_force(networks: Sequence[Network]) -> list[list[Span]]:
    """Each date goes to the latest version that has begun and covers it.

    Where none covers it, the latest that has begun will do, and before that the first. Of two
    that begin together, the one given last is the later.
    """
    begins, ends = list(map(effective_date, networks)), list(map(expiry_date, networks))
    after_ends = (end + ONE_DAY for end in ends if end < date.max)
    firsts = sorted({date.min, *begins, *after_ends})
    spans: list[list[Span]] = [[] for _ in networks]
    for first, last in zip(firsts, [*(day - ONE_DAY for day in firsts[1:]), date.max], strict=True):
        day = max(first, min(begins))
        begun = (n for n, begin in enumerate(begins) if begin <= day)
        spans[max((day <= ends[n], begins[n], n) for n in begun)[-1]].append((first, last))
    return list(map(joined, spans))


def combine(versions: Sequence[Version]) -> Network:
    """What the versions share is kept once, and as the latest has it. So are the settings."""
    versions = sorted((each for each in versions if each.spans), key=_begins, reverse=True)
    latest, parts = versions[0].network, _Parts()
    if len(zones := {each.network.timezone for each in versions}) > 1:
        raise NetworkError(f"the versions differ in time zone: {' and '.join(sorted(zones))}")
    if len({each.network.located for each in versions}) > 1:
        raise NetworkError("only some of the versions have coordinates")
    for version in versions:
        parts.add(version)
    calendars, trips, timed_transfers = parts.dated()
    own_dates = replace(
        latest, calendars=tuple(_cut(c, versions[0].spans) for c in latest.calendars)
    )
    return replace(
        latest,
        stops=tuple(_by_id(each.network.stops for each in versions).values()),
        routes=tuple(_by_id(each.network.routes for each in versions).values()),
        patterns=tuple(parts.patterns),
        timings=tuple(parts.timings),
        calendars=calendars,
        trips=trips,
        transfers=tuple(Transfer(*stops, walk_s) for stops, walk_s in parts.walks_s.items()),
        timed_transfers=timed_transfers,
        service_date=latest.service_date or busiest_weekday(own_dates),
        feed_start=versions[-1].network.feed_start,
        feed_end=max((each.network for each in versions), key=expiry_date).feed_end,
    )


def until_it_begins(live: Network, loaded: Network, today: date) -> Network:
    """`loaded`, and if that is yet to begin, the timetable of `live` for the dates before.

    On its first day too, since the last trips of the day before may still be running.
    """
    begins = effective_date(loaded)
    if (
        begins < today
        or loaded.study
        or (live.timezone, live.located) != (loaded.timezone, loaded.located)
    ):
        return loaded
    before = [(date.min, begins - ONE_DAY)]
    recent = [(today - timedelta(KEPT_DAYS), begins - ONE_DAY)]
    needed = [ever_runs(_cut(calendar, recent)) for calendar in live.calendars]
    if not (trips := tuple(trip for trip in live.trips if needed[trip.calendar])):
        return loaded
    return combine(
        [Version(replace(live, trips=trips), before), Version(loaded, [(begins, date.max)])]
    )


def on_routes(network: Network, route_ids: Container[str]) -> Network:
    """Without the other routes, nor any timed transfer."""
    routes = [n for n, route in enumerate(network.routes) if route.id in route_ids]
    if len(routes) == len(network.routes):
        return network
    route_at = {old: new for new, old in enumerate(routes)}
    patterns = {n: each for n, each in enumerate(network.patterns) if each.route in route_at}
    pattern_at = {old: new for new, old in enumerate(patterns)}
    trips = (trip for trip in network.trips if trip.pattern in patterns)
    return replace(
        network,
        routes=tuple(network.routes[n] for n in routes),
        patterns=tuple(replace(each, route=route_at[each.route]) for each in patterns.values()),
        trips=tuple(replace(trip, pattern=pattern_at[trip.pattern]) for trip in trips),
        timed_transfers=(),
    )


def _begins(version: Version) -> date:
    return version.spans[0][0]


def _by_id(lists: Iterable[Iterable[Part]]) -> dict[str, Part]:
    """The first of each id."""
    found: dict[str, Part] = {}
    for part in chain.from_iterable(lists):
        found.setdefault(part.id, part)
    return found


class _Parts:
    """Gathers the versions' parts under new indexes. The latest comes first, and keeps its own."""

    def __init__(self) -> None:
        self.patterns: list[Pattern] = []
        self.timings: dict[Timing, int] = {}
        self.walks_s: dict[tuple[int, int], float] = {}
        self._timed_transfers: defaultdict[TimedTransfer, list[int]] = defaultdict(list)
        self._stops: dict[str, int] = {}
        self._routes: dict[str, int] = {}
        self._patterns: dict[Hashable, int] = {}
        self._later_stops: list[set[int]] = []
        self._calendars: list[Calendar] = []
        self._every_day: list[int] = []
        """By version, a calendar of all its dates."""
        self._trips: defaultdict[tuple[Trip, tuple[int, ...]], list[int]] = defaultdict(list)
        """By a trip without its calendar, and its weekdays: its calendar in each version."""

    def add(self, version: Version) -> None:
        network, first_calendar = version.network, len(self._calendars)
        stops = [self._stops.setdefault(each.id, len(self._stops)) for each in network.stops]
        routes = [self._routes.setdefault(each.id, len(self._routes)) for each in network.routes]
        every_day = Calendar("timed transfers", tuple(range(7)), *service_span(network))
        self._calendars += (_cut(each, version.spans) for each in (*network.calendars, every_day))
        self._every_day.append(len(self._calendars) - 1)
        self._add_transfers(network, stops, routes, first_calendar)
        running = list(map(ever_runs, self._calendars[first_calendar:]))
        trips = [trip for trip in network.trips if running[trip.calendar]]
        patterns = {
            n: self._pattern(network.patterns[n], stops, routes)
            for n in sorted({trip.pattern for trip in trips})
        }
        timings = {
            n: self.timings.setdefault(network.timings[n], len(self.timings))
            for n in sorted({trip.timing for trip in trips})
        }
        for trip in trips:
            bare = replace(
                trip, pattern=patterns[trip.pattern], timing=timings[trip.timing], calendar=0
            )
            weekdays = network.calendars[trip.calendar].weekdays
            self._trips[bare, weekdays].append(first_calendar + trip.calendar)

    def _pattern(self, own: Pattern, stops: Sequence[int], routes: Sequence[int]) -> int:
        pattern = replace(own, route=routes[own.route], stops=tuple(stops[n] for n in own.stops))
        key = pattern.route, pattern.direction_id, pattern.stops, pattern.pickup, pattern.drop_off
        if key not in self._patterns:
            self._patterns[key] = len(self.patterns)
            self.patterns.append(pattern)
        return self._patterns[key]

    def _add_transfers(
        self, network: Network, stops: Sequence[int], routes: Sequence[int], first_calendar: int
    ) -> None:
        for walk in network.transfers:
            ends = stops[walk.from_stop], stops[walk.to_stop]
            if not any(later.issuperset(ends) for later in self._later_stops):
                self.walks_s[ends] = walk.walk_s
        self._later_stops.append(set(stops))
        for own in network.timed_transfers:
            rule = replace(
                own,
                from_stop=stops[own.from_stop],
                to_stop=stops[own.to_stop],
                from_route=None if own.from_route is None else routes[own.from_route],
                to_route=None if own.to_route is None else routes[own.to_route],
                calendar=None,
            )
            calendar = (
                self._every_day[-1] if own.calendar is None else first_calendar + own.calendar
            )
            self._timed_transfers[rule].append(calendar)

    def dated(self) -> tuple[tuple[Calendar, ...], tuple[Trip, ...], tuple[TimedTransfer, ...]]:
        """What several versions have is kept once, on a calendar with the dates of them all."""
        index: dict[tuple[int, ...], int] = {}
        trips = tuple(
            replace(trip, calendar=index.setdefault(tuple(calendars), len(index)))
            for (trip, _), calendars in self._trips.items()
        )
        timed_transfers = tuple(
            rule
            if calendars == self._every_day
            else replace(rule, calendar=index.setdefault(tuple(calendars), len(index)))
            for rule, calendars in self._timed_transfers.items()
        )
        unions = [_union([self._calendars[n] for n in calendars]) for calendars in index]
        named = zip(unions, distinct_ids(each.id for each in unions), strict=True)
        return tuple(replace(each, id=name) for each, name in named), trips, timed_transfers


def distinct_ids(ids: Iterable[str]) -> Iterator[str]:
    """A repeat gets a suffix, as in `weekday~2`."""
    taken, repeats = set[str](), Counter[str]()
    for given in ids:
        name = given
        while name in taken:
            repeats[given] += 1
            name = f"{given}~{repeats[given] + 1}"
        taken.add(name)
        yield name


def _cut(calendar: Calendar, spans: Sequence[Span]) -> Calendar:
    def within(days: Iterable[date]) -> list[date]:
        return [day for day in days if any(first <= day <= last for first, last in spans)]

    weekly = overlaps(weekly_spans(calendar), spans)
    return _calendar(calendar, weekly, within(calendar.added), within(calendar.removed))


def _union(calendars: Sequence[Calendar]) -> Calendar:
    """Of calendars with the same weekdays."""
    removed = (day for each in calendars for day in each.removed)
    return _calendar(
        max(calendars, key=lambda each: len(each.weekdays)),
        [span for each in calendars for span in weekly_spans(each)],
        [day for each in calendars for day in each.added],
        [day for day in removed if not any(runs_on(each, day) for each in calendars)],
    )


def _calendar(
    like: Calendar, weekly: Iterable[Span], added: Iterable[date], removed: Iterable[date]
) -> Calendar:
    if not (spans := joined(weekly)):
        return Calendar(like.id, added=tuple(sorted(added)))
    gaps = tuple((a[1] + ONE_DAY, b[0] - ONE_DAY) for a, b in pairwise(spans))
    dates = tuple(sorted(added)), tuple(sorted(removed))
    return Calendar(like.id, like.weekdays, spans[0][0], spans[-1][1], *dates, gaps=gaps)
