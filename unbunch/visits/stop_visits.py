"""Reads TIDES `stop_visits`, and the `trips_performed` that name their trips and vehicles."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from unbunch.errors import FeedError
from unbunch.visits.cells import Cells
from unbunch.visits.files import File, plain_file
from unbunch.visits.notes import Notes
from unbunch.visits.tables import Layout, Table, open_table

ADVICE_COLUMNS = (
    "ready_time",
    "advised_hold_s",
    "advised_departure_time",
    "advice_issued",
    "advice_provisional",
    "interpolated_over_s",
)
"""What a journal's export adds to TIDES."""
STOP_VISITS = Layout.of(
    ("service_date", "trip_id_performed"),
    "service_date",
    "trip_id_performed trip_id",
    "trip_id_scheduled",
    "trip_stop_sequence",
    "scheduled_stop_sequence stop_sequence",
    "vehicle_id",
    "route_id",
    "direction_id",
    "block_id",
    "stop_id",
    "schedule_arrival_time",
    "schedule_departure_time",
    "actual_arrival_time",
    "actual_departure_time",
    "dwell",
    "departure_load",
    "boarding_1 boardings boarding ons",
    "boarding_2",
    "alighting_1 alightings alighting offs",
    "alighting_2",
    *ADVICE_COLUMNS,
)
TRIPS_PERFORMED = Layout.of(
    ("service_date", "trip_id_performed"),
    *("service_date", "trip_id_performed", "trip_id_scheduled"),
    *("vehicle_id", "route_id", "direction_id", "block_id"),
)
_RUN = ("service_date", "run_id")
_COUNTS = re.compile(r"board|alight|(^|_)(ons?|offs?)[0-9]*($|_[0-9]+$|_front|_rear|_back|_door)")


def read_visits(path: Path, timezone: str | None = None) -> pl.DataFrame:
    """One file's visits as they are written, with no network to match them to."""
    cells = Cells(pl.DataFrame(), path.name, Notes(path.name), timezone)
    with open_table(plain_file(path), [STOP_VISITS], cells.notes) as table:
        return in_order(table_visits(table, STOP_VISITS, cells), None)


def table_visits(table: Table, layout: Layout, like: Cells) -> pl.DataFrame:
    """The usable rows. `like` says how to read times, and takes the notes."""
    name, notes = table.name, like.notes
    if not (parts := list(table.parts(layout))):
        raise FeedError(f"{name} has no stop visits")
    cells = replace(like, table=pl.concat(parts), name=name)
    used = layout.found_in(table.header).values()
    if unused := [each for each in table.header if each not in used and _COUNTS.search(each)]:
        notes.remark(
            f"These columns look like counts of riders, and were not read: {', '.join(unused)}. "
            "Name them with --column boarding_1=, boarding_2=, alighting_1= or alighting_2=."
        )

    for column in STOP_VISITS.required:
        cells.check(cells.table[column].is_null(), column, "is empty")
    days = cells.dates("service_date")
    visits = cells.table.select(
        "row",
        service_date=days,
        run_id=cells.ids("trip_id_performed"),
        trip_id=cells.ids("trip_id_scheduled"),
        vehicle_id=cells.ids("vehicle_id"),
        route_id=cells.ids("route_id"),
        direction=cells.ids("direction_id"),
        block_id=cells.ids("block_id"),
        stop_id=cells.ids("stop_id"),
        stop_sequence=cells.sequences("scheduled_stop_sequence"),
        order=cells.whole_numbers("trip_stop_sequence"),
        arrival=cells.posix_seconds("actual_arrival_time", days),
        departure=cells.posix_seconds("actual_departure_time", days),
        written_arrival=cells.posix_seconds("schedule_arrival_time", days),
        written_departure=cells.posix_seconds("schedule_departure_time", days),
        # Exports use this name for other things too, such as 00:00:12. The times then give it.
        dwell_s=cells.junk_as_null("dwell"),
        departure_load=cells.numbers("departure_load"),
        boardings=_both_doors(cells, "boarding"),
        alightings=_both_doors(cells, "alighting"),
    )
    if "advised_hold_s" in used:
        visits = visits.with_columns(
            ready=cells.posix_seconds("ready_time", days),
            advised_hold_s=cells.numbers("advised_hold_s", grouped=False),
            advised_departure=cells.posix_seconds("advised_departure_time", days),
            issued=cells.table["advice_issued"].str.to_lowercase() == "true",
            provisional=cells.table["advice_provisional"].str.to_lowercase() == "true",
            interpolated_over_s=cells.numbers("interpolated_over_s", grouped=False),
        )
    return _usable(visits, name, notes)


def _both_doors(cells: Cells, kind: str) -> pl.Series:
    """Counters that balance a trip's totals give fractions."""
    front, rear = (cells.numbers(f"{kind}_{door}") for door in (1, 2))
    front, rear = (door.set((door < 0).fill_null(False), None) for door in (front, rear))
    return (front + rear).fill_null(front).fill_null(rear)


def _usable(visits: pl.DataFrame, name: str, notes: Notes) -> pl.DataFrame:
    if not visits["arrival"].count() + visits["departure"].count():
        raise FeedError(f"{name} has no actual_arrival_time and no actual_departure_time")
    if not visits["stop_id"].count() + visits["stop_sequence"].count():
        raise FeedError(f"{name} has no stop_id and no scheduled_stop_sequence")
    visits = notes.keep(visits, pl.all_horizontal(pl.col(_RUN).is_not_null()), "no date or trip")
    at_a_stop = pl.any_horizontal(pl.col("stop_id", "stop_sequence").is_not_null())
    visits = notes.keep(visits, at_a_stop, "at no scheduled stop")

    dwell_s = pl.when(pl.col("dwell_s").is_between(0, 86_400)).then("dwell_s")
    left = pl.col("departure").fill_null(pl.col("arrival") + dwell_s)
    timed = visits.with_columns(departure=left, dwell_s=dwell_s)
    if timed["departure"].count() > visits["departure"].count():
        notes.remark("Where a departure is missing, it is the arrival plus the dwell.")
    return timed


def read_trips_performed(files: Sequence[File], notes: Notes) -> pl.DataFrame | None:
    """By `service_date` and `run_id`: the trip as scheduled, its vehicle and its line."""
    found = []
    for file in files:
        with open_table(file, [TRIPS_PERFORMED], notes) as table:
            if not (parts := list(table.parts(TRIPS_PERFORMED))):
                continue
        cells = Cells(pl.concat(parts), file.name, notes)
        columns = {
            "service_date": cells.dates("service_date"),
            "run_id": cells.ids("trip_id_performed"),
            "trip_id": cells.ids("trip_id_scheduled"),
            "vehicle_id": cells.ids("vehicle_id"),
            "route_id": cells.ids("route_id"),
            "direction": cells.ids("direction_id"),
            "block_id": cells.ids("block_id"),
        }
        found.append(pl.DataFrame(columns))
        notes.remark(f"Trips and vehicles were looked up in {file.name}.")
    return pl.concat(found).unique(_RUN, keep="first") if found else None


def direction_ids(visits: pl.DataFrame) -> pl.Series:
    """0 and 1 stay. A route's other two words are numbered: outbound first, or by the alphabet."""
    word = pl.col("direction").str.to_lowercase()
    rank = word.replace({"outbound": "0", "inbound": "1"})
    numbered = rank.is_in(["0", "1"]).all().over("route_id")
    number = pl.when(numbered).then(rank.cast(pl.Int64, strict=False))
    number = number.otherwise(word.rank("dense").over("route_id").cast(pl.Int64) - 1)
    return visits.select(direction_id=pl.when(number < 2).then(number)).to_series()


def in_order(visits: pl.DataFrame, trips: pl.DataFrame | None) -> pl.DataFrame:
    """Along each run, with its trip as scheduled. With no vehicle, a run is a bus of its own."""
    if trips is not None:
        names = "trip_id", "vehicle_id", "route_id", "direction", "block_id"
        visits = visits.join(trips, _RUN, "left").with_columns(
            pl.coalesce(name, f"{name}_right") for name in names
        )
        visits = visits.drop(f"{name}_right" for name in names)
    visits = visits.with_columns(pl.col("trip_id", "vehicle_id").fill_null(pl.col("run_id")))
    # The performed order may swap stops reported in the same second, so the timetable's leads.
    scheduled = pl.col("stop_sequence").is_not_null().all().over(_RUN)
    position = pl.when(scheduled).then("stop_sequence").otherwise("order")
    in_time = (pl.coalesce("arrival", "departure"), "departure", "row")
    return visits.sort(*_RUN, position, *in_time).drop("order")
