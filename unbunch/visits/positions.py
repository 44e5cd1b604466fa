"""Reads a table of vehicle positions, in parts."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from unbunch.visits.cells import Cells, Reading
from unbunch.visits.tables import RecordTable, TableLayout
from unbunch.visits.trips_performed import CANCELLED, OUT_OF_SERVICE, direction_number

REPORT_COLUMNS = pl.Schema(
    {
        "vehicle_id": pl.String(),
        "time_s": pl.Float64(),
        "trip_id": pl.String(),
        "route_id": pl.String(),
        "direction_id": pl.Int8(),
        "start_s": pl.Int32(),
        "start_date": pl.Date(),
        "stop_id": pl.String(),
        "stop_sequence": pl.UInt32(),
        "stopped": pl.Boolean(),
        "lat": pl.Float32(),  # As in GTFS-Realtime.
        "lon": pl.Float32(),
        "bearing": pl.Float32(),
        "speed_mps": pl.Float32(),
        "anonymous": pl.Boolean(),
        "extra": pl.Boolean(),
    }
)
"""The arguments of `checked_report`."""
PART_COLUMNS = pl.Schema({**REPORT_COLUMNS, "cancelled": pl.Boolean(), "empty": pl.Boolean()})
"""With whether the trip was cancelled, or took no riders."""


def _flattened(*paths: str) -> str:
    """The names that a flattened GTFS-Realtime field goes by, from its last part to its whole."""
    parts = [f"vehicle.{path}".split(".") for path in paths]
    return " ".join(
        joint.join(each[first:])
        for each in parts
        for first in range(len(each) - 1 - (each[-1] == "id"), -1, -1)
        for joint in "._"
    )


POSITIONS = TableLayout.of(
    ("event_timestamp", "vehicle_id"),
    f"event_timestamp {_flattened('timestamp')} feed_timestamp",
    "feed_timestamp header.timestamp header_timestamp",
    f"vehicle_id {_flattened('vehicle.id', 'vehicle.label')}",
    f"vehicle_label {_flattened('vehicle.label')}",
    f"trip_id_scheduled {_flattened('trip.trip_id')}",
    "trip_id_performed",
    f"service_date {_flattened('trip.start_date')}",
    f"scheduled_stop_sequence {_flattened('current_stop_sequence')} stop_sequence",
    f"heading {_flattened('position.bearing')}",
    f"{_flattened('position.latitude')} lat",
    f"{_flattened('position.longitude')} lon lng",
    "geometry geom the_geom wkb_geometry wkt location point position",
    "trip_type",
    *map(_flattened, ("trip.route_id", "trip.direction_id", "trip.start_time")),
    *map(_flattened, ("trip.schedule_relationship", "stop_id", "current_status", "position.speed")),
)
_STOPPED = r"(?i)^(1([.,]0+)?|stopped[ _]?at)$"
_EXTRA = r"(?i)^([168]([.,]0+)?|added|duplicated|new)$"


def table_positions(
    table: RecordTable, layout: TableLayout, reading: Reading, trips: pl.DataFrame | None
) -> Iterator[pl.DataFrame]:
    """With `PART_COLUMNS`."""
    # There, `schedule_relationship` describes the stop: "Added" is no extra trip.
    typed = partial(_typed, tides="location_ping_id" in table.header)
    lookups = [] if trips is None else _lookups(trips)
    for positions in reading.convert(table.name, table.parts(layout), typed):
        for key, known in lookups:
            names = [name for name in known.columns if name not in key]
            positions = positions.join(known, key, "left", maintain_order="left")
            positions = positions.with_columns(pl.coalesce(name, f"{name}_right") for name in names)
            positions = positions.drop(f"{name}_right" for name in names)
        trip_id = pl.coalesce("trip_id", "run_id")
        yield positions.with_columns(
            pl.col("empty").fill_null(False),
            trip_id=trip_id,
            vehicle_id=pl.coalesce("vehicle_id", trip_id),
            anonymous=pl.col("vehicle_id").is_null(),
        ).select(pl.col(name).cast(kind, strict=False) for name, kind in PART_COLUMNS.items())


def _typed(cells: Cells, tides: bool) -> pl.DataFrame:
    days = cells.dates("service_date")
    time_s = cells.posix_seconds("event_timestamp", days)
    lat, lon = (cells.numbers(column, grouped=False) for column in ("latitude", "longitude"))
    if cells["geometry"].count() and not lat.count():
        numbered = cells["scheduled_stop_sequence"].count() + cells["stop_id"].count()
        lat, lon = (cells.optional if numbered else cells).points("geometry")
    return pl.select(
        vehicle_id=cells.ids("vehicle_id").fill_null(cells.ids("vehicle_label")),
        time_s=time_s.fill_null(cells.posix_seconds("feed_timestamp", days)),
        trip_id=cells.ids("trip_id_scheduled"),
        run_id=cells.ids("trip_id_performed"),
        route_id=cells.ids("route_id"),
        direction_id=_directions(cells),
        start_s=cells.day_seconds("start_time"),
        start_date=days,
        stop_id=cells.ids("stop_id"),
        stop_sequence=cells.sequences("scheduled_stop_sequence"),
        stopped=cells.matches("current_status", _STOPPED),
        lat=lat.fill_null(float("nan")),
        lon=lon.fill_null(float("nan")),
        bearing=cells.junk_as_null("heading"),
        speed_mps=cells.junk_as_null("speed"),
        extra=cells.matches("schedule_relationship", _EXTRA) & (not tides),
        cancelled=cells.matches("schedule_relationship", CANCELLED),
        empty=pl.when(cells.matches("trip_type", OUT_OF_SERVICE)).then(True),
    )


def _directions(cells: Cells) -> pl.Series:
    """An agency's own words, or its 1 and 2, say nothing of the feed's 0 and 1. They become 2."""
    numbers = cells.junk_as_null("direction_id")
    own = numbers.is_null() | ((numbers == 2).any() and not (numbers == 0).any())
    return numbers.set(own & cells["direction_id"].is_not_null(), 2)


def _lookups(trips: pl.DataFrame) -> list[tuple[list[str], pl.DataFrame]]:
    """A position with no service date is looked up by its run's id, if that says enough."""
    direction_id = direction_number().cast(pl.Float64)
    names = "run_id", "trip_id", "route_id", "empty"
    by_day = trips.select(*names, direction_id=direction_id, start_date="service_date")
    by_id = by_day.drop("start_date").unique().unique("run_id", keep="none")
    return [(["start_date", "run_id"], by_day), (["run_id"], by_id)]
