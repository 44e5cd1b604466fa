"""Reads stops, and finds the walks that riders can make."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import dist

import polars as pl

from unbunch.gtfs.feed import Feed, Table, among
from unbunch.network.checks import MAX_TIME_S
from unbunch.network.distances import between_m, point_m
from unbunch.network.model import Pattern, Stop, Transfer

MAX_WALK_M = 200.0
WALK_SPEED_M_S = 1.0
"""Along the straight line, so slower than a real pace: streets have corners and crossings."""
MAX_NEARBY = 8
"""Walks from one stop."""
MAX_CROWD = 50
"""Stops considered in one station or one cell of the grid, which keeps the search linear."""
FORBIDDEN = 3
"""A `transfer_type`. Higher ones mean staying seated, which blocks already express."""
_ONLY_FOR = ["from_route_id", "to_route_id", "from_trip_id", "to_trip_id"]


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


def find_transfers(
    feed: Feed, stop_table: Table, stops: Sequence[Stop], patterns: Sequence[Pattern]
) -> tuple[Transfer, ...]:
    """What the feed says of a pair of stops overrides what their distance suggests."""
    walks_s = {(a, b): _walk_s(stops[a], stops[b]) for a, b in _nearby(stops, patterns)}
    for a, b, kind, stated_s in _stated(feed, stop_table, stops):
        if kind == FORBIDDEN:
            walks_s.pop((a, b), None)
        elif a != b:
            walks_s[a, b] = _walk_s(stops[a], stops[b]) if stated_s is None else float(stated_s)
    return tuple(Transfer(a, b, walk_s) for (a, b), walk_s in sorted(walks_s.items()))


def _walk_s(a: Stop, b: Stop) -> float:
    return float(round(between_m(a, b) / WALK_SPEED_M_S))


def _nearby(stops: Sequence[Stop], patterns: Sequence[Pattern]) -> Iterator[tuple[int, int]]:
    """Pairs of close stops, where the second has a route that the first has not."""
    routes: list[set[int]] = [set() for _ in stops]
    for pattern in patterns:
        for stop in pattern.stops:
            routes[stop].add(pattern.route)
    points = [point_m(stop) for stop in stops]
    cells = [tuple(int(axis // MAX_WALK_M) for axis in point) for point in points]
    grid: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
    for stop, cell in enumerate(cells):
        if len(grid[cell]) < MAX_CROWD:
            grid[cell].append(stop)
    for a, cell in enumerate(cells):
        around = product(*(range(axis - 1, axis + 2) for axis in cell))
        others = (b for near in around for b in grid.get(near, ()) if not routes[b] <= routes[a])
        closest = sorted((dist(points[a], points[b]), b) for b in others)[:MAX_NEARBY]
        yield from ((a, b) for walk_m, b in closest if walk_m <= MAX_WALK_M)


def _stated(
    feed: Feed, stop_table: Table, stops: Sequence[Stop]
) -> Iterator[tuple[int, int, int | None, int | None]]:
    """The feed's rows for served stops. A station stands for each of its stops."""
    ends = ["from_stop_id", "to_stop_id"]
    table = feed.optional_table(
        "transfers.txt", ["transfer_type"], [*ends, "min_transfer_time", *_ONLY_FOR]
    )
    table = table.integer("transfer_type", 0, 5).integer("min_transfer_time", 0, MAX_TIME_S)
    kind = pl.col("transfer_type").fill_null(0)
    # A ban for one route or trip does not close the walk to everyone else.
    general = pl.all_horizontal(pl.col(_ONLY_FOR).is_null())
    table = table.keep((kind < FORBIDDEN) | ((kind == FORBIDDEN) & general)).filled(*ends)
    for end in ends:
        table.refers(end, stop_table.frame["stop_id"], "stops.txt")

    stations = dict(stop_table.frame.select("stop_id", "parent_station").iter_rows())
    members: defaultdict[str, list[int]] = defaultdict(list)
    for i, stop in enumerate(stops):
        for place in (stop.id, stations[stop.id]):
            if len(members[place]) < MAX_CROWD:
                members[place].append(i)
    rows = table.frame.select(*ends, "transfer_type", "min_transfer_time")
    rows = rows.unique(ends, keep="last", maintain_order=True)
    for origin, target, transfer_type, stated_s in rows.iter_rows():
        for a, b in product(members[origin], members[target]):
            yield a, b, transfer_type, stated_s
