"""Reads `frequencies.txt`."""

from collections.abc import Iterable

import polars as pl

from unbunch.gtfs.feed import Feed
from unbunch.gtfs.table import among
from unbunch.network.checks import MAX_RUNS, MAX_TIME_S, MIN_HEADWAY_S
from unbunch.network.model import Frequency


def read_frequencies(
    feed: Feed, all_trip_ids: Iterable[str], trip_ids: Iterable[str]
) -> dict[str, tuple[Frequency, ...]]:
    """The windows of those `trip_ids` that have any, in order and never overlapping."""
    columns = ["trip_id", "start_time", "end_time", "headway_secs"]
    table = feed.optional_table("frequencies.txt", columns, ["exact_times"]).filled(*columns)
    table = table.refers("trip_id", all_trip_ids, "trips.txt").keep(among("trip_id", trip_ids))
    table = table.seconds("start_time").seconds("end_time").integer("exact_times", 0, 1)
    table = table.integer("headway_secs", MIN_HEADWAY_S, MAX_TIME_S).unique("trip_id", "start_time")
    start_s, end_s = pl.col("start_time"), pl.col("end_time")
    table.refuse(end_s < start_s, "trip_id", "ends before it starts; write 1 am as 25:00:00")
    table = table.leave_out(end_s == start_s, "frequency windows of no length left out")
    runs = ((end_s - start_s) / pl.col("headway_secs")).ceil().cum_sum()
    table.refuse(runs > MAX_RUNS, "trip_id", f"takes the feed past the limit of {MAX_RUNS:,} runs")

    next_start_s = start_s.shift(-1).over("trip_id")
    ordered = table.frame.sort("start_time").select(
        *columns, "exact_times", "row", next=next_start_s
    )
    windows: dict[str, list[Frequency]] = {}
    for trip_id, start, end, headway_s, exact, row, next_start in ordered.iter_rows():
        if next_start is not None and next_start < end:
            feed.notes.add("overlapping frequency windows cut short", table.name, row)
            end = next_start
        window = Frequency(float(start), float(end), float(headway_s), bool(exact))
        windows.setdefault(trip_id, []).append(window)
    return {trip_id: tuple(found) for trip_id, found in windows.items()}
