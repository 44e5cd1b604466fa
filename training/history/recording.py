"""Lays recorded stop visits over the timetable, day by day, and counts what does not fit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from unbunch.arrays import Flags, Floats
from unbunch.core.chart import Chart
from unbunch.errors import FeedError
from unbunch.network.calendar import calendars_on, service_span
from unbunch.network.model import Network
from unbunch.scenarios.scenario import Scenario, scenario_on, simulated_date
from unbunch.tables import with_known_ids

FARTHEST_S = 2700.0
"""A visit further than this from its scheduled time is a wrong log-on, or a wrong clock."""
MAX_DAYS = 120
MAX_RIDERS = 200
"""More than this at one stop is a counter's fault."""


@dataclass(frozen=True)
class RecordedDay:
    """Arrays are by the timetable's visits, and NaN where there is no record."""

    scenario: Scenario
    time_s: Floats
    """Of departure, but of arrival at a trip's last stop."""
    dwell_s: Floats
    boardings: Floats
    alightings: Floats

    @property
    def seen(self) -> Flags:
        """By run."""
        return np.bincount(self.scenario.timetable.run, np.isfinite(self.time_s)) > 0

    @property
    def absent(self) -> Flags:
        """By run: it has no record, though earlier and later runs of its line have."""
        line = self.scenario.chart.layout.line[self.scenario.timetable.pattern]
        between, seen = np.zeros(len(line), np.bool_), self.seen
        for own in (np.flatnonzero(line == each) for each in np.unique(line[seen])):
            first, last = own[seen[own]][[0, -1]]
            between[own] = (first < own) & (own < last)
        return between & ~seen


def joined(days: Sequence[RecordedDay], column: str) -> Floats:
    return np.concatenate([getattr(day, column) for day in days])


def record_days(
    chart: Chart, visits: pl.DataFrame, name: str
) -> tuple[list[RecordedDay], Counter[str]]:
    """The days, and how many of the visits were dropped for each cause."""
    network, dropped = chart.network, Counter[str]()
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
        scenario = scenario_on(chart, day)
        own = _place_on_runs(scenario, own, dropped)
        offsets_s.append(own["late_s"].to_numpy())
        near = pl.col("late_s").abs() <= FARTHEST_S
        own = _keep(own, near, f"over {FARTHEST_S / 60:.0f} minutes from the timetable", dropped)
        if len(own):
            days.append(_as_arrays(scenario, own, dropped))
    if not len(offset_s := np.concatenate(offsets_s)):
        raise FeedError(f"none of the trips in {name} is in the timetable on its service_date")
    if abs(typical_s := float(np.median(offset_s))) > FARTHEST_S or not days:
        raise FeedError(
            f"the times in {name} are typically {typical_s / 3600:+.1f} h from the timetable's. "
            f"Check the service dates, and the time zone: the feed's is {network.timezone}"
        )
    return days, +dropped


def _keep(visits: pl.DataFrame, good: pl.Expr, cause: str, dropped: Counter[str]) -> pl.DataFrame:
    kept = visits.filter(good)
    dropped[cause] += len(visits) - len(kept)
    return kept


def _place_on_trips(
    network: Network, visits: pl.DataFrame, name: str, dropped: Counter[str]
) -> pl.DataFrame:
    """Adds `trip`, `position`, and `offset_s` from the trip's start."""
    trips = pl.DataFrame(
        [(trip.id, n, trip.pattern, trip.timing) for n, trip in enumerate(network.trips)],
        ["trip_id", "trip", "pattern", "timing"],
        orient="row",
    )
    theirs, visits = (
        visits["trip_id"][0],
        visits.join(trips, "trip_id", "left", maintain_order="left"),
    )
    visits = _keep(visits, pl.col("trip").is_not_null(), "trip not in the network", dropped)
    if visits.is_empty():
        raise FeedError(
            f"no trip in {name} is in the network: its ids are like {theirs!r}, and the feed's "
            f"like {network.trips[0].id!r}. Use the GTFS feed that was in force on those days"
        )
    calls = pl.DataFrame(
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
    # With no sequence, a run's second record of a stop that it passes twice is the second pass.
    count = pl.col("stop_id").cum_count()
    calls = calls.with_columns(nth=count.over("pattern", "timing", "stop_id"))
    visits = visits.with_columns(nth=count.over("service_date", "run_id", "stop_id"))
    numbered = visits.join(calls, ["pattern", "timing", "stop_sequence"]).filter(
        pl.col("stop_id").fill_null(pl.col("stop_id_right")) == pl.col("stop_id_right")
    )
    named = visits.join(numbered, "row", "anti").join(
        calls, ["pattern", "timing", "stop_id", "nth"]
    )
    columns = [*visits.columns, "position", "offset_s"]
    placed = pl.concat([numbered.select(columns), named.select(columns)]).sort("row")
    dropped["stop not on its trip, or repeated"] += len(visits) - len(placed)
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
    visits = visits.with_columns(started_s=started_s.median().over("run_id")).sort(
        "started_s", "row"
    )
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


def _as_arrays(scenario: Scenario, visits: pl.DataFrame, dropped: Counter[str]) -> RecordedDay:
    """Several reports at one stop are one visit, with their counts added."""
    timetable, facts = scenario.timetable, ("visit", "arrival", "departure")
    counts = pl.col("boardings", "alightings")
    visits = _keep(visits, pl.struct(*facts, counts).is_first_distinct(), "repeated", dropped)
    merged = visits.with_columns(pl.when(counts.is_between(0, MAX_RIDERS)).then(counts))
    merged = merged.group_by("visit").agg(
        pl.col("arrival").min(),
        pl.col("departure").max(),
        pl.when(counts.count() > 0).then(counts.sum()),
    )
    table = np.full((len(timetable.run), 4), np.nan)
    table[merged["visit"].to_numpy()] = merged.drop("visit").to_numpy()
    arrival_s, departure_s = table[:, :2].T - timetable.day_start_s
    time_s, last = (
        np.where(np.isnan(departure_s), arrival_s, departure_s),
        timetable.first_visit[1:] - 1,
    )
    time_s[last] = np.fmin(arrival_s, departure_s)[last]
    return RecordedDay(scenario, time_s, departure_s - arrival_s, table[:, 2], table[:, 3])
