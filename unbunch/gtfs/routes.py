"""Reads which routes are to be imported, and their agency's name and time zone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from unbunch.errors import FeedError
from unbunch.gtfs.feed import Feed
from unbunch.gtfs.notes import Fault
from unbunch.gtfs.table import Table, among
from unbunch.network.checks import is_time_zone
from unbunch.network.model import Route

BUS_TYPES = (3, 11, *range(200, 300), *range(700, 801))
"""Buses, trolleybuses and coaches, in plain and extended `route_type` codes."""
OTHER_CAPACITY = 200
"""Riders a vehicle, on routes that are not bus routes."""


@dataclass(frozen=True, slots=True)
class Routes:
    network_name: str
    timezone: str
    table: Table
    """The rows of the chosen routes."""
    chosen: dict[str, Route]
    faults: Mapping[str, Fault]
    """Of the routes that would have been chosen."""
    all_ids: list[str]
    not_bus: list[str]
    all_wanted: bool
    """No route was asked for by name."""


def read_routes(feed: Feed, wanted: Sequence[str], absent: list[str] | None) -> Routes:
    """The routes asked for, or else all bus routes. `absent` takes those that are missing."""
    names = ["route_short_name", "route_long_name"]
    table = feed.table("routes.txt", "route_id", ["route_id"], [*names, "route_type", "agency_id"])
    table = table.leave_out(pl.col("route_id").is_null(), "routes with no route_id left out")
    if table.frame.is_empty():
        raise FeedError(f"{table.name} has no rows")
    all_ids = table.frame["route_id"].to_list()
    found = {each: _find(table.frame, each) for each in wanted}
    asked = [route_id for ids in found.values() for route_id in ids]
    if missing := [each for each in wanted if not found[each]]:
        if absent is None or not asked:
            known = ", ".join(all_ids[:30]) + (", ..." if len(all_ids) > 30 else "")
            raise FeedError(f"routes.txt has no route {missing[0]!r}; its ids are {known}")
        absent += missing
        feed.notes.add("routes that this version lacks", table.name, names=missing)
    table = table.readable().integer("route_type", 0, 9999)
    is_bus = pl.col("route_type").is_in(BUS_TYPES).fill_null(True)
    not_bus = table.frame.filter(~is_bus)["route_id"].to_list()
    if wanted:
        table = table.keep(among("route_id", asked))
    else:
        table = table.leave_out(~is_bus, "routes that are not bus routes left out (see --route)")
        if table.frame.is_empty() and not table.faults:
            raise FeedError("routes.txt has no bus routes; name any others with --route")
    table = table.readable("route_id").unique("route_id", ignoring=["agency_id"])
    table.note_replaced(*names)
    network_name, zone, table = _with_agencies(feed, table)
    chosen = {}
    for route_id, short, long, bus in table.frame.select("route_id", *names, is_bus).iter_rows():
        name = _name(short or "", long or "") or route_id
        chosen[route_id] = Route(route_id, name) if bus else Route(route_id, name, OTHER_CAPACITY)
    faults = {id_: fault for id_, fault in table.faults.items() if not wanted or id_ in asked}
    for route_id, fault in faults.items():
        feed.notes.add("bad routes left out", fault.file, fault.row, names=[route_id])
    return Routes(network_name, zone, table, chosen, faults, all_ids, not_bus, not wanted)


def _with_agencies(feed: Feed, routes: Table) -> tuple[str, str, Table]:
    """The network's name, the time zone of most of the routes, and the routes that keep to it."""
    table = feed.table("agency.txt", "row", ["agency_timezone"], ["agency_id", "agency_name"])
    if table.frame.is_empty():
        raise FeedError("agency.txt has no rows")
    table.note_replaced("agency_name")
    name, rows_of = table.frame["agency_name"][0] or feed.path.stem, dict[str, list[int]]()
    for agency_id, row in table.frame.drop_nulls("agency_id").select("agency_id", "row").rows():
        rows_of.setdefault(agency_id, []).append(row)
    every_row, zone_of = table.frame["row"].to_list(), pl.col("agency_timezone")
    table = table.readable().filled("agency_timezone")
    zones = among("agency_timezone", filter(is_time_zone, table.frame["agency_timezone"]))
    table = table.reject(~zones, "agency_timezone", "is not a zone like America/Chicago")
    if table.frame.is_empty():
        raise FeedError(str(next(iter(table.faults.values()))))

    used = Counter(routes.frame["agency_id"])
    votes = Counter[str]()
    for agency_id, zone in table.frame.select("agency_id", zone_of).iter_rows():
        votes[zone] += used[agency_id]
    zone = votes.most_common(1)[0][0]
    table = table.reject(zone_of != zone, "agency_timezone", f"differs from {zone}")
    # A route that names no known agency could be any's.
    faults = {
        agency_id: next((table.faults[row] for row in rows if row in table.faults), None)
        for agency_id, rows in [(None, every_row), *rows_of.items()]
    }
    own = routes.frame.select("route_id", "agency_id").iter_rows()
    found = {route_id: faults.get(agency_id, faults[None]) for route_id, agency_id in own}
    return name, zone, routes.without({id_: fault for id_, fault in found.items() if fault})


def _find(routes: pl.DataFrame, wanted: str) -> list[str]:
    """People know a route by its number, which often is not its id."""
    for column in ("route_id", "route_short_name"):
        if ids := routes.filter(pl.col(column) == wanted.strip())["route_id"].to_list():
            return ids
    return []


def _name(short: str, long: str) -> str:
    """Both names, unless the short one already spells out the long one."""
    return short if long in short else f"{short} {long}".strip()
