"""Fits each pattern's riders to the counts: how many, from where and to where; and how many fit."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from training.visit_calibration.matching import RecordedDay, joined
from training.visit_calibration.means import shrunk_means, shrunk_ratios
from unbunch.arrays import Floats
from unbunch.core.network_index import NetworkIndex
from unbunch.network.demand import HOURS, journey_shares, possible_rides, riders_per_trip
from unbunch.network.layout import NO_PLATFORM
from unbunch.network.model import Network, Pattern, Route
from unbunch.scenarios.scenario import prepare_scenario

COUNTED_TRIPS = 3
"""A line with fewer trips' worth of counts keeps the demand that it had."""
BALANCING_STEPS = 100
MOST_MISSED = 0.1
"""With no counts to tell, more absent trips than this are put down to gaps in the recording."""
MAX_LOAD = 300
"""More than any bus holds."""
FULLEST_TRIPS, FULLEST_SHARE = 3, 0.02
"""A load is believed once this many trips, and this share of them, have reached it."""
NEARLY_FULL, FULL_TRIPS, FULL_SHARE, SMALLEST_BUS = 0.97, 10, 0.15, 20
"""Buses are full at that load if this many trips, and this share, come so near it."""


def fit_ridership(
    network_index: NetworkIndex, days: Sequence[RecordedDay], missed: float
) -> tuple[Pattern, ...]:
    """The patterns of a line lend each other records. `missed` trips' riders took other buses."""
    network, layout, tables = (
        network_index.network,
        network_index.layout,
        [d.scenario.timetable for d in days],
    )
    pattern_stop = np.concatenate([table.pattern_stop for table in tables])
    start_s = np.concatenate([table.start_s[table.run] for table in tables])
    hour, pattern = np.minimum(start_s // 3600, HOURS - 1).astype(int), layout.pattern[pattern_stop]
    boardings, line = joined(days, "boardings") * (1 - missed), layout.line[pattern]
    place = layout.line[layout.pattern] * len(network.stops) + layout.stop
    _, place = np.unique(place, return_inverse=True)

    def by_pattern_stop(counts: Floats) -> Floats:
        pooled = shrunk_means(place[pattern_stop], counts, np.zeros(place.max() + 1), 1e-9)
        return shrunk_means(pattern_stop, counts, pooled[place])

    on, off = by_pattern_stop(boardings), by_pattern_stop(joined(days, "alightings"))
    # Hours with no counts keep the shape of the day that was assumed.
    assumed = np.array(
        [
            [riders_per_trip(p.demand, 3600 * h) or 1.0 for h in range(HOURS)]
            for p in network.patterns
        ]
    )
    expected = on[pattern_stop] * assumed[pattern, hour]
    level = shrunk_ratios(pattern, boardings, expected, 1 / assumed.max(axis=1))
    expected *= level[pattern]
    hourly = shrunk_ratios(
        line * HOURS + hour, boardings, expected, np.ones(len(layout.lines) * HOURS)
    )
    records = np.bincount(line, ~np.isnan(boardings), len(layout.lines))

    patterns = []
    for index, old in enumerate(network.patterns):
        own, rides = layout.pattern == index, possible_rides(old)
        boarding = on[own] * rides.max(axis=1)
        if records[layout.line[index]] < COUNTED_TRIPS * len(old.stops) or not boarding.any():
            patterns.append(old)
            continue
        riders = on[own].sum() * level[index] * assumed[index]
        riders *= hourly.reshape(-1, HOURS)[layout.line[index]]
        demand = replace(
            old.demand,
            riders_per_trip=tuple(riders.round(2).tolist()),
            boarding=tuple(boarding.round(3).tolist()),
            source="counted",
        )
        patterns.append(with_destinations(replace(old, demand=demand), off[own]))
    return tuple(patterns)


def with_destinations(pattern: Pattern, alightings: Floats) -> Pattern:
    """Each stop's pull is scaled until it draws its counted share: proportional fitting."""
    usable = possible_rides(pattern).max(axis=0)
    if not (alightings * usable).any():
        return pattern
    wanted = (alightings + 1e-3 * alightings.mean()) * usable
    wanted, pull = wanted / wanted.sum(), usable
    for _ in range(BALANCING_STEPS):
        alighting = tuple(float(f"{each:.4g}") for each in pull)
        pattern = replace(pattern, demand=replace(pattern.demand, alighting=alighting))
        pull = pull * wanted / np.maximum(journey_shares(pattern).sum(axis=0), 1e-12)
        pull = np.maximum(pull / pull.max(), 1e-9) * usable
    return pattern


def with_stop_averages(network: Network, averages: pl.DataFrame) -> Network:
    """`averages` are those of `Records`. The day keeps its assumed shape by hour."""
    patterns, timetable = list(network.patterns), prepare_scenario(network).timetable
    for (index,), own in averages.sort("position").partition_by("pattern", as_dict=True).items():
        old, on = patterns[index], own["boardings"].to_numpy()
        if not len(assumed := timetable.riders[timetable.pattern == index]):
            continue
        by_hour = np.array(old.demand.riders_per_trip)
        shape = by_hour / assumed.mean() if assumed.any() else np.ones_like(by_hour)
        demand = replace(
            old.demand,
            riders_per_trip=tuple((on.sum() * shape).round(2).tolist()),
            boarding=tuple((on * possible_rides(old).max(axis=1)).round(3).tolist()),
            source="counted",
        )
        off = own["alightings"].fill_null(0).to_numpy()
        patterns[index] = with_destinations(replace(old, demand=demand), off)
    return replace(network, patterns=tuple(patterns))


def fit_capacities(network: Network, days: Sequence[RecordedDay]) -> tuple[Route, ...]:
    """A capacity rises to the highest load that is believed, and falls to it if buses fill up."""
    tables = [day.scenario.timetable for day in days]
    peak = np.concatenate(
        [np.fmax.reduceat(d.load, t.first_visit[:-1]) for d, t in zip(days, tables, strict=True)]
    )
    route = np.array([p.route for p in network.patterns])[np.hstack([t.pattern for t in tables])]
    routes = list(network.routes)
    for index, old in enumerate(network.routes):
        peaks = np.sort(peak[(route == index) & (peak > 0) & (peak <= MAX_LOAD)])
        if len(peaks) < FULLEST_TRIPS:
            continue
        highest = round(peaks[-max(FULLEST_TRIPS, math.ceil(FULLEST_SHARE * len(peaks)))])
        full = np.sum(peaks >= NEARLY_FULL * highest) >= max(FULL_TRIPS, FULL_SHARE * len(peaks))
        if highest > old.capacity or (full and highest >= SMALLEST_BUS):
            routes[index] = replace(old, capacity=highest)
    return tuple(routes)


def missed_share(days: Sequence[RecordedDay]) -> float:
    """Of trips. One with no record counts as missed, as far as the next bus took its riders."""
    absent = sum(int(day.absent.sum()) for day in days)
    unrecorded = absent / (absent + sum(int(day.has_record.sum()) for day in days))
    gaps_s, lost_s = [], []
    for day in days:
        timetable = day.scenario.timetable
        platform = day.scenario.network_index.layout.platform[timetable.pattern_stop]
        order = np.lexsort((timetable.departure_s, platform))
        leader_absent = day.absent[timetable.run[order[:-1]]] & (np.diff(platform[order]) == 0)
        lost_s.append(np.zeros(len(order)))
        lost_s[-1][order[1:]] = timetable.forward_target_s[order[:-1]] * leader_absent
        gaps_s.append(np.where(platform == NO_PLATFORM, np.nan, timetable.forward_target_s))
    pattern_stop = np.concatenate([day.scenario.timetable.pattern_stop for day in days])
    gap_s, extra_s, boardings = (
        np.concatenate(gaps_s),
        np.concatenate(lost_s),
        joined(days, "boardings"),
    )
    counted = ~np.isnan(boardings + gap_s)
    usual, after = counted & (extra_s == 0), counted & (extra_s > 0)
    riders, waited_s = (
        np.bincount(pattern_stop[usual], w[usual], pattern_stop.max() + 1)
        for w in (boardings, gap_s)
    )
    rate = (riders / np.maximum(waited_s, 1.0))[pattern_stop[after]]
    if not (stranded := rate @ extra_s[after]):
        assumed = days[0].scenario.network.operations.missed_trip_share
        return unrecorded if unrecorded <= MOST_MISSED else assumed
    surplus = boardings[after].sum() - rate @ gap_s[after]
    return unrecorded * float(np.clip(surplus / stranded, 0.0, 1.0))
