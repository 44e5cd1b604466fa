"""Groups trips by the stop patterns and timings that they share, and finds which are loops."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from unbunch.gtfs.notes import Fault
from unbunch.gtfs.plausibility import doubts, misplaced_stop
from unbunch.gtfs.stops import stops_in
from unbunch.gtfs.table import Table
from unbunch.gtfs.trips import BLANK, ZERO, repair_times
from unbunch.network.checks import MAX_TIME_S
from unbunch.network.distances import distances_m
from unbunch.network.model import Frequency, Stop, Timing, Trip

NOT_SERVED = 1
"""The `pickup_type` or `drop_off_type` that means none. Stops on request count as served."""
APPROXIMATE = r"^0([.,]0+)?$"
"""The `timepoint` of a time that is not exact. GTFS takes a blank one as exact."""
LATEST_START_S = 48 * 3600
MAX_LOOP_LAYOVER_S = 120


class StopPattern(NamedTuple):
    """What the trips of one pattern have in common."""

    route_id: str
    direction_id: int | None
    stops: tuple[int, ...]
    pickup: tuple[bool, ...]
    drop_off: tuple[bool, ...]


@dataclass(frozen=True, slots=True)
class FeedSchedule:
    """Trips, and in order the things that they refer to by index."""

    trips: list[Trip]
    stops: list[Stop]
    stop_patterns: list[StopPattern]
    distances_m: list[tuple[float, ...]]
    timepoints: list[tuple[int, ...]]
    """By stop pattern: the positions with an exact time on at least half of its trips."""
    timings: list[Timing]
    service_ids: list[str]
    faults: dict[str, Fault]
    """By id, the trips that cannot be run as written. They are in nothing above."""


def build_schedule(
    trip_table: Table,
    stop_times: Table,
    stop_table: Table,
    frequencies: Mapping[str, tuple[Frequency, ...]],
    bus_routes: Collection[str],
) -> FeedSchedule:
    stops, notes = stops_in(stop_table), stop_times.notes
    stop_patterns: dict[StopPattern, int] = {}
    exact: defaultdict[int, Counter[tuple[bool, ...]]] = defaultdict(Counter)
    timings: dict[Timing, int] = {}
    service_ids: dict[str, int] = {}
    trips, faults = [], {}

    @cache
    def along_m(called: tuple[int, ...]) -> tuple[float, ...]:
        return distances_m([stops[stop] for stop in called])

    @cache
    def judge(called: tuple[int, ...], timing: Timing, bus: bool) -> Fault | list[tuple[str, int]]:
        if found := misplaced_stop([stops[stop] for stop in called], along_m(called), timing):
            return Fault(stop_table.name, stop_table.frame["row"][called[found[0]]], found[1])
        return list(doubts(along_m(called), timing, bus))

    for trip in _with_stop_times(trip_table, stop_times, stops).iter_rows(named=True):
        trip_id, called, rows = trip["trip_id"], tuple(trip["stop"]), trip["rows"]
        start_s, timing, repairs = _timing(trip, along_m(called))
        if isinstance(found := judge(called, timing, trip["route_id"] in bus_routes), Fault):
            faults[trip_id] = found
            continue
        if start_s + timing.departure_s[-1] > MAX_TIME_S:
            cause = f"trip_id {trip_id!r} would end after {MAX_TIME_S // 3600} hours"
            faults[trip_id] = Fault(stop_times.name, rows[-1], cause)
            continue
        for what, position in repairs:
            notes.add(what, stop_times.name, rows[position])
            trip["exact"][position] &= what not in (BLANK, ZERO)
        for what, position in found:
            name = f"{trip_id} at {stops[called[position]].id}"
            notes.add(what, stop_times.name, rows[position], names=[name])
        if start_s >= LATEST_START_S:
            what = f"trips kept that start after {LATEST_START_S // 3600}:00:00"
            notes.add(what, stop_times.name, rows[0], names=[trip_id])
        stop_pattern = StopPattern(
            trip["route_id"],
            trip["direction_id"],
            called,
            tuple(trip["pickup"]),
            tuple(trip["drop_off"]),
        )
        pattern = stop_patterns.setdefault(stop_pattern, len(stop_patterns))
        exact[pattern][tuple(trip["exact"])] += 1
        trips.append(
            Trip(
                id=trip_id,
                pattern=pattern,
                timing=timings.setdefault(timing, len(timings)),
                calendar=service_ids.setdefault(trip["service_id"], len(service_ids)),
                start_s=start_s,
                block_id=trip["block_id"],
                frequencies=frequencies.get(trip_id, ()),
            )
        )
    served = sorted({stop for each in stop_patterns for stop in each.stops})
    index = {stop: i for i, stop in enumerate(served)}
    return FeedSchedule(
        trips=trips,
        stops=[stops[stop] for stop in served],
        stop_patterns=[p._replace(stops=tuple(index[s] for s in p.stops)) for p in stop_patterns],
        distances_m=[along_m(each.stops) for each in stop_patterns],
        timepoints=[_mostly_exact(trips_by_marks) for trips_by_marks in exact.values()],
        timings=list(timings),
        service_ids=list(service_ids),
        faults=faults,
    )


def _mostly_exact(trips_by_marks: Counter[tuple[bool, ...]]) -> tuple[int, ...]:
    exact_trips = np.array(list(trips_by_marks.values())) @ np.array(list(trips_by_marks))
    return tuple(np.flatnonzero(2 * exact_trips >= trips_by_marks.total()).tolist())


def _with_stop_times(trip_table: Table, stop_times: Table, stops: Sequence[Stop]) -> pl.DataFrame:
    """One row a trip, with its stop times as lists in order."""
    index = {stop.id: i for i, stop in enumerate(stops)}
    by_trip = (
        stop_times.frame.select(
            "trip_id",
            "arrival_time",
            "departure_time",
            "stop_sequence",
            rows="row",
            stop=pl.col("stop_id").replace_strict(index, return_dtype=pl.Int32),
            pickup=pl.col("pickup_type").ne_missing(NOT_SERVED),
            drop_off=pl.col("drop_off_type").ne_missing(NOT_SERVED),
            exact=~pl.col("timepoint").str.contains(APPROXIMATE).fill_null(False),
        )
        .sort("stop_sequence")
        .group_by("trip_id")
        .agg(pl.all())
    )
    return trip_table.frame.join(by_trip, on="trip_id", maintain_order="left")


def _timing(
    trip: dict[str, Any], distance_m: Sequence[float]
) -> tuple[float, Timing, list[tuple[str, int]]]:
    """Its start, its times from then on, and what was repaired at which position."""
    repairs: list[tuple[str, int]] = []
    times_s = repair_times(
        trip["arrival_time"], trip["departure_time"], distance_m, lambda *at: repairs.append(at)
    )
    start_s = float(times_s[1])
    after_s = tuple(time_s - start_s for time_s in times_s)
    return start_s, Timing(after_s[::2], after_s[1::2], tuple(trip["stop_sequence"])), repairs


def find_loops(schedule: FeedSchedule) -> set[int]:
    """Patterns that end at their first stop, and run by frequency or mostly straight on."""
    stop_patterns = schedule.stop_patterns
    straight_on_lead: Counter[int] = Counter()
    blocks: defaultdict[tuple[str, int], list[Trip]] = defaultdict(list)
    for trip in schedule.trips:
        if trip.frequencies:
            straight_on_lead[trip.pattern] += 1
        elif trip.block_id is not None:
            blocks[trip.block_id, trip.calendar].append(trip)
    for block in blocks.values():
        for trip, following in pairwise(sorted(block, key=lambda trip: trip.start_s)):
            end_s = trip.start_s + schedule.timings[trip.timing].arrival_s[-1]
            stop_pattern, onward = stop_patterns[trip.pattern], stop_patterns[following.pattern]
            straight_on = (
                abs(following.start_s - end_s) <= MAX_LOOP_LAYOVER_S
                and onward.route_id == stop_pattern.route_id
                and onward.stops[0] == stop_pattern.stops[-1]
            )
            straight_on_lead[trip.pattern] += 1 if straight_on else -1
    return {
        pattern
        for pattern, lead in straight_on_lead.items()
        if lead > 0 and stop_patterns[pattern].stops[0] == stop_patterns[pattern].stops[-1]
    }
