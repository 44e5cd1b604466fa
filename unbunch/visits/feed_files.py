"""Reads an archive of GTFS-Realtime messages, on every core where there are many."""

from collections.abc import Iterator, Sequence

import polars as pl

from unbunch.errors import FeedError
from unbunch.pool.local import run_locally
from unbunch.positions.messages import TripName, parse_message
from unbunch.positions.reports import PositionReport, read_positions
from unbunch.positions.trip_changes import read_changes
from unbunch.visits.files import File
from unbunch.visits.notes import Notes
from unbunch.visits.positions import PART_COLUMNS

MAX_MESSAGE_BYTES = 2**26
JOB_FILES = 50
FEW_FILES = 1000
"""So few are read sooner than a worker starts."""


def feed_positions(
    files: Sequence[File], chosen: Sequence[int], notes: Notes, workers: int | None
) -> Iterator[pl.DataFrame]:
    """With `PART_COLUMNS` and their `file`, in order. One that cannot be read is noted."""

    def load(first: int) -> list[tuple[int, str, bytes]]:
        contents = []
        for index in chosen[first : first + JOB_FILES]:
            try:
                with (file := files[index]).open() as data:
                    contents.append((index, file.name, data.read(MAX_MESSAGE_BYTES)))
            except FeedError as error:
                notes.fault("files", 1, f"{file.name}: {error}")
        return contents

    firsts, due, early = range(0, len(chosen), JOB_FILES), 0, {}
    for first, read in run_locally(_read, firsts, workers if len(chosen) > FEW_FILES else 1, load):
        early[first] = read
        while due in early:
            (positions, faults), due = early.pop(due), due + JOB_FILES
            for fault in faults:
                notes.fault("files", 1, fault)
            yield positions
    failed, example = notes.faults.get("files", (0, ""))
    if failed == len(files):
        raise FeedError(example)


def _read(contents: list[tuple[int, str, bytes]]) -> tuple[pl.DataFrame, list[str]]:
    """The positions, and the faults. A report that the next message repeats is read once."""
    rows, before, faults = list[tuple[object, ...]](), set[tuple[object, ...]](), []
    files = list[int]()
    for index, name, content in contents:
        try:
            message = parse_message(content)
        except FeedError as error:
            faults.append(f"{name}: {error}")
            continue
        snapshot = read_positions(message, None)
        # As in a table, these are rows with no vehicle or no time, which are counted later.
        rows += [_busless(None)] * snapshot.dropped["no_time"]
        rows += [_busless(snapshot.time_s)] * snapshot.dropped["no_name"]
        rows += [_busless(snapshot.time_s, trip) for _, trip in read_changes(message).cancelled]
        listed = list(map(_row, snapshot.reports))
        rows += [row for row in listed if row not in before]
        before = set(listed)
        files += [index] * (len(rows) - len(files))
    positions = pl.DataFrame(rows, PART_COLUMNS, orient="row")
    return positions.with_columns(file=pl.Series(files, dtype=pl.Int32)), faults


def _busless(time_s: float | None, cancelled: TripName | None = None) -> tuple[object, ...]:
    named = {"time_s": time_s, "cancelled": bool(cancelled), "empty": False}
    return tuple(map((named | (cancelled._asdict() if cancelled else {})).get, PART_COLUMNS))


def _row(report: PositionReport) -> tuple[object, ...]:
    run = report.trip_id, report.route_id, report.direction_id, report.start_s, report.start_date
    place = report.stop_id, report.stop_sequence, report.stopped, *(report.point or (0.0, 0.0))
    rest = report.bearing, report.speed_mps, report.anonymous, report.extra
    return report.vehicle_id, report.time_s, *run, *place, *rest, False, False
