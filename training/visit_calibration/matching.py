"""Lays recorded visits out along each day's timetable, and leaves out what a fit cannot use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from unbunch.arrays import Flags, Floats, Ints
from unbunch.core.network_index import NetworkIndex
from unbunch.errors import FeedError
from unbunch.network.calendar import calendars_on
from unbunch.network.model import Network
from unbunch.scenarios.day import timetabled_waits
from unbunch.scenarios.scenario import Scenario, scenario_on, simulated_date
from unbunch.visits.misfit import FARTHEST_S, LINE_DAY, misfit_days
from unbunch.visits.notes import Notes

MAX_RIDERS = 200
"""More than this at one stop is a counter's fault."""
BREAKDOWN_S = 600.0
"""A span that takes this much longer than three times its scheduled time is left out."""
SELDOM, FEWEST_BETWEEN = 0.05, 0.25
"""A line is recorded at timepoints if this share of its stops have a time on so few trips."""
MAX_DAYS = 120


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
    held_s: Floats
    """The time stood on our own advice, which is no part of the two above. NaN if unknown."""
    boardings: Floats
    alightings: Floats
    load: Floats
    between: Flags
    """Whether the stop is between the timepoints of a line that is recorded only at those."""
    estimated: Flags
    """Whether its counts are estimates."""
    laid_over: Flags
    """Whether its recorded time had a layover in it, so that `time_s` is an estimate."""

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
        """At the visit that ends each span: its time, less any wait or hold. NaN if odd."""
        taken_s = self.since_timepoint(self.time_s) - self.within_spans(self.wait_s + self.held_s)
        return np.where(self.odd | self.laid_over, np.nan, taken_s)

    @property
    def unheld_s(self) -> Floats:
        """`time_s`, had the run's holds so far not been made."""
        timetable, held_s = self.scenario.timetable, np.nan_to_num(self.held_s)
        before_s = np.cumsum(held_s) - held_s
        earlier_s = before_s - before_s[timetable.first_visit[timetable.run]]
        return self.time_s - earlier_s - held_s * self.left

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
    timetable, counts = scenario.timetable, pl.col("boardings", "alightings")
    # A bus with a counter may leave its zeros blank, and one with none may write them.
    plausible = pl.when(counts.fill_null(0) <= MAX_RIDERS).then(counts.fill_null(0))
    counted = pl.when(~pl.col("averaged") & (counts.sum().over("run_id") > 0)).then(plausible)
    known = visits.select("arrival", "departure", counted, "dwell_s", "departure_load", _held_s())
    table = np.full((len(timetable.run), known.width), np.nan)
    table[:, -1] = 0.0
    table[visits["visit"].to_numpy()] = known.to_numpy()
    arrival_s, departure_s = table[:, :2].T - timetable.day_start_s
    first, last = timetable.first_visit[:-1], timetable.first_visit[1:] - 1
    left = ~np.isnan(departure_s)
    left[last] = False
    time_s = np.where(left, departure_s, np.fmin(arrival_s, departure_s))
    time_s[first] = departure_s[first]  # An arrival there begins the layover.
    on, off, given_s, load, held_s = table[:, 2:].T
    dwell_s = np.where(np.isfinite(given_s) & (given_s > 0), given_s, departure_s - arrival_s)
    dwell_s = np.where(np.isnan(dwell_s) & (given_s == 0), 0.0, dwell_s)
    dwell_s -= held_s
    waits = timetabled_waits(timetable)
    wait_s = np.where(waits, np.where(dwell_s > 0, dwell_s, np.nan), 0.0)
    dwell_s[waits | (dwell_s < 0)] = dwell_s[first] = dwell_s[last] = np.nan
    none = np.zeros(len(time_s), np.bool_)
    return RecordedDay(
        scenario,
        time_s=time_s,
        left=left,
        dwell_s=dwell_s,
        wait_s=wait_s,
        held_s=held_s,
        boardings=on,
        alightings=off,
        load=load,
        between=none,
        estimated=none,
        laid_over=none,
    )


def _held_s() -> pl.Expr:
    """From when the bus was ready, or was expected to be, until it left or its hold was over."""
    hold_s, until = pl.col("advised_hold_s"), pl.col("advised_departure")
    from_s = pl.max_horizontal(until - hold_s, "ready", "arrival")
    stood_s = (pl.col("departure").clip(upper_bound=until) - from_s).clip(0)
    return pl.when(pl.col("issued") & (hold_s > 0)).then(stood_s).otherwise(0.0).alias("held_s")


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
    network_index: NetworkIndex, visits: pl.DataFrame, notes: Notes
) -> list[RecordedDay]:
    """`visits` are those of `Records`. The ones left out are added to `notes`."""
    visits, days = _choose_dates(network_index.network, visits, notes), []
    misfits = misfit_days(visits, network_index.network).with_columns(misfit=True)
    visits = visits.join(misfits, LINE_DAY, "left", nulls_equal=True, maintain_order="left")
    visits = notes.keep(visits, pl.col("misfit").is_null(), "run to other times than the feed's")
    far = f"over {FARTHEST_S / 60:.0f} minutes from the timetable"
    for (day,), own in sorted(visits.partition_by("service_date", as_dict=True).items()):
        assert isinstance(day, date)
        scenario = scenario_on(network_index, day)
        timetable, own = scenario.timetable, _with_visits(scenario, own, notes)
        due_s = timetable.day_start_s + timetable.departure_s[own["visit"].to_numpy()]
        late_s = pl.coalesce("departure", "arrival") - pl.Series(due_s)
        if len(own := notes.keep(own, late_s.abs() <= FARTHEST_S, far)):
            days.append(recorded_day(scenario, own))
    if not days:
        raise FeedError(f"no visit in {notes.name} fits the timetable. Dropped: {notes.causes}")
    return _mark_between(network_index, days)


def _choose_dates(network: Network, visits: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """The latest of those with service, and of the simulated day's kind if there are any."""

    def keep(chosen: list[date], cause: str) -> pl.DataFrame:
        dates = pl.Series(chosen, dtype=pl.Date).implode()
        return notes.keep(visits, pl.col("service_date").is_in(dates), cause)

    served = [day for day in notes.dates if calendars_on(network, day)]
    visits, weekend = keep(served, "no service on that date"), simulated_date(network).weekday() > 4
    alike = [day for day in served if (day.weekday() > 4) == weekend] or served
    visits = keep(alike, "on a weekday" if weekend else "at a weekend")
    return keep(alike[-MAX_DAYS:], f"before the latest {MAX_DAYS} days")


def _with_visits(scenario: Scenario, visits: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """Adds `visit`, into the timetable's."""
    timetable = scenario.timetable
    runs = pl.DataFrame(
        {
            "trip": pl.Series(timetable.trip, dtype=pl.Int32),
            "nominal_s": timetable.start_s,
            "first": timetable.first_visit[:-1],
        }
    )
    key = ["trip", "nominal_s"]
    visits = visits.join(runs.unique(key, keep="first"), key, "left")
    visits = notes.keep(visits, pl.col("first").is_not_null(), "trip does not run that day")
    visits = notes.keep(visits, ~pl.col("extra"), "a second bus on one trip")
    return visits.with_columns(visit=pl.col("first") + pl.col("position"))
