"""Looks up a network's trips, stops and service days. Every fleet on a network shares one."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cache, cached_property, lru_cache, partial
from hashlib import sha256
from typing import NamedTuple
from zoneinfo import ZoneInfo

from unbunch.control.day_plan import DayPlan, build_plan
from unbunch.control.packing import encode
from unbunch.control.related_lines import find_line_dependencies, find_met_lines, find_watched_lines
from unbunch.core.network_index import OperatingRules, index_network
from unbunch.core.tables import DAY_S, Limits
from unbunch.dispatch.commands import RunName
from unbunch.network.calendar import (
    calendars_on,
    day_start_s,
    day_types,
    days_from,
    departures,
    gtfs_time,
)
from unbunch.network.model import Calendar, Frequency, Network, Timing, Trip
from unbunch.network.timetable import routes_without_blocks
from unbunch.network.trip_index import TripIndex

TIMETABLES_KEPT = 8
LARGE_VISITS = 4_000_000
"""A network with more keeps only yesterday's, today's and tomorrow's timetable, and one other."""
DAY_CHANGES_S = 3 * 3600.0
"""After midnight: when most agencies' service days have ended, and few have begun."""

_START_TIME = re.compile(r"([0-9]{1,3}):([0-5][0-9])(?::([0-5][0-9]))?")


def start_seconds(start_time: str | None) -> float | None:
    if parts := _START_TIME.fullmatch((start_time or "").strip()):
        hours, minutes, seconds = map(int, parts.groups("0"))
        return 3600.0 * hours + 60.0 * minutes + seconds
    return None


def run_near(trip: Trip, day: date, start_s: float) -> RunName | None:
    """The name of the trip's run that starts nearest a time of the day, if within a headway."""
    if not trip.frequencies:
        return trip.id, day, None
    nearest_s = min((at_s for at_s, _ in departures(trip)), key=lambda at_s: abs(at_s - start_s))
    near = abs(nearest_s - start_s) <= max(window.headway_s for window in trip.frequencies)
    return (trip.id, day, gtfs_time(nearest_s)) if near else None


@dataclass(frozen=True, slots=True)
class ServiceDay:
    date: date
    calendars: frozenset[int]
    origin_s: float
    plan: DayPlan = field(compare=False, repr=False)

    def starting(self, runs: Sequence[int], from_s: float, until_s: float) -> list["ScheduledRun"]:
        """Those of the runs that start between two POSIX times."""
        start_s = self.plan.start_s.__getitem__
        low = bisect_left(runs, from_s - self.origin_s, key=start_s)
        high = bisect_left(runs, until_s - self.origin_s, key=start_s)
        return [ScheduledRun(self, run) for run in runs[low:high]]

    def nearest(self, runs: Sequence[int], time_s: float) -> "ScheduledRun":
        after = bisect_left(runs, time_s - self.origin_s, key=self.plan.start_s.__getitem__)
        either = (ScheduledRun(self, run) for run in runs[max(after - 1, 0) : after + 1])
        return min(either, key=lambda scheduled: abs(scheduled.start_s - time_s))


class ScheduledRun(NamedTuple):
    """One run of the timetable on one date."""

    day: ServiceDay
    run: int

    @property
    def start_s(self) -> float:
        return self.day.origin_s + self.day.plan.start_s[self.run]

    @property
    def end_s(self) -> float:
        return self.day.origin_s + float(self.day.plan.timetable.end_s[self.run])

    @property
    def trip(self) -> int:
        return int(self.day.plan.timetable.trip[self.run])

    @property
    def before(self) -> "ScheduledRun":
        """Its bus's previous run, whose `run` may be NO_RUN."""
        return ScheduledRun(self.day, int(self.day.plan.timetable.previous[self.run]))

    @property
    def after(self) -> "ScheduledRun":
        return ScheduledRun(self.day, int(self.day.plan.timetable.next[self.run]))


class Schedule:
    def __init__(self, network: Network, rules: OperatingRules | None = None) -> None:
        self.network = network
        self.network_index = index_network(network, rules)
        self.line_of: list[int] = self.network_index.layout.line.tolist()
        self.trips = TripIndex(network)
        self.stop_index = {stop.id: index for index, stop in enumerate(network.stops)}
        self.route_patterns: dict[str, list[int]] = {route.id: [] for route in network.routes}
        self.route_of = [network.routes[pattern.route].id for pattern in network.patterns]
        self.pattern_trips: defaultdict[int, list[Trip]] = defaultdict(list)
        for trip in network.trips:
            self.pattern_trips[trip.pattern].append(trip)
        self.stop_positions: list[dict[str, list[int]]] = [{} for _ in network.patterns]
        for index, pattern in enumerate(network.patterns):
            if index in self.pattern_trips:
                self.route_patterns[self.route_of[index]].append(index)
            for position, stop in enumerate(pattern.stops):
                self.stop_positions[index].setdefault(network.stops[stop].id, []).append(position)

        self.watched_lines = find_watched_lines(self.network_index)
        self.met_lines = find_met_lines(self.network_index, self.watched_lines)
        self.line_dependencies = find_line_dependencies(
            self.network_index, self.watched_lines, self.met_lines
        )
        self.zone = ZoneInfo(network.timezone)
        starts_s = [start_s for trip in network.trips for start_s, _ in departures(trip)]
        self._first_s, self._last_s = min(starts_s, default=0.0), max(starts_s, default=0.0)
        visits = len(starts_s) * len(self.network_index.pattern_stops) // len(network.patterns)
        # None of these points back here, so a schedule is freed as soon as it is replaced.
        kept = TIMETABLES_KEPT if visits < LARGE_VISITS else 4
        self._plan = lru_cache(kept)(partial(build_plan, self.network_index))
        self._calendars_on = lru_cache(64)(lambda day: calendars_on(network, day))
        self._like = lru_cache(1024)(partial(_find_like, day_types(network)))
        self._typical_trips = lru_cache(4 * len(network.routes))(
            partial(_find_typical_trips, network.calendars, self.route_patterns, self.pattern_trips)
        )
        self._starts_by_route: dict[str, dict[int | None, list[Trip]]] = {}

    def limits_on(self, route_id: str | None) -> Limits:
        patterns = self.route_patterns.get(route_id or "")
        return self.network_index.limits[self.line_of[patterns[0]] if patterns else -1]

    @cached_property
    def control_stops(self) -> dict[tuple[str | None, str | None], float]:
        """By `route_id` and `stop_id`: the longest hold at each control stop."""
        tables, found = self.network_index, dict[tuple[str | None, str | None], float]()
        for stop, pattern in zip(tables.pattern_stops, tables.layout.pattern.tolist(), strict=True):
            if stop.control:
                key = self.route_of[pattern], self.network.stops[stop.stop].id
                found[key] = min(stop.max_hold_s, found.get(key, stop.max_hold_s))
        return found

    @cached_property
    def limits_digest(self) -> str:
        """The same wherever the same limits apply to the same network."""
        tables = self.network_index
        holds_s = [stop.max_hold_s for stop in tables.pattern_stops]
        return sha256(encode([tables.limits, tables.spans, holds_s])).hexdigest()

    @cached_property
    def routes_with_inferred_blocks(self) -> list[str]:
        rules, routes = self.network_index.rules, routes_without_blocks(self.network)
        return [route_id for route_id in routes if rules.of(route_id).terminal_dispatch]

    def trip_on(self, trip_id: str | None, day: date) -> Trip | None:
        """The trip that an id means on a service date."""
        index = self.trips.find(trip_id, day)
        return None if index is None else self.network.trips[index]

    def trip_index_at(self, trip_id: str | None, time_s: float, given: date | None) -> int | None:
        """The trip that a bus means by an id at a POSIX time, with any date that it gave."""
        if len(versions := self.trips.versions(trip_id)) < 2:
            return versions[0] if versions else None

        def misfit(index: int) -> tuple[bool, float]:
            trip = self.network.trips[index]
            windows = trip.frequencies
            first_s = windows[0].start_s if windows else trip.start_s
            last_s = (windows[-1].end_s if windows else first_s) + self.timing(trip).arrival_s[-1]
            day = self.date_of_run(time_s, (first_s + last_s) / 2, given)
            at_s = time_s - day_start_s(day, self.network.timezone)
            return self.trips.find(trip_id, day) != index, max(first_s - at_s, at_s - last_s)

        return min(versions, key=misfit)

    def trip_at(self, trip_id: str | None, time_s: float, given: date | None = None) -> Trip | None:
        index = self.trip_index_at(trip_id, time_s, given)
        return None if index is None else self.network.trips[index]

    def index_of(self, trip: Trip) -> int:
        return next(n for n in self.trips.versions(trip.id) if self.network.trips[n] is trip)

    def typical_trips(self, route_id: str, direction_id: int | None, time_s: float) -> list[Trip]:
        """One for each pattern that the route has in the timetable then in force."""
        days = (self.service_date_at(time_s + side * DAY_CHANGES_S) for side in (-1, 1))
        trips = self._typical_trips(route_id, frozenset(days))
        return [
            trip for trip in trips if direction_id in (None, self.direction_of(trip, direction_id))
        ]

    def timing(self, trip: Trip) -> Timing:
        return self.network.timings[trip.timing]

    def positions(self, trip: Trip, stop_id: str | None, stop_sequence: int | None) -> list[int]:
        """Where on a trip the stop named by either or both could be."""
        named = [] if stop_id is None else self.stop_positions[trip.pattern].get(stop_id, [])
        if stop_sequence is None or (named and not self.network.stop_sequences_known):
            return named
        sequences = self.network.timings[trip.timing].stop_sequence
        at = bisect_left(sequences, stop_sequence)
        found = at < len(sequences) and sequences[at] == stop_sequence
        return [at] if found and (stop_id is None or at in named) else []

    def trip_starting(
        self, route_id: str, direction_id: int | None, start_s: float, day: date
    ) -> Trip | None:
        """The trip that GTFS-Realtime may name so, without its id. None unless exactly one fits."""
        if route_id not in self.route_patterns:
            return None
        starts, running = self._starts(route_id), self._calendars_on(day)
        trips = starts.get(round(start_s), []) + [
            trip
            for trip in starts.get(None, [])
            if any(_starts_in(window, start_s) for window in trip.frequencies)
        ]
        fitting = [
            trip
            for trip in trips
            # Past the calendar's end nothing runs, and a bus may be on any day's trip.
            if (trip.calendar in running or not running)
            and direction_id in (None, self.direction_of(trip, direction_id))
        ]
        return fitting[0] if len(fitting) == 1 else None

    def direction_of(self, trip: Trip, default: int | None = None) -> int | None:
        direction_id = self.network.patterns[trip.pattern].direction_id
        return default if direction_id is None else direction_id

    def date_of_run(self, time_s: float, scheduled_s: float, given: date | None) -> date:
        """A bus's service date. A given one is believed only for a bus that is very late.

        A date that is a day out is the calendar's, mistaken for the service date.
        """
        late = self.nearest_date(time_s - DAY_S / 4, scheduled_s)
        return late if given == late else self.nearest_date(time_s, scheduled_s)

    def nearest_date(self, time_s: float, scheduled_s: float) -> date:
        """The service date on which `scheduled_s`, which may pass 24:00, is nearest to a time."""
        return datetime.fromtimestamp(time_s - scheduled_s + DAY_S / 2, self.zone).date()

    def service_date_at(self, time_s: float) -> date:
        """For what belongs to no trip."""
        return datetime.fromtimestamp(time_s - DAY_CHANGES_S, self.zone).date()

    def dates_starting(self, from_s: float, until_s: float) -> Iterator[date]:
        """The service dates that could have a run start between two times."""
        day = self.nearest_date(from_s, self._last_s)
        while (origin_s := day_start_s(day, self.network.timezone)) + self._first_s <= until_s:
            if origin_s + self._last_s >= from_s:
                yield day
            day += timedelta(1)

    def service_day(self, day: date, calendar: int | None = None) -> ServiceDay:
        """A date's service. If `calendar` is no part of it, that of a like day on which it is."""
        running = self._calendars_on(day)
        if calendar is not None and calendar not in running:
            running = self._like(day.weekday(), calendar)
        return self.day_running(day, running)

    def day_running(self, day: date, calendars: frozenset[int]) -> ServiceDay:
        origin_s = day_start_s(day, self.network.timezone)
        return ServiceDay(day, calendars, origin_s, self._plan(calendars))

    def run_name(self, scheduled: ScheduledRun) -> RunName:
        trip = self.network.trips[scheduled.trip]
        start_time = gtfs_time(scheduled.day.plan.start_s[scheduled.run])
        return trip.id, scheduled.day.date, start_time if trip.frequencies else None

    def run_named(self, name: RunName | None) -> ScheduledRun | None:
        """None if the timetable has no such run."""
        trip_id, on, start_time = name or (None, None, None)
        if on is None or (index := self.trips.find(trip_id, on)) is None:
            return None
        trip = self.network.trips[index]
        day, start_s = self.service_day(on, trip.calendar), start_seconds(start_time)
        runs = day.plan.by_trip.get(index)
        return day.nearest(runs, day.origin_s + (start_s or trip.start_s)) if runs else None

    def runs_under_way(self, time_s: float) -> int:
        """How many buses the timetable has on the road."""
        count = 0
        for date_ in self.dates_starting(time_s - DAY_S, time_s):
            day = self.service_day(date_)
            timetable, at_s = day.plan.timetable, time_s - day.origin_s
            count += int(((timetable.start_s <= at_s) & (at_s < timetable.end_s)).sum())
        return count

    def _starts(self, route_id: str) -> dict[int | None, list[Trip]]:
        """By the arrival and the departure at the first stop. Frequency trips are under None."""
        if (starts := self._starts_by_route.get(route_id)) is not None:
            return starts
        starts = {}
        for pattern in self.route_patterns[route_id]:
            for trip in self.pattern_trips[pattern]:
                times_s = round(trip.start_s), round(trip.start_s + self.timing(trip).arrival_s[0])
                for start_s in {None} if trip.frequencies else set(times_s):
                    starts.setdefault(start_s, []).append(trip)
        self._starts_by_route[route_id] = starts
        return starts


def _find_typical_trips(
    calendars: Sequence[Calendar],
    route_patterns: Mapping[str, list[int]],
    pattern_trips: Mapping[int, list[Trip]],
    route_id: str,
    days: frozenset[date],
) -> list[Trip]:
    """Outside all calendars, the patterns of the nearest week."""

    @cache
    def away(calendar: int) -> int:
        return min(days_from(calendars[calendar], day) for day in days)

    patterns = (pattern_trips[pattern] for pattern in route_patterns.get(route_id, ()))
    trips = [min(trips, key=lambda trip: away(trip.calendar)) for trips in patterns]
    least = min((away(trip.calendar) for trip in trips), default=0)
    return [trip for trip in trips if away(trip.calendar) <= least + 7 * (least > 0)]


def _find_like(
    types: dict[frozenset[int], list[date]], weekday: int, calendar: int
) -> frozenset[int]:
    """The calendars that most often run with this one, on this weekday if they ever do."""
    ranks = {
        running: (sum(day.weekday() == weekday for day in days), len(days))
        for running, days in types.items()
        if calendar in running
    }
    return max(ranks, key=ranks.__getitem__, default=frozenset([calendar]))


def _starts_in(window: Frequency, start_s: float) -> bool:
    in_step = not window.exact_times or (start_s - window.start_s) % window.headway_s < 1
    return in_step and window.start_s <= start_s < window.end_s
