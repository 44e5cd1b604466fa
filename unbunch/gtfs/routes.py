"""Reads the agency's time zone and chooses the routes to import."""

from collections.abc import Sequence

import polars as pl

from unbunch.errors import FeedError
from unbunch.gtfs.feed import Feed
from unbunch.gtfs.table import among
from unbunch.network.checks import is_time_zone
from unbunch.network.model import Route

BUS_TYPES = (3, 11, *range(200, 300), *range(700, 801))
"""Buses, trolleybuses and coaches, in plain and extended `route_type` codes."""
OTHER_CAPACITY = 200
"""Riders a vehicle, on routes that are not bus routes."""


def read_agency(feed: Feed) -> tuple[str, str]:
    """The network's name and time zone."""
    table = feed.table("agency.txt", ["agency_timezone"], ["agency_name"]).filled("agency_timezone")
    if table.frame.is_empty():
        raise FeedError("agency.txt has no rows")
    zone, name, _ = table.frame.row(0)
    same = pl.col("agency_timezone") == zone
    if not is_time_zone(zone):
        table.refuse(same, "agency_timezone", "is not a zone like America/Chicago")
    table.refuse(~same, "agency_timezone", f"differs from {zone}")
    return name or feed.path.stem, zone


def read_routes(feed: Feed, wanted: Sequence[str]) -> tuple[dict[str, Route], list[str]]:
    """The routes asked for, or else all bus routes, by id; and the ids of all routes."""
    table = feed.table(
        "routes.txt", ["route_id"], ["route_short_name", "route_long_name", "route_type"]
    )
    table = table.filled("route_id").integer("route_type", 0, 9999).unique("route_id")
    all_ids = table.frame["route_id"].to_list()
    is_bus = pl.col("route_type").is_in(BUS_TYPES).fill_null(True)
    if wanted:
        table = table.keep(among("route_id", [i for w in wanted for i in _find(table.frame, w)]))
    else:
        table = table.leave_out(~is_bus, "routes that are not bus routes left out (see --route)")
        if table.frame.is_empty():
            raise FeedError("routes.txt has no bus routes; name any others with --route")
    routes = {}
    columns = table.frame.select("route_id", "route_short_name", "route_long_name", is_bus)
    for route_id, short, long, bus in columns.iter_rows():
        name = _name(short or "", long or "") or route_id
        routes[route_id] = Route(route_id, name) if bus else Route(route_id, name, OTHER_CAPACITY)
    return routes, all_ids


def _find(routes: pl.DataFrame, wanted: str) -> list[str]:
    """People know a route by its number, which often is not its id."""
    for column in ("route_id", "route_short_name"):
        if ids := routes.filter(pl.col(column) == wanted.strip())["route_id"].to_list():
            return ids
    known = ", ".join(routes["route_id"].head(30)) + (", ..." if len(routes) > 30 else "")
    raise FeedError(f"routes.txt has no route {wanted!r}; its ids are {known}")


def _name(short: str, long: str) -> str:
    """Both names, unless the short one already spells out the long one."""
    return short if long in short else f"{short} {long}".strip()
