"""Reads a TIDES `stop_visits` table from CSV or Parquet, with its numbers, dates and times."""

import io
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from pathlib import Path

import polars as pl

from unbunch.delimited import (
    FORMULA_START,
    MISSING,
    column_name,
    read_table,
    refuse,
    without_decimals,
)
from unbunch.errors import FeedError
from unbunch.network.calendar import day_start_s

MAX_BYTES = 2**30
MAX_PARQUET_ROWS = 10_000_000
MAX_ID_LENGTH = 256

REQUIRED = ("service_date", "trip_id_performed")
DOOR_COUNTS = ("boarding_1", "boarding_2", "alighting_1", "alighting_2")
OPTIONAL = (
    "trip_id_scheduled",
    "trip_stop_sequence",
    "scheduled_stop_sequence",
    "vehicle_id",
    "stop_id",
    "actual_arrival_time",
    "actual_departure_time",
    "dwell",
    "departure_load",
    *DOOR_COUNTS,
)
IDS = ("trip_id_performed", "trip_id_scheduled", "vehicle_id", "stop_id")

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


def read_visits(
    path: Path, timezone: str | None = None, columns: Mapping[str, str] | None = None
) -> pl.DataFrame:
    """One row for each visit, in order along each run. Times with no offset are in `timezone`.

    The columns are `row` (of the file), `service_date`, `run_id` (the trip as performed),
    `trip_id` (as scheduled), `vehicle_id`, `stop_id`, `stop_sequence` (as in GTFS), `arrival`
    and `departure` (POSIX seconds), `dwell_s`, `departure_load`, `boardings` and `alightings`.
    A visit may lack either time, or both. `columns` gives the file's name for any TIDES column.
    """
    name, table = path.name, _text(path, columns or {})
    if table.is_empty():
        raise FeedError(f"{name} has no stop visits")
    numeric = ("trip_stop_sequence", "scheduled_stop_sequence", "departure_load", *DOOR_COUNTS)
    table = table.with_columns(
        pl.when(~pl.col(column).str.to_uppercase().is_in(MISSING)).then(column).alias(column)
        for column in (*numeric, "actual_arrival_time", "actual_departure_time")
    )
    _check_names(table, name)
    table = table.with_columns(pl.col(IDS).str.replace(f"^'({FORMULA_START})", "$1"))
    table = table.with_columns(map(without_decimals, IDS))
    sequence = whole_numbers(table, name, "scheduled_stop_sequence")
    impossible = ~sequence.is_between(0, 2**32 - 1)
    refuse(table, impossible, name, "scheduled_stop_sequence", "is not a GTFS stop_sequence")

    visits = table.select(
        "row",
        "stop_id",
        service_date=dates(table, name, "service_date"),
        run_id="trip_id_performed",
        trip_id=pl.coalesce("trip_id_scheduled", "trip_id_performed"),
        vehicle_id=pl.coalesce("vehicle_id", "trip_id_performed"),
        stop_sequence=sequence,
        order=whole_numbers(table, name, "trip_stop_sequence"),
        arrival=posix_seconds(table, name, "actual_arrival_time", timezone),
        departure=posix_seconds(table, name, "actual_departure_time", timezone),
        # Exports use this name for other things too, such as 00:00:12. The times then give it.
        dwell_s=pl.col("dwell").str.replace(",", ".").cast(pl.Float64, strict=False),
        departure_load=counts(table, name, "departure_load"),
        boardings=_both_doors(table, name, "boarding"),
        alightings=_both_doors(table, name, "alighting"),
    )
    if visits["arrival"].is_null().all() and visits["departure"].is_null().all():
        raise FeedError(f"{name} has no actual_arrival_time and no actual_departure_time")
    # The performed order may swap stops reported in the same second, so the timetable's leads.
    run = ("service_date", "run_id")
    scheduled = pl.col("stop_sequence").is_not_null().all().over(run)
    position = pl.when(scheduled).then("stop_sequence").otherwise("order")
    in_time = (pl.coalesce("arrival", "departure"), "departure", "row")
    return visits.sort(*run, position, *in_time).drop("order")


def _check_names(table: pl.DataFrame, name: str) -> None:
    for column in REQUIRED:
        refuse(table, table[column].is_null(), name, column, "is empty")
    nowhere = table["stop_id"].is_null() & table["scheduled_stop_sequence"].is_null()
    refuse(table, nowhere, name, "stop_id", "is empty, and so is scheduled_stop_sequence")
    for column in IDS:
        too_long = table[column].str.len_chars() > MAX_ID_LENGTH
        refuse(table, too_long, name, column, f"passes the limit of {MAX_ID_LENGTH} characters")


def _both_doors(table: pl.DataFrame, name: str, kind: str) -> pl.Series:
    front, rear = (counts(table, name, f"{kind}_{door}") for door in (1, 2))
    front, rear = (door.set((door < 0).fill_null(False), None) for door in (front, rear))
    return (front + rear).fill_null(front).fill_null(rear)


def _text(path: Path, columns: Mapping[str, str]) -> pl.DataFrame:
    """Under the TIDES names."""
    theirs = {name: name for name in (*REQUIRED, *OPTIONAL)}
    mapped = {column_name(name): column_name(given) for name, given in columns.items()}
    if unknown := mapped.keys() - theirs:
        raise FeedError(f"{min(unknown)!r} is none of the columns {', '.join(theirs)}")
    theirs |= mapped
    required = list(dict.fromkeys(theirs[name] for name in (*REQUIRED, *mapped)))
    return _table(path, required, list(theirs.values())).select("row", **theirs)


def _table(path: Path, required: Sequence[str], optional: Sequence[str]) -> pl.DataFrame:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise FeedError(f"{path.name} passes the limit of {MAX_BYTES:,} bytes: split it")
        data = path.read_bytes()
    except OSError as error:
        raise FeedError(f"cannot read {path}: {error.strerror}") from None
    if not data.startswith(b"PAR1"):
        return read_table(data, path.name, required, optional)
    try:
        return _parquet_text(data, path.name, required, optional)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise FeedError(f"{path.name} cannot be read as Parquet: {cause}") from None


def _parquet_text(
    data: bytes, name: str, required: Sequence[str], optional: Sequence[str]
) -> pl.DataFrame:
    """The same table as a CSV file gives, so that both go through the same checks."""
    source = pl.scan_parquet(io.BytesIO(data))
    if source.select(pl.len()).collect().item() > MAX_PARQUET_ROWS:
        raise FeedError(f"{name} passes the limit of {MAX_PARQUET_ROWS:,} rows: split it")
    found = dict.fromkeys([*required, *optional], pl.lit(None, pl.String))
    schema = source.collect_schema()
    for column in schema:
        if column_name(column) in found:
            text = pl.col(column).cast(pl.String).str.strip_chars()
            found[column_name(column)] = text.replace("", None)
    if absent := [column for column in required if column not in map(column_name, schema)]:
        raise FeedError(f"{name} has no column {', '.join(absent)}")
    return source.select(**found).with_row_index("row", offset=1).collect()


def whole_numbers(table: pl.DataFrame, name: str, column: str) -> pl.Series:
    """A column of integers, which may have been saved as 41.0 or 41,00."""
    text = table[column]
    numbers = text.str.replace(r"[.,]0{1,2}$", "").cast(pl.Int64, strict=False)
    refuse(table, text.is_not_null() & numbers.is_null(), name, column, "is not a whole number")
    return numbers


def counts(table: pl.DataFrame, name: str, column: str) -> pl.Series:
    """A column of rider counts. Counters that balance a trip's totals give fractions."""
    text = table[column]
    numbers = text.str.replace(r",([0-9]{1,2})$", ".$1").cast(pl.Float64, strict=False)
    unread = text.is_not_null() & ~numbers.is_finite().fill_null(False)
    refuse(table, unread, name, column, "is not a number")
    return numbers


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
