"""Reads delimited text as people and spreadsheets save it, with Polars' reader.

A table is known by the columns that it must have, so nothing about its shape is guessed. DuckDB's
sniffer was tried for that, and drops rows in silence where a file has both a title and a footer.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import length_hint
from typing import IO, NamedTuple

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
MAX_LINE_LENGTH = 2**20
BLOCK_LENGTH = 2**22
"""Characters that are read at once."""
PART_ROWS = 200_000
_SHOWN_LENGTH = 60
_WIDEST = 200
"""Columns in a regular expression."""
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
    """What was read past, for a caller who can tell which rows matter."""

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
    undecodable, found = None, damage or Damage()
    try:
        data.decode()
    except UnicodeDecodeError as error:
        row = data.count(b"\n", 0, error.start) + 1
        undecodable = FeedError(f"{name}, row {row}: this {NOT_UTF8}")
        if damage is None:
            raise undecodable from None
        damage.not_utf8 = True

    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace")
    try:
        header = find_header(text, name, lambda names: [c for c in required if c not in names])
    except MissingColumnError as error:
        raise undecodable or error from None
    if optional is None:
        optional = [column for column in header.columns if column not in ("", "row")]
    table = pl.concat(read_rows(text, name, header, [*required, *optional], found))
    faults = found.unreadable | dict.fromkeys(found.stray_quotes, _MISPLACED)
    if faults and damage is None:
        raise FeedError(f"{name}, row {min(faults)}: {faults[min(faults)]}")
    return table


def find_header(text: IO[str], name: str, missing_from: Callable[[list[str]], list[str]]) -> Header:
    """The first line from which no needed column is missing. `text` is left just past it."""
    fewest_missing, row, titles = missing_from([]), 0, 0
    while titles <= MAX_TITLE_ROWS and row < MAX_ROWS and (line := text.readline(MAX_LINE_LENGTH)):
        row += 1
        if not line.strip():
            continue
        titles, start = titles + 1, _encoded(line, name, row)[: csv.field_size_limit()]
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            cells = _reader([start.decode(errors="ignore")], separator, strict=False)
            header = [column_name(cell) for cell in next(cells)]
            if not (missing := missing_from(header)):
                return Header(row, separator, header)
            fewest_missing = min(fewest_missing, missing, key=len)
    raise MissingColumnError(f"{name} has no column {', '.join(fewest_missing)} in its header")


def read_rows(
    text: IO[str], name: str, header: Header, columns: Sequence[str], damage: Damage
) -> Iterator[pl.DataFrame]:
    """The rows after a header, as `read_table` gives them, `PART_ROWS` at most at a time.

    `text` is refused where it has a surrogate escape, which stands for a byte that is not UTF-8.
    """
    wanted, found, separator = list(dict.fromkeys(columns)), header.columns, header.separator
    cells = dict.fromkeys(wanted, pl.repeat(None, pl.len(), dtype=pl.String))
    for column in filter(found.__contains__, wanted):
        if found.count(column) > 1:
            raise FeedError(f"{name}, row {header.row}: there are two columns named {column}")
        cell = pl.col(str(found.index(column))).str.strip_chars()
        cells[column] = pl.when(cell != "").then(cell)
    numbers = separator.join(map(str, range(len(found))))
    row, more = header.row + 1, True
    while more:
        block = _block(text, name)
        more = len(block) >= BLOCK_LENGTH
        lines = pl.read_lines(_encoded(block or "\n", name, row))
        lines = lines.with_columns(row=pl.int_range(row, row + len(lines)))
        row += len(lines)
        lines = _regular(lines, header, damage)
        for first in range(0, len(lines) or 1, PART_ROWS):
            part = lines.slice(first, PART_ROWS)
            content = pl.concat([pl.Series([numbers]), part["line"]]).str.join("\n")
            table = pl.scan_csv(
                content.cast(pl.Binary).item(),
                separator=separator,
                infer_schema=False,
                truncate_ragged_lines=True,
            )
            yield table.select(**cells).collect().with_columns(part["row"])


def _block(text: IO[str], name: str) -> str:
    """Whole lines, which do not end inside a quoted value."""
    pieces = [text.read(BLOCK_LENGTH), text.readline(MAX_LINE_LENGTH)]
    if len(pieces[1]) == MAX_LINE_LENGTH:
        raise FeedError(f"a line of {name} passes the limit of {MAX_LINE_LENGTH:,} characters")
    quotes = sum(piece.count('"') for piece in pieces if '"' in piece)
    while quotes % 2 and len(pieces) < MAX_VALUE_LINES:
        pieces.append(text.readline(MAX_LINE_LENGTH))
        quotes += pieces[-1].count('"')
    return "".join(pieces)


def _encoded(text: str, name: str, row: int) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        row += text.count("\n", 0, error.start)
        raise FeedError(f"{name}, row {row}: this {NOT_UTF8}") from None


def _regular(lines: pl.DataFrame, header: Header, damage: Damage) -> pl.DataFrame:
    """A `line` of RFC 4180 for each `row` that is neither empty nor the header again.

    Polars cannot say on which line a fault lies, and fails on a bare 5" in a name. So the few
    lines that are not plain go through the standard library's reader first.
    """
    mark, names = pl.escape_regex(header.separator), header.columns[:_WIDEST]
    cell = rf'("([^"]|"")*"|[^"{mark}]*)'
    plain = rf"^{cell}({mark}{cell}){{0,{len(names) - 1}}}({mark} *)*$"
    if odd := (~lines["line"].str.contains(plain)).arg_true().to_list():
        mended, first_row = lines["line"].to_list(), lines["row"][0]
        for at in filter(mended.__getitem__, odd):  # But for those that a row above has taken.
            cells, taken = _cells(mended[at : at + MAX_VALUE_LINES], first_row + at, header, damage)
            quoted = header.separator.join('"' + each.replace('"', '""') + '"' for each in cells)
            mended[at : at + taken] = [quoted, *[""] * (taken - 1)]
        lines = lines.with_columns(line=pl.Series(mended, dtype=pl.String))
    again = rf'["\s]*{mark}["\s]*'.join(pl.escape_regex(name) for name in names)
    again = again.replace("_", r"[\s_-]+")
    return lines.filter(
        ~pl.col("line").str.contains(rf'(?i)^["\s\x{{feff}}]*({again})?["\s{mark}]*$')
    )


def _reader(lines: Iterable[str], separator: str, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _cells(lines: list[str], row: int, header: Header, damage: Damage) -> tuple[list[str], int]:
    """Those of the row that starts on the first line, and how many lines it takes."""
    separator, width, rest = header.separator, len(header.columns), iter(lines)
    cells = None
    with suppress(csv.Error):
        cells = next(_reader((f"{line}\n" for line in rest), separator, strict=True))
    taken = len(lines) - length_hint(rest)
    # A quoted value may have line breaks, but two stray quotes may not join whole rows.
    if cells is None or (
        taken > 1
        and (
            sum(line.count(separator) >= width - 1 for line in lines[:taken]) > 1
            or "".join(cells[width:]).strip()
        )
    ):
        cells, taken = _stray_cells(lines[0], row, header, damage), 1
    if "".join(cells[width:]).strip():
        advice = f"put quotes around a value that contains {separator!r}"
        damage.unreadable.setdefault(row, f"{len(cells)} values for {width} columns; {advice}")
    return cells[:width], taken


def _stray_cells(line: str, row: int, header: Header, damage: Damage) -> list[str]:
    """With quoting off, every value stays as written. That fails only on a quoted separator."""
    separator, width, text = header.separator, len(header.columns), line[: csv.field_size_limit()]
    written = next(csv.reader([text], delimiter=separator, quoting=csv.QUOTE_NONE))
    cells = next(_reader([text], separator, strict=False))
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
