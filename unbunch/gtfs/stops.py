"""Reads stops."""

import polars as pl

from unbunch.gtfs.feed import Feed
from unbunch.gtfs.table import Table
from unbunch.network.model import Stop


def read_stop_table(feed: Feed) -> Table:
    """The stops that have a position. A station's stairs need none, so only use is a fault."""
    required = ["stop_id", "stop_lat", "stop_lon"]
    table = feed.table(
        "stops.txt", "stop_id", required, ["stop_name", "stop_desc", "parent_station"]
    )
    table = table.keep(pl.col("stop_id").is_not_null()).readable("stop_id").unique("stop_id")
    table = table.filled("stop_lat", "stop_lon").degrees("stop_lat", 90).degrees("stop_lon", 180)
    table.note_replaced("stop_name", "stop_desc")
    nowhere = (pl.col("stop_lat") == 0) & (pl.col("stop_lon") == 0)
    return table.reject(nowhere, "stop_id", "lies at 0, 0: give it its real position")


def stops_in(table: Table) -> list[Stop]:
    columns = table.frame.select("stop_id", "stop_name", "stop_lat", "stop_lon", "stop_desc")
    return [
        Stop(stop_id, name or stop_id, lat, lon, description or "")
        for stop_id, name, lat, lon, description in columns.iter_rows()
    ]
