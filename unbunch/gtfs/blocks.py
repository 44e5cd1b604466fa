"""Orders the trips of each vehicle block, to find where a bus goes on to a trip left out."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import polars as pl

from unbunch.gtfs.table import Table, among
from unbunch.network.calendar import share_a_date
from unbunch.network.model import Calendar, Trip


class BlockTrip(NamedTuple):
    start_s: float
    id: str
    service_id: str


def in_blocks_of(all_trips: Table, trips: Table) -> pl.DataFrame:
    """The rows of all trips that share a block with one of `trips`."""
    blocks = among("block_id", trips.frame["block_id"].drop_nulls().unique())
    rows = all_trips.frame.filter(blocks).drop_nulls(["trip_id", "service_id"])
    return rows.unique("trip_id", keep="first", maintain_order=True)


def read_starts(rows: pl.DataFrame, stop_times: Table) -> pl.DataFrame:
    """With `start_s`, from the whole feed's rows, unchecked: a time at fault is passed over."""
    columns = ["trip_id", "row", "arrival_time", "departure_time"]
    times = stop_times.frame.select(columns).join(rows, "trip_id", "semi")
    table = replace(stop_times, frame=times, key="row", faults={})
    table = table.seconds("arrival_time").seconds("departure_time")
    time_s = pl.coalesce("departure_time", "arrival_time")
    starts = table.frame.group_by("trip_id").agg(start_s=time_s.filter(time_s > 0).min())
    return rows.join(starts.drop_nulls(), "trip_id")


class Blocks:
    """The whole feed's trips, in the blocks that have an imported one."""

    def __init__(self, rows: pl.DataFrame, calendars: Mapping[str, Calendar]) -> None:
        self._trips: defaultdict[str, list[BlockTrip]] = defaultdict(list)
        self._places: dict[str, tuple[str, BlockTrip]] = {}
        ordered = rows.select("block_id", "start_s", "trip_id", "service_id").sort(pl.all())
        for block_id, start_s, trip_id, service_id in ordered.iter_rows():
            self._trips[block_id].append(trip := BlockTrip(float(start_s), trip_id, service_id))
            self._places[trip_id] = block_id, trip

        @cache
        def together(a: str, b: str) -> bool:
            known = a in calendars and b in calendars
            return not known or share_a_date(calendars[a], calendars[b])

        self._together = together

    def following(self, trip_id: str) -> Iterator[BlockTrip]:
        """The trips that its bus makes next, on one date or another."""
        if trip_id not in self._places:
            return
        block_id, trip = self._places[trip_id]
        block, seen = self._trips[block_id], set[str]()
        for at in range(bisect_right(block, trip), len(block)):
            later = block[at]
            if later.service_id not in seen and self._together(trip.service_id, later.service_id):
                seen.add(later.service_id)
                yield later
            if later.service_id == trip.service_id:
                return

    def with_left_out(self, trips: Sequence[Trip]) -> Iterator[Trip]:
        imported = {trip.id for trip in trips}
        for trip in trips:
            starts_s = (each.start_s for each in self.following(trip.id) if each.id not in imported)
            left_out_s = next(starts_s, None)
            yield trip if left_out_s is None else replace(trip, left_out_s=left_out_s)
