"""Tells from their columns whether some files hold stop visits or positions, and reads them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from unbunch.delimited import PART_ROWS, MissingColumnError, column_name
from unbunch.errors import FeedError
from unbunch.terminal import printable
from unbunch.visits.cells import Reading
from unbunch.visits.feed_files import feed_positions
from unbunch.visits.files import FEED_SUFFIXES, File
from unbunch.visits.notes import Kind
from unbunch.visits.positions import POSITIONS, table_positions
from unbunch.visits.stop_visits import STOP_VISITS, table_visits
from unbunch.visits.tables import open_table


def read_parts(
    files: Sequence[File],
    chosen: Sequence[int],
    columns: Mapping[str, str],
    reading: Reading,
    trips: pl.DataFrame | None,
) -> Iterator[pl.DataFrame]:
    """Of the one kind that it gives `reading.notes`. `columns` are the user's own names.

    Only the `chosen` files are read, and small ones make one part together. Positions have the
    index of their `file`.
    """
    waiting, rows = list[pl.DataFrame](), 0
    parts = _parts(files, chosen, columns, reading, trips)
    try:
        for part in counted(parts, f"Reading {reading.notes.name}"):
            waiting.append(part)
            if (rows := rows + len(part)) >= PART_ROWS // 4:
                yield pl.concat(waiting, how="diagonal", rechunk=True)
                waiting, rows = [], 0
    except MissingColumnError as error:
        raise FeedError(f"{error}: give your own names, as in --column service_date=Date") from None
    if waiting:
        yield pl.concat(waiting, how="diagonal", rechunk=True)


def counted(
    parts: Iterable[pl.DataFrame], title: str, total: int | None = None
) -> Iterator[pl.DataFrame]:
    """Shows on a terminal how many rows have passed."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), "{task.completed:,} rows"
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(printable(title), total=total)
        for part in parts:
            yield part
            bar.advance(task, len(part))


def _parts(
    files: Sequence[File],
    chosen: Sequence[int],
    columns: Mapping[str, str],
    reading: Reading,
    trips: pl.DataFrame | None,
) -> Iterator[pl.DataFrame]:
    given = {column_name(name): column_name(theirs) for name, theirs in columns.items()}
    known = dict.fromkeys([*STOP_VISITS.names, *POSITIONS.names])
    if unknown := given.keys() - known:
        raise FeedError(f"{min(unknown)!r} is none of the columns {', '.join(known)}")
    layouts = of_visits, of_positions = STOP_VISITS.renamed(given), POSITIONS.renamed(given)
    notes = reading.notes
    if files[0].has_suffix(FEED_SUFFIXES):
        notes.kind = "vehicle positions"
        yield from feed_positions(files, chosen, notes, reading.workers)
        return
    for index in chosen:
        with open_table(file := files[index], layouts, notes) as table:
            found = of_visits.found_in(table.header)
            timed = "actual_arrival_time" in found or "actual_departure_time" in found
            kind: Kind = "stop visits"
            if not timed and not of_positions.missing_from(table.header):
                kind, number = "vehicle positions", pl.lit(index, pl.Int32)
                positions = table_positions(table, of_positions, reading, trips)
                parts: Iterator[pl.DataFrame] = (
                    each.with_columns(file=number) for each in positions
                )
            elif absent := of_visits.missing_from(table.header):
                raise MissingColumnError(f"{file.name} has no column {', '.join(absent)}")
            else:
                parts = table_visits(table, of_visits, reading)
            if (index != chosen[0] or len(chosen) < len(files)) and kind != notes.kind:
                raise FeedError(f"{notes.name} holds both stop visits and positions: name one kind")
            notes.kind = kind
            yield from parts
