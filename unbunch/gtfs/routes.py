"""Reads which routes run, and when: the agency, routes, calendars and frequencies."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from unbunch.errors import FeedError
from unbunch.gtfs.feed import Feed, among
from unbunch.network.checks import MAX_RUNS, MAX_TIME_S, MIN_HEADWAY_S, is_time_zone
from unbunch.network.model import Calendar, Frequency, Route

BUS_TYPES = (3, 11, *range(200, 300), *range(700, 801))
"""Buses, trolleybuses and coaches, in plain and extended `route_type` codes."""
OTHER_CAPACITY = 200
"""Riders a vehicle, on routes that are not bus routes."""

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
ADDED, REMOVED = 1, 2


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
        "routes.txt", ["route_id"], ["route_short_name", "route_long_name", "route_type"], keep=True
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


def read_calendars(feed: Feed, used_ids: Iterable[str]) -> dict[str, Calendar]:
    """By `service_id`. Either file may be absent."""
    calendars = _read_weeks(feed, used_ids)
    columns = ["service_id", "date", "exception_type"]
    table = feed.optional_table("calendar_dates.txt", columns).filled(*columns)
    table = table.date("date").integer("exception_type", ADDED, REMOVED)
    day, kind = pl.col("date"), pl.col("exception_type")
    exceptions = (
        table.unique("service_id", "date")
        .frame.group_by("service_id", maintain_order=True)
        .agg(added=day.filter(kind == ADDED).sort(), removed=day.filter(kind == REMOVED).sort())
    )
    for service_id, added, removed in exceptions.iter_rows():
        week = calendars.get(service_id, Calendar(service_id))
        calendars[service_id] = replace(week, added=tuple(added), removed=tuple(removed))
    return calendars


def _read_weeks(feed: Feed, used_ids: Iterable[str]) -> dict[str, Calendar]:
    columns = ["service_id", "start_date", "end_date", *WEEKDAYS]
    table = feed.optional_table("calendar.txt", columns).filled(*columns)
    # A misspelt id would otherwise leave its trips with only their calendar_dates, unannounced.
    table = table.leave_out(~among("service_id", used_ids), "calendars that no trip names left out")
    table = table.date("start_date").date("end_date")
    for weekday in WEEKDAYS:
        table = table.integer(weekday, 0, 1)
    table.refuse(pl.col("end_date") < pl.col("start_date"), "end_date", "is before start_date")
    rows = table.unique("service_id").frame.select(columns).iter_rows()
    return {
        service_id: Calendar(service_id, tuple(i for i, on in enumerate(days) if on), start, end)
        for service_id, start, end, *days in rows
    }


def read_frequencies(
    feed: Feed, all_trip_ids: Iterable[str], trip_ids: Iterable[str]
) -> dict[str, tuple[Frequency, ...]]:
    """The windows of those `trip_ids` that have any, in order and never overlapping."""
    columns = ["trip_id", "start_time", "end_time", "headway_secs"]
    table = feed.optional_table("frequencies.txt", columns, ["exact_times"]).filled(*columns)
    table = table.refers("trip_id", all_trip_ids, "trips.txt").keep(among("trip_id", trip_ids))
    table = table.seconds("start_time").seconds("end_time").integer("exact_times", 0, 1)
    table = table.integer("headway_secs", MIN_HEADWAY_S, MAX_TIME_S).unique("trip_id", "start_time")
    start_s, end_s = pl.col("start_time"), pl.col("end_time")
    table.refuse(end_s < start_s, "trip_id", "ends before it starts; write 1 am as 25:00:00")
    table = table.leave_out(end_s == start_s, "frequency windows of no length left out")
    runs = ((end_s - start_s) / pl.col("headway_secs")).ceil().cum_sum()
    table.refuse(runs > MAX_RUNS, "trip_id", f"takes the feed past the limit of {MAX_RUNS:,} runs")

    next_start_s = start_s.shift(-1).over("trip_id")
    ordered = table.frame.sort("start_time").select(
        *columns, "exact_times", "row", next=next_start_s
    )
    windows: dict[str, list[Frequency]] = {}
    for trip_id, start, end, headway_s, exact, row, next_start in ordered.iter_rows():
        if next_start is not None and next_start < end:
            feed.notes.add("overlapping frequency windows cut short", table.name, row)
            end = next_start
        window = Frequency(float(start), float(end), float(headway_s), bool(exact))
        windows.setdefault(trip_id, []).append(window)
    return {trip_id: tuple(found) for trip_id, found in windows.items()}
