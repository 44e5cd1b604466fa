"""Reads a table's cells as ids, numbers, dates, times and points. A few bad ones are read as empty.

Cells that have their type already, as in Parquet, keep it. Text is parsed once for each spelling.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from tempfile import TemporaryFile
from typing import Self

import polars as pl

from unbunch.core.tables import DAY_S
from unbunch.delimited import FORMULA_START, first_fault, refuse, without_decimals
from unbunch.errors import FeedError
from unbunch.network.calendar import day_start_s
from unbunch.positions.messages import MAX_ID_LENGTH
from unbunch.visits.dates import MOST_DATES, OrderVotes, readings
from unbunch.visits.geometry import longitudes_and_latitudes
from unbunch.visits.notes import Notes
from unbunch.visits.times import by_spelling, time_parts

FEW_BAD, FEW_BAD_SHARE = 3, 0.05
"""With more bad cells in a column than both, or no good one, the fault is in the whole file."""
MANY_BAD = 1_000_000
"""With so many, the rest of the file is not waited for."""
_TEXT = pl.col("text")
_MIDNIGHT = r"(?i)[T ](0?0:00(:00(\.0+)?)?|12:00(:00)? AM)(Z|\+00:00)?$|\.0$"
_ROUNDED_ID = r"^[0-9]([.,][0-9]+)?[Ee]\+[0-9]+$"
_ROUNDED_TIME = r"^[0-9]([.,][0-9]{1,5})?[Ee]\+(09|9|12)$"
_GROUPED = (
    r"^[+-]?([1-9][0-9]{{0,2}}([{0}][0-9]{{3}})+|[0-9]*)([{1}][0-9]*)?([Ee][+-]?[0-9]{{1,2}})?$"
)
"""To be formatted with the mark of thousands and the decimal mark."""


class AmbiguousDateError(FeedError):
    """Day and month could be swapped. Later rows may settle it."""


@dataclass(frozen=True)
class Reading:
    """How a table's times are read, and where its faults are noted."""

    notes: Notes
    timezone: str | None = None
    """Of the times with no offset, which are refused without it."""
    local_times: bool = False
    """The times' own offsets are ignored."""
    workers: int | None = 1
    """For files that are read one to a core. None: on every core."""

    def convert(
        self, name: str, parts: Iterable[pl.DataFrame], typed: Callable[["Cells"], pl.DataFrame]
    ) -> Iterator[pl.DataFrame]:
        """Each part as `typed` reads it. Dates and bad cells are judged over the whole table."""
        orders, filled = defaultdict[str, OrderVotes](OrderVotes), Counter[str]()
        faults: dict[tuple[str, str], _Fault] = {}

        def read(part: pl.DataFrame) -> pl.DataFrame:
            found = typed(cells := Cells(part, name, self, orders))
            filled.update(part.count().row(0, named=True))
            for (column, cause), fault in cells.faults.items():
                known = faults.setdefault((column, cause), replace(fault, count=0))
                known.count += fault.count
                filled[column] += fault.blank
                if known.count > MANY_BAD:
                    known.judge(filled[column])
            return found

        with TemporaryFile() as put_off:
            sizes = []
            for part in parts:
                try:
                    yield read(part)
                except AmbiguousDateError:
                    sizes.append(put_off.write(part.write_ipc(None, compression="lz4").getvalue()))
            put_off.seek(0)
            yield from (read(pl.read_ipc(put_off.read(size))) for size in sizes)
        for (column, _), fault in faults.items():
            fault.judge(filled[column])
            self.notes.fault(f"cells of {column}", fault.count, fault.first)


@dataclass
class _Fault:
    first: str
    count: int
    blank: int
    most: float | None
    """The share of a column's cells that may have it. None: all."""

    def judge(self, filled: int) -> None:
        if self.most and (self.count == filled or self.count > max(FEW_BAD, self.most * filled)):
            raise FeedError(self.first)


@dataclass(frozen=True)
class Cells:
    """One part of a table. A column that it lacks is read as nulls."""

    table: pl.DataFrame
    name: str
    reading: Reading
    orders: defaultdict[str, OrderVotes]
    faults: dict[tuple[str, str], _Fault] = field(default_factory=dict)
    needed: bool = True

    @property
    def optional(self) -> Self:
        """For columns that can be done without: their bad cells are noted, and never refused."""
        return replace(self, needed=False)

    def __getitem__(self, column: str) -> pl.Series:
        if column in self.table.columns:
            return self.table[column]
        return pl.repeat(None, len(self.table), dtype=pl.String, eager=True).alias(column)

    def check(self, bad: pl.Series, column: str, cause: str, most: float = FEW_BAD_SHARE) -> None:
        """Notes bad cells. The file is refused if they are more than the share `most`."""
        if bad.any():
            table = self.table.with_columns(self[column])
            first = first_fault(table, bad, self.name, column, cause) or ""
            blank = self[column].filter(bad).null_count()
            most_share = most if self.needed else None
            self.faults[column, cause] = _Fault(first, int(bad.sum()), blank, most_share)

    def _checked(self, values: pl.Series, column: str, cause: str) -> pl.Series:
        self.check(self[column].is_not_null() & values.is_null(), column, cause)
        return values

    def _each(self, column: str, value: pl.Expr) -> pl.Series:
        """`value` is made of the column `text`."""
        return by_spelling(self[column], lambda text: text.to_frame().select(value)).to_series()

    def matches(self, column: str, pattern: str) -> pl.Series:
        return self._each(column, _TEXT.str.contains(pattern).fill_null(False))

    def day_seconds(self, column: str) -> pl.Series:
        """Of GTFS's H:MM:SS. Anything else is null."""
        hours, minutes, seconds = (
            _TEXT.str.extract(r"^(\d\d?):(\d\d):(\d\d)$", group).cast(pl.Int32)
            for group in (1, 2, 3)
        )
        return self._each(column, 3600 * hours + 60 * minutes + seconds)

    def ids(self, column: str) -> pl.Series:
        def read(text: pl.Series) -> pl.DataFrame:
            text = text.str.replace(f"^'({FORMULA_START})", "$1")
            long, rounded = text.str.len_chars() > MAX_ID_LENGTH, text.str.contains(_ROUNDED_ID)
            long, rounded = long.fill_null(False), rounded.fill_null(False)
            usable = text.set(long | rounded, None).to_frame()
            return usable.select(without_decimals("text"), long=long, rounded=rounded)

        ids, too_long, rounded = by_spelling(self[column], read)
        self.check(too_long, column, f"passes the limit of {MAX_ID_LENGTH} characters")
        cause = "was rounded by a spreadsheet: export it again, with its ids as text"
        if not column.startswith("vehicle"):
            self.check(rounded, column, cause)
        elif rounded.any():
            self.reading.notes.remark(
                "A spreadsheet has rounded vehicle ids, as in 6.26056E+11, so that many buses "
                "share one. They were not used: each trip is taken as a bus of its own."
            )
        return ids

    def whole_numbers(self, column: str) -> pl.Series:
        """They may have been saved as 41.0 or 41,00."""
        number = _TEXT.str.replace(r"[.,]0{1,2}$", "").cast(pl.Int64, strict=False)
        return self._checked(self._each(column, number), column, "is not a whole number")

    def sequences(self, column: str) -> pl.Series:
        numbers = self.whole_numbers(column)
        impossible = ~numbers.is_between(0, 2**32 - 1).fill_null(True)
        self.check(impossible, column, "is not a GTFS stop_sequence")
        return numbers.set(impossible, None)

    def numbers(self, column: str, grouped: bool = True) -> pl.Series:
        """With a decimal point or comma. If digits may be `grouped`, 1,234 is neither."""
        numbers = self.junk_as_null(column, "{1,2}" if grouped else "+")
        numbers = numbers.set(~numbers.is_finite(), None)
        return self._checked(numbers, column, "is not a number")

    def junk_as_null(self, column: str, decimals: str = "+") -> pl.Series:
        """Numbers that can be done without, and that exports also write as words."""
        cells = self[column] if self[column].dtype.is_numeric() else self[column].cast(pl.String)
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.count() < cells.count():
            text = cells.str.replace(f",([0-9]{decimals})$", ".$1").str.replace("^\u2212", "-")
            numbers = text.cast(pl.Float64, strict=False)
        return numbers

    def totals(self, column: str) -> pl.Series:
        """Numbers that may have their thousands marked. A cell such as 12.5 settles 1,234."""
        if self[column].dtype.is_numeric():
            return self.numbers(column)
        text = self[column].str.replace_all(r"([0-9])[\s']([0-9]{3})", "$1$2")
        point, comma = (
            text.set(~text.str.contains(_GROUPED.format(group, mark)).fill_null(False), None)
            .str.replace_all(group, "", literal=True)
            .str.replace(",", ".")
            .cast(pl.Float64, strict=False)
            for group, mark in (",.", ".,")
        )
        if point.count() == comma.count() > 0:
            cause = "is ambiguous: write numbers with no mark for thousands, and up to 2 decimals"
            refuse(self.table, (point != comma).fill_null(False), self.name, column, cause)
        return self._checked(max(point, comma, key=pl.Series.count), column, "is not a number")

    def points(self, column: str) -> tuple[pl.Series, pl.Series]:
        """Latitudes and longitudes."""
        lon, lat = longitudes_and_latitudes(self[column])
        good = ((lon.abs() <= 180) & (lat.abs() <= 90)) | lon.is_nan()
        cause = "is not a point in degrees of longitude and latitude (EPSG:4326)"
        self.check(self[column].is_not_null() & ~good.fill_null(False), column, cause)
        return lat, lon

    def dates(self, column: str) -> pl.Series:
        """Spreadsheets may have added a time of midnight to each."""
        if self[column].dtype in (pl.Date, pl.Datetime):
            return self[column].dt.date()
        return self._days(column, self._each(column, _TEXT.str.replace(_MIDNIGHT, "")))

    def posix_seconds(self, column: str, days: pl.Series) -> pl.Series:
        """`days` are the rows' service dates. A time with no date counts from those, as in GTFS."""
        if not (cells := self[column]).count():
            return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
        posix_s, day, clock_s, offset_s = time_parts(cells)
        if cells.dtype == pl.String:
            rounded = cells.str.contains(_ROUNDED_TIME)
            self.check(rounded, column, "was rounded by a spreadsheet: export it again, as text")
            posix_s = posix_s.set(rounded, None)
        wanted = "is not a date and time, such as 2019-09-03T07:15:04-05:00"
        self.check(cells.is_not_null() & posix_s.is_null() & clock_s.is_null(), column, wanted)

        if (of_day := clock_s.is_not_null() & day.is_null()).any():
            dateless = of_day & days.is_null()
            self.check(dateless, column, "has no date, and its row has no service_date")
            zone = self._zone(of_day, column)
            starts_s = {each: day_start_s(each, zone) for each in days.drop_nulls().unique()}
            starts = days.replace_strict(starts_s, default=None, return_dtype=pl.Float64)
            posix_s = (starts + clock_s).zip_with(of_day, posix_s)
        if day.count():
            day = day if day.dtype == pl.Date else self._days(column, day, days)
            written_s = day.cast(pl.Int64) * DAY_S + clock_s
            posix_s = posix_s.fill_null(self._in_utc(column, written_s, offset_s))
        return posix_s

    def _in_utc(self, column: str, written_s: pl.Series, offset_s: pl.Series) -> pl.Series:
        local = written_s.is_not_null() & (offset_s.is_null() | self.reading.local_times)
        if not local.any():
            return written_s - offset_s
        zone = self._zone(local, column)
        placed = (written_s * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms"))
        placed = placed.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
        cause = f"falls in a change of the clocks in {zone}: add its UTC offset"
        # That hour may be much of one file of an archive.
        self.check(local & placed.is_null(), column, cause, most=1.0)
        return (placed.dt.epoch("ms") / 1000).zip_with(local, written_s - offset_s)

    def _zone(self, local: pl.Series, column: str) -> str:
        if (zone := self.reading.timezone) is None:
            refuse(self.table, local, self.name, column, "has no UTC offset, such as -05:00")
        which = "All times" if self.reading.local_times else "Times with no zone"
        self.reading.notes.remark(f"{which} were read as the agency's, in {zone}.")
        return zone or ""

    def _days(self, column: str, text: pl.Series, near: pl.Series | None = None) -> pl.Series:
        if not text.count():
            return pl.repeat(None, len(text), dtype=pl.Date, eager=True)
        pairs = pl.DataFrame({"text": text, "near": near}).drop_nulls("text")
        pairs = pairs.group_by("text", "near").len().top_k(MOST_DATES, by="len")
        for row in pairs.iter_rows():
            self.orders[column].add(*row)
        order, *others = self.orders[column].best()
        read: dict[str, date] = {}
        for value in sorted(set(pairs["text"])):
            if day := (found := readings(value)).get(order):
                read[value] = day
                for other in {found.get(each, day) for each in others} - {day}:
                    cause = (
                        f"is ambiguous: it could be on {day} or {other}. Write dates as YYYY-MM-DD"
                    )
                    fault = first_fault(self.table, text == value, self.name, column, cause)
                    raise AmbiguousDateError(fault)
        days = text.replace_strict(read, default=None, return_dtype=pl.Date).cast(pl.Date)
        if days.count() < text.count():
            unread = text.is_not_null() & days.is_null()
            readable = text.is_in(list(filter(readings, pairs["text"])))
            unlike = "is not written like the other dates, so its day and month are ambiguous"
            self.check(unread & readable, column, unlike)
            self.check(unread & ~readable, column, "is not a date such as 2019-09-03")
        return days
