"""Reads a table of records from CSV or Parquet, in parts, under standard column names."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

import polars as pl
import polars.selectors as cs

from unbunch.delimited import (
    MISSING,
    PART_ROWS,
    Damage,
    Header,
    MissingColumnError,
    column_name,
    find_header,
    read_rows,
)
from unbunch.errors import FeedError
from unbunch.visits.files import File, starts_with
from unbunch.visits.notes import Notes

MAX_ROWS = 250_000_000
"""Of one table. A large city's quarter is some 170 million positions."""
MAX_BYTES = 64 * 2**30
"""Of one table, unpacked."""
MOST_UNREADABLE = 100
"""Rows that cannot be split into their columns. With more, the separator is at fault."""
_MISSING = [
    "".join(letters)
    for word in MISSING
    for letters in product(*({letter, letter.lower()} for letter in word))
]
_PARQUET_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


@dataclass(frozen=True)
class TableLayout:
    """The columns of one kind of table."""

    names: Mapping[str, Sequence[str]]
    """By its standard name, the names that a column goes by. The first that is there is read."""
    required: Sequence[str]

    @classmethod
    def of(cls, required: Sequence[str], *columns: str) -> "TableLayout":
        """Each column is its names, with the standard one first and spaces between."""
        return cls({names[0]: names for names in map(str.split, columns)}, required)

    def renamed(self, columns: Mapping[str, str]) -> "TableLayout":
        """With a user's own names for some columns, which must then be there."""
        given = {name: [theirs] for name, theirs in columns.items() if name in self.names}
        return TableLayout({**self.names, **given}, list(dict.fromkeys([*self.required, *given])))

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
class RecordTable:
    name: str
    header: list[str]
    rows: Callable[[Sequence[str]], Iterator[pl.DataFrame]]
    """Gives those of the file's columns, and `row`. It can be called once."""

    def parts(self, layout: TableLayout) -> Iterator[pl.DataFrame]:
        """Some rows at a time, with the columns of the layout that the file has, and `row`.

        Text is null where it is blank or `NA`. Parquet's other columns keep their types.
        """
        found = layout.found_in(self.header)
        theirs = list(dict.fromkeys(found.values()))
        text = pl.col(pl.String)
        for rows in filter(len, self.rows(theirs)):
            named = rows.select(**{name: pl.nth(theirs.index(found[name])) for name in found})
            yield named.with_columns(pl.when(~text.is_in(_MISSING)).then(text), rows["row"])


@contextmanager
def open_table(file: File, layouts: Sequence[TableLayout], notes: Notes) -> Iterator[RecordTable]:
    """Its header has what one of the layouts requires."""

    def missing_from(header: list[str]) -> list[str]:
        """From the layout that it is most like, unless it suits any."""
        if any(not layout.missing_from(header) for layout in layouts):
            return []
        return max(layouts, key=lambda layout: len(layout.found_in(header))).missing_from(header)

    with file.open() as data, ExitStack() as stack:
        if not starts_with(data, b"PAR1"):
            text = stack.enter_context(io.TextIOWrapper(data, "utf-8-sig", "surrogateescape"))
            header = find_header(text, file.name, missing_from)
            rows = partial(_text_rows, data, text, file.name, header, notes)
            yield RecordTable(file.name, header.columns, rows)
            return
        path = file.path if isinstance(data, io.BufferedReader) else None
        with _reading_parquet(file.name):
            source = pl.scan_parquet(
                path or stack.enter_context(_unpacked(data, file.name)),
                glob=False,
                hive_partitioning=False,
            )
            names = {column_name(column): column for column in source.collect_schema()}
        if absent := missing_from(list(names)):
            raise MissingColumnError(f"{file.name} has no column {', '.join(absent)}")
        yield RecordTable(file.name, list(names), partial(_parquet_rows, source, file.name, names))


def _check_size(name: str, rows: int = 0, size_bytes: int = 0) -> None:
    if rows > MAX_ROWS or size_bytes > MAX_BYTES:
        limit = f"{MAX_ROWS:,} rows" if rows > MAX_ROWS else f"{MAX_BYTES:,} bytes"
        raise FeedError(f"{name} passes the limit of {limit}: split it into a folder of files")


def _text_rows(
    data: IO[bytes], text: IO[str], name: str, header: Header, notes: Notes, columns: Sequence[str]
) -> Iterator[pl.DataFrame]:
    damage, unreadable = Damage(), 0
    for rows in read_rows(text, name, header, columns, damage):
        _check_size(name, rows["row"][-1] if len(rows) else 0, data.tell())
        for row, cause in islice(damage.unreadable.items(), unreadable, None):
            notes.fault("rows", 1, f"{name}, row {row}: {cause}")
            if (unreadable := unreadable + 1) > MOST_UNREADABLE:
                raise FeedError(notes.faults["rows"][1])
        yield rows.remove(pl.col("row").is_in(list(damage.unreadable))) if unreadable else rows
        damage.stray_quotes.clear()


@contextmanager
def _unpacked(data: IO[bytes], name: str) -> Iterator[Path]:
    with NamedTemporaryFile(prefix="unbunch-") as copy:
        while piece := data.read(2**24):
            _check_size(name, size_bytes=copy.tell())
            copy.write(piece)
        copy.flush()
        yield Path(copy.name)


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
    chosen = source.select(pl.col(names[each]).alias(each) for each in columns)
    chosen = chosen.cast({cs.categorical() | cs.enum() | cs.by_dtype(pl.Null): pl.String})
    with _reading_parquet(name):
        _check_size(name, source.select(pl.len()).collect().item())
        yield from (
            chosen.with_columns(pl.col(pl.String).str.strip_chars(), cs.float().fill_nan(None))
            .with_row_index("row", 1)
            .select(*columns, pl.col("row").cast(pl.Int64))
            .collect_batches(chunk_size=PART_ROWS)
        )
