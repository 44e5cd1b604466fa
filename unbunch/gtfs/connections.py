"""Notes on each imported stop what the rest of the feed has nearby: other routes, and stations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from unbunch.gtfs.routes import Routes
from unbunch.gtfs.table import Table, among
from unbunch.gtfs.transfers import MAX_NEARBY, MAX_WALK_M
from unbunch.network.distances import point_m
from unbunch.network.model import Stop


class OtherStop(NamedTuple):
    """A stop of routes that were not imported."""

    stop: Stop
    route_ids: list[str]
    station: bool
    """One of them is no bus route."""


def find_other_stops(
    trips: Table, stop_times: Table, stop_table: Table, routes: Routes
) -> list[OtherStop]:
    """From the whole feed's rows, unchecked: a fault in these only leaves a connection out."""
    ours = among("route_id", [*routes.chosen, *routes.faults])
    others = trips.keep(
        among("route_id", routes.all_ids) & ~ours & ~ours.any().over("trip_id")
    ).readable("route_id")
    if others.frame.is_empty():
        return []
    served = (
        stop_times.frame.select("trip_id", "stop_id")
        .join(others.frame.select("trip_id", "route_id").unique("trip_id", keep="first"), "trip_id")
        .group_by("stop_id")
        .agg(pl.col("route_id").unique().sort(), station=among("route_id", routes.not_bus).any())
    )
    rows = stop_table.frame.join(served, on="stop_id", maintain_order="left").select(
        "stop_id", "stop_name", "stop_lat", "stop_lon", "route_id", "station"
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
