"""Reads TIDES `trips_performed`: each run's trip and bus, and which were cancelled or empty."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from unbunch.network.calendar import day_start_s
from unbunch.visits.cells import Cells, Reading
from unbunch.visits.files import File
from unbunch.visits.tables import TableLayout, open_table

TRIPS_PERFORMED = TableLayout.of(
    ("service_date", "trip_id_performed"),
    *("service_date", "trip_id_performed", "trip_id_scheduled"),
    *("vehicle_id", "route_id", "direction_id", "block_id"),
    *("schedule_relationship", "trip_type", "schedule_trip_start"),
)
RUN = ("service_date", "run_id")
CANCELLED = r"(?i)^([37]([.,]0+)?|cancell?ed|deleted)$"
"""A `schedule_relationship`, in TIDES or GTFS-Realtime."""
OUT_OF_SERVICE = r"(?i)dead|layover|pull|(not.?in|out.?of).?service|non.?rev"
"""A `trip_type` that takes no riders."""


def read_trips_performed(files: Sequence[File], reading: Reading) -> pl.DataFrame | None:
    """A row for each `RUN`."""
    found = list[pl.DataFrame]()
    for file in files:
        with open_table(file, [TRIPS_PERFORMED], reading.notes) as table:
            found += reading.convert(file.name, table.parts(TRIPS_PERFORMED), _typed)
        reading.notes.remark(f"Trips and vehicles were looked up in {file.name}.")
    return pl.concat(found).unique(RUN, keep="first", maintain_order=True) if found else None


def _typed(cells: Cells) -> pl.DataFrame:
    days, trip_ids = cells.dates("service_date"), cells.ids("trip_id_scheduled")
    return pl.select(
        service_date=days,
        run_id=cells.ids("trip_id_performed").fill_null(
            trip_ids
        ),  # A cancelled trip may have none.
        trip_id=trip_ids,
        vehicle_id=cells.ids("vehicle_id"),
        route_id=cells.ids("route_id"),
        direction=cells.optional.ids("direction_id"),
        block_id=cells.optional.ids("block_id"),
        due=cells.optional.posix_seconds("schedule_trip_start", days),
        cancelled=cells.matches("schedule_relationship", CANCELLED),
        empty=cells.matches("trip_type", OUT_OF_SERVICE),
    )


def direction_number() -> pl.Expr:
    """Of the column `direction`. An agency's own words say nothing of the feed's numbers."""
    written = pl.col("direction")
    return pl.when(written.is_in(["0", "1"]).all()).then(written.cast(pl.Int64, strict=False))


def cancellations(trips: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """The names of the cancelled trips, as positions give them."""
    trips = trips.with_columns(direction_id=direction_number())
    trips = trips.filter("cancelled", ~pl.col("empty")).drop_nulls("service_date")
    days: list[date] = trips["service_date"].unique().to_list()
    origins_s = {day: day_start_s(day, timezone) for day in days}
    origin_s = pl.col("service_date").replace_strict(origins_s, return_dtype=pl.Float64)
    return trips.select(
        trip_id=pl.coalesce("trip_id", "run_id"),
        route_id="route_id",
        direction_id="direction_id",
        start_s=(pl.col("due") - origin_s).cast(pl.Int32, strict=False),
        start_date="service_date",
        time_s=pl.lit(None, pl.Float64),
    )
