"""Makes a network from recorded stop visits alone, for an agency with no GTFS feed to match."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import cache
from itertools import groupby, pairwise
from math import ceil
from statistics import median

import numpy as np
import polars as pl

from unbunch.arrays import Floats
from unbunch.errors import FeedError, NetworkError
from unbunch.network.assumed_demand import NO_DEMAND, with_assumed_demand
from unbunch.network.calendar import day_start_s, share_a_date
from unbunch.network.checks import MIN_HEADWAY_S, check_network
from unbunch.network.distances import TYPICAL_SPEED_M_S
from unbunch.network.model import Calendar, Frequency, Network, Pattern, Route, Stop, Timing, Trip
from unbunch.network.recorded_patterns import Stops, infer_patterns, positions_on, runs_backwards
from unbunch.network.recorded_trips import RecordedTrip, ScheduledCall, add_unrecorded, whole_trips
from unbunch.network.timetable import LONGEST_HEADWAY_S

ELSEWHERE_S = 1200.0
"""A bus whose next trip starts at another stop, this much later, has had other work between."""
DAY_TYPES = {"weekday": (0, 1, 2, 3, 4), "saturday": (5,), "sunday": (6,)}
HEADWAYS_LAST = timedelta(365)
"""After the last record."""
ONLY_ROUTE = "1"
"""For records that name none."""

_RUN = ["service_date", "run_id"]
_LINE = ["route_id", "direction_id"]


def network_from_visits(
    visits: pl.DataFrame, name: str, timezone: str
) -> tuple[Network, list[str]]:
    """With what was inferred or left out. `visits` are as `read_stop_visits` gives them."""
    visits, builder = _in_service_day(_with_two_directions(visits), timezone), _Builder()
    for (route_id, direction_id), line in visits.group_by(_LINE, maintain_order=True):
        builder.add_line(route_id, direction_id, line)
    if not builder.trips:
        raise FeedError(f"{name} has no trip with two stops or more, so it makes no network")
    network = Network(
        name=name,
        timezone=timezone,
        stops=tuple(Stop(stop_id, stop_id, None, None) for stop_id in builder.stops),
        routes=tuple(_route(route_id, visits) for route_id in builder.routes),
        patterns=tuple(builder.patterns),
        timings=tuple(builder.timings),
        calendars=tuple(replace(c, id=c.id or f"dates {n}") for c, n in builder.calendars.items()),
        trips=tuple(builder.trips),
        stop_sequences_known=False,
    )
    try:
        check_network(network := _with_other_work(network))
    except NetworkError as error:
        raise FeedError(f"{name} does not make a usable network: {error}") from None
    return network, [f"{what}: {count:,}" for what, count in builder.notes.items() if count]


def _with_two_directions(visits: pl.DataFrame) -> pl.DataFrame:
    """Where a route has a third word, as from a slip in one row, its two commonest stand."""
    word = pl.col("direction").str.to_lowercase()
    counts = visits.group_by("route_id", word=word).len().drop_nulls("word")
    counts = counts.filter(pl.len().over("route_id") > 2).sort("len", "word", descending=True)
    if counts.is_empty():
        return visits
    usual = (
        counts.group_by("route_id")
        .head(2)
        .select(
            "route_id",
            "word",
            number=pl.col("word").rank("dense").over("route_id").cast(pl.Int64) - 1,
        )
    )
    visits = visits.with_columns(word=word).join(
        usual, ["route_id", "word"], "left", nulls_equal=True, maintain_order="left"
    )
    renumbered = pl.col("number").is_not_null().any().over("route_id")
    return visits.with_columns(
        direction_id=pl.when(renumbered).then("number").otherwise("direction_id"),
        direction=pl.when(~renumbered | pl.col("number").is_not_null()).then("direction"),
    )


def _in_service_day(visits: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Each run's visits in order, a stop once at a time, with times of the service day."""
    days = visits["service_date"].unique()
    origins = pl.DataFrame(
        [days, pl.Series("origin", [day_start_s(day, timezone) for day in days])]
    )
    origin, stop = pl.col("origin"), pl.col("stop_id")
    visits = visits.join(origins, "service_date", maintain_order="left").select(
        *_RUN,
        "trip_id",
        "direction",
        pl.col("block_id", "direction_id").drop_nulls().first().over(_RUN),
        route_id=pl.col("route_id").drop_nulls().first().over(_RUN),
        stop_id=stop.fill_null(pl.col("stop_sequence").cast(pl.String)),
        time_s=pl.coalesce("departure", "arrival") - origin,
        arrival_s=pl.coalesce("written_arrival", "written_departure") - origin,
        departure_s=pl.coalesce("written_departure", "written_arrival") - origin,
    )
    visits = visits.drop_nulls("stop_id").filter(stop.ne_missing(stop.shift().over(_RUN)))
    if visits["route_id"].null_count() == len(visits):
        visits = visits.with_columns(route_id=pl.lit(ONLY_ROUTE))
    return _with_directions(visits.drop_nulls("route_id")).sort(_LINE, maintain_order=True)


def _with_directions(visits: pl.DataFrame) -> pl.DataFrame:
    """A route with none needs them if its buses go both ways through the same stop ids."""
    unknown = visits.filter(pl.col("direction_id").is_null().all().over("route_id"))
    runs = unknown.group_by("route_id", *_RUN, maintain_order=True).agg("stop_id")
    found = [runs.select(*_RUN, found=pl.lit(None, pl.Int64)).clear()]
    for of_route in runs.partition_by("route_id"):
        sequences = [tuple(stops) for stops in of_route["stop_id"].to_list()]
        along = max(Counter(sequences).items(), key=lambda each: len(each[0]) * each[1])[0]
        back = {stops: int(runs_backwards(stops, along)) for stops in set(sequences)}
        if any(back.values()):
            found.append(of_route.select(*_RUN, found=pl.Series([back[s] for s in sequences])))
    visits = visits.join(pl.concat(found), _RUN, "left", maintain_order="left")
    return visits.with_columns(pl.coalesce("direction_id", "found")).drop("found")


def _route(route_id: str, visits: pl.DataFrame) -> Route:
    own = visits.filter(pl.col("route_id") == route_id).select("direction_id", "direction")
    words = dict(own.drop_nulls().unique("direction_id", keep="first").iter_rows())
    names = tuple(words.get(number, "") for number in (0, 1))
    return Route(route_id, route_id, direction_names=names if set(names) - {"", "0", "1"} else ())


class _Builder:
    """Gathers a network's parts, a line at a time."""

    def __init__(self) -> None:
        self.stops: dict[str, int] = {}
        self.routes: dict[str, int] = {}
        self.patterns: list[Pattern] = []
        self.timings: dict[Timing, int] = {}
        self.calendars: dict[Calendar, int] = {}
        self.trips: list[Trip] = []
        self.notes = Counter[str]()
        self._dates: defaultdict[str, set[date]] = defaultdict(set)
        """By trip id."""

    def add_line(self, route_id: str, direction_id: int | None, visits: pl.DataFrame) -> None:
        runs = visits.group_by(_RUN, maintain_order=True).agg(
            *("stop_id", "arrival_s", "departure_s"),
            pl.col("trip_id", "block_id", "time_s").first(),
            due_s=pl.col("departure_s").min(),
        )
        timetabled = runs.filter(pl.col("due_s") >= 0)
        line = _Line(route_id, direction_id, visits)
        if 2 * len(timetabled) >= len(runs):
            self.notes["runs with no scheduled time, not in the timetable"] += len(runs) - len(
                timetabled
            )
            self._add_timetable(line, timetabled)
        else:
            self.notes["lines with no scheduled times, which run by their observed headways"] += 1
            self._add_headways(line, runs.filter(pl.col("stop_id").list.len() > 1))

    def _add_timetable(self, line: "_Line", runs: pl.DataFrame) -> None:
        alike = ["trip_id", "block_id", "stop_id", "arrival_s", "departure_s"]
        rows = runs.group_by(alike, maintain_order=True).agg("service_date").iter_rows()
        trips = whole_trips(
            RecordedTrip(trip_id, block_id, list(map(ScheduledCall, *columns)), set(days))
            for trip_id, block_id, *columns, days in rows
        )
        self.notes["runs scheduled on a date with no record of them"] += add_unrecorded(trips)
        patterns = infer_patterns(Counter(trip.stop_ids for trip in trips))
        by_pattern: defaultdict[Stops, list[RecordedTrip]] = defaultdict(list)
        for trip in trips:
            by_pattern[patterns[trip.stop_ids]].append(trip)
        for stops, own in by_pattern.items():
            if len(stops) < 2:
                self.notes["trips of one stop left out"] += len(own)
                continue
            typical_s = line.typical_s(stops)
            written_s = [_written_s(trip, stops) for trip in own]
            often = 2 * np.isfinite([each[:, 0] for each in written_s]).sum(axis=0) >= len(own)
            marks = tuple(np.flatnonzero(often).tolist())
            pattern = self._add_pattern(line, stops, typical_s, timepoints=marks)
            for trip, times_s in zip(own, written_s, strict=True):
                filled = len(trip.calls) < len(stops)
                self.notes["trips whose unrecorded stops were given times"] += filled
                self._add_trip(trip, pattern, _filled_s(times_s, typical_s))

    def _add_trip(self, trip: RecordedTrip, pattern: int, times_s: Floats) -> None:
        trip_id, repeats = trip.id, 1
        while self._dates[trip_id] & trip.dates:
            trip_id = f"{trip.id}~{(repeats := repeats + 1)}"
        self._dates[trip_id] |= trip.dates
        self.notes["trips renamed, since another of their date has their id"] += repeats > 1
        calendar = self._calendar(Calendar("", added=tuple(sorted(trip.dates))))
        start_s = float(times_s[0, 1])
        timing = self._timing(*(times_s - start_s).T)
        self.trips.append(Trip(trip_id, pattern, timing, calendar, start_s, trip.block_id))

    def _add_headways(self, line: "_Line", runs: pl.DataFrame) -> None:
        rows = [
            (tuple(stops), day, s)
            for stops, day, s in runs["stop_id", "service_date", "time_s"].rows()
        ]
        patterns = infer_patterns(Counter(row[0] for row in rows))
        typical_s = {stops: line.typical_s(stops) for stops in patterns.values()}
        days = sorted(set(runs["service_date"]))
        starts_s: defaultdict[Stops, list[tuple[int, float]]] = defaultdict(list)
        for recorded, day, time_s in rows:
            stops = patterns[recorded]
            start_s = time_s - typical_s[stops][stops.index(recorded[0])]
            starts_s[stops].append((day.weekday(), max(start_s, 0.0)))
        for stops, starts in starts_s.items():
            pattern = self._add_pattern(line, stops, typical_s[stops], loop=stops[0] == stops[-1])
            timing = self._timing(typical_s[stops], typical_s[stops])
            for name, weekdays in DAY_TYPES.items():
                own_s = [start_s for weekday, start_s in starts if weekday in weekdays]
                if windows := tuple(_windows(own_s, sum(d.weekday() in weekdays for d in days))):
                    calendar = Calendar("", weekdays, days[0], days[-1] + HEADWAYS_LAST)
                    trip_id = f"{line.route_id}-{pattern}-{name}"
                    self.trips.append(
                        Trip(trip_id, pattern, timing, self._calendar(calendar), 0.0, None, windows)
                    )

    def _add_pattern(
        self,
        line: "_Line",
        stops: Stops,
        typical_s: Floats,
        *,
        timepoints: tuple[int, ...] | None = None,
        loop: bool = False,
    ) -> int:
        pattern = Pattern(
            route=self.routes.setdefault(line.route_id, len(self.routes)),
            direction_id=line.direction_id,
            stops=tuple(self.stops.setdefault(stop, len(self.stops)) for stop in stops),
            distance_m=tuple((typical_s * TYPICAL_SPEED_M_S).tolist()),
            pickup=(True,) * len(stops),
            drop_off=(True,) * len(stops),
            demand=NO_DEMAND,
            loop=loop,
            timepoints=timepoints,
        )
        self.patterns.append(with_assumed_demand(pattern, Route("", "").capacity))
        return len(self.patterns) - 1

    def _timing(self, arrival_s: Floats, departure_s: Floats) -> int:
        sequence = tuple(range(1, len(arrival_s) + 1))
        timing = Timing(tuple(arrival_s.tolist()), tuple(departure_s.tolist()), sequence)
        return self.timings.setdefault(timing, len(self.timings))

    def _calendar(self, calendar: Calendar) -> int:
        return self.calendars.setdefault(calendar, len(self.calendars))


class _Line:
    def __init__(self, route_id: str, direction_id: int | None, visits: pl.DataFrame) -> None:
        self.route_id, self.direction_id = route_id, direction_id

        def link_s(column: str) -> pl.Expr:
            return pl.col(column).diff().over(_RUN)

        links = visits.select(
            pl.col("stop_id").shift().over(_RUN).alias("before"),
            "stop_id",
            # A wait at a terminal may be in the actual times, and is not in the timetable's.
            link_s=pl.coalesce(link_s("departure_s"), link_s("time_s")),
        )
        medians = links.drop_nulls().group_by("before", "stop_id").agg(pl.col("link_s").median())
        self._links_s: Mapping[tuple[str, str], float] = {(a, b): s for a, b, s in medians.rows()}

    def typical_s(self, stops: Stops) -> Floats:
        """From the first stop to each, by the links' medians."""
        usual_s = median(self._links_s.values()) if self._links_s else 60.0
        links_s = [max(round(self._links_s.get(link, usual_s)), 1) for link in pairwise(stops)]
        return np.cumsum([0.0, *links_s])


def _written_s(trip: RecordedTrip, pattern: Stops) -> Floats:
    """By position, the arrival and the departure, or NaN."""
    times_s = np.full((len(pattern), 2), np.nan)
    times_s[positions_on(pattern, trip.stop_ids)] = np.array([c[1:] for c in trip.calls], float)
    return times_s


def _filled_s(written_s: Floats, typical_s: Floats) -> Floats:
    """A stop with no time is as far along between its neighbours as it typically is."""
    both_s, along_s = written_s.ravel(), np.repeat(typical_s, 2)
    known = np.isfinite(both_s)
    slots = along_s + np.arange(len(along_s)) * 1e-6  # A departure comes after its arrival.
    estimate_s = along_s + np.interp(slots, slots[known], (both_s - along_s)[known])
    filled_s = np.maximum(np.where(known, both_s, estimate_s), 0.0).round()
    return np.maximum.accumulate(filled_s).reshape(-1, 2)


def _windows(starts_s: Sequence[float], days: int) -> Iterator[Frequency]:
    """As many runs as on the mean day, evenly spaced within each hour."""
    if not (count := round(len(starts_s) / max(days, 1)) or min(len(starts_s), 1)):
        return
    nominal_s = np.quantile(starts_s, (np.arange(count) + 0.5) / count, method="inverted_cdf")
    hours = [list(own) for _, own in groupby(nominal_s.round().tolist(), lambda s: s // 3600)]
    for own, later in zip(hours, [*hours[1:], [np.inf]], strict=True):
        end_s = later[0]
        if end_s - own[-1] > LONGEST_HEADWAY_S:  # Service stops, or is rare.
            spacing_s = (own[-1] - own[0]) / max(len(own) - 1, 1) or LONGEST_HEADWAY_S
            end_s = min(own[-1] + ceil(spacing_s), end_s)
        yield Frequency(own[0], end_s, float(max(ceil((end_s - own[0]) / len(own)), MIN_HEADWAY_S)))


def _with_other_work(network: Network) -> Network:
    """Records often cover only some of the routes that a block serves."""
    trips, blocks = list(network.trips), defaultdict[str, list[int]](list)
    for n in sorted(range(len(trips)), key=lambda n: trips[n].start_s):
        if block_id := trips[n].block_id:
            blocks[block_id].append(n)
    together = cache(lambda a, b: share_a_date(network.calendars[a], network.calendars[b]))
    for block in blocks.values():
        for at, n in enumerate(block):
            trip, later = trips[n], (trips[each] for each in block[at + 1 :])
            onward = next((each for each in later if together(trip.calendar, each.calendar)), None)
            end_s = trip.start_s + network.timings[trip.timing].arrival_s[-1]
            if (
                onward
                and onward.start_s - end_s > ELSEWHERE_S
                and network.patterns[onward.pattern].stops[0]
                != network.patterns[trip.pattern].stops[-1]
            ):
                trips[n] = replace(trip, left_out_s=end_s)
    return replace(network, trips=tuple(trips))
