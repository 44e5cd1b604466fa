"""Matches recorded stop visits to the timetable, as arrays by day, and counts what does not fit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from unbunch.arrays import Flags, Floats, Ints
from unbunch.core.network_index import NetworkIndex
from unbunch.delimited import with_known_ids
from unbunch.errors import FeedError
from unbunch.network.calendar import calendars_on, service_span
from unbunch.network.model import Network
from unbunch.scenarios.day import timetabled_waits
from unbunch.scenarios.scenario import Scenario, scenario_on, simulated_date

MAX_RIDERS = 200
"""More than this at one stop is a counter's fault."""
FARTHEST_S = 2700.0
"""A visit further than this from its scheduled time is a wrong log-on, or a wrong clock."""
MOST_FAR = 0.1
"""With a larger share of such visits, the fault is in the whole file."""
BREAKDOWN_S = 600.0
"""A span that takes this much longer than three times its scheduled time is left out."""
SELDOM, FEWEST_BETWEEN = 0.05, 0.25
"""A line is recorded at timepoints if this share of its stops have a time on so few trips."""
MAX_DAYS = 120
DAY_S = 86_400
RUN = ("service_date", "run_id")


@dataclass(frozen=True)
class RecordedDay:
    """Arrays are by the timetable's visits, and NaN where there is no record."""

    scenario: Scenario
    time_s: Floats
    left: Flags
    """Whether `time_s` is of the departure. Otherwise it is of the arrival."""
    dwell_s: Floats
    """NaN also at a trip's ends and at a timetabled wait, where a bus stands for other reasons."""
    wait_s: Floats
    """The time stood at a timetabled wait, and 0 at other stops."""
    boardings: Floats
    alightings: Floats
    load: Floats
    between: Flags
    """Whether the stop is between the timepoints of a line that is recorded only at those."""
    estimated: Flags
    """Whether its counts are estimates."""

    @cached_property
    def span(self) -> Ints:
        """A *span* is a link, or else all the links from one recorded timepoint to the next."""
        return np.cumsum(~self.between) - ~self.between

    @property
    def spread(self) -> Flags:
        """Whether the visit's span has several links."""
        return self.span_total(self.between.astype(float)) > 0

    def span_total(self, values: Floats) -> Floats:
        return np.bincount(self.span, values).astype(float)[self.span]

    def span_share(self, values: Floats) -> Floats:
        return values / np.maximum(self.span_total(values), 1e-9)

    def within_spans(self, values: Floats) -> Floats:
        """The total of those values that belong between the two times that bound the span."""
        earlier = np.roll(np.where(self.left, 0.0, values), 1)
        return self.span_total(np.where(self.left, values, 0.0) + earlier)

    def since_timepoint(self, values: Floats) -> Floats:
        """At the visit that ends each span: the change over it."""
        change = np.full(len(values), np.nan)
        change[~self.between] = np.diff(values[~self.between], prepend=np.nan)
        change[self.scenario.timetable.first_visit[:-1]] = np.nan
        return change

    @property
    def odd(self) -> Flags:
        """Whether the visit ends a span that ran backwards or was a breakdown."""
        taken_s = self.since_timepoint(self.time_s)
        due_s = self.since_timepoint(self.scenario.timetable.departure_s)
        return (taken_s < 0) | (taken_s > 3 * due_s + BREAKDOWN_S)

    @cached_property
    def span_s(self) -> Floats:
        """At the visit that ends each span: its time, less any timetabled wait. NaN if odd."""
        taken_s = self.since_timepoint(self.time_s) - self.within_spans(self.wait_s)
        return np.where(self.odd, np.nan, taken_s)

    @property
    def spanned(self) -> Flags:
        """Whether the visit is after its run's first record, and not after its last."""
        timetable, visit = self.scenario.timetable, np.arange(len(self.time_s))
        recorded = np.where(np.isnan(self.time_s), np.nan, visit)
        first = np.fmin.reduceat(recorded, timetable.first_visit[:-1])[timetable.run]
        last = np.fmax.reduceat(recorded, timetable.first_visit[:-1])[timetable.run]
        inside: Flags = (first < visit) & (visit <= last)
        return inside

    @property
    def has_record(self) -> Flags:
        """By run."""
        return np.bincount(self.scenario.timetable.run, np.isfinite(self.time_s)) > 0

    @property
    def absent(self) -> Flags:
        """By run: it has no record, though earlier and later runs of its line have."""
        line = self.scenario.network_index.layout.line[self.scenario.timetable.pattern]
        between, has_record = np.zeros(len(line), np.bool_), self.has_record
        for own in (np.flatnonzero(line == each) for each in np.unique(line[has_record])):
            first, last = own[has_record[own]][[0, -1]]
            between[own] = (first < own) & (own < last)
        return between & ~has_record


def joined(days: Sequence[RecordedDay], column: str) -> Floats:
    return np.concatenate([getattr(day, column) for day in days])


def recorded_day(scenario: Scenario, visits: pl.DataFrame) -> RecordedDay:
    """Several reports of one `visit` are merged, and their counts added."""
    timetable, counts = scenario.timetable, pl.col("boardings", "alightings")
    # A bus with a counter may leave its zeros blank, and one with none may write them.
    plausible = pl.when(counts.fill_null(0) <= MAX_RIDERS).then(counts.fill_null(0))
    visits = visits.with_columns(pl.when(counts.sum().over("run_id") > 0).then(plausible))
    merged = visits.group_by("visit").agg(
        pl.col("arrival").min(),
        pl.col("departure").max(),
        pl.when(counts.count() > 0).then(counts.sum()),
        pl.when(pl.len() == 1).then(pl.col("dwell_s").first()),
        pl.col("departure_load").sort_by("time").last(),
    )
    table = np.full((len(timetable.run), 6), np.nan)
    table[merged["visit"].to_numpy()] = merged.drop("visit").to_numpy()
    arrival_s, departure_s = table[:, :2].T - timetable.day_start_s
    first, last = timetable.first_visit[:-1], timetable.first_visit[1:] - 1
    left = ~np.isnan(departure_s)
    left[last] = False
    time_s = np.where(left, departure_s, np.fmin(arrival_s, departure_s))
    time_s[first] = departure_s[first]  # An arrival there begins the layover.
    on, off, given_s, load = table[:, 2:].T
    dwell_s = np.where(np.isfinite(given_s) & (given_s > 0), given_s, departure_s - arrival_s)
    dwell_s = np.where(np.isnan(dwell_s) & (given_s == 0), 0.0, dwell_s)
    waits = timetabled_waits(timetable)
    wait_s = np.where(waits, np.where(dwell_s > 0, dwell_s, np.nan), 0.0)
    dwell_s[waits | (dwell_s < 0)] = dwell_s[first] = dwell_s[last] = np.nan
    none = np.zeros(len(time_s), np.bool_)
    return RecordedDay(scenario, time_s, left, dwell_s, wait_s, on, off, load, none, none)


def _mark_between(network_index: NetworkIndex, days: Sequence[RecordedDay]) -> list[RecordedDay]:
    """Finds the lines that are recorded at timepoints only, and their other stops."""
    layout = network_index.layout
    line = layout.line[layout.pattern]
    place = np.unique(line * len(network_index.network.stops) + layout.stop, return_inverse=True)[1]
    passed, timed = np.zeros((2, len(place)))
    for day in days:
        at = place[day.scenario.timetable.pattern_stop]
        passed += np.bincount(at, day.spanned, len(place))
        timed += np.bincount(at, ~np.isnan(day.time_s), len(place))
    inner = (layout.position > 0) & (np.roll(layout.position, -1) > 0)
    seldom = inner & (timed < SELDOM * passed)[place]
    sparse = np.bincount(line, seldom) >= FEWEST_BETWEEN * np.bincount(line, passed[place] > 0)
    between = seldom & sparse[line]
    return [replace(day, between=between[day.scenario.timetable.pattern_stop]) for day in days]


def record_days(
    network_index: NetworkIndex, visits: pl.DataFrame, name: str
) -> tuple[list[RecordedDay], Counter[str]]:
    """The days, and how many of the visits were dropped for each cause."""
    network, dropped = network_index.network, Counter[str]()
    visits = visits.with_columns(
        with_known_ids(visits["trip_id"], [trip.id for trip in network.trips]),
        with_known_ids(visits["stop_id"], [stop.id for stop in network.stops]),
        time=pl.coalesce("departure", "arrival"),
    )
    visits = _keep(visits, pl.col("time").is_not_null(), "no time", dropped)
    visits = _place_on_trips(network, visits, name, dropped)
    visits = _choose_dates(network, visits, name, dropped)
    days, offsets_s = [], []
    for (day,), own in sorted(visits.partition_by("service_date", as_dict=True).items()):
        assert isinstance(day, date)
        scenario = scenario_on(network_index, day)
        own = _place_on_runs(scenario, own, dropped)
        offsets_s.append(own["late_s"].to_numpy())
        near = pl.col("late_s").abs() <= FARTHEST_S
        own = _keep(own, near, f"over {FARTHEST_S / 60:.0f} minutes from the timetable", dropped)
        facts = pl.struct("visit", "arrival", "departure", "boardings", "alightings")
        if len(own := _keep(own, facts.is_first_distinct(), "repeated", dropped)):
            days.append(recorded_day(scenario, own))
    if not len(offset_s := np.concatenate(offsets_s)):
        raise FeedError(f"none of the trips in {name} is in the timetable on its service_date")
    if len(far_s := offset_s[np.abs(offset_s) > FARTHEST_S]) > MOST_FAR * len(offset_s):
        laps = ". Each run of a trip by frequency needs a trip_id_performed of its own"
        raise FeedError(
            f"{len(far_s) / len(offset_s):.0%} of times in {name} are far from the timetable's, "
            f"typically by {np.median(far_s) / 3600:+.1f} h. Check the service dates, and the time "
            f"zone: the feed's is {network.timezone}"
            + laps
            * any(trip.frequencies for trip in network.trips)
        )
    return _mark_between(network_index, days), +dropped


def _keep(visits: pl.DataFrame, good: pl.Expr, cause: str, dropped: Counter[str]) -> pl.DataFrame:
    kept = visits.filter(good)
    dropped[cause] += len(visits) - len(kept)
    return kept


def _place_on_trips(
    network: Network, visits: pl.DataFrame, name: str, dropped: Counter[str]
) -> pl.DataFrame:
    """Adds `trip`, `position`, and `offset_s` from the trip's start."""
    trips = pl.DataFrame(
        [(t.id, n, t.pattern, t.timing, float(t.start_s)) for n, t in enumerate(network.trips)],
        ["trip_id", "trip", "pattern", "timing", "trip_start_s"],
        orient="row",
    )
    theirs = visits["trip_id"][0]
    visits = visits.join(trips, "trip_id", "left", maintain_order="left")
    visits = _keep(visits, pl.col("trip").is_not_null(), "trip not in the network", dropped)
    if visits.is_empty():
        raise FeedError(
            f"no trip in {name} is in the network: its ids are like {theirs!r}, and the feed's "
            f"like {network.trips[0].id!r}. Use the GTFS feed that was in force on those days"
        )
    pattern_stops = pl.DataFrame(
        [
            (pattern, timing, position, network.stops[stop].id, sequence, offset_s)
            for pattern, timing in visits.select("pattern", "timing").unique().iter_rows()
            for position, (stop, sequence, offset_s) in enumerate(
                zip(
                    network.patterns[pattern].stops,
                    network.timings[timing].stop_sequence,
                    map(float, network.timings[timing].departure_s),
                    strict=True,
                )
            )
        ],
        ["pattern", "timing", "position", "stop_id", "stop_sequence", "offset_s"],
        orient="row",
    )
    numbered = visits.join(pattern_stops, ["pattern", "timing", "stop_sequence"]).filter(
        pl.col("stop_id").fill_null(pl.col("stop_id_right")) == pl.col("stop_id_right")
    )
    named = visits.join(numbered, "row", "anti").join(
        pattern_stops, ["pattern", "timing", "stop_id"]
    )
    # Of a stop's two passes, the one that agrees with the run's other times.
    started_s = pl.col("time") - pl.col("offset_s")
    named = named.with_columns(off_s=(started_s - started_s.median().over(*RUN)).abs())
    named = named.sort("off_s", "position").unique("row", keep="first")
    columns = [*visits.columns, "position", "offset_s"]
    placed = pl.concat([numbered.select(columns), named.select(columns)]).sort("row")
    dropped["stop not on its trip"] += len(visits) - len(placed)
    if placed.is_empty():
        stop_id = network.stops[network.patterns[visits["pattern"][0]].stops[0]].id
        raise FeedError(
            f"no stop in {name} is on its trip: its ids are like {visits['stop_id'][0]!r}, and "
            f"the feed's like {stop_id!r}"
        )
    return placed


def _choose_dates(
    network: Network, visits: pl.DataFrame, name: str, dropped: Counter[str]
) -> pl.DataFrame:
    """The latest of those with service, and of the simulated day's kind if there are any."""

    def keep(chosen: list[date], cause: str) -> pl.DataFrame:
        return _keep(visits, pl.col("service_date").is_in(chosen), cause, dropped)

    given = visits["service_date"].unique().sort().to_list()
    served = [day for day in given if calendars_on(network, day)]
    if not served:
        first, last = service_span(network)
        raise FeedError(
            f"{name} is of {given[0]} to {given[-1]}, when the feed has no service: its calendar "
            f"runs from {first} to {last}"
        )
    visits, weekend = keep(served, "no service on that date"), simulated_date(network).weekday() > 4
    alike = [day for day in served if (day.weekday() > 4) == weekend] or served
    visits = keep(alike, "on a weekday" if weekend else "at a weekend")
    return keep(alike[-MAX_DAYS:], f"before the latest {MAX_DAYS} days")


def _place_on_runs(scenario: Scenario, visits: pl.DataFrame, dropped: Counter[str]) -> pl.DataFrame:
    """Adds `visit` and `late_s`. A trip by frequency takes the nominal run nearest in time."""
    timetable = scenario.timetable
    runs = pl.DataFrame(
        {"trip": timetable.trip, "start_s": timetable.start_s, "first": timetable.first_visit[:-1]}
    )
    started_s = pl.col("time") - timetable.day_start_s - pl.col("offset_s")
    # A clock time of 00:10 with no date, where the timetable has 24:10.
    wrapped = (pl.col("trip_start_s") + pl.col("offset_s") > DAY_S - FARTHEST_S) & (
        (started_s + DAY_S - pl.col("trip_start_s")).abs() <= FARTHEST_S
    )
    visits = visits.with_columns(pl.col("time", "arrival", "departure") + DAY_S * wrapped)
    visits = visits.with_columns(started_s=started_s.median().over("run_id"))
    visits = visits.sort("started_s", "row")
    visits = visits.join_asof(
        runs,
        left_on="started_s",
        right_on="start_s",
        by="trip",
        strategy="nearest",
        check_sortedness=False,
    )
    visits = _keep(visits, pl.col("first").is_not_null(), "trip does not run that day", dropped)
    visits = visits.with_columns(
        visit=pl.col("first") + pl.col("position"),
        late_s=started_s - pl.col("start_s"),
        records=pl.len().over("run_id"),
    )
    fullest = pl.col("run_id").sort_by("records", "run_id").last().over("first")
    return _keep(visits, pl.col("run_id") == fullest, "a second bus on one trip", dropped)
