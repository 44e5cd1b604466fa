"""Reads stops, and measures the distance between them."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from math import asin, cos, dist, radians, sin

import polars as pl

from unbunch.gtfs.feed import Feed
from unbunch.gtfs.table import Table, among
from unbunch.network.model import Stop

EARTH_RADIUS_M = 6_371_000.0


def read_stop_table(feed: Feed) -> Table:
    required = ["stop_id", "stop_lat", "stop_lon"]
    table = feed.table("stops.txt", required, ["stop_name", "stop_desc", "parent_station"])
    return table.filled("stop_id").unique("stop_id")


def served_stops(table: Table, served_ids: Iterable[str]) -> tuple[Stop, ...]:
    """Only these need a position: a station's stairs and doors may have none."""
    table = table.keep(among("stop_id", served_ids)).filled("stop_lat", "stop_lon")
    table = table.degrees("stop_lat", 90).degrees("stop_lon", 180)
    nowhere = (pl.col("stop_lat") == 0) & (pl.col("stop_lon") == 0)
    table.refuse(nowhere, "stop_id", "lies at 0, 0: give it its real position")
    columns = table.frame.select("stop_id", "stop_name", "stop_lat", "stop_lon", "stop_desc")
    return tuple(
        Stop(stop_id, name or stop_id, lat, lon, description or "")
        for stop_id, name, lat, lon, description in columns.iter_rows()
    )


def point_m(stop: Stop) -> tuple[float, float, float]:
    """From the centre of the earth, so that the date line is no special case."""
    lat, lon = radians(stop.lat), radians(stop.lon)
    across_m = EARTH_RADIUS_M * cos(lat)
    return across_m * cos(lon), across_m * sin(lon), EARTH_RADIUS_M * sin(lat)


def between_m(a: Stop, b: Stop) -> float:
    """As the crow flies."""
    chord = dist(point_m(a), point_m(b)) / (2 * EARTH_RADIUS_M)
    return 2 * EARTH_RADIUS_M * asin(min(chord, 1.0))


def distances_m(stops: Sequence[Stop]) -> tuple[float, ...]:
    """From the first stop, in straight lines: GTFS does not say what unit its own are in."""
    links_m = (between_m(a, b) for a, b in pairwise(stops))
    return tuple(round(total_m, 1) for total_m in accumulate(links_m, initial=0.0))
