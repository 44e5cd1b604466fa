"""Turns recorded vehicle positions into visits, through the live service's tracker."""

import math
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl

from unbunch.control.events import StopEvent
from unbunch.control.schedule import Schedule, start_seconds
from unbunch.delimited import with_known_ids
from unbunch.errors import FeedError
from unbunch.positions.following import FORGET_S
from unbunch.positions.reports import Outcome, Report, checked_report
from unbunch.positions.tracker import Tracker
from unbunch.visits.matching import sequence_shift
from unbunch.visits.notes import Notes

POLL_S = 120.0
"""The tracker is handed this much time at once."""
SLICE_ROWS = 20_000
WHY_UNUSED: dict[Outcome, str] = {
    "repeated": "repeated",
    "not_in_network": "on no route of the network",
    "unplaced": "not placed on a trip",
    "bad_time": "no time",
    "unusable": "no vehicle, or a cancelled trip",
}


def track_positions(positions: pl.DataFrame, schedule: Schedule, notes: Notes) -> pl.DataFrame:
    """The visits, run by run. A run that was followed by route has no `trip_id` and no date."""
    total, timed = len(positions), positions["time_s"].count()
    positions = _with_known_ids(positions.drop_nulls(["time_s", "vehicle_id"]), schedule, notes)
    if shift := sequence_shift(positions, schedule.network, notes):
        shifted = pl.col("stop_sequence").cast(pl.Int64) + shift
        positions = positions.with_columns(shifted.cast(pl.UInt32, strict=False))
    outcomes = Counter[Outcome]({"bad_time": total - timed, "unusable": timed - len(positions)})
    tracker, passes = Tracker(), _Passes()
    for poll, reports in groupby(_reports(positions), lambda report: report.time_s // POLL_S):
        events, counted = tracker.derive(schedule, list(reports), (poll + 1) * POLL_S)
        outcomes += counted
        for event in events:
            passes.add(event)

    used = outcomes.pop("used", 0)
    unused = ", ".join(f"{n:,} ({WHY_UNUSED[outcome]})" for outcome, n in outcomes.most_common())
    if not passes.passes:
        raise FeedError(
            f"no bus in {notes.name} was seen to pass a stop. Positions not used: "
            f"{unused or 'none'}. They need coordinates or stop sequences, and times whose zone "
            "is right: if local times are marked Z or UTC, give --local-times"
        )
    notes.resolution_s = _interval_s(positions)
    notes.check_rounding(positions["time_s"])
    del positions
    notes.remark(
        f"Visits were derived from {used:,} of {total:,} positions, about "
        f"{notes.resolution_s:.0f} s apart. Positions not used: {unused or 'none'}."
    )
    return passes.visits(schedule, notes)


def _with_known_ids(positions: pl.DataFrame, schedule: Schedule, notes: Notes) -> pl.DataFrame:
    """Raises if the trips are not the feed's, or with no trips, the routes."""
    if positions.is_empty():
        raise FeedError(f"{notes.name} has no position with a vehicle and a time")
    ours = {
        "trip_id": list(schedule.trip_index),
        "route_id": list(schedule.route_patterns),
        "stop_id": list(schedule.stop_index),
    }
    theirs = {}
    for column, known in ours.items():
        written = positions[column].drop_nulls().unique(maintain_order=True).cast(pl.String)
        theirs[column] = meant = with_known_ids(written, known)
        if not meant.equals(written):
            ids = pl.col(column).cast(pl.String).replace(written, meant).cast(pl.Categorical)
            positions = positions.with_columns(ids)
    named = [column for column in ours if len(theirs[column])]
    if not {"trip_id", "route_id"} & set(named):
        raise FeedError(
            f"{notes.name} names no trip and no route, so its buses cannot be placed. It needs a "
            "column trip_id_scheduled, trip_id_performed or route_id"
        )
    for column in named:
        if theirs[column].is_in(ours[column]).any():
            continue
        spellings = (
            f"{column} in {notes.name} is in the network: its ids are like "
            f"{theirs[column][0]!r}, and the feed's like {ours[column][0]!r}"
        )
        if column == named[0]:
            raise FeedError(f"no {spellings}. Use the GTFS feed that was in force on those days")
        notes.remark(f"No {spellings}.")
    return positions


def _reports(positions: pl.DataFrame) -> Iterator[Report]:
    order = np.argsort(positions["time_s"].to_numpy(), kind="stable")
    for first in range(0, len(order), SLICE_ROWS):
        for row in positions[order[first : first + SLICE_ROWS]].iter_rows():
            yield checked_report(*row)


def _interval_s(positions: pl.DataFrame) -> float:
    """The median time between a bus's reports."""
    some = positions.select("vehicle_id", "time_s")
    some = some.filter(pl.col("vehicle_id").is_in(some["vehicle_id"].unique().head(20).implode()))
    gap_s = pl.col("time_s").sort().diff().over("vehicle_id")
    return float(some.select(gap_s.filter(gap_s > 0).median()).item() or 1.0)


@dataclass(slots=True)
class _Pass:
    """One bus's way along one trip, until it changes trip, starts over or falls silent."""

    number: int
    first: StopEvent
    latest: StopEvent
    latest_visit: int = -1
    visits: int = 0

    def goes_on_with(self, event: StopEvent) -> bool:
        latest = self.latest
        return (
            (event.stop_sequence or 0) >= (latest.stop_sequence or 0)
            and (event.trip_id, event.start_time) == (latest.trip_id, latest.start_time)
            and (event.route_id, event.direction_id) == (latest.route_id, latest.direction_id)
            and event.service_date == latest.service_date
            and (event.service_date is not None or event.time - latest.time < 2 * FORGET_S)
        )


class _Passes:
    """Gathers events as visits. They are kept in arrays, since there may be millions."""

    def __init__(self) -> None:
        self.passes: list[_Pass] = []
        self._current: dict[str, _Pass] = {}
        self._pass, self._sequence, self._stop_id = array("q"), array("q"), list[str | None]()
        self._arrival, self._departure, self._over_s = array("d"), array("d"), array("d")

    def add(self, event: StopEvent) -> None:
        own = self._current.get(event.vehicle_id)
        if own is None or not own.goes_on_with(event):
            own = self._current[event.vehicle_id] = _Pass(len(self.passes), event, event)
            self.passes.append(own)
        if not own.visits or event.stop_sequence != own.latest.stop_sequence:
            own.latest_visit = len(self._pass)
            own.visits += 1
            self._pass.append(own.number)
            self._sequence.append(event.stop_sequence or 0)
            self._stop_id.append(event.stop_id)
            self._arrival.append(event.time if event.type == "arrival" else math.nan)
            self._departure.append(math.nan)
            self._over_s.append(math.nan)
        if event.type == "departure":
            self._departure[own.latest_visit] = event.time
            self._over_s[own.latest_visit] = event.interpolated_over_s or math.nan
        own.latest = event

    def visits(self, schedule: Schedule, notes: Notes) -> pl.DataFrame:
        """Where a bus passed a stop twice on one named run, the longer pass counts."""
        runs = pl.DataFrame(
            [_run(each, schedule) for each in self.passes],
            {
                "service_date": pl.Date,
                **dict.fromkeys(("run_id", "trip_id", "vehicle_id", "route_id"), pl.String),
                "direction_id": pl.Int64,
                "start_s": pl.Float64,
            },
            orient="row",
        )
        run = runs.select(pl.struct("service_date", "run_id").rank("dense")).to_series().to_numpy()
        length = np.array([each.visits for each in self.passes])
        own, sequence = np.asarray(self._pass), np.asarray(self._sequence)
        order = np.lexsort((-length[own], sequence, run[own]))
        new = (np.diff(run[own[order]]) != 0) | (np.diff(sequence[order]) != 0)
        kept = order[np.append(True, new)]
        if again := len(order) - len(kept):
            notes.dropped["passed twice on one trip"] += again
        columns = {
            "stop_id": pl.Series(self._stop_id, dtype=pl.String)[kept],
            "stop_sequence": sequence[kept],
            "arrival": np.asarray(self._arrival)[kept],
            "departure": np.asarray(self._departure)[kept],
            "interpolated_over_s": np.asarray(self._over_s)[kept],
        }
        return runs[pl.Series(own[kept])].hstack(pl.DataFrame(columns, nan_to_null=True))


def _run(own: _Pass, schedule: Schedule) -> tuple[object, ...]:
    event, day = own.first, own.first.service_date
    start_s = start_seconds(event.start_time)
    lap = None if day else f"run{own.number}"
    if day is None and event.trip_id:
        windows = schedule.network.trips[schedule.trip_index[event.trip_id]].frequencies
        middle_s = (min(w.start_s for w in windows) + max(w.end_s for w in windows)) / 2
        day = schedule.nearest_date(event.time, middle_s)
    run_id = "_".join(filter(None, (event.trip_id, event.start_time, lap, event.vehicle_id)))
    line = event.route_id, event.direction_id
    return day, run_id, event.trip_id, event.vehicle_id, *line, start_s
