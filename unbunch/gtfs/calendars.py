"""Reads on which dates each service runs and when the feed ends, and names service that is lost."""

from collections import Counter
from dataclasses import replace
from datetime import date

import polars as pl

from unbunch.delimited import MissingColumnError
from unbunch.errors import FeedError
from unbunch.gtfs.feed import Feed
from unbunch.gtfs.notes import Fault, FeedNotes
from unbunch.gtfs.table import Table, among
from unbunch.network.calendar import ever_runs
from unbunch.network.model import Calendar, Network

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
ADDED, REMOVED = 1, 2
FEW_DATES = 5
"""A feed without calendar.txt that runs on fewer dates has probably lost it."""


def read_calendars(
    feed: Feed, all_trips: Table, trips: Table, others: pl.Series
) -> tuple[dict[str, Calendar], dict[str, Fault]]:
    """By `service_id`, the calendars that `trips` name, and the faults of the rest that they name.

    Either file may be absent. The services in `others` are read too, as far as they are sound.
    """
    named, own = all_trips.frame["service_id"].drop_nulls(), trips.frame["service_id"].unique()
    used = pl.concat([own, others.unique()])
    weeks, exceptions = _read_weeks(feed, named, used), _read_exceptions(feed, named, used)
    columns = weeks.frame.select("service_id", "start_date", "end_date", *WEEKDAYS)
    calendars = {
        service_id: Calendar(service_id, tuple(i for i, on in enumerate(days) if on), start, end)
        for service_id, start, end, *days in columns.iter_rows()
    }
    table = exceptions.readable().filled("date", "exception_type")
    table = table.date("date").integer("exception_type", ADDED, REMOVED)
    table = table.unique("service_id", "date")
    own_rows = set(exceptions.frame.filter(among("service_id", own))["row"])
    bad_dates = [fault for row, fault in table.faults.items() if row in own_rows]
    feed.notes.add_faults("bad calendar dates left out", bad_dates)
    day, kind = pl.col("date"), pl.col("exception_type")
    dates = table.frame.group_by("service_id", maintain_order=True).agg(
        added=day.filter(kind == ADDED).sort(), removed=day.filter(kind == REMOVED).sort()
    )
    for service_id, added, removed in dates.iter_rows():
        week = calendars.get(service_id, Calendar(service_id))
        calendars[service_id] = replace(week, added=tuple(added), removed=tuple(removed))

    added_days = table.frame.filter(kind == ADDED)["date"].unique().sort()
    if not feed.has("calendar.txt") and 0 < len(added_days) < FEW_DATES:
        what = "there is no calendar.txt, so trips run only on"
        feed.notes.add(what, "calendar.txt", names=map(str, added_days))
    faults = dict(weeks.faults)
    for service_id, row in exceptions.frame.select("service_id", "row").iter_rows():
        if service_id not in calendars:  # Every one of its dates is at fault.
            faults.setdefault(service_id, table.faults[row])
    return calendars, faults


def _read_weeks(feed: Feed, named_ids: pl.Series, used_ids: pl.Series) -> Table:
    columns = ["start_date", "end_date", *WEEKDAYS]
    table = feed.optional_table("calendar.txt", "service_id", ["service_id", *columns])
    if table.frame.is_empty() and feed.has("calendar.txt"):
        what = f"{table.name} has no rows, so trips run only on the dates in calendar_dates.txt"
        feed.notes.add(what, table.name)
    # A misspelt id would otherwise leave its trips with only their calendar_dates, unannounced.
    unnamed = ~among("service_id", named_ids).fill_null(False)
    table = table.leave_out(unnamed, "calendars that no trip names left out", "service_id")
    table = table.keep(among("service_id", used_ids)).readable().filled(*columns)
    table = table.date("start_date").date("end_date")
    for weekday in WEEKDAYS:
        table = table.integer(weekday, 0, 1)
    backwards = pl.col("end_date") < pl.col("start_date")
    return table.reject(backwards, "end_date", "is before start_date").unique("service_id")


def _read_exceptions(feed: Feed, named_ids: pl.Series, used_ids: pl.Series) -> Table:
    columns = ["service_id", "date", "exception_type"]
    table = feed.optional_table("calendar_dates.txt", "row", columns)
    unnamed = ~among("service_id", named_ids).fill_null(False)
    table = table.leave_out(unnamed, "dates of services that no trip names left out", "service_id")
    return table.keep(among("service_id", used_ids))


def read_feed_dates(feed: Feed) -> tuple[date | None, date | None]:
    """Its start and end. No trip depends on them, so a fault in them is never refused."""
    try:
        table = feed.optional_table(
            "feed_info.txt", "row", [], ["feed_start_date", "feed_end_date"]
        )
    except MissingColumnError:
        return None, None
    except FeedError as error:
        feed.notes.add(f"the feed's end date is unknown: {error}", "feed_info.txt")
        return None, None
    starts: list[date] = (
        table.date("feed_start_date").frame["feed_start_date"].drop_nulls().to_list()
    )
    table = table.readable().date("feed_end_date")
    for fault in list(table.faults.values())[:1]:
        feed.notes.add(f"the feed's end date is unknown: {fault}", table.name)
    ends: list[date] = table.frame["feed_end_date"].drop_nulls().to_list()
    return min(starts, default=None), max(ends, default=None)


def note_lost_service(network: Network, notes: FeedNotes) -> None:
    trips = Counter(trip.calendar for trip in network.trips)
    for index, calendar in enumerate(network.calendars):
        name = f"{calendar.id} (trips: {trips[index]:,})"
        if not ever_runs(calendar):
            what = "services that run on no date, by calendar.txt and calendar_dates.txt"
            notes.add(what, "calendar.txt", names=[name])
        elif calendar.removed and not calendar.start:
            what = "services with dates removed, but no row in calendar.txt to remove them from"
            notes.add(what, "calendar.txt", names=[name])
