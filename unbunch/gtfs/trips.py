"""Reads `trips.txt` and `stop_times.txt` into trips that share stop patterns and timings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from unbunch.gtfs.feed import Feed
from unbunch.gtfs.stops import distances_m
from unbunch.gtfs.table import Table, among
from unbunch.gtfs.times import repair_times
from unbunch.network.checks import MAX_PATTERN_STOPS, MAX_STOP_SEQUENCE
from unbunch.network.model import Frequency, Stop, Timing, Trip

NOT_SERVED = 1
"""The `pickup_type` or `drop_off_type` that means none. Stops on request count as served."""


class Course(NamedTuple):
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
    courses: list[Course]
    distances_m: list[tuple[float, ...]]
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
    """The calls of those `trip_ids` that make at least two."""
    table = feed.table(
        "stop_times.txt",
        ["trip_id", "arrival_time", "departure_time", "stop_id", "stop_sequence"],
        ["pickup_type", "drop_off_type", "start_pickup_drop_off_window"],
    )
    table = table.filled("trip_id").refers("trip_id", all_trip_ids, "trips.txt")
    table = table.keep(among("trip_id", trip_ids))
    on_demand = pl.col("start_pickup_drop_off_window").is_not_null().any().over("trip_id")
    table = table.leave_out(on_demand, "stop times of on-demand trips left out")
    table = table.filled("stop_id", "stop_sequence").refers("stop_id", stop_ids, "stops.txt")
    table = table.seconds("arrival_time").seconds("departure_time")
    table = table.integer("pickup_type", 0, 3).integer("drop_off_type", 0, 3)
    table = table.integer("stop_sequence", 0, MAX_STOP_SEQUENCE).unique("trip_id", "stop_sequence")

    calls = pl.len().over("trip_id")
    table.refuse(calls > MAX_PATTERN_STOPS, "trip_id", f"has over {MAX_PATTERN_STOPS:,} stops")
    table = table.keep(calls > 1)
    blank = pl.col("arrival_time").is_null() & pl.col("departure_time").is_null()
    return table.refuse(blank.all().over("trip_id"), "trip_id", "has no time at any stop")


def build_schedule(
    trip_table: Table,
    stop_times: Table,
    stops: Sequence[Stop],
    frequencies: Mapping[str, tuple[Frequency, ...]],
) -> Schedule:
    courses: dict[Course, int] = {}
    distances: list[tuple[float, ...]] = []
    timings: dict[Timing, int] = {}
    service_ids: dict[str, int] = {}
    trips = []
    for trip in _with_calls(trip_table, stop_times, stops).iter_rows(named=True):
        course = Course(
            trip["route_id"],
            trip["direction_id"],
            tuple(trip["stop"]),
            tuple(trip["pickup"]),
            tuple(trip["drop_off"]),
        )
        pattern = courses.setdefault(course, len(courses))
        if pattern == len(distances):
            distances.append(distances_m([stops[stop] for stop in course.stops]))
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
    return Schedule(trips, list(courses), distances, list(timings), list(service_ids))


def _with_calls(trip_table: Table, stop_times: Table, stops: Sequence[Stop]) -> pl.DataFrame:
    """One row a trip, with its calls as lists in order."""
    index = {stop.id: i for i, stop in enumerate(stops)}
    calls = (
        stop_times.frame.select(
            "trip_id",
            "arrival_time",
            "departure_time",
            "stop_sequence",
            rows="row",
            stop=pl.col("stop_id").replace_strict(index, return_dtype=pl.Int32),
            pickup=pl.col("pickup_type").ne_missing(NOT_SERVED),
            drop_off=pl.col("drop_off_type").ne_missing(NOT_SERVED),
        )
        .sort("stop_sequence")
        .group_by("trip_id")
        .agg(pl.all())
    )
    return trip_table.frame.join(calls, on="trip_id", maintain_order="left")


def _timing(
    trip: dict[str, Any], distance_m: Sequence[float], stop_times: Table
) -> tuple[float, Timing]:
    def note(what: str, position: int) -> None:
        stop_times.notes.add(what, stop_times.name, trip["rows"][position])

    times_s = repair_times(trip["arrival_time"], trip["departure_time"], distance_m, note)
    start_s = float(times_s[1])
    after_s = tuple(time_s - start_s for time_s in times_s)
    return start_s, Timing(after_s[::2], after_s[1::2], tuple(trip["stop_sequence"]))
