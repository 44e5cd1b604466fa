"""Reads `trips.txt`, `stop_times.txt` and `frequencies.txt`, and repairs a trip's times."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

import polars as pl

from unbunch.delimited import refuse
from unbunch.gtfs.feed import Feed
from unbunch.gtfs.notes import Fault
from unbunch.gtfs.routes import Routes
from unbunch.gtfs.table import Table, among
from unbunch.network.checks import (
    MAX_PATTERN_STOPS,
    MAX_RUNS,
    MAX_STOP_SEQUENCE,
    MAX_TIME_S,
    MIN_HEADWAY_S,
)
from unbunch.network.model import Frequency

DAY_S = 86_400
MAX_MIDNIGHT_STEP_S = 3 * 3600
"""A time that falls is read as the next day's if that puts it this soon after the one before."""
NEAR_MIDNIGHT_S = 3600
"""00:00:00 is a true time only where the times beside it are this close."""
ONE_MINUTE_M = 1500.0
"""Stops further apart than this cannot both be served at 00:00."""
ASSUMED_SPEED_M_S = 5.0
"""Used only where a trip's first or last time is blank or at fault."""
SHORT_HEADWAY_S = 60
BLANK = "blank times filled in by distance"
ZERO = "times of 00:00:00 taken as blank, and filled in by distance"
LONE_ZERO = "times of 00:00:00 replaced by the other time at the stop"
BACKWARDS = "times that run backwards replaced by interpolation"
MIDNIGHT = "times after midnight moved past 24:00"

_ON_DEMAND = [
    "start_pickup_drop_off_window",
    "end_pickup_drop_off_window",
    "location_id",
    "location_group_id",
]


def read_trip_table(feed: Feed) -> Table:
    required = ["trip_id", "route_id", "service_id"]
    return feed.table("trips.txt", "trip_id", required, ["direction_id", "block_id"])


def chosen_trips(table: Table, routes: Routes) -> Table:
    """Those of the routes being imported. A trip of no known route is one, if all routes are."""
    chosen = among("route_id", [*routes.chosen, *routes.faults])
    unknown = ~among("route_id", routes.all_ids).fill_null(False)
    if not routes.all_wanted:
        table = table.leave_out(unknown, "trips of no known route left out", "trip_id")
    elsewhere = among("trip_id", table.frame.filter(~chosen & ~unknown)["trip_id"].drop_nulls())
    table = table.keep(chosen | unknown)
    table.note(elsewhere, "trips whose id is also on a route that is not imported", "trip_id")
    ids = ["trip_id", "route_id", "service_id"]
    table = table.readable(*ids, "block_id").filled(*ids).inherit("route_id", routes.faults)
    table = table.refers("route_id", routes.all_ids, "routes.txt")
    return table.integer("direction_id", 0, 1).unique("trip_id")


def of_known_trips(table: Table, all_trip_ids: Iterable[str], all_wanted: bool) -> Table:
    """A row of no known trip is a fault in what is imported only if all routes are."""
    unknown = ~among("trip_id", all_trip_ids).fill_null(False)
    if all_wanted and table.notes.strict:
        refuse(table.frame, pl.col("trip_id").is_null(), table.name, "trip_id", "is blank")
        refuse(table.frame, unknown, table.name, "trip_id", "is not in trips.txt")
    return table.leave_out(unknown, "rows whose trip_id is not in trips.txt left out", "trip_id")


def read_stop_time_table(feed: Feed) -> Table:
    required = ["trip_id", "arrival_time", "departure_time", "stop_id", "stop_sequence"]
    optional = ["pickup_type", "drop_off_type", "timepoint", *_ON_DEMAND]
    return feed.table("stop_times.txt", "trip_id", required, optional)


def timetabled_stops(table: Table, stop_ids: Iterable[str], faults: Mapping[str, Fault]) -> Table:
    """The rows of trips that have at least two fixed stops. `faults` are those of stops."""
    blank = pl.col("arrival_time").is_null() & pl.col("departure_time").is_null()
    on_demand = pl.any_horizontal(pl.col(_ON_DEMAND).is_not_null())
    table = table.readable("stop_id").leave_out(
        on_demand & (blank | pl.col("stop_id").is_null()), "on-demand stop times left out"
    )
    table = table.dropping(*_ON_DEMAND).filled("stop_id", "stop_sequence")
    table = table.inherit("stop_id", faults).refers("stop_id", stop_ids, "stops.txt")
    table = table.seconds("arrival_time").seconds("departure_time")
    table = table.integer("pickup_type", 0, 3).integer("drop_off_type", 0, 3)
    table = table.integer("stop_sequence", 0, MAX_STOP_SEQUENCE)
    table = table.unique("trip_id", "stop_sequence", ignoring=["timepoint"])

    stop_count, too_many = pl.len().over("trip_id"), f"has over {MAX_PATTERN_STOPS:,} stops"
    table = table.reject(stop_count > MAX_PATTERN_STOPS, "trip_id", too_many).keep(stop_count > 1)
    latest_s = pl.max_horizontal("arrival_time", "departure_time").max().over("trip_id")
    table = table.reject(latest_s.is_null(), "trip_id", "has no time at any stop")
    return table.reject(latest_s == 0, "trip_id", "has no time but 00:00:00 at any stop")


def read_frequency_table(feed: Feed) -> Table:
    required = ["trip_id", "start_time", "end_time", "headway_secs"]
    return feed.optional_table("frequencies.txt", "trip_id", required, ["exact_times"])


def frequency_windows(table: Table) -> tuple[dict[str, tuple[Frequency, ...]], Mapping[str, Fault]]:
    """By trip, its windows in order and never overlapping; and the trips at fault."""
    columns = ["trip_id", "start_time", "end_time", "headway_secs"]
    table = table.readable().filled(*columns)
    table = table.seconds("start_time").seconds("end_time").integer("exact_times", 0, 1)
    table = table.integer("headway_secs", MIN_HEADWAY_S, MAX_TIME_S).unique("trip_id", "start_time")
    start_s, end_s, headway = pl.col("start_time"), pl.col("end_time"), pl.col("headway_secs")
    backwards = "ends before it starts; write 1 am as 25:00:00"
    table = table.reject(end_s < start_s, "trip_id", backwards)
    table = table.leave_out(end_s == start_s, "frequency windows of no length left out", "trip_id")
    table.note(
        headway < SHORT_HEADWAY_S,
        "headways under a minute kept; headway_secs may be in minutes",
        "trip_id",
    )
    too_many = ((end_s - start_s) / headway).ceil().cum_sum() > MAX_RUNS
    cause = f"takes the feed past the limit of {MAX_RUNS:,} runs"
    refuse(table.frame, too_many, table.name, "trip_id", cause)

    ordered = table.frame.sort("start_time").select(
        *columns, "exact_times", "row", next=start_s.shift(-1).over("trip_id")
    )
    windows: dict[str, list[Frequency]] = {}
    for trip_id, start, end, headway_s, exact, row, next_start in ordered.iter_rows():
        if next_start is not None and next_start < end:
            table.notes.add("overlapping frequency windows cut short", table.name, row)
            end = next_start
        window = Frequency(float(start), float(end), float(headway_s), bool(exact))
        windows.setdefault(trip_id, []).append(window)
    return {trip_id: tuple(found) for trip_id, found in windows.items()}, table.faults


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
    zeros = _zeros_for_blanks(both_s, distance_m) if 0 in both_s else set()
    for slot in zeros:
        both_s[slot] = None
    if None not in both_s and both_s == sorted(both_s):
        return both_s
    known: dict[int, int] = {}
    previous_s = 0
    for position, pair in enumerate(zip(both_s[::2], both_s[1::2], strict=True)):
        given = [time_s for time_s in pair if time_s is not None]
        zero = 2 * position in zeros or 2 * position + 1 in zeros
        if not given:
            note(ZERO if zero else BLANK, position)
            continue
        if zero:
            note(LONE_ZERO, position)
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


def _zeros_for_blanks(times_s: Sequence[int | None], distance_m: Sequence[float]) -> set[int]:
    """The indexes of the times of 00:00:00 at which the trip cannot be passing midnight."""
    given = [(slot, time_s) for slot, time_s in enumerate(times_s) if time_s is not None]
    runs = [list(run) for _, run in groupby(given, key=lambda each: each[1] == 0)]
    blanks: set[int] = set()
    for i, run in enumerate(runs):
        if run[0][1] or len(runs) == 1:
            continue
        slots = [slot for slot, _ in run]
        fits = (i == 0 or DAY_S - NEAR_MIDNIGHT_S <= runs[i - 1][-1][1] <= DAY_S) and (
            run is runs[-1] or runs[i + 1][0][1] <= NEAR_MIDNIGHT_S
        )
        if not fits:
            blanks.update(slots)
        elif distance_m[slots[-1] // 2] - distance_m[slots[0] // 2] > ONE_MINUTE_M:
            blanks.update(slot for slot in slots if slot > 1)  # A trip may start at midnight.
    return blanks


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
