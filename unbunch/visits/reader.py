"""Reads a TIDES `stop_visits` table from CSV or Parquet."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from unbunch.errors import FeedError
from unbunch.tables import FORMULA_START, MISSING, column_name, read_table, refuse, without_decimals
from unbunch.visits import times
from unbunch.visits.cells import counts, whole_numbers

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
    "departure_load",
    *DOOR_COUNTS,
)
IDS = ("trip_id_performed", "trip_id_scheduled", "vehicle_id", "stop_id")


def read_visits(
    path: Path, timezone: str | None = None, columns: Mapping[str, str] | None = None
) -> pl.DataFrame:
    """One row for each visit, in order along each run. Times with no offset are in `timezone`.

    The columns are `row` (of the file), `service_date`, `run_id` (the trip as performed),
    `trip_id` (as scheduled), `vehicle_id`, `stop_id`, `stop_sequence` (as in GTFS), `arrival`
    and `departure` (POSIX seconds), `departure_load`, `boardings` and `alightings`. A visit may
    lack either time, or both. `columns` gives the file's name for any TIDES column.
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
        service_date=times.dates(table, name, "service_date"),
        run_id="trip_id_performed",
        trip_id=pl.coalesce("trip_id_scheduled", "trip_id_performed"),
        vehicle_id=pl.coalesce("vehicle_id", "trip_id_performed"),
        stop_sequence=sequence,
        order=whole_numbers(table, name, "trip_stop_sequence"),
        arrival=times.posix_seconds(table, name, "actual_arrival_time", timezone),
        departure=times.posix_seconds(table, name, "actual_departure_time", timezone),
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
