"""One service day's records, as arrays over its timetable."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from unbunch.arrays import Flags, Floats
from unbunch.scenarios.scenario import Scenario

MAX_RIDERS = 200
"""More than this at one stop is a counter's fault."""


@dataclass(frozen=True)
class RecordedDay:
    """Arrays are by the timetable's visits, and NaN where there is no record."""

    scenario: Scenario
    time_s: Floats
    left: Flags
    """Whether `time_s` is of the departure. Otherwise it is of the arrival."""
    dwell_s: Floats
    boardings: Floats
    alightings: Floats

    def within_links(self, values: Floats) -> Floats:
        """By visit: those values that belong between the time of the visit before and its own."""
        return np.where(self.left, values, 0.0) + np.roll(np.where(self.left, 0.0, values), 1)

    @property
    def seen(self) -> Flags:
        """By run."""
        return np.bincount(self.scenario.timetable.run, np.isfinite(self.time_s)) > 0

    @property
    def absent(self) -> Flags:
        """By run: it has no record, though earlier and later runs of its line have."""
        line = self.scenario.network_index.layout.line[self.scenario.timetable.pattern]
        between, seen = np.zeros(len(line), np.bool_), self.seen
        for own in (np.flatnonzero(line == each) for each in np.unique(line[seen])):
            first, last = own[seen[own]][[0, -1]]
            between[own] = (first < own) & (own < last)
        return between & ~seen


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
    )
    table = np.full((len(timetable.run), 4), np.nan)
    table[merged["visit"].to_numpy()] = merged.drop("visit").to_numpy()
    arrival_s, departure_s = table[:, :2].T - timetable.day_start_s
    first, last = timetable.first_visit[:-1], timetable.first_visit[1:] - 1
    left = ~np.isnan(departure_s)
    left[last] = False
    time_s = np.where(left, departure_s, np.fmin(arrival_s, departure_s))
    time_s[first] = departure_s[first]  # An arrival there begins the layover.
    return RecordedDay(scenario, time_s, left, departure_s - arrival_s, table[:, 2], table[:, 3])
