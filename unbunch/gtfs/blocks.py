"""Orders the trips of each vehicle block, to find where a bus goes on to a trip left out."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import polars as pl

from unbunch.gtfs.schedule import FeedSchedule
from unbunch.gtfs.table import Table, among
from unbunch.network.calendar import share_a_date
from unbunch.network.model import Calendar, Trip


class BlockTrip(NamedTuple):
    start_s: float
    id: str
    service_id: str
    end_s: float


def in_blocks_of(all_trips: Table, trips: Table) -> pl.DataFrame:
    """The rows of all trips that share a block with one of `trips`."""
    blocks = among("block_id", trips.frame["block_id"].drop_nulls().unique())
    rows = all_trips.frame.filter(blocks).drop_nulls(["trip_id", "service_id"])
    return rows.unique("trip_id", keep="first", maintain_order=True)


def block_times(rows: pl.DataFrame, stop_times: Table, schedule: FeedSchedule) -> pl.DataFrame:
    """`rows` with `start_s` and `end_s`. `stop_times` are the whole feed's, as text.

    They are read only for the trips that `schedule` lacks, and a time at fault is passed over.
    """
    ends_s = [timing.arrival_s[-1] for timing in schedule.timings]
    imported = pl.DataFrame(
        [(trip.id, trip.start_s, trip.start_s + ends_s[trip.timing]) for trip in schedule.trips],
        {"trip_id": pl.String, "start_s": pl.Float64, "end_s": pl.Float64},
        orient="row",
    )
    times = stop_times.frame.join(rows.join(imported, "trip_id", "anti"), "trip_id", "semi")
    table = replace(stop_times, frame=times, key="row", faults={})
    table = table.seconds("arrival_time").seconds("departure_time")
    time_s = pl.coalesce("departure_time", "arrival_time")
    others = table.frame.group_by("trip_id").agg(
        start_s=time_s.filter(time_s > 0).min(), end_s=pl.coalesce("arrival_time", time_s).max()
    )
    return rows.join(pl.concat([imported, others.drop_nulls()], how="vertical_relaxed"), "trip_id")


class FeedBlocks:
    """The whole feed's trips, in the blocks that have an imported one."""

    def __init__(self, rows: pl.DataFrame, calendars: Mapping[str, Calendar]) -> None:
        self._trips: defaultdict[str, list[BlockTrip]] = defaultdict(list)
        self._places: dict[str, tuple[list[BlockTrip], int]] = {}
        for block_id, start_s, trip_id, service_id, end_s in (
            rows.select("block_id", "start_s", "trip_id", "service_id", "end_s")
            .sort(pl.all())
            .iter_rows()
        ):
            block = self._trips[block_id]
            self._places[trip_id] = block, len(block)
            block.append(BlockTrip(start_s, trip_id, service_id, end_s))

        @cache
        def together(a: str, b: str) -> bool:
            known = a in calendars and b in calendars
            return not known or share_a_date(calendars[a], calendars[b])

        self._together = together

    def beside(self, trip_id: str, step: int) -> Iterator[BlockTrip]:
        """The trips that its bus makes next (1) or just before (-1), on one date or another."""
        if trip_id not in self._places:
            return
        (block, own), seen = self._places[trip_id], set[str]()
        service_id = block[own].service_id
        for at in range(own + step, len(block) if step > 0 else -1, step):
            other = block[at]
            if other.service_id not in seen and self._together(service_id, other.service_id):
                seen.add(other.service_id)
                yield other
            if other.service_id == service_id:
                return

    def with_left_out(self, trips: Sequence[Trip]) -> Iterator[Trip]:
        left_out = self._places.keys() - {trip.id for trip in trips}
        for trip in trips:
            before, after = (
                (
                    next((each for each in self.beside(trip.id, step) if each.id in left_out), None)
                    for step in (-1, 1)
                )
                if left_out
                else (None, None)
            )
            if before or after:
                from_s, until_s = after.start_s if after else None, before.end_s if before else None
                yield replace(trip, left_out_s=from_s, left_out_until_s=until_s)
            else:
                yield trip
