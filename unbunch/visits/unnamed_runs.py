"""Finds a trip for each run that names only its route: one that was added, or not logged on."""

from collections.abc import Iterator, Sequence
from datetime import date
from statistics import median
from typing import NamedTuple

import polars as pl

from unbunch.control.schedule import Schedule, ScheduledRun
from unbunch.network.model import Network
from unbunch.visits.matching import FARTHEST_S
from unbunch.visits.notes import Notes


class _Option(NamedTuple):
    apart_s: float
    run: int
    started_s: float
    scheduled: ScheduledRun


def name_runs(visits: pl.DataFrame, network: Network, notes: Notes) -> pl.DataFrame:
    """A run takes the nearest trip that no other has. With none free, it is an extra run."""
    trips = network.trips
    on_a_route = pl.col("route_id").is_in([route.id for route in network.routes]).fill_null(False)
    named = pl.col("trip_id").is_in([trip.id for trip in trips]).fill_null(False)
    # A scheduled trip's id that the feed lacks shows a wrong feed, and is not guessed at.
    nameless = pl.col("trip_id").is_null() | (pl.col("trip_id") == pl.col("run_id"))
    unnamed = on_a_route & ~named & nameless
    key = ["service_date", "run_id"]
    runs = (
        visits.filter(unnamed)
        .with_columns(time=pl.coalesce("departure", "arrival"))
        .drop_nulls(["time", "stop_id"])
        .group_by(key, maintain_order=True)
        .agg(pl.col("route_id", "direction_id").first(), "stop_id", "time")
    )
    if runs.is_empty():
        return visits
    schedule = Schedule(network)
    options = [
        option
        for run, (route_id, direction_id, stop_ids, times) in enumerate(runs.drop(key).iter_rows())
        for option in _options(schedule, run, route_id, direction_id, stop_ids, times)
    ]
    options.sort(key=lambda option: option.apart_s)
    recorded = set(visits.select("service_date", "trip_id").unique().rows())
    taken: set[tuple[date, int]] = set()
    found: list[tuple[date, str, float | None] | None] = [None] * len(runs)
    for _, run, _, scheduled in options:
        day, trip = scheduled.day.date, trips[scheduled.trip]
        free = bool(trip.frequencies) or (day, trip.id) not in recorded
        if found[run] is None and free and (day, scheduled.run) not in taken:
            taken.add((day, scheduled.run))
            start_s = scheduled.start_s - scheduled.day.origin_s if trip.frequencies else None
            found[run] = day, trip.id, start_s
    for _, run, started_s, scheduled in options:
        if found[run] is None:
            start_s = float(round(started_s - scheduled.day.origin_s))
            found[run] = scheduled.day.date, trips[scheduled.trip].id, start_s
    notes.remark(
        f"Runs that name only a route: {len(runs):,}. Each was given the nearest trip that no "
        "other bus ran, or else taken as an extra run, so its lateness is a guess."
    )
    schema = {"day": pl.Date, "trip": pl.String, "start": pl.Float64}
    chosen = pl.DataFrame([each or (None,) * 3 for each in found], schema, orient="row")
    chosen = runs.select(key).hstack(chosen)
    visits = visits.join(chosen, key, "left", nulls_equal=True, maintain_order="left")
    visits = notes.keep(
        visits, ~unnamed | pl.col("trip").is_not_null(), "near no trip of its route"
    )
    return visits.with_columns(
        service_date=pl.coalesce("day", "service_date"),
        trip_id=pl.coalesce("trip", "trip_id"),
        start_s=pl.coalesce("start", "start_s"),
        # Its sequences were another trip's.
        stop_sequence=pl.when(pl.col("trip").is_null()).then("stop_sequence"),
    ).drop(*schema)


def _options(
    schedule: Schedule,
    run: int,
    route_id: str,
    direction_id: int | None,
    stop_ids: Sequence[str],
    times_s: Sequence[float],
) -> Iterator[_Option]:
    """The trips near in time, of the patterns that have most of its stops in their order."""
    offsets = {
        pattern: _offsets(schedule, pattern, stop_ids)
        for pattern in schedule.route_patterns[route_id]
        if direction_id is None
        or schedule.network.patterns[pattern].direction_id in (None, direction_id)
    }
    most = max(map(len, offsets.values()), default=0)
    for pattern, offsets_s in offsets.items():
        if not offsets_s or len(offsets_s) < most:
            continue
        started_s = median(times_s[visit] - offset_s for visit, offset_s in offsets_s.items())
        span = started_s - FARTHEST_S, started_s + FARTHEST_S
        for day in map(schedule.service_day, schedule.dates_starting(*span)):
            for scheduled in day.starting(day.plan.by_pattern.get(pattern, []), *span):
                yield _Option(abs(scheduled.start_s - started_s), run, started_s, scheduled)


def _offsets(schedule: Schedule, pattern: int, stop_ids: Sequence[str]) -> dict[int, float]:
    """By each visit that follows the pattern: its scheduled time from the first stop."""
    departure_s = schedule.timing(schedule.pattern_trips[pattern][0]).departure_s
    offsets_s, reached = {}, -1
    for visit, stop_id in enumerate(stop_ids):
        if later := [
            at for at in schedule.stop_positions[pattern].get(stop_id, ()) if at > reached
        ]:
            reached = later[0]
            offsets_s[visit] = departure_s[reached]
    return offsets_s
