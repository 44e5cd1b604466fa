"""Reads a journal's visits. The service owns the format, so it is reached by an entry point."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from importlib.metadata import entry_points
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from unbunch.delimited import PART_ROWS
from unbunch.errors import JournalError, NetworkError
from unbunch.network.carry_over import carry_over
from unbunch.network.model import Network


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


def served_network(source: str | Path, given: Network, simulation_id: str | None) -> Network:
    """The one to read some records against. A journal has the timetables that it ran under.

    They get the routes, settings and calibration of `given`, which is itself kept where it fits.
    """
    if not is_journal(source):
        return given
    served: Network = _from_service("timetables")(str(source), given, simulation_id)
    with suppress(NetworkError):  # They share no stop pattern.
        return given if served is given else carry_over(served, given).network
    return served


def _from_service(name: str) -> Any:
    if not (points := entry_points(group="unbunch.records", name=name)):
        raise JournalError("this installation cannot read journals: install unbunch again")
    return points[name].load()


def read_journal(
    source: str | Path, simulation_id: str | None, kinds: pl.Schema
) -> tuple[pl.DataFrame, list[JournalCancellation], list[JournalClosure]]:
    """Its visits run by run, its cancelled runs and its closures. `kinds` types the columns."""
    read: Callable[..., Iterator[JournalRecord]] = _from_service("journal")
    found, schema = read(str(source), simulation_id), {n: kinds[n] for n in JournalVisit._fields}
    parts, cancelled = [pl.DataFrame(schema=schema)], list[JournalCancellation]()
    closures = list[JournalClosure]()
    while rows := list(islice(found, PART_ROWS)):
        cancelled += (row for row in rows if isinstance(row, JournalCancellation))
        closures += (row for row in rows if isinstance(row, JournalClosure))
        visits = [row for row in rows if isinstance(row, JournalVisit)]
        parts.append(pl.DataFrame(visits, schema, orient="row"))
    return pl.concat(parts).sort("service_date", "run_id", "stop_sequence"), cancelled, closures
