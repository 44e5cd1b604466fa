"""Finds a trip for each run that names only its route: one that was added, or not logged on.

Each pairing of a run with a trip has a cost, which is about the negative log of its likelihood,
and the runs take the trips that cost least in all. If each took its nearest, a late bus would take
the next trip and push the later buses along, and its own trip would pass for a missed one.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from datetime import date
from heapq import nlargest
from math import log1p
from operator import attrgetter, itemgetter
from statistics import median
from typing import NamedTuple, TypeVar

import polars as pl

from unbunch.control.schedule import Schedule, ScheduledRun
from unbunch.network.model import Network, Timing
from unbunch.visits.misfit import FARTHEST_S
from unbunch.visits.notes import UNNAMED, Notes

LATE_S, EARLY_S = 180.0, 75.0
"""How far buses usually start from their time, on each side."""
FREEDOM = 3
"""Of Student's t. The few buses that start very late cause much of the excess wait."""
EXTRA_COST = 12.0
"""Of a run that the timetable lacks."""
UNSEEN_STOP_COST, CUT_SHORT_COST = 0.7, 4.0
"""For each stop of a pattern that is beyond the run's records, and the most for all of them."""
SWAP_COST = 6.0
"""Of a run on another block than its vehicle's."""
LEAST_BID = 0.02
TIMES_USED = 3
"""A run's first visits say how late it would be on a trip, since later ones are delayed anyway."""

Item = TypeVar("Item", bound=Hashable)


class _Option(NamedTuple):
    cost: float
    started_s: float
    scheduled: ScheduledRun


def name_runs(visits: pl.DataFrame, network: Network, notes: Notes) -> pl.DataFrame:
    """A run takes a near trip that no other has. With none free, it is an extra run."""
    trips = network.trips
    on_a_route = pl.col("route_id").is_in([route.id for route in network.routes]).fill_null(False)
    named = pl.col("trip_id").is_in([trip.id for trip in trips]).fill_null(False)
    # A few scheduled trips that the feed lacks were added to it. Many show a wrong feed.
    added = named.filter(on_a_route).mean() > 0.5
    nameless = pl.col("trip_id").is_null() | (pl.col("trip_id") == pl.col("run_id")) | added
    unnamed = on_a_route & ~named & nameless
    key = ["service_date", "run_id"]
    runs = (
        visits.filter(unnamed)
        .with_columns(time=pl.coalesce("departure", "arrival"))
        .drop_nulls(["time", "stop_id"])
        .group_by(key, maintain_order=True)
        .agg(pl.col("route_id", "direction_id", "vehicle_id").first(), "stop_id", "time")
    )
    if runs.is_empty():
        return visits
    schedule = Schedule(network)
    known = runs.select("route_id", "direction_id", "stop_id", "time")
    options = [
        sorted(_options(schedule, *run), key=attrgetter("cost")) for run in known.iter_rows()
    ]
    recorded = set(visits.select("service_date", "trip_id").unique().rows())
    gains = [
        {
            option.scheduled: EXTRA_COST - option.cost
            for option in own
            if (trip := trips[option.scheduled.trip]).frequencies
            or (option.scheduled.day.date, trip.id) not in recorded
        }
        for own in options
    ]
    gains = _with_blocks(gains, runs["vehicle_id"].to_list(), network)
    found: list[tuple[date, str, float | None] | None] = [None] * len(runs)
    for run, (own, taken) in enumerate(zip(options, _auction(gains), strict=True)):
        if own:
            scheduled = taken or own[0].scheduled
            day, trip = scheduled.day, trips[scheduled.trip]
            start_s = (taken.start_s if taken else round(own[0].started_s)) - day.origin_s
            found[run] = day.date, trip.id, start_s if trip.frequencies or not taken else None
    if not all(trips[own[0].scheduled.trip].frequencies for own in options if own):
        notes.remark(
            "Some runs name only a route. Each was given a near trip that no other bus ran, or "
            "else taken as an extra run, so lateness and missed trips are guesses."
        )
        no_bus = runs["vehicle_id"].fill_null(runs["run_id"]) == runs["run_id"]
        if 2 * no_bus.sum() > visits.n_unique(key):
            notes.remark(UNNAMED)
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


def _with_blocks(
    gains: list[dict[ScheduledRun, float]], vehicles: Sequence[str | None], network: Network
) -> list[dict[ScheduledRun, float]]:
    """Gives each vehicle the block that suits its day's runs, and makes those trips worth more."""

    def block(run: ScheduledRun) -> tuple[date, str | None]:
        return run.day.date, network.trips[run.trip].block_id

    buses = [
        (vehicle or run, max(own, key=own.__getitem__).day.date if own else None)
        for run, (vehicle, own) in enumerate(zip(vehicles, gains, strict=True))
    ]
    suited: defaultdict[object, defaultdict[object, float]] = defaultdict(
        lambda: defaultdict(float)
    )
    runs = Counter(buses)
    for bus, own in zip(buses, gains, strict=True):
        if runs[bus] > 1 and own:
            elsewhere = max(own.values()) - SWAP_COST
            for name, gain in {
                block(run): own[run] for run in sorted(own, key=own.__getitem__)
            }.items():
                if name[1] is not None:
                    suited[bus][name] += max(gain - elsewhere, 0.0)
    blocks = dict(zip(suited, _auction(list(suited.values())), strict=True))
    return [
        {run: gain + SWAP_COST * (block(run) == blocks.get(bus)) for run, gain in own.items()}
        for bus, own in zip(buses, gains, strict=True)
    ]


def _auction(gains: Sequence[Mapping[Item, float]]) -> list[Item | None]:
    """Gives each bidder an item or none, for the most gain in all: Bertsekas's auction."""
    taken: list[Item | None] = [None] * len(gains)
    prices: defaultdict[Item, float] = defaultdict(float)
    holders: dict[Item, int] = {}
    bidders = list(range(len(gains)))
    while bidders:
        bidder = bidders.pop()
        offers = [(gain - prices[item], item) for item, gain in gains[bidder].items()]
        (best, item), (second, _) = nlargest(2, [(0.0, None)] * 2 + offers, key=itemgetter(0))
        taken[bidder] = item
        if item is not None:
            prices[item] += best - second + LEAST_BID
            if item in holders:
                bidders.append(holders[item])
            holders[item] = bidder
    return taken


def _options(
    schedule: Schedule,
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
        spanned = max(positions.values()) - min(positions.values()) + 1
        unseen = len(schedule.network.patterns[pattern].stops) - spanned
        misfit = min(UNSEEN_STOP_COST * unseen, CUT_SHORT_COST)
        seen = [(position, times_s[visit]) for visit, position in positions.items()][:TIMES_USED]
        about_s = _started_s(schedule.timing(schedule.pattern_trips[pattern][0]), seen)
        span = about_s - FARTHEST_S, about_s + FARTHEST_S
        for day in map(schedule.service_day, schedule.dates_starting(*span)):
            for scheduled in day.starting(day.plan.by_pattern.get(pattern, []), *span):
                timing = day.plan.timetable.timing[scheduled.run]
                started_s = _started_s(timing, seen)
                late_s = started_s - scheduled.start_s
                spreads = max(late_s / LATE_S, -late_s / EARLY_S)
                cost = (FREEDOM + 1) / 2 * log1p(spreads**2 / FREEDOM)
                yield _Option(cost + misfit, started_s, scheduled)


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
