"""The arguments and options of every command that reads recorded service."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from unbunch.errors import FeedError, NetworkError
from unbunch.gtfs import import_gtfs_with_notes
from unbunch.gtfs.summary import describe_notes
from unbunch.network.built_in import BUILT_IN
from unbunch.network.model import Network
from unbunch.network.store import load_network
from unbunch.pool import Pool
from unbunch.terminal import printable
from unbunch.visits.notes import Notes
from unbunch.visits.records import RecordOptions

RECORDS_HELP = "TIDES stop visits, vehicle positions or a journal."


def _option(text: str, flag: str, metavar: str | None = None) -> object:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Records")


GtfsOrNetwork = Annotated[
    str,
    typer.Argument(metavar="GTFS_OR_NETWORK", help="A GTFS feed, a network file or a scenario."),
]
RecordsPath = Annotated[str, typer.Argument(metavar="RECORDS", help=RECORDS_HELP)]
Routes = Annotated[
    list[str] | None,
    typer.Option("--route", help="A route's id or short name in the feed. Repeat for several."),
]
Dates = Annotated[
    list[str] | None,
    _option("Read only this service date, or FIRST..LAST. Repeat for several.", "--dates", "DATES"),
]
ExcludedDates = Annotated[
    list[str] | None,
    _option("Leave out this date, or FIRST..LAST. Repeat for several.", "--exclude-dates", "DATES"),
]
Columns = Annotated[
    list[str] | None,
    _option(
        "Your name for a column, as in stop_id=STOP. Repeat for several.", "--column", "TIDES=YOURS"
    ),
]
Averages = Annotated[
    Path | None,
    _option("A CSV of stop_id and a day's average boardings and alightings.", "--stop-averages"),
]
LocalTimes = Annotated[
    bool, _option("Times are the agency's, though they are marked Z or UTC.", "--local-times")
]
Simulation = Annotated[
    str | None, _option("A journal's simulation_id, in place of the live fleet.", "--simulation")
]
Cache = Annotated[
    Path | None,
    _option("The folder of finished days of positions. Default: by the output.", "--cache", "DIR"),
]


def record_options(
    *,
    dates: Sequence[str] | None = None,
    exclude_dates: Sequence[str] | None = None,
    column: Sequence[str] | None = None,
    stop_averages: Path | None = None,
    local_times: bool = False,
    simulation: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    cache: Path | None = None,
) -> RecordOptions:
    """The options' values, each under its own name."""
    return RecordOptions(
        tuple(date_range("--dates", text) for text in dates or ()),
        tuple(date_range("--exclude-dates", text) for text in exclude_dates or ()),
        dict(map(_column_names, column or ())),
        stop_averages,
        local_times,
        simulation,
        pool=Pool(workers, ray),
        cache=cache,
    )


def date_range(flag: str, text: str) -> tuple[date, date]:
    start, dots, end = text.partition("..")
    try:
        first = date.min if dots and not start else date.fromisoformat(start)
        last = date.max if dots and not end else date.fromisoformat(end or start)
    except ValueError:
        raise FeedError(
            f"{flag} {text!r} is not like 2026-02-16, or 2026-02-16..2026-02-20"
        ) from None
    if first > last:
        raise FeedError(f"{flag} {text} ends before it starts")
    return first, last


def _column_names(pair: str) -> tuple[str, str]:
    name, _, theirs = pair.partition("=")
    if not theirs.strip():
        raise FeedError(f"--column {pair!r} is not of the form stop_id=STOP")
    return name, theirs


def load_gtfs_or_network(
    source: str, routes: Sequence[str] | None = None, strict: bool = False
) -> Network:
    """For a GTFS feed, it prints what was repaired or left out."""
    path = Path(source)
    if source not in BUILT_IN and (path.is_dir() or path.suffix.lower() == ".zip"):
        network, notes = import_gtfs_with_notes(path, routes or (), strict)
        if notes:
            typer.echo(describe_notes(notes) + "\n")
        return network
    if routes:
        raise NetworkError("--route chooses among a GTFS feed's routes, and this is a network")
    return load_network(source)


def print_notes(notes: Notes) -> None:
    for line in notes.lines():
        typer.echo(printable(line))
