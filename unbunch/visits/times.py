"""Turns the dates and times of a stop-visit table into dates and POSIX seconds."""

from datetime import date, datetime

import polars as pl

from unbunch.network.calendar import day_start_s
from unbunch.tables import refuse

FIRST_YEAR, LAST_YEAR = 1970, 2999
DATE_FORMATS = (
    *("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%Y.%m.%d"),
    *("%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y", "%m-%d-%Y", "%d-%m-%Y"),
    *("%d.%m.%Y", "%d.%m.%y", "%d-%b-%Y", "%d-%b-%y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
_MOMENT = (
    r"(?i)^(?<day>.+?)(?:T|,? +)(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r":(?<second>[0-5][0-9](?:[.,][0-9]+)?)\s*(?<half>[AP]M)?\s*"
    r"(?<zone>Z|UTC|(?<sign>[+-])(?<zone_h>[01][0-9])(?::?(?<zone_m>[0-5][0-9]))?)?$"
)
_POSIX = r"^[0-9]{9,10}(\.[0-9]+)?$"
_TIME_OF_DAY = r"^([0-4]?[0-9]):([0-5][0-9]):([0-5][0-9])\s*([AaPp][Mm])?$"
_MIDNIGHT = r"[T ]0?0:00(:00(\.0+)?)?(Z|\+00:00)?$"


def dates(table: pl.DataFrame, name: str, column: str) -> pl.Series:
    """A column of dates. Spreadsheets may have added a time of midnight to each."""
    return _days(table, name, column, table[column].str.replace(_MIDNIGHT, ""))


def posix_seconds(table: pl.DataFrame, name: str, column: str, timezone: str | None) -> pl.Series:
    """A column of times. One with no offset is local to `timezone`, and refused without it."""
    text = table[column]
    if timezone and text.count() and text.str.contains(_TIME_OF_DAY).all():
        return _on_service_dates(table, name, text, timezone)
    posix = pl.select(pl.when(text.str.contains(_POSIX)).then(text).cast(pl.Float64)).to_series()
    parts = text.str.extract_groups(_MOMENT).struct.unnest()
    unread = text.is_not_null() & posix.is_null() & parts["day"].is_null()
    wanted = "is not a date and time to the second, such as 2019-09-03T07:15:04-05:00"
    refuse(table, unread, name, column, wanted)

    hour, half = pl.col("hour").cast(pl.Int64), pl.col("half").str.to_uppercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "PM"))
    clock_s = hour * 3600 + pl.col("minute").cast(pl.Int64) * 60
    clock_s += pl.col("second").str.replace(",", ".").cast(pl.Float64)
    offset_s = pl.col("zone_h").cast(pl.Int64).fill_null(0) * 3600
    offset_s += pl.col("zone_m").cast(pl.Int64).fill_null(0) * 60
    offset_s *= pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    day_s = _days(table, name, column, parts["day"]).cast(pl.Int64) * 86_400
    written_s = day_s + parts.select(clock_s).to_series()
    seconds = written_s - parts.select(offset_s).to_series()

    local = parts["day"].is_not_null() & parts["zone"].is_null()
    if timezone is None:
        refuse(table, local, name, column, "has no UTC offset: add one, such as -05:00")
    elif local.any():
        placed = (written_s * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms"))
        placed = placed.dt.replace_time_zone(timezone, ambiguous="null", non_existent="null")
        cause = f"falls in a change of the clocks in {timezone}: add its UTC offset"
        refuse(table, local & placed.is_null(), name, column, cause)
        seconds = (placed.dt.epoch("ms") / 1000).zip_with(local, seconds)
    return seconds.zip_with(posix.is_null(), posix)


def _on_service_dates(table: pl.DataFrame, name: str, text: pl.Series, timezone: str) -> pl.Series:
    """Times with no date count as in GTFS, so 25:10:00 is after the service date's midnight."""
    days = dates(table, name, "service_date")
    starts_s = {day: day_start_s(day, timezone) for day in days.unique()}
    *numbers, half = text.str.extract_groups(_TIME_OF_DAY).struct.unnest()
    hours, minutes, seconds = (part.cast(pl.Float64) for part in numbers)
    hours = hours.zip_with(half.is_null(), hours % 12 + 12 * half.str.contains("(?i)p").cast(int))
    return days.replace_strict(starts_s) + 3600 * hours + 60 * minutes + seconds


def _days(table: pl.DataFrame, name: str, column: str, text: pl.Series) -> pl.Series:
    """Read the whole column in one way, so that 13/09/2019 settles what 03/09/2019 means."""
    readings: dict[str, dict[str, date]] = {form: {} for form in DATE_FORMATS}
    for value in text.drop_nulls().unique(maintain_order=True):
        for form in list(readings):
            if day := _day(value, form):
                readings[form][value] = day
            else:
                del readings[form]
        if not readings:
            refuse(table, text == value, name, column, "is not a date such as 2019-09-03")
    first, *others = readings.values()
    for value, day in first.items():
        for other in others:
            if other[value] != day:
                cause = f"could be on {day} or {other[value]}: write dates as YYYY-MM-DD"
                refuse(table, text == value, name, column, cause)
    return text.replace_strict(first, default=None, return_dtype=pl.Date).cast(pl.Date)


def _day(value: str, form: str) -> date | None:
    try:
        day = datetime.strptime(value, form).date()  # noqa: DTZ007 (a date has no zone)
    except ValueError:
        return None
    return day if FIRST_YEAR <= day.year <= LAST_YEAR else None
