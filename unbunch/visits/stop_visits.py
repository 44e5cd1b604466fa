"""Reads TIDES `stop_visits`, or an agency's own table of them."""

import re
from collections import Counter
from collections.abc import Iterator

import polars as pl

from unbunch.errors import FeedError
from unbunch.visits.cells import Cells, Reading
from unbunch.visits.notes import Notes
from unbunch.visits.tables import RecordTable, TableLayout
from unbunch.visits.trips_performed import OUT_OF_SERVICE, RUN

ADVICE_COLUMNS = (
    "ready_time",
    "advised_hold_s",
    "advised_departure_time",
    "advice_issued",
    "advice_provisional",
    "interpolated_over_s",
)
"""What a journal's export adds to TIDES."""
STOP_VISITS = TableLayout.of(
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
    "trip_type",
    *ADVICE_COLUMNS,
    "advice_acknowledged",
)
_COUNTS = re.compile(r"board|alight|(^|_)(ons?|offs?)[0-9]*($|_[0-9]+$|_front|_rear|_back|_door)")


def table_visits(
    table: RecordTable, layout: TableLayout, reading: Reading
) -> Iterator[pl.DataFrame]:
    """The usable rows, in parts."""
    name, notes, filled = table.name, reading.notes, Counter[str]()
    used = layout.found_in(table.header).values()
    if unused := [each for each in table.header if each not in used and _COUNTS.search(each)]:
        notes.remark(
            f"These columns look like counts of riders, and were not read: {', '.join(unused)}. "
            "Name them with --column boarding_1=, boarding_2=, alighting_1= or alighting_2=."
        )
    for visits in reading.convert(name, table.parts(layout), _typed):
        filled.update(visits.count().row(0, named=True))
        yield _usable(visits, notes)
    if not filled:
        raise FeedError(f"{name} has no stop visits")
    if not filled["arrival"] + filled["departure"]:
        raise FeedError(f"{name} has no actual_arrival_time and no actual_departure_time")
    if not filled["stop_id"] + filled["stop_sequence"]:
        raise FeedError(f"{name} has no stop_id and no scheduled_stop_sequence")


def _typed(cells: Cells) -> pl.DataFrame:
    for column in STOP_VISITS.required:
        cells.check(cells[column].is_null(), column, "is empty")
    days = cells.dates("service_date")
    visits = cells.table.select(
        "row",
        service_date=days,
        run_id=cells.ids("trip_id_performed"),
        trip_id=cells.ids("trip_id_scheduled"),
        vehicle_id=cells.ids("vehicle_id"),
        route_id=cells.optional.ids("route_id"),
        direction=cells.optional.ids("direction_id"),
        block_id=cells.optional.ids("block_id"),
        stop_id=cells.ids("stop_id"),
        stop_sequence=cells.sequences("scheduled_stop_sequence"),
        order=cells.whole_numbers("trip_stop_sequence"),
        arrival=cells.posix_seconds("actual_arrival_time", days),
        departure=cells.posix_seconds("actual_departure_time", days),
        written_arrival=cells.optional.posix_seconds("schedule_arrival_time", days),
        written_departure=cells.optional.posix_seconds("schedule_departure_time", days),
        # Exports use this name for other things too, such as 00:00:12. The times then give it.
        dwell_s=cells.junk_as_null("dwell"),
        departure_load=cells.numbers("departure_load"),
        boardings=_both_doors(cells, "boarding"),
        alightings=_both_doors(cells, "alighting"),
        rear_boardings=_door(cells, "boarding_2"),
        rear_alightings=_door(cells, "alighting_2"),
        empty=cells.matches("trip_type", OUT_OF_SERVICE),
    )
    if "advised_hold_s" not in cells.table.columns:
        return visits
    flags = {
        name: cells[f"advice_{name}"].cast(pl.String).str.to_lowercase() == "true"
        for name in ("issued", "provisional", "acknowledged")
    }
    return visits.with_columns(
        ready=cells.posix_seconds("ready_time", days),
        advised_hold_s=cells.numbers("advised_hold_s", grouped=False),
        advised_departure=cells.posix_seconds("advised_departure_time", days),
        interpolated_over_s=cells.numbers("interpolated_over_s", grouped=False),
        **flags,
    )


def _both_doors(cells: Cells, kind: str) -> pl.Series:
    front, rear = (_door(cells, f"{kind}_{door}") for door in (1, 2))
    return (front + rear).fill_null(front).fill_null(rear)


def _door(cells: Cells, column: str) -> pl.Series:
    """Counters that balance a trip's totals give fractions."""
    riders = cells.numbers(column)
    return riders.set((riders < 0).fill_null(False), None)


def _usable(visits: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    visits = notes.keep(visits, pl.all_horizontal(pl.col(RUN).is_not_null()), "no date or trip")
    at_a_stop = pl.any_horizontal(pl.col("stop_id", "stop_sequence").is_not_null())
    visits = notes.keep(visits, at_a_stop, "at no scheduled stop")

    dwell_s = pl.when(pl.col("dwell_s").is_between(0, 86_400)).then("dwell_s")
    left = pl.col("departure").fill_null(pl.col("arrival") + dwell_s)
    timed = visits.with_columns(departure=left, dwell_s=dwell_s)
    if timed["departure"].count() > visits["departure"].count():
        notes.remark("Where a departure is missing, it is the arrival plus the dwell.")
    return timed


def direction_ids(visits: pl.DataFrame) -> pl.Series:
    """0 and 1 stay. A route's other two words are numbered: outbound first, or by the alphabet."""
    word = pl.col("direction").str.to_lowercase()
    rank = word.replace({"outbound": "0", "inbound": "1"})
    numbered = rank.is_in(["0", "1"]).all().over("route_id")
    given = pl.when(numbered).then(rank.cast(pl.Int64, strict=False))
    number = given.otherwise(word.rank("dense").over("route_id").cast(pl.Int64) - 1)
    return visits.select(direction_id=pl.when(number < 2).then(number)).to_series()


def in_order(visits: pl.DataFrame, trips: pl.DataFrame | None, notes: Notes) -> pl.DataFrame:
    """Along each run, with its trip as scheduled. With no vehicle, a run is a bus of its own."""
    if trips is not None:
        names = "trip_id", "vehicle_id", "route_id", "direction", "block_id"
        trips = trips.filter(
            pl.col("service_date").is_in(visits["service_date"].unique().implode())
        )
        joined = visits.join(trips, RUN, "left")
        filled = (pl.coalesce(name, f"{name}_right") for name in names)
        empty = pl.col("empty") | pl.col("empty_right").fill_null(False)
        visits = joined.with_columns(*filled, empty).select(visits.columns)
    visits = notes.keep(visits, ~pl.col("empty"), "out of service").drop("empty")
    visits = visits.with_columns(pl.col("trip_id", "vehicle_id").fill_null(pl.col("run_id")))
    # The performed order may swap stops reported in the same second, so the timetable's leads.
    scheduled = pl.col("stop_sequence").is_not_null().all().over(RUN)
    position = pl.when(scheduled).then("stop_sequence").otherwise("order")
    in_time = (pl.coalesce("arrival", "departure"), "departure", "row")
    return visits.sort(*RUN, position, *in_time).drop("order")
