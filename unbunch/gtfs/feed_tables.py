"""Lays a network out as the tables of a GTFS feed, in text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date

import polars as pl
from numpy import format_float_positional

from unbunch.gtfs.calendars import ADDED, REMOVED, WEEKDAYS
from unbunch.gtfs.transfers import TIMED
from unbunch.network.calendar import busiest_weekday, calendars_on, dates_in, gtfs_time
from unbunch.network.model import Calendar, Network, Trip

NO_URL = "https://example.com"
"""GTFS requires an address, and a network has none."""
BUS, TAKES_TIME = 3, 2
"""A `route_type` and a `transfer_type`."""

Tables = dict[str, pl.DataFrame]
"""By file name."""


def fixed_tables(network: Network) -> Tables:
    """All that is not about trips and their dates."""
    tables = {
        "agency.txt": _table(
            "agency_id agency_name agency_url agency_timezone",
            [(1, network.name, NO_URL, network.timezone)],
        ),
        "stops.txt": _table(
            "stop_id stop_name stop_desc stop_lat stop_lon",
            [(each.id, each.name, each.description, *each.lat_lon) for each in network.stops],
        ),
        "routes.txt": _table(
            "route_id agency_id route_long_name route_type",
            [(route.id, 1, route.name, BUS) for route in network.routes],
        ),
        "transfers.txt": _table(
            "from_stop_id to_stop_id from_route_id to_route_id from_trip_id to_trip_id "
            "transfer_type min_transfer_time",
            _transfers(network),
        ),
    }
    if network.feed_start or network.feed_end:
        tables["feed_info.txt"] = _table(
            "feed_publisher_name feed_publisher_url feed_lang feed_start_date feed_end_date",
            [(network.name, NO_URL, "mul", network.feed_start, network.feed_end)],
        )
    return tables


def trip_tables(network: Network, trips: Sequence[Trip], service_ids: Mapping[int, str]) -> Tables:
    """`service_ids` is by calendar. In `stop_times.txt`, the trips' rows are in their order."""
    patterns = [network.patterns[trip.pattern] for trip in trips]
    return {
        "trips.txt": _table(
            "route_id service_id trip_id direction_id block_id",
            [
                (
                    network.routes[p.route].id,
                    service_ids[t.calendar],
                    t.id,
                    p.direction_id,
                    t.block_id,
                )
                for t, p in zip(trips, patterns, strict=True)
            ],
        ),
        "stop_times.txt": _stop_times(network, trips),
        "frequencies.txt": _table(
            "trip_id start_time end_time headway_secs exact_times",
            [
                (
                    trip.id,
                    gtfs_time(w.start_s),
                    gtfs_time(w.end_s),
                    round(w.headway_s),
                    w.exact_times,
                )
                for trip in trips
                for w in trip.frequencies
            ],
        ),
    }


def calendar_tables(calendars: Sequence[Calendar]) -> Tables:
    weeks = [
        (each.id, *(day in each.weekdays for day in range(7)), each.start, each.end)
        for each in calendars
        if each.start
    ]
    return {
        "calendar.txt": _table(f"service_id {' '.join(WEEKDAYS)} start_date end_date", weeks),
        "calendar_dates.txt": _table(
            "service_id date exception_type",
            [(each.id, *exception) for each in calendars for exception in _exceptions(each)],
        ),
    }


def _exceptions(calendar: Calendar) -> list[tuple[date, int]]:
    in_gaps = (day for day in dates_in(calendar.gaps) if day.weekday() in calendar.weekdays)
    removed = dict.fromkeys([*calendar.removed, *in_gaps], REMOVED)
    return sorted((removed | dict.fromkeys(calendar.added, ADDED)).items())


def _stop_times(network: Network, trips: Sequence[Trip]) -> pl.DataFrame:
    calls = _table(
        "pattern position stop_id pickup_type drop_off_type timepoint",
        [
            (
                index,
                n,
                network.stops[stop].id,
                not pattern.pickup[n],
                not pattern.drop_off[n],
                None if pattern.timepoints is None else n in pattern.timepoints,
            )
            for index, pattern in enumerate(network.patterns)
            for n, stop in enumerate(pattern.stops)
        ],
    ).cast({"pattern": pl.Int64, "position": pl.Int64})
    timings = [network.timings[trip.timing] for trip in trips]
    lists = {
        name: pl.Series([getattr(timing, name) for timing in timings], dtype=pl.List(pl.Float64))
        for name in ("arrival_s", "departure_s", "stop_sequence")
    }
    rows = pl.DataFrame(
        [(trip.id, trip.pattern, trip.start_s) for trip in trips],
        {"trip_id": pl.String, "pattern": pl.Int64, "start_s": pl.Float64},
        orient="row",
    ).with_columns(**lists)
    rows = rows.with_columns(position=pl.int_ranges(pl.col("arrival_s").list.len()))
    rows = rows.explode(*lists, "position").join(
        calls, ["pattern", "position"], maintain_order="left"
    )
    return rows.select(
        "trip_id",
        _time("arrival_s").alias("arrival_time"),
        _time("departure_s").alias("departure_time"),
        "stop_id",
        pl.col("stop_sequence").cast(pl.Int64).cast(pl.String),
        *("pickup_type", "drop_off_type", "timepoint"),
    )


def _time(offset_s: str) -> pl.Expr:
    time_s = (pl.col("start_s") + pl.col(offset_s)).clip(0).round().cast(pl.Int64)
    parts = time_s // 3600, time_s // 60 % 60, time_s % 60
    return pl.concat_str((part.cast(pl.String).str.zfill(2) for part in parts), separator=":")


def _transfers(network: Network) -> Iterator[tuple[object, ...]]:
    """GTFS cannot date a rule, so of several versions' rules, the latest's are written."""
    stops, stated = network.stops, set()
    running = calendars_on(network, network.service_date or busiest_weekday(network))
    for rule in network.timed_transfers:
        if rule.calendar is None or rule.calendar in running:
            routes = (
                None if n is None else network.routes[n].id
                for n in (rule.from_route, rule.to_route)
            )
            key = (
                *(stops[rule.from_stop].id, stops[rule.to_stop].id, *routes),
                *(rule.from_trip_id, rule.to_trip_id),
            )
            stated.add(key)
            yield *key, TIMED if rule.waits else 0, rule.change_s and round(rule.change_s)
    for walk in network.transfers:
        key = stops[walk.from_stop].id, stops[walk.to_stop].id, None, None, None, None
        if key not in stated:
            yield *key, TAKES_TIME, round(walk.walk_s)


def _table(columns: str, rows: Iterable[Sequence[object]]) -> pl.DataFrame:
    schema = dict.fromkeys(columns.split(), pl.String)
    return pl.DataFrame([list(map(_text, row)) for row in rows], schema, orient="row")


def _text(value: object) -> str | None:
    if isinstance(value, date):
        return f"{value:%Y%m%d}"
    if isinstance(value, float):
        return format_float_positional(value, trim="-")
    return None if value in (None, "") else str(int(value) if isinstance(value, bool) else value)
