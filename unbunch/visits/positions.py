"""Reads archives of vehicle positions, from tables or GTFS-Realtime files, into one frame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from unbunch.errors import FeedError
from unbunch.positions.reports import Report, read_feed
from unbunch.visits.cells import Cells
from unbunch.visits.files import File
from unbunch.visits.notes import Notes
from unbunch.visits.tables import PART_ROWS, Layout, Table

MAX_MESSAGE_BYTES = 2**26
REPORT_COLUMNS = pl.Schema(
    {
        "vehicle_id": pl.Categorical(),
        "time_s": pl.Float64(),
        "trip_id": pl.Categorical(),
        "route_id": pl.Categorical(),
        "direction_id": pl.Int8(),
        "start_s": pl.Int32(),
        "start_date": pl.Date(),
        "stop_id": pl.Categorical(),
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


def _flattened(*paths: str) -> str:
    """The names that a flattened GTFS-Realtime field goes by, from its last part to its whole."""
    parts = [f"vehicle.{path}".split(".") for path in paths]
    return " ".join(
        joint.join(each[first:])
        for each in parts
        for first in range(len(each) - 1 - (each[-1] == "id"), -1, -1)
        for joint in "._"
    )


POSITIONS = Layout.of(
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
    *map(_flattened, ("trip.route_id", "trip.direction_id", "trip.start_time")),
    *map(_flattened, ("trip.schedule_relationship", "stop_id", "current_status", "position.speed")),
)
_STOPPED = r"(?i)^(1([.,]0+)?|stopped[ _]?at)$"
_EXTRA = r"(?i)^([168]([.,]0+)?|added|duplicated|new)$"
_NOT_RUNNING = r"(?i)^([37]([.,]0+)?|cancell?ed|deleted)$"


def table_positions(
    table: Table, layout: Layout, like: Cells, trips: pl.DataFrame | None
) -> Iterator[pl.DataFrame]:
    """In parts, with `REPORT_COLUMNS`. `like` says how to read times, and takes the notes."""
    for part in table.parts(layout):
        cells = replace(like, table=part, name=table.name)
        days = cells.dates("service_date")
        time_s = cells.posix_seconds("event_timestamp", days)
        hours, minutes, seconds = (
            pl.col("start_time").str.extract(r"^(\d\d?):(\d\d):(\d\d)$", group).cast(pl.Int32)
            for group in (1, 2, 3)
        )
        positions = part.select(
            vehicle_id=cells.ids("vehicle_id").fill_null(cells.ids("vehicle_label")),
            time_s=time_s.fill_null(cells.posix_seconds("feed_timestamp", days)),
            trip_id=cells.ids("trip_id_scheduled"),
            run_id=cells.ids("trip_id_performed"),
            route_id=cells.ids("route_id"),
            direction_id=cells.junk_as_null("direction_id"),
            start_s=3600 * hours + 60 * minutes + seconds,
            start_date=days,
            stop_id=cells.ids("stop_id"),
            stop_sequence=cells.sequences("scheduled_stop_sequence"),
            stopped=pl.col("current_status").str.contains(_STOPPED).fill_null(False),
            lat=cells.numbers("latitude", grouped=False).fill_null(float("nan")),
            lon=cells.numbers("longitude", grouped=False).fill_null(float("nan")),
            bearing=cells.junk_as_null("heading"),
            speed_mps=cells.junk_as_null("speed"),
            extra=pl.col("schedule_relationship").str.contains(_EXTRA).fill_null(False),
            cancelled=pl.col("schedule_relationship").str.contains(_NOT_RUNNING),
        )
        if trips is not None:
            positions = _on_trips_performed(positions, trips)
        trip_id = pl.coalesce("trip_id", "run_id")
        yield positions.with_columns(
            trip_id=trip_id,
            vehicle_id=pl.when(~pl.col("cancelled").fill_null(False)).then(
                pl.coalesce("vehicle_id", trip_id)
            ),
            anonymous=pl.col("vehicle_id").is_null(),
        ).select(pl.col(name).cast(kind, strict=False) for name, kind in REPORT_COLUMNS.items())


def _on_trips_performed(positions: pl.DataFrame, trips: pl.DataFrame) -> pl.DataFrame:
    """A position with no service date is looked up by its run's id, if that says enough."""
    names = ("trip_id", "route_id", "direction_id")
    trips = trips.with_columns(direction_id=pl.col("direction").cast(pl.Float64, strict=False))
    by_day = trips.select("run_id", *names, start_date="service_date")
    by_id = trips.select("run_id", *names).unique().unique("run_id", keep="none")
    for known, key in ((by_day, ["start_date", "run_id"]), (by_id, ["run_id"])):
        positions = positions.join(known, key, "left", maintain_order="left")
        positions = positions.with_columns(pl.coalesce(name, f"{name}_right") for name in names)
        positions = positions.drop(f"{name}_right" for name in names)
    return positions


def feed_positions(files: Sequence[File], notes: Notes) -> Iterator[pl.DataFrame]:
    """In parts, with `REPORT_COLUMNS`. A report that the next message repeats is read once."""
    rows, before, failed = list[tuple[object, ...]](), set[tuple[object, ...]](), 0
    for file in files:
        try:
            with file.open() as data:
                snapshot = read_feed(data.read(MAX_MESSAGE_BYTES))
        except FeedError as error:
            notes.fault("files", 1, f"{file.name}: {error}")
            if (failed := failed + 1) == len(files):
                raise FeedError(notes.faults["files"][1]) from None
            continue
        # As in a table, these are rows with no vehicle or no time, which are counted later.
        for outcome, count in snapshot.left_out.items():
            time_s = None if outcome == "bad_time" else 0.0
            rows += [(None, time_s, *[None] * (len(REPORT_COLUMNS) - 2))] * count
        listed = list(map(_row, snapshot.reports))
        rows += [row for row in listed if row not in before]
        before = set(listed)
        if len(rows) >= PART_ROWS:
            yield pl.DataFrame(rows, REPORT_COLUMNS, orient="row")
            rows = []
    yield pl.DataFrame(rows, REPORT_COLUMNS, orient="row")


def _row(report: Report) -> tuple[object, ...]:
    run = report.trip_id, report.route_id, report.direction_id, report.start_s, report.start_date
    place = report.stop_id, report.stop_sequence, report.stopped, *(report.point or (0.0, 0.0))
    rest = report.bearing, report.speed_mps, report.anonymous, report.extra
    return report.vehicle_id, report.time_s, *run, *place, *rest
