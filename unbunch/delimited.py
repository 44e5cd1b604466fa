"""Reads delimited text as people and spreadsheets save it."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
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
MAX_VALUE_LINES = 100
"""A quote that is still open after this many lines is a stray one."""
NOT_UTF8 = "is not UTF-8 text; save it as UTF-8"
_BATCH_CELLS = 100_000
_SHOWN_LENGTH = 60
_MISPLACED = "a quote is misplaced or left open"


class MissingColumnError(FeedError):
    """No line near the top of a table names every column that it needs."""


class Header(NamedTuple):
    row: int
    separator: str
    columns: list[str]
    """As `column_name` spells them."""


@dataclass
class Damage:
    """What `read_table` read past, for a caller who can tell which rows matter."""

    unreadable: dict[int, str] = field(default_factory=dict)
    """The cause, by row. Such a row is in the table, and its values may be in the wrong columns."""
    stray_quotes: list[int] = field(default_factory=list)
    not_utf8: bool = False
    """Some bytes were read as the replacement character."""


def read_table(
    data: bytes,
    name: str,
    required: Sequence[str],
    optional: Sequence[str] | None = (),
    damage: Damage | None = None,
) -> pl.DataFrame:
    """The named columns of a UTF-8 table as stripped text, null where blank or absent.

    The column `row` is the line of the file on which each row starts. The header is the first
    line that has every required column, in any letter case and with any of `SEPARATORS`.
    Rows that are empty or repeat the header are left out. `name` is used in messages.
    With `optional` None, every column that has a name is read. With `damage`, a bad row is
    recorded there, and not refused.
    """
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_ROWS:
        raise FeedError(f"{name} passes the limit of {MAX_ROWS:,} rows")
    undecodable = None
    try:
        data.decode()
    except UnicodeDecodeError as error:
        row = data.count(b"\n", 0, error.start) + 1
        undecodable = FeedError(f"{name}, row {row}: this {NOT_UTF8}")
        if damage is None:
            raise undecodable from None
        damage.not_utf8 = True

    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace", newline="")
    try:
        header = find_header(lines, name, lambda found: [c for c in required if c not in found])
    except MissingColumnError as error:
        raise undecodable or error from None
    if optional is None:
        optional = [column for column in header.columns if column not in ("", "row")]
    return pl.concat(read_rows(lines, name, header, [*required, *optional], damage=damage))


def read_rows(
    lines: Iterator[str],
    name: str,
    header: Header,
    columns: Sequence[str],
    on_ragged: Callable[[str], None] | None = None,
    damage: Damage | None = None,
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
    records = (
        _records(lines, name, header) if damage is None else _damaged_records(lines, header, damage)
    )
    for rows, cells in _batches(records, name, header, on_ragged, damage):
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
        return f"{name}, row {row}: {cell_fault(column, value, cause)}"
    return None


def cell_fault(column: str, value: object, cause: str) -> str:
    shown = "" if value is None else f" {str(value)[:_SHOWN_LENGTH]!r}"
    return f"{column}{shown} {cause}"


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
    raise MissingColumnError(f"{name} has no column {', '.join(fewest_missing)} in its header")


def _records(lines: Iterator[str], name: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each row's number and cells."""
    # Polars' own parser cannot say on which line a fault lies, and fails on a bare 5" in a name.
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    row = first_row = header.row + 1
    try:
        for cells in reader:
            yield row, cells
            row = first_row + reader.line_num
    except csv.Error as error:
        raise FeedError(f"{name}, row {row}: {_MISPLACED} ({error})") from None


def _damaged_records(
    lines: Iterator[str], header: Header, damage: Damage
) -> Iterator[tuple[int, list[str]]]:
    """As `_records`, but a line with a stray quote is read alone, so that it swallows no other."""
    taken, again, row = list[str](), deque[str](), header.row + 1

    def take() -> Iterator[str]:
        while len(taken) < MAX_VALUE_LINES and (
            line := again.popleft() if again else next(lines, "")
        ):
            taken.append(line)
            yield line

    while True:
        with suppress(csv.Error):
            for cells in csv.reader(
                take(), delimiter=header.separator, skipinitialspace=True, strict=True
            ):
                if len(taken) > 1 and not _is_one_row(taken, cells, header):
                    break
                yield row, cells
                row += len(taken)
                taken.clear()
        if not taken:
            return
        yield row, _stray_cells(taken[0], row, header, damage)
        row += 1
        again.extendleft(reversed(taken[1:]))
        taken.clear()


def _is_one_row(lines: list[str], cells: list[str], header: Header) -> bool:
    """A quoted value may have line breaks, but two stray quotes may not join whole rows."""
    width = len(header.columns)
    whole_rows = sum(line.count(header.separator) >= width - 1 for line in lines)
    return whole_rows < 2 and not "".join(cells[width:]).strip()


def _stray_cells(line: str, row: int, header: Header, damage: Damage) -> list[str]:
    """With quoting off, every value stays as written. That fails only on a quoted separator."""
    separator, width, text = header.separator, len(header.columns), line[: csv.field_size_limit()]
    written = next(csv.reader([text], delimiter=separator, quoting=csv.QUOTE_NONE))
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=False))
    if len(written) in (width, len(cells)):
        cells = [re.sub(r'^\s*"(.*)"\s*$', r"\1", cell) for cell in written]
    elif len(cells) != width or any(
        column.endswith("_id") and cell not in text
        for column, cell in zip(header.columns, cells, strict=True)
    ):
        damage.unreadable[row] = _MISPLACED
    if text != line:
        damage.unreadable[row] = f"a value passes the limit of {len(text):,} characters"
    if row not in damage.unreadable:
        damage.stray_quotes.append(row)
    return cells


def _batches(
    records: Iterator[tuple[int, list[str]]],
    name: str,
    found: Header,
    on_ragged: Callable[[str], None] | None,
    damage: Damage | None,
) -> Iterator[tuple[list[int], list[str]]]:
    """The numbers of some rows, and their cells end to end.

    With a list kept for each row, half of the time would go to the garbage collector.
    """
    _, separator, header = found
    width, rows, kept = len(header), list[int](), list[str]()
    for row, cells in records:
        if len(cells) < width:
            cells += [""] * (width - len(cells))
        elif len(cells) > width and "".join(cells[width:]).strip():
            cause = (
                f"{len(cells)} values for {width} columns; "
                f"put quotes around a value that contains {separator!r}"
            )
            if damage is not None:
                damage.unreadable.setdefault(row, cause)
            elif on_ragged is None:
                raise FeedError(f"{name}, row {row}: {cause}")
            else:
                on_ragged(f"{name}, row {row}: {cause}")
                continue
        if (cells[0].strip() or "".join(cells).strip()) and not _repeats(cells, header):
            del cells[width:]
            rows.append(row)
            kept += cells
            if len(kept) >= _BATCH_CELLS:
                yield rows, kept
                rows, kept = [], []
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
