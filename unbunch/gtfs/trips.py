"""Reads `trips.txt` and `stop_times.txt` into trips that share stop patterns and timings.

It repairs times that are blank or run backwards, and tells loops from round trips that lay over.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from unbunch.gtfs.feed import Feed, Table, among
from unbunch.network.checks import MAX_PATTERN_STOPS, MAX_STOP_SEQUENCE
from unbunch.network.distances import distances_m
from unbunch.network.model import Frequency, Stop, Timing, Trip

NOT_SERVED = 1
"""The `pickup_type` or `drop_off_type` that means none. Stops on request count as served."""
APPROXIMATE = r"^0([.,]0+)?$"
"""The `timepoint` of a time that is not exact. GTFS takes a blank one as exact."""

DAY_S = 86_400
MAX_MIDNIGHT_STEP_S = 3 * 3600
"""A time that falls is read as the next day's if that puts it this soon after the one before."""
ASSUMED_SPEED_M_S = 5.0
"""Used only where a trip's first or last time is blank or at fault."""
BLANK = "blank times filled in by distance"
BACKWARDS = "times that run backwards replaced by interpolation"
MIDNIGHT = "times after midnight moved past 24:00"

MAX_LOOP_LAYOVER_S = 120


class StopPattern(NamedTuple):
    """What the trips of one pattern have in common."""

    route_id: str
    direction_id: int | None
    stops: tuple[int, ...]
    pickup: tuple[bool, ...]
    drop_off: tuple[bool, ...]


@dataclass(frozen=True, slots=True)
class Schedule:
    """Trips, and in order the things that they refer to by index."""

    trips: list[Trip]
    stop_patterns: list[StopPattern]
    distances_m: list[tuple[float, ...]]
    timepoints: list[tuple[int, ...]]
    """By stop pattern: the positions with an exact time on at least half of its trips."""
    timings: list[Timing]
    service_ids: list[str]


def read_trip_table(feed: Feed, all_route_ids: Iterable[str]) -> Table:
    columns = ["trip_id", "route_id", "service_id"]
    table = feed.table("trips.txt", columns, ["direction_id", "block_id"]).filled(*columns)
    table = table.refers("route_id", all_route_ids, "routes.txt")
    return table.integer("direction_id", 0, 1).unique("trip_id")


def read_stop_times(
    feed: Feed, all_trip_ids: Iterable[str], trip_ids: Iterable[str], stop_ids: Iterable[str]
) -> Table:
    """The rows of those `trip_ids` that have at least two."""
    table = feed.table(
        "stop_times.txt",
        ["trip_id", "arrival_time", "departure_time", "stop_id", "stop_sequence"],
        ["pickup_type", "drop_off_type", "timepoint", "start_pickup_drop_off_window"],
    )
    table = table.filled("trip_id").refers("trip_id", all_trip_ids, "trips.txt")
    table = table.keep(among("trip_id", trip_ids))
    on_demand = pl.col("start_pickup_drop_off_window").is_not_null().any().over("trip_id")
    table = table.leave_out(on_demand, "stop times of on-demand trips left out")
    table = table.filled("stop_id", "stop_sequence").refers("stop_id", stop_ids, "stops.txt")
    table = table.seconds("arrival_time").seconds("departure_time")
    table = table.integer("pickup_type", 0, 3).integer("drop_off_type", 0, 3)
    table = table.integer("stop_sequence", 0, MAX_STOP_SEQUENCE)
    table = table.unique("trip_id", "stop_sequence", ignoring=["timepoint"])

    stop_count = pl.len().over("trip_id")
    table.refuse(stop_count > MAX_PATTERN_STOPS, "trip_id", f"has over {MAX_PATTERN_STOPS:,} stops")
    table = table.keep(stop_count > 1)
    blank = pl.col("arrival_time").is_null() & pl.col("departure_time").is_null()
    return table.refuse(blank.all().over("trip_id"), "trip_id", "has no time at any stop")


def build_schedule(
    trip_table: Table,
    stop_times: Table,
    stops: Sequence[Stop],
    frequencies: Mapping[str, tuple[Frequency, ...]],
) -> Schedule:
    stop_patterns: dict[StopPattern, int] = {}
    distances: list[tuple[float, ...]] = []
    exact: defaultdict[int, Counter[tuple[bool, ...]]] = defaultdict(Counter)
    timings: dict[Timing, int] = {}
    service_ids: dict[str, int] = {}
    trips = []
    for trip in _with_stop_times(trip_table, stop_times, stops).iter_rows(named=True):
        stop_pattern = StopPattern(
            trip["route_id"],
            trip["direction_id"],
            tuple(trip["stop"]),
            tuple(trip["pickup"]),
            tuple(trip["drop_off"]),
        )
        pattern = stop_patterns.setdefault(stop_pattern, len(stop_patterns))
        if pattern == len(distances):
            distances.append(distances_m([stops[stop] for stop in stop_pattern.stops]))
        exact[pattern][tuple(trip["exact"])] += 1
        start_s, timing = _timing(trip, distances[pattern], stop_times)
        trips.append(
            Trip(
                id=trip["trip_id"],
                pattern=pattern,
                timing=timings.setdefault(timing, len(timings)),
                calendar=service_ids.setdefault(trip["service_id"], len(service_ids)),
                start_s=start_s,
                block_id=trip["block_id"],
                frequencies=frequencies.get(trip["trip_id"], ()),
            )
        )
    timepoints = [_mostly_exact(trips_by_marks) for trips_by_marks in exact.values()]
    return Schedule(
        trips, list(stop_patterns), distances, timepoints, list(timings), list(service_ids)
    )


def _mostly_exact(trips_by_marks: Counter[tuple[bool, ...]]) -> tuple[int, ...]:
    exact_trips = np.array(list(trips_by_marks.values())) @ np.array(list(trips_by_marks))
    return tuple(np.flatnonzero(2 * exact_trips >= trips_by_marks.total()).tolist())


def _with_stop_times(trip_table: Table, stop_times: Table, stops: Sequence[Stop]) -> pl.DataFrame:
    """One row a trip, with its stop times as lists in order."""
    index = {stop.id: i for i, stop in enumerate(stops)}
    timed = pl.col("arrival_time").is_not_null() | pl.col("departure_time").is_not_null()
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
            exact=timed & ~pl.col("timepoint").str.contains(APPROXIMATE).fill_null(False),
        )
        .sort("stop_sequence")
        .group_by("trip_id")
        .agg(pl.all())
    )
    return trip_table.frame.join(by_trip, on="trip_id", maintain_order="left")


def _timing(
    trip: dict[str, Any], distance_m: Sequence[float], stop_times: Table
) -> tuple[float, Timing]:
    def note(what: str, position: int) -> None:
        stop_times.notes.add(what, stop_times.name, trip["rows"][position])

    times_s = repair_times(trip["arrival_time"], trip["departure_time"], distance_m, note)
    start_s = float(times_s[1])
    after_s = tuple(time_s - start_s for time_s in times_s)
    return start_s, Timing(after_s[::2], after_s[1::2], tuple(trip["stop_sequence"]))


def repair_times(
    arrival_s: Sequence[int | None],
    departure_s: Sequence[int | None],
    distance_m: Sequence[float],
    note: Callable[[str, int], None],
) -> list[int]:
    """Arrival and departure at each stop in turn. At least one stop must have a time.

    `note` is called with what was repaired, and at which position.
    """
    both_s: list[Any] = [None] * (2 * len(distance_m))
    both_s[::2], both_s[1::2] = arrival_s, departure_s
    if None not in both_s and both_s == sorted(both_s):
        return both_s
    known: dict[int, int] = {}
    previous_s = 0
    for position, pair in enumerate(zip(arrival_s, departure_s, strict=True)):
        given = [time_s for time_s in pair if time_s is not None]
        if not given:
            note(BLANK, position)
            continue
        moved = False
        for slot, time_s in enumerate((given[0], given[-1]), 2 * position):
            if abs(time_s + DAY_S - previous_s) <= MAX_MIDNIGHT_STEP_S:
                time_s, moved = time_s + DAY_S, True
            known[slot] = previous_s = time_s
        if moved:
            note(MIDNIGHT, position)
    if any(after < before for before, after in pairwise(known.values())):
        kept = _longest_in_order(known)
        for position in sorted({slot // 2 for slot in known.keys() - kept.keys()}):
            note(BACKWARDS, position)
        known = kept
    if len(known) == 2 * len(distance_m):
        return list(known.values())
    return _interpolate(known, distance_m)


def _longest_in_order(known: dict[int, int]) -> dict[int, int]:
    """The most times that can stand together, so that one typo costs one time.

    The ends count a little more, as terminal times are the likeliest to be right.
    """
    slots = list(known)
    slots = [slots[0], *slots, slots[-1]]
    last_s: list[int] = []  # The lowest time that ends a chain of each length,
    last: list[int] = []  # and its index in `slots`.
    before: list[int] = []
    for i, slot in enumerate(slots):
        length = bisect_right(last_s, known[slot])
        before.append(last[length - 1] if length else -1)
        last_s[length : length + 1], last[length : length + 1] = [known[slot]], [i]
    chain, i = [], last[-1]
    while i >= 0:
        chain.append(slots[i])
        i = before[i]
    return {slot: known[slot] for slot in reversed(chain)}


def _interpolate(known: dict[int, int], distance_m: Sequence[float]) -> list[int]:
    along_m = [d for d in distance_m for _ in range(2)]
    slots = list(known)

    def beyond(end: int, slot: int) -> int:
        return max(0, known[end] + round((along_m[slot] - along_m[end]) / ASSUMED_SPEED_M_S))

    times_s = [beyond(slots[0], slot) for slot in range(slots[0])]
    for a, b in pairwise(slots):
        span_m, span_s = along_m[b] - along_m[a], known[b] - known[a]
        for slot in range(a, b):
            if span_m:
                share = (along_m[slot] - along_m[a]) / span_m
            else:
                share = (slot // 2 - a // 2) / max(b // 2 - a // 2, 1)
            times_s.append(known[a] + round(share * span_s))
    return times_s + [beyond(slots[-1], slot) for slot in range(slots[-1], len(along_m))]


def find_loops(schedule: Schedule) -> set[int]:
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
