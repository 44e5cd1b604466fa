"""Reads a journal's visits. The service owns the format, so it is reached by an entry point."""

from collections.abc import Callable, Iterator
from datetime import date
from importlib.metadata import entry_points
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from unbunch.delimited import PART_ROWS
from unbunch.errors import JournalError


class JournalVisit(NamedTuple):
    """The fields are columns of `Records.visits`."""

    service_date: date
    run_id: str
    trip_id: str
    start_s: float | None
    vehicle_id: str | None
    stop_id: str
    stop_sequence: int
    arrival: float | None
    departure: float | None
    departure_load: float | None
    ready: float | None
    interpolated_over_s: float | None
    advised_hold_s: float | None = None
    advised_departure: float | None = None
    issued: bool | None = None
    provisional: bool | None = None
    acknowledged: bool | None = None
    departure_reported: bool | None = None


class JournalCancellation(NamedTuple):
    """A run that a dispatcher or the agency's feed cancelled, and nobody reinstated."""

    service_date: date
    trip_id: str
    start_s: float | None


class JournalClosure(NamedTuple):
    """A span in which a stop was closed. The fields are the columns of `Records.closures`."""

    stop_id: str
    route_id: str | None
    from_s: float
    until_s: float
    trip_id: str | None


JournalRecord = JournalVisit | JournalCancellation | JournalClosure


def is_journal(source: str | Path) -> bool:
    if "://" in str(source):
        return True
    try:
        with Path(source).open("rb") as file:
            return file.read(15) == b"SQLite format 3"
    except OSError:
        return False


def read_journal(
    source: str | Path, simulation_id: str | None, kinds: pl.Schema
) -> tuple[pl.DataFrame, list[JournalCancellation], list[JournalClosure]]:
    """Its visits run by run, its cancelled runs and its closures. `kinds` types the columns."""
    if not (points := entry_points(group="unbunch.records", name="journal")):
        raise JournalError("this installation cannot read journals: install unbunch again")
    read: Callable[..., Iterator[JournalRecord]] = points["journal"].load()
    found, schema = read(str(source), simulation_id), {n: kinds[n] for n in JournalVisit._fields}
    parts, cancelled = [pl.DataFrame(schema=schema)], list[JournalCancellation]()
    closures = list[JournalClosure]()
    while rows := list(islice(found, PART_ROWS)):
        cancelled += (row for row in rows if isinstance(row, JournalCancellation))
        closures += (row for row in rows if isinstance(row, JournalClosure))
        visits = [row for row in rows if isinstance(row, JournalVisit)]
        parts.append(pl.DataFrame(visits, schema, orient="row"))
    return pl.concat(parts).sort("service_date", "run_id", "stop_sequence"), cancelled, closures
