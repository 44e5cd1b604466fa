"""Reads a table of records from CSV or Parquet as text, under standard column names."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO

import polars as pl

from unbunch.delimited import MAX_ROWS, MISSING, column_name, find_header, read_rows
from unbunch.errors import FeedError
from unbunch.visits.files import File, starts_with
from unbunch.visits.notes import Notes

MAX_BYTES = 4 * 2**30
"""Of one table, unpacked."""
MAX_LINE_LENGTH = 2**20
MOST_RAGGED = 100
"""Rows with too many values. With more, the separator is at fault."""
PART_ROWS = 100_000
_PARQUET_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


@dataclass(frozen=True)
class Layout:
    """The columns of one kind of table."""

    names: Mapping[str, Sequence[str]]
    """By its standard name, the names that a column goes by. The first that is there is read."""
    required: Sequence[str]

    @classmethod
    def of(cls, required: Sequence[str], *columns: str) -> "Layout":
        """Each column is its names, with the standard one first and spaces between."""
        return cls({names[0]: names for names in map(str.split, columns)}, required)

    def renamed(self, columns: Mapping[str, str]) -> "Layout":
        """With a user's own names for some columns, which must then be there."""
        given = {name: [theirs] for name, theirs in columns.items() if name in self.names}
        return Layout({**self.names, **given}, list(dict.fromkeys([*self.required, *given])))

    def found_in(self, header: Sequence[str]) -> dict[str, str]:
        """By standard name, the header's."""
        found = {
            name: next((each for each in names if each in header), None)
            for name, names in self.names.items()
        }
        return {name: theirs for name, theirs in found.items() if theirs}

    def missing_from(self, header: Sequence[str]) -> list[str]:
        found = self.found_in(header)
        return [self.names[name][0] for name in self.required if name not in found]


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str]
    rows: Callable[[Sequence[str]], Iterator[pl.DataFrame]]
    """Gives those of the file's columns, and `row`. It can be called once."""

    def parts(self, layout: Layout) -> Iterator[pl.DataFrame]:
        """About `PART_ROWS` at a time. A cell is null where it is blank, `NA` or absent."""
        found = layout.found_in(self.header)
        text = dict.fromkeys(layout.names, pl.lit(None, pl.String))
        for name, theirs in found.items():
            cell = pl.nth(list(dict.fromkeys(found.values())).index(theirs))
            text[name] = pl.when(~cell.str.to_uppercase().is_in(MISSING)).then(cell)
        waiting, count = list[pl.DataFrame](), 0
        for rows in self.rows(list(dict.fromkeys(found.values()))):
            # A part waits for more rows, so that the last is never a footer alone.
            if count >= PART_ROWS and len(rows) >= len(waiting[0]) // 2:
                yield pl.concat(waiting, rechunk=True).select("row", **text)
                waiting, count = [], 0
            waiting.append(rows)
            count += len(rows)
        if count:
            yield pl.concat(waiting, rechunk=True).select("row", **text)


@contextmanager
def open_table(file: File, layouts: Sequence[Layout], notes: Notes) -> Iterator[Table]:
    """Its header has what one of the layouts requires."""

    def missing_from(header: list[str]) -> list[str]:
        """From the layout that it is most like, unless it suits any."""
        if any(not layout.missing_from(header) for layout in layouts):
            return []
        return max(layouts, key=lambda layout: len(layout.found_in(header))).missing_from(header)

    def on_ragged(fault: str) -> None:
        notes.fault("rows", 1, fault)
        if notes.faults["rows"][0] > MOST_RAGGED:
            raise FeedError(notes.faults["rows"][1])

    with file.open() as data:
        if not starts_with(data, b"PAR1"):
            with io.TextIOWrapper(data, encoding="utf-8-sig", newline="") as text:
                lines = _lines(text, file.name)
                header = find_header(lines, file.name, missing_from)
                rows = partial(read_rows, lines, file.name, header, on_ragged=on_ragged)
                yield Table(file.name, header.columns, rows)
            return
        with _reading_parquet(file.name):
            source = pl.scan_parquet(_whole(data, file.name))
            names = {column_name(column): column for column in source.collect_schema()}
        if absent := missing_from(list(names)):
            raise FeedError(f"{file.name} has no column {', '.join(absent)}")
        yield Table(file.name, list(names), partial(_parquet_rows, source, file.name, names))


def _lines(text: IO[str], name: str) -> Iterator[str]:
    size, row = 0, 0
    try:
        for row, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH), ""), 1):
            size += len(line)
            if size > MAX_BYTES or row > MAX_ROWS:
                limit = f"{MAX_ROWS:,} rows" if row > MAX_ROWS else f"{MAX_BYTES:,} bytes"
                raise FeedError(f"{name} passes the limit of {limit}: split it")
            yield line
    except UnicodeDecodeError as error:
        row += error.object.count(b"\n", 0, error.start) + 1
        raise FeedError(f"{name}, row {row}: this is not UTF-8 text; save it as UTF-8") from None


def _whole(data: IO[bytes], name: str) -> bytes:
    parts, size = [], 0
    while part := data.read(2**24):
        parts.append(part)
        if (size := size + len(part)) > MAX_BYTES:
            raise FeedError(f"{name} passes the limit of {MAX_BYTES:,} bytes: split it")
    return b"".join(parts)


@contextmanager
def _reading_parquet(name: str) -> Iterator[None]:
    try:
        yield
    except _PARQUET_ERRORS as error:
        cause = str(error).partition("\n")[0]
        raise FeedError(f"{name} cannot be read as Parquet: {cause}") from None


def _parquet_rows(
    source: pl.LazyFrame, name: str, names: Mapping[str, str], columns: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """The same text as a CSV file gives, so that both go through the same checks."""
    text = [pl.col(names[each]).cast(pl.String).str.strip_chars().alias(each) for each in columns]
    with _reading_parquet(name):
        if (count := source.select(pl.len()).collect().item()) > MAX_ROWS:
            raise FeedError(f"{name} passes the limit of {MAX_ROWS:,} rows: split it")
        for first in range(0, count, PART_ROWS):
            part = source.slice(first, PART_ROWS).select(text).collect()
            yield part.with_columns(row=pl.int_range(pl.len()) + first + 1)
