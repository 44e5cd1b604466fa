"""Turns a day's positions of some buses into visits, as the live service follows them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby, islice
from typing import NamedTuple

import polars as pl

from unbunch.control.schedule import Schedule, start_seconds
from unbunch.errors import FeedError
from unbunch.positions.following import FORGET_S, StopCrossing
from unbunch.positions.hindsight import follow_archived
from unbunch.positions.matching import Sighting, TripMatcher
from unbunch.positions.naming import VehicleNames, leaps
from unbunch.positions.reports import checked_report
from unbunch.visits.notes import Notes
from unbunch.visits.positions import REPORT_COLUMNS
from unbunch.visits.trip_names import NAME, by_start_times

POLL_S = 120.0
"""Buses that share a name are told apart over this much time at once."""
MAX_BUS_REPORTS = 500_000
"""Under one name in a day."""
FEWEST_TOGETHER, FLIPPING_SHARE = 3, 0.25
"""Two names on a trip are one bus, if at so many stops their times differ on average by less than
this share of the time between a name's reports."""
_RUNS = pl.Schema(
    {
        "service_date": pl.Date,
        **dict.fromkeys(("run_id", "trip_id", "vehicle_id", "route_id"), pl.String),
        "direction_id": pl.Int64,
        "start_s": pl.Float64,
    }
)
_STOPS = pl.Schema(
    {
        "stop_id": pl.String,
        "stop_sequence": pl.Int64,
        **dict.fromkeys(("arrival", "departure", "interpolated_over_s"), pl.Float64),
    }
)


class Tracked(NamedTuple):
    visits: pl.DataFrame
    """A run that was followed by route has no `trip_id` and no date."""
    counts: dict[str, int]
    """Positions by why they were not used, visits `passed_twice`, and `by_start_times`' counts."""
    interval_s: float | None
    """The median time between a bus's reports."""


def track(positions: pl.DataFrame, schedule: Schedule) -> Tracked:
    """`positions` has `REPORT_COLUMNS`, and is sorted by `bus` and time.

    Those that are not the day's `own` only complete the runs that began in it.
    """
    positions, counts = by_start_times(positions, schedule)
    own_s = pl.col("time_s").filter("own")
    gap_s = pl.col("time_s").diff().filter(pl.col("bus") == pl.col("bus").shift())
    from_s, until_s, interval_s = positions.select(
        own_s.min(), until=own_s.max(), gap=gap_s.filter(gap_s > 0).median()
    ).row(0)
    runs, rows = list[tuple[object, ...]](), list[tuple[object, ...]]()
    for buses, strangers_s in _sightings(positions, TripMatcher(schedule)):
        counts["not_in_network"] += sum(from_s <= time_s <= until_s for time_s in strangers_s)
        for bus in buses:
            passages, unused = follow_archived(bus)
            counts.update(why for report, why in unused if from_s <= report.time_s <= until_s)
            for each in _passes(passages):
                if from_s <= each.first.report.time_s <= until_s:
                    rows += [(len(runs), *visit) for visit in each.visits]
                    runs.append((*_run(each.first, schedule), len(each.visits)))
    stops = pl.DataFrame(rows, {"pass": pl.UInt32, **_STOPS}, orient="row")
    passes = pl.DataFrame(runs, {**_RUNS, "length": pl.Int64}, orient="row")
    # Where a bus passed a stop twice on one named run, the longer pass counts.
    visit = ["service_date", "run_id", "stop_sequence"]
    visits = passes[stops["pass"]].hstack(stops).sort(*visit, -pl.col("length"), "pass")
    visits = visits.filter(pl.struct(visit).is_first_distinct()).drop("length", "pass")
    counts["passed_twice"] = len(stops) - len(visits)
    return Tracked(visits, dict(+counts), interval_s)


def _sightings(
    positions: pl.DataFrame, matcher: TripMatcher
) -> Iterator[tuple[list[list[Sighting]], list[float]]]:
    """By name: the sightings of each of its buses, and the times of reports off the network."""
    # A report's run is that of the one before, unless it names another or an hour has begun.
    named = pl.struct("bus", *NAME, "extra", hour=pl.col("time_s") // 3600).rle().struct["len"]
    lengths, columns = iter(positions.select(named).to_series()), positions[list(REPORT_COLUMNS)]
    first, fields = 0, columns.get_columns()
    for count, name in positions["bus"].rle().struct.unnest().rows():
        if count > MAX_BUS_REPORTS:
            limit = f"{MAX_BUS_REPORTS:,} positions a day"
            raise FeedError(f"vehicle {name!r} passes the limit of {limit}")
        reports = map(checked_report, *(each.slice(first, count).to_list() for each in fields))
        first += count
        sightings, strangers_s, shared = list[Sighting](), list[float](), False
        for report in reports:
            alike = [report, *islice(reports, next(lengths) - 1)]
            if seen := matcher.of(report):
                shared |= report.anonymous or bool(sightings and leaps(sightings[-1], seen))
                sightings += [Sighting(each, seen.run, seen.candidates) for each in alike]
            else:
                strangers_s += [each.time_s for each in alike]
        yield _told_apart(sightings) if shared else [sightings], strangers_s


def _told_apart(sightings: list[Sighting]) -> list[list[Sighting]]:
    """The reports of each bus that went by one name."""
    names, first_names = VehicleNames(), dict[str | None, str]()
    buses = defaultdict[str, list[Sighting]](list)
    for poll, group in groupby(sightings, lambda seen: seen.report.time_s // POLL_S):
        for seen in names.assign(list(group), (poll + 1) * POLL_S):
            if (name := seen.report.vehicle_id) not in first_names:
                first_names[name] = first_names.pop(seen.report.former_id, name)
            buses[first_names[name]].append(seen)
    return list(buses.values())


@dataclass(slots=True)
class _Pass:
    """One bus's way along one trip, until it changes trip, starts over or falls silent."""

    first: StopCrossing
    latest: StopCrossing
    visits: list[tuple[str, int, float | None, float | None, float | None]] = field(
        default_factory=list
    )
    """`_STOPS`."""

    def goes_on_with(self, passage: StopCrossing, sequence: int) -> bool:
        track, before = passage.track, self.latest.track
        return (
            sequence >= self.visits[-1][1]
            and (track.run == before.run or _name(passage) == _name(self.latest))
            and track.candidate.pattern.direction_id == before.candidate.pattern.direction_id
            and (bool(track.run.service_date) or passage.time_s - self.latest.time_s < 2 * FORGET_S)
        )


def _name(passage: StopCrossing) -> tuple[str | None, str | None, str, date | None]:
    run = passage.track.run
    return None if run.extra else run.trip_id, run.start_time, run.route_id, run.service_date


def _passes(passages: list[StopCrossing]) -> list[_Pass]:
    passes = list[_Pass]()
    for passage in passages:
        track, kind, position, time_s, report = passage
        sequence = track.candidate.timing.stop_sequence[position]
        if not passes or not passes[-1].goes_on_with(passage, sequence):
            passes.append(_Pass(passage, passage))
        passes[-1].latest, visits = passage, passes[-1].visits
        stop_id = track.candidate.pattern.stop_ids[position]
        again = bool(visits) and visits[-1][1] == sequence
        if kind == "departure":
            arrival_s = visits.pop()[2] if again else None
            visits.append(
                (stop_id, sequence, arrival_s, time_s, report.time_s - track.time_s or None)
            )
        elif not again:
            visits.append((stop_id, sequence, time_s, None, None))
    return passes


def _run(first: StopCrossing, schedule: Schedule) -> tuple[object, ...]:
    """`_RUNS`."""
    (trip_id, start_time, route_id, day), vehicle_id = _name(first), first.report.vehicle_id
    lap = None if day else f"run{first.time_s:.0f}"
    if day is None and (trip := schedule.trip_at(trip_id, first.time_s, None)):
        windows = trip.frequencies
        middle_s = (min(w.start_s for w in windows) + max(w.end_s for w in windows)) / 2
        day = schedule.nearest_date(first.time_s, middle_s)
    run_id = "_".join(filter(None, (trip_id, start_time, lap, vehicle_id)))
    line = route_id, first.track.candidate.pattern.direction_id
    return day, run_id, trip_id, vehicle_id, *line, start_seconds(start_time)


def without_aliases(visits: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """A bus that goes by another name for some stops seems silent, and a second bus to appear.

    That one is dropped, if it kept pace with the first and was seen only during its silence. A
    name that flips at every report makes two buses that stay closer than their reports can show.
    """
    run, trip = ["service_date", "run_id"], ["service_date", "trip_id", "start_s"]
    over_s, left_s = pl.col("interpolated_over_s"), pl.col("departure")
    named = visits.drop_nulls(["trip_id", "departure"])
    shared = named.filter(pl.col("run_id").n_unique().over(trip) > 1).with_columns(
        span_s=(left_s.max() - left_s.min()).over(run), stops=pl.len().over(run)
    )
    silence_s, stops, pair = pl.col("interpolated_over_s_right"), pl.col("stops"), "run_id_right"
    apart_s, together = (left_s - pl.col("departure_right")).abs(), pl.len()
    lesser = stops < pl.col("stops_right")
    in_silence = lesser & (silence_s > pl.col("span_s") + over_s) & (apart_s < silence_s / 2)
    lesser |= (stops == pl.col("stops_right")) & (pl.col("run_id") > pl.col(pair))
    flipping = (together >= FEWEST_TOGETHER) & (2 * together > stops) & lesser
    flipping &= apart_s.mean() < FLIPPING_SHARE * over_s.median()
    aliases = shared.join(shared, [*trip, "stop_sequence"], nulls_equal=True).filter(
        ((in_silence.sum() == stops) | flipping).over(*run, pair)
    )
    if aliases.is_empty():
        return visits
    alias = pl.struct(run).is_in(aliases.select(run).to_struct().implode())
    return notes.keep(visits, ~alias, "one bus under a second name")
