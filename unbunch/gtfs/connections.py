"""Notes on each imported stop what the rest of the feed has nearby: other routes, and stations."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from unbunch.gtfs.feed import Feed, Table, among
from unbunch.gtfs.routes import BUS_TYPES
from unbunch.gtfs.stops import MAX_NEARBY, MAX_WALK_M
from unbunch.network.distances import point_m
from unbunch.network.model import Stop


class OtherStop(NamedTuple):
    """A stop of routes that were not imported."""

    stop: Stop
    route_ids: list[str]
    station: bool
    """One of them is no bus route."""


def read_other_stops(
    feed: Feed, trips: Table, stop_table: Table, imported_ids: Collection[str]
) -> list[OtherStop]:
    """A fault in these rows only leaves them out: it is no reason to refuse the import."""
    others = trips.frame.filter(~among("route_id", imported_ids)).select("trip_id", "route_id")
    if others.is_empty():
        return []
    routes = feed.table("routes.txt", ["route_id"], ["route_type"]).integer("route_type", 0, 9999)
    not_bus = routes.frame.filter(~pl.col("route_type").is_in(BUS_TYPES))["route_id"]
    calls = feed.table("stop_times.txt", ["trip_id", "stop_id"], keep=True).frame
    served = (
        calls.join(others, on="trip_id")
        .group_by("stop_id")
        .agg(pl.col("route_id").unique().sort(), station=among("route_id", not_bus).any())
    )
    degrees = pl.col("stop_lat", "stop_lon").str.replace(",", ".").cast(pl.Float64, strict=False)
    rows = (
        stop_table.frame.with_columns(degrees)
        .filter(pl.col("stop_lat").is_finite(), pl.col("stop_lon").is_finite())
        .join(served, on="stop_id", maintain_order="left")
        .select("stop_id", "stop_name", "stop_lat", "stop_lon", "route_id", "station")
    )
    return [
        OtherStop(Stop(stop_id, name or stop_id, lat, lon), route_ids, station)
        for stop_id, name, lat, lon, route_ids, station in rows.iter_rows()
    ]


def with_connections(stops: Sequence[Stop], others: Sequence[OtherStop]) -> tuple[Stop, ...]:
    """The nearest come first."""
    if not others:
        return tuple(stops)
    points_m, connected = np.array([point_m(other.stop) for other in others]), []
    for stop in stops:
        walk_m = np.linalg.norm(points_m - point_m(stop), axis=1)
        within: list[int] = np.flatnonzero(walk_m <= MAX_WALK_M).tolist()
        near = [others[n] for n in sorted(within, key=walk_m.item)]
        routes = dict.fromkeys(route_id for other in near for route_id in other.route_ids)
        stations = dict.fromkeys(other.stop.name for other in near if other.station)
        connected.append(
            replace(
                stop, other_routes=tuple(routes)[:MAX_NEARBY], stations=tuple(stations)[:MAX_NEARBY]
            )
        )
    return tuple(connected)
