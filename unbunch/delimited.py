"""Reads delimited text as people and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import polars as pl

from unbunch.errors import FeedError

MAX_ROWS = 20_000_000
MAX_TITLE_ROWS = 50
SEPARATORS = ",;\t|"
FORMULA_START = r"[=+\-@\t\r']"
"""A spreadsheet would run text that starts so. It is written after an apostrophe."""
MISSING = ("", "NA", "N/A", "#N/A", "NAN", "NULL")
"""As other programs write an empty cell, in capitals."""
_BATCH_CELLS = 100_000
_SHOWN_LENGTH = 60


class Header(NamedTuple):
    row: int
    separator: str
    columns: list[str]
    """As `column_name` spells them."""


def read_table(
    data: bytes, name: str, required: Sequence[str], optional: Sequence[str] | None = ()
) -> pl.DataFrame:
    """The named columns of a UTF-8 table as stripped text, null where blank or absent.

    The column `row` is the line of the file on which each row starts. The header is the first
    line that has every required column, in any letter case and with any of `SEPARATORS`.
    Rows that are empty or repeat the header are left out. `name` is used in messages.
    With `optional` None, every column that has a name is read.
    """
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_ROWS:
        raise FeedError(f"{name} passes the limit of {MAX_ROWS:,} rows")
    try:
        data.decode()
    except UnicodeDecodeError as error:
        row = data.count(b"\n", 0, error.start) + 1
        raise FeedError(f"{name}, row {row}: this is not UTF-8 text; save it as UTF-8") from None

    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
    header = find_header(lines, name, lambda found: [c for c in required if c not in found])
    if optional is None:
        optional = [column for column in header.columns if column not in ("", "row")]
    return pl.concat(read_rows(lines, name, header, [*required, *optional]))


def read_rows(
    lines: Iterator[str],
    name: str,
    header: Header,
    columns: Sequence[str],
    on_ragged: Callable[[str], None] | None = None,
) -> Iterator[pl.DataFrame]:
    """The rows after a header, as `read_table` gives them, some at a time.

    A row with too many values is refused, or else left out and reported to `on_ragged`.
    """
    wanted, found = list(dict.fromkeys(columns)), header.columns
    for column in wanted:
        if found.count(column) > 1:
            raise FeedError(f"{name}, row {header.row}: there are two columns named {column}")
    places = {column: found.index(column) for column in wanted if column in found}
    absent = {column: pl.lit(None, pl.String) for column in wanted if column not in places}
    for rows, cells in _batches(lines, name, header, on_ragged):
        yield _frame(rows, cells, len(found), places).with_columns(**absent)[[*wanted, "row"]]


def refuse(
    table: pl.DataFrame, bad: pl.Series | pl.Expr, name: str, column: str, cause: str
) -> None:
    """Raise for the first row that is `bad`, if there is one, quoting its value in `column`."""
    if fault := first_fault(table, bad, name, column, cause):
        raise FeedError(fault)


def first_fault(
    table: pl.DataFrame, bad: pl.Series | pl.Expr, name: str, column: str, cause: str
) -> str | None:
    for row, value in table.filter(bad).head(1).select("row", column).iter_rows():
        shown = "" if value is None else f" {str(value)[:_SHOWN_LENGTH]!r}"
        return f"{name}, row {row}: {column}{shown} {cause}"
    return None


def without_decimals(column: str) -> pl.Expr:
    """pandas and spreadsheets save a column of whole ids as 417.0, and then all of it so."""
    ids, number = pl.col(column), r"^([0-9]+)[.,]0+$"
    return pl.when(ids.str.contains(number).all()).then(ids.str.extract(number)).otherwise(ids)


def with_known_ids(ids: pl.Series, known: Collection[str]) -> pl.Series:
    """Puts back the leading zeros that a spreadsheet dropped, where only one known id fits."""
    bare = Counter(each.lstrip("0") or "0" for each in known)
    padded = {each.lstrip("0") or "0": each for each in known if each.isdigit()}
    return ids.replace({short: full for short, full in padded.items() if bare[short] == 1})


def column_name(cell: str) -> str:
    """`Stop ID`, `stop-id` and ` stop_id ` are one name."""
    return re.sub(r"[\s_-]+", "_", cell.strip().lower())


def find_header(
    lines: Iterator[str], name: str, missing_from: Callable[[list[str]], list[str]]
) -> Header:
    """The first line from which no needed column is missing. `lines` is left just past it."""
    fewest_missing = missing_from([])
    filled = ((row, line) for row, line in enumerate(lines, 1) if line.strip())
    for row, line in islice(filled, MAX_TITLE_ROWS + 1):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            start = line[: csv.field_size_limit()]
            cells = next(csv.reader([start], delimiter=separator, skipinitialspace=True))
            header = [column_name(cell) for cell in cells]
            if not (missing := missing_from(header)):
                return Header(row, separator, header)
            fewest_missing = min(fewest_missing, missing, key=len)
    raise FeedError(f"{name} has no column {', '.join(fewest_missing)} in its header")


def _batches(
    lines: Iterator[str], name: str, found: Header, on_ragged: Callable[[str], None] | None
) -> Iterator[tuple[list[int], list[str]]]:
    """The numbers of some rows, and their cells end to end.

    With a list kept for each row, half of the time would go to the garbage collector.
    """
    header_row, separator, header = found
    # Polars' own parser cannot say on which line a fault lies, and fails on a bare 5" in a name.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    width, row = len(header), header_row + 1
    rows, kept = list[int](), list[str]()
    try:
        for cells in reader:
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            elif len(cells) > width and "".join(cells[width:]).strip():
                fault = (
                    f"{name}, row {row}: {len(cells)} values for {width} columns; "
                    f"put quotes around a value that contains {separator!r}"
                )
                if on_ragged is None:
                    raise FeedError(fault)
                on_ragged(fault)
                cells = [""]
            if (cells[0].strip() or "".join(cells).strip()) and not _repeats(cells, header):
                del cells[width:]
                rows.append(row)
                kept += cells
                if len(kept) >= _BATCH_CELLS:
                    yield rows, kept
                    rows, kept = [], []
            row = header_row + reader.line_num + 1
    except csv.Error as error:
        raise FeedError(f"{name}, row {row}: a quote is misplaced or left open ({error})") from None
    yield rows, kept


def _repeats(cells: list[str], header: list[str]) -> bool:
    """Joined files repeat their header. The first two tests are only there to be quick."""
    return (
        cells[0][:1].lower() == header[0][:1]
        and column_name(cells[0]) == header[0]
        and list(map(column_name, cells)) == header
    )


def _frame(rows: list[int], cells: list[str], width: int, places: dict[str, int]) -> pl.DataFrame:
    columns = [
        pl.Series(column, [cell.strip() or None for cell in cells[place::width]], pl.String)
        for column, place in places.items()
    ]
    return pl.DataFrame([*columns, pl.Series("row", rows, pl.Int64)])
