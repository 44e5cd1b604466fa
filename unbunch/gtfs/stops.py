"""Reads stops, and finds the walks that riders can make."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product
from math import dist

import polars as pl

from unbunch.errors import FeedError
from unbunch.gtfs.feed import Feed
from unbunch.gtfs.table import Table, among
from unbunch.network.checks import MAX_TIME_S
from unbunch.network.distances import between_m, point_m
from unbunch.network.model import Stop, Transfer

MAX_WALK_M = 200.0
WALK_SPEED_M_S = 1.0
"""Along the straight line, so slower than a real pace: streets have corners and crossings."""
MAX_NEARBY = 8
"""Walks from one stop."""
MAX_CROWD = 50
"""Stops considered in one station or one cell of the grid, which keeps the search linear."""
FORBIDDEN = 3
"""A `transfer_type`. Higher ones mean staying seated, which blocks already express."""
_ENDS, _ROUTES, _TRIPS = ([f"from_{of}_id", f"to_{of}_id"] for of in ("stop", "route", "trip"))
_FOR_SOME = "transfer rules for only some of a stop's trips or routes left out"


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


def find_transfers(
    feed: Feed, stop_table: Table, stops: Sequence[Stop], routes: Sequence[set[str]]
) -> tuple[Transfer, ...]:
    """`routes` has the ids of each stop's routes. The feed's rules override what is nearby."""
    walks_s = {(a, b): _walk_s(stops[a], stops[b]) for a, b in _nearby(stops, routes)}
    for a, b, kind, stated_s in _stated(feed, stop_table, stops, routes):
        if kind == FORBIDDEN:
            walks_s.pop((a, b), None)
        elif a != b:
            walks_s[a, b] = _walk_s(stops[a], stops[b]) if stated_s is None else float(stated_s)
    return tuple(Transfer(a, b, walk_s) for (a, b), walk_s in sorted(walks_s.items()))


def _walk_s(a: Stop, b: Stop) -> float:
    return float(round(between_m(a, b) / WALK_SPEED_M_S))


def _nearby(stops: Sequence[Stop], routes: Sequence[set[str]]) -> Iterator[tuple[int, int]]:
    """Pairs of close stops, where the second has a route that the first has not."""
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
    feed: Feed, stop_table: Table, stops: Sequence[Stop], routes: Sequence[set[str]]
) -> Iterator[tuple[int, int, int | None, int | None]]:
    """The feed's rules that hold for all riders between two served stops, the most specific last.

    A station stands for each of its stops.
    """
    stations = dict(stop_table.frame.select("stop_id", "parent_station").iter_rows())
    members: defaultdict[str, list[int]] = defaultdict(list)
    for i, stop in enumerate(stops):
        for place in filter(None, (stop.id, stations[stop.id])):
            if len(members[place]) < MAX_CROWD:
                members[place].append(i)
    table = _read_rules(feed, [*stations, *stop_table.faults, *members], members)
    if table is None:
        return
    own_stop = [among(end, (stop.id for stop in stops)) for end in _ENDS]
    specific = pl.sum_horizontal(pl.col(_ROUTES).is_not_null()), pl.sum_horizontal(own_stop)
    rules = table.frame.unique([*_ENDS, *_ROUTES], keep="last").sort(*specific, "row")
    columns = rules.select(*_ENDS, *_ROUTES, "transfer_type", "min_transfer_time", "row")
    for origin, target, from_route, to_route, kind, stated_s, row in columns.iter_rows():
        pairs = [
            (a, b)
            for a, b in product(members[origin], members[target])
            if (not from_route or routes[a] == {from_route})
            and (not to_route or routes[b] == {to_route})
        ]
        if not pairs:
            feed.notes.add(_FOR_SOME, table.name, row)
        yield from ((a, b, kind, stated_s) for a, b in pairs)


def _read_rules(feed: Feed, known_ids: Iterable[str], served_ids: Collection[str]) -> Table | None:
    """The sound rows between served stops, but for those about single trips."""
    optional = [*_ENDS, "min_transfer_time", *_ROUTES, *_TRIPS]
    try:
        table = feed.optional_table("transfers.txt", "row", ["transfer_type"], optional)
    except FeedError as error:
        if feed.notes.strict:
            raise
        feed.notes.add(f"transfer rules left out: {error}", "transfers.txt")
        return None
    served, known = ([among(end, ids) for end in _ENDS] for ids in (served_ids, list(known_ids)))
    dangling = pl.any_horizontal(served) & ~pl.all_horizontal(known).fill_null(False)
    table.note(dangling, "transfer rules with a stop that is not in stops.txt left out")
    table = table.keep(pl.all_horizontal(served))
    table = table.leave_out(pl.any_horizontal(pl.col(_TRIPS).is_not_null()), _FOR_SOME).readable()
    table = table.integer("transfer_type", 0, 5).integer("min_transfer_time", 0, MAX_TIME_S)
    feed.notes.add_faults("bad transfer rules left out", table.faults.values())
    return table.keep(pl.col("transfer_type").fill_null(0) <= FORBIDDEN)
