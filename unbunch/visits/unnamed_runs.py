"""Finds a trip for each run that names only its route: one that was added, or not logged on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from math import inf
from statistics import median
from typing import NamedTuple

import polars as pl

from unbunch.control.schedule import Schedule, ScheduledRun
from unbunch.network.model import Network, Timing
from unbunch.visits.misfit import FARTHEST_S
from unbunch.visits.notes import Notes

EARLY_WEIGHT = 2.5
"""Buses run late more than early: a minute early counts as this many late."""
EXTRA_S = 1200.0
"""A run is as likely to be an extra one as to be this late."""
TIMES_USED = 9
"""Of a run's visits, about this many say how late it would be on a trip."""


class _Option(NamedTuple):
    run: int
    pattern: int
    started_s: float
    scheduled: ScheduledRun

    @property
    def cost(self) -> float:
        late_s = self.started_s - self.scheduled.start_s
        return max(late_s, -EARLY_WEIGHT * late_s) ** 2


class _Chain(NamedTuple):
    """Runs on trips, both in order of time. It is linked backwards from its latest option."""

    gain: float
    """Over taking each of the runs as an extra one."""
    option: _Option | None = None
    before: "_Chain | None" = None

    @property
    def start_s(self) -> float:
        return self.option.scheduled.start_s if self.option else -inf


def name_runs(visits: pl.DataFrame, network: Network, notes: Notes) -> pl.DataFrame:
    """A run takes a near trip that no other has. With none free, it is an extra run."""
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
    options.sort(key=lambda option: option.cost)
    recorded = set(visits.select("service_date", "trip_id").unique().rows())
    free = [
        option
        for option in options
        if (trip := trips[option.scheduled.trip]).frequencies
        or (option.scheduled.day.date, trip.id) not in recorded
    ]
    taken: set[tuple[date, int]] = set()
    found: list[tuple[date, str, float | None] | None] = [None] * len(runs)
    for run, _, _, scheduled in (*_in_turn(free), *free):
        day, trip = scheduled.day.date, trips[scheduled.trip]
        if found[run] is None and (day, scheduled.run) not in taken:
            taken.add((day, scheduled.run))
            start_s = scheduled.start_s - scheduled.day.origin_s if trip.frequencies else None
            found[run] = day, trip.id, start_s
    for run, _, started_s, scheduled in options:
        if found[run] is None:
            start_s = float(round(started_s - scheduled.day.origin_s))
            found[run] = scheduled.day.date, trips[scheduled.trip].id, start_s
    notes.remark(
        f"Runs that name only a route: {len(runs):,}. Each was given a near trip that no "
        "other bus ran, or else taken as an extra run, so lateness and missed trips are guesses."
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


def _in_turn(options: list[_Option]) -> Iterator[_Option]:
    """On each pattern, the runs take trips in order, at the least cost in all.

    If each took its nearest, a late bus would take the next trip and push the later buses along,
    and its own trip would pass for a missed one. `options` has the cheapest first.
    """
    by_run: defaultdict[int, list[_Option]] = defaultdict(list)
    for option in options:
        if not (own := by_run[option.run]) or own[0].pattern == option.pattern:
            own.append(option)
    chains_by_pattern: dict[int, list[_Chain]] = {}
    for own in sorted(by_run.values(), key=lambda own: own[0].started_s):
        chains = chains_by_pattern.get(own[0].pattern, [_Chain(0.0)])
        longer = []
        for option in own:
            if earlier := [each for each in chains if each.start_s < option.scheduled.start_s]:
                gain = earlier[-1].gain + EXTRA_S**2 - option.cost
                longer.append(_Chain(gain, option, earlier[-1]))
        chains_by_pattern[own[0].pattern] = _worth_keeping(chains + longer, own[0].started_s)
    for *_, best in chains_by_pattern.values():
        chain: _Chain | None = best
        while chain and chain.option:
            yield chain.option
            chain = chain.before


def _worth_keeping(chains: list[_Chain], now_s: float) -> list[_Chain]:
    """In order of their last trips, each with more gain than those that leave more trips free."""
    kept: list[_Chain] = []
    for chain in sorted(chains, key=lambda chain: (chain.start_s, -chain.gain)):
        if not kept or chain.gain > kept[-1].gain:
            # Every later run can follow a chain that ended so long ago.
            kept = [chain] if chain.start_s < now_s - 2 * FARTHEST_S else [*kept, chain]
    return kept


def _options(
    schedule: Schedule,
    run: int,
    route_id: str,
    direction_id: int | None,
    stop_ids: Sequence[str],
    times_s: Sequence[float],
) -> Iterator[_Option]:
    """The trips near in time, of the patterns that have most of its stops in their order."""
    placed = {
        pattern: _positions(schedule, pattern, stop_ids)
        for pattern in schedule.route_patterns[route_id]
        if direction_id is None
        or schedule.network.patterns[pattern].direction_id in (None, direction_id)
    }
    most = max(map(len, placed.values()), default=0)
    for pattern, positions in placed.items():
        if not positions or len(positions) < most:
            continue
        some = list(positions.items())[:: max(len(positions) // TIMES_USED, 1)]
        seen = [(position, times_s[visit]) for visit, position in some]
        about_s = _started_s(schedule.timing(schedule.pattern_trips[pattern][0]), seen)
        span = about_s - FARTHEST_S, about_s + FARTHEST_S
        for day in map(schedule.service_day, schedule.dates_starting(*span)):
            for scheduled in day.starting(day.plan.by_pattern.get(pattern, []), *span):
                timing = day.plan.timetable.timing[scheduled.run]
                yield _Option(run, pattern, _started_s(timing, seen), scheduled)


def _started_s(timing: Timing, seen: list[tuple[int, float]]) -> float:
    """When a bus that kept this timing would have started, to be at those positions then."""
    return median(time_s - timing.departure_s[position] for position, time_s in seen)


def _positions(schedule: Schedule, pattern: int, stop_ids: Sequence[str]) -> dict[int, int]:
    """By each visit that follows the pattern."""
    positions, reached = {}, -1
    for visit, stop_id in enumerate(stop_ids):
        if later := [
            at for at in schedule.stop_positions[pattern].get(stop_id, ()) if at > reached
        ]:
            positions[visit] = reached = later[0]
    return positions
