"""Reads `calendar.txt` and `calendar_dates.txt`."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from unbunch.gtfs.feed import Feed
from unbunch.gtfs.table import among
from unbunch.network.model import Calendar

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
ADDED, REMOVED = 1, 2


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
