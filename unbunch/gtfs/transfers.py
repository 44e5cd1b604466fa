"""Finds the walks that riders can make, and the transfers for which buses wait."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import dist
from typing import NamedTuple

import polars as pl

from unbunch.errors import FeedError
from unbunch.gtfs.feed import Feed
from unbunch.gtfs.notes import FeedNotes
from unbunch.gtfs.table import Table, among
from unbunch.network.checks import MAX_TIME_S
from unbunch.network.distances import between_m, point_m
from unbunch.network.model import Network, Stop, TimedTransfer, Transfer

MAX_WALK_M = 200.0
WALK_SPEED_M_S = 1.0
"""Along the straight line, so slower than a real pace: streets have corners and crossings."""
MAX_NEARBY = 8
"""Walks from one stop."""
MAX_CROWD = 50
"""Stops considered in one station or one cell of the grid, which keeps the search linear."""
TIMED, FORBIDDEN = 1, 3
"""Of `transfer_type`. Higher ones mean staying seated, which blocks already express."""
_ENDS, _ROUTES, _TRIPS = ([f"from_{of}_id", f"to_{of}_id"] for of in ("stop", "route", "trip"))
_FOR_SOME = "transfer rules for only some of a stop's trips or routes left out"
_NO_FEEDER = "timed transfers from what is not imported left out (add the feeder with --route)"


class TransferRule(NamedTuple):
    """A row of `transfers.txt`, with a station standing for each of its served stops."""

    from_stops: list[int]
    to_stops: list[int]
    from_route_id: str | None
    to_route_id: str | None
    from_trip_id: str | None
    to_trip_id: str | None
    kind: int | None
    stated_s: int | None
    row: int


def with_transfers(network: Network, feed: Feed, stop_table: Table) -> Network:
    """The feed's rules override what is nearby."""
    stops, routes = network.stops, [set[str]() for _ in network.stops]
    for pattern in network.patterns:
        for stop in pattern.stops:
            routes[stop].add(network.routes[pattern.route].id)
    rules = list(_read_rules(feed, stop_table, stops))
    walks_s = {(a, b): _walk_s(stops[a], stops[b]) for a, b in _nearby(stops, routes)}
    for rule in rules:
        pairs = list(_for_all_riders(rule, routes))
        if not pairs and rule.kind != TIMED:
            feed.notes.add(_FOR_SOME, "transfers.txt", rule.row)
        for a, b in pairs:
            if rule.kind == FORBIDDEN:
                walks_s.pop((a, b), None)
            elif a != b:
                stated = rule.stated_s is not None
                walks_s[a, b] = float(rule.stated_s or 0) if stated else _walk_s(stops[a], stops[b])
    return replace(
        network,
        transfers=tuple(Transfer(a, b, walk_s) for (a, b), walk_s in sorted(walks_s.items())),
        timed_transfers=_timed_transfers(network, rules, feed.notes),
    )


def _for_all_riders(rule: TransferRule, routes: Sequence[set[str]]) -> Iterator[tuple[int, int]]:
    """The pairs of stops between which the rule holds whatever bus a rider takes."""
    if not (rule.from_trip_id or rule.to_trip_id):
        yield from product(
            (
                a
                for a in rule.from_stops
                if not rule.from_route_id or routes[a] == {rule.from_route_id}
            ),
            (b for b in rule.to_stops if not rule.to_route_id or routes[b] == {rule.to_route_id}),
        )


def _timed_transfers(
    network: Network, rules: Sequence[TransferRule], notes: FeedNotes
) -> tuple[TimedTransfer, ...]:
    """With the other rules between the same stops, which are exceptions to them."""
    routes: dict[str | None, int | None] = {each.id: n for n, each in enumerate(network.routes)}
    routes[None] = None
    trip_ids = {None, *(trip.id for trip in network.trips)}
    found: dict[Hashable, TimedTransfer] = {}
    for rule in rules:
        if rule.to_route_id not in routes or rule.to_trip_id not in trip_ids:
            continue
        if rule.from_route_id not in routes or rule.from_trip_id not in trip_ids:
            if rule.kind == TIMED:
                notes.add(_NO_FEEDER, "transfers.txt", rule.row)
            continue
        for ends in product(rule.from_stops, rule.to_stops):
            parties = rule.from_trip_id or rule.from_route_id, rule.to_trip_id or rule.to_route_id
            found[ends, parties, bool(rule.from_trip_id), bool(rule.to_trip_id)] = TimedTransfer(
                *ends,
                from_route=routes[rule.from_route_id],
                to_route=routes[rule.to_route_id],
                from_trip_id=rule.from_trip_id,
                to_trip_id=rule.to_trip_id,
                change_s=None if rule.stated_s is None else float(rule.stated_s),
                waits=rule.kind == TIMED,
            )
    timed = {(each.from_stop, each.to_stop) for each in found.values() if each.waits}
    return tuple(each for each in found.values() if (each.from_stop, each.to_stop) in timed)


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


def _read_rules(feed: Feed, stop_table: Table, stops: Sequence[Stop]) -> Iterator[TransferRule]:
    """The sound rows between served stops, the most specific last."""
    stations = dict(stop_table.frame.select("stop_id", "parent_station").iter_rows())
    members: defaultdict[str, list[int]] = defaultdict(list)
    for i, stop in enumerate(stops):
        for place in filter(None, (stop.id, stations[stop.id])):
            if len(members[place]) < MAX_CROWD:
                members[place].append(i)
    optional = [*_ENDS, "min_transfer_time", *_ROUTES, *_TRIPS]
    try:
        table = feed.optional_table("transfers.txt", "row", ["transfer_type"], optional)
    except FeedError as error:
        if feed.notes.strict:
            raise
        feed.notes.add(f"transfer rules left out: {error}", "transfers.txt")
        return
    known_ids = [*stations, *stop_table.faults, *members]
    served, known = ([among(end, ids) for end in _ENDS] for ids in (members, known_ids))
    dangling = pl.any_horizontal(served) & ~pl.all_horizontal(known).fill_null(False)
    table.note(dangling, "transfer rules with a stop that is not in stops.txt left out")
    timed = pl.col("transfer_type").str.contains(f"^{TIMED}([.,]0+)?$")
    table.note(timed & served[1] & known[0] & ~served[0], _NO_FEEDER)
    table = table.keep(pl.all_horizontal(served)).readable()
    table = table.integer("transfer_type", 0, 5).integer("min_transfer_time", 0, MAX_TIME_S)
    feed.notes.add_faults("bad transfer rules left out", table.faults.values())
    rows = table.frame.filter(pl.col("transfer_type").fill_null(0) <= FORBIDDEN)
    own_stop = [among(end, (stop.id for stop in stops)) for end in _ENDS]
    specific = pl.sum_horizontal(pl.col(_ROUTES).is_not_null()), pl.sum_horizontal(own_stop)
    rows = rows.unique([*_ENDS, *_ROUTES, *_TRIPS], keep="last").sort(*specific, "row")
    columns = rows.select(*_ENDS, *_ROUTES, *_TRIPS, "transfer_type", "min_transfer_time", "row")
    for origin, target, *rest in columns.iter_rows():
        yield TransferRule(members[origin], members[target], *rest)
