"""Reads a table's text as ids, numbers, dates and times. A few bad cells are read as empty."""

from dataclasses import dataclass
from datetime import date, datetime

import polars as pl

from unbunch.delimited import FORMULA_START, first_fault, refuse, without_decimals
from unbunch.errors import FeedError
from unbunch.network.calendar import day_start_s
from unbunch.positions.messages import MAX_ID_LENGTH
from unbunch.visits.notes import Notes

FEW_BAD, FEW_BAD_SHARE = 3, 0.05
"""With more bad cells in a column than both, or no good one, the fault is in the whole file."""
FIRST_YEAR, LAST_YEAR = 1970, 2999
MOST_DATES = 5000
DATE_FORMATS = (
    *("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%Y.%m.%d"),
    *("%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y", "%m-%d-%Y", "%d-%m-%Y"),
    *("%m-%d-%y", "%d-%m-%y", "%y-%m-%d"),
    *("%d.%m.%Y", "%d.%m.%y", "%d-%b-%Y", "%d-%b-%y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
_MINUTES = r":(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?\s*(?<half>[AP]M)?"
_MOMENT = (
    rf"(?i)^(?<day>.+?)(?:T|,? +)(?<hour>[01]?[0-9]|2[0-3]){_MINUTES}\s*"
    r"(?<zone>Z|UTC|(?<sign>[+-])(?<zone_h>[01][0-9])(?::?(?<zone_m>[0-5][0-9]))?)?$"
)
_TIME_OF_DAY = rf"(?i)^(?<hour>[0-4]?[0-9]){_MINUTES}$"
_MIDNIGHT = r"(?i)[T ](0?0:00(:00(\.0+)?)?|12:00(:00)? AM)(Z|\+00:00)?$|\.0$"
_ROUNDED_ID = r"^[0-9]([.,][0-9]+)?[Ee]\+[0-9]+$"
_ROUNDED_TIME = r"^[0-9]([.,][0-9]{1,5})?[Ee]\+(09|9|12)$"
_GROUPED = (
    r"^[+-]?([1-9][0-9]{{0,2}}([{0}][0-9]{{3}})+|[0-9]*)([{1}][0-9]*)?([Ee][+-]?[0-9]{{1,2}})?$"
)
"""To be formatted with the mark of thousands and the decimal mark."""
_LONGEST_DAY_S = 48 * 3600


@dataclass(frozen=True)
class Cells:
    table: pl.DataFrame
    name: str
    notes: Notes
    timezone: str | None = None
    """Of the times with no offset, which are refused without it."""
    local_times: bool = False
    """The times' own offsets are ignored."""

    def check(self, bad: pl.Series, column: str, cause: str, most: float = FEW_BAD_SHARE) -> None:
        """Notes a few bad cells, and refuses more than the share `most`."""
        if not (fault := first_fault(self.table, bad, self.name, column, cause)):
            return
        count = int(bad.sum())
        filled = int((self.table[column].is_not_null() | bad).sum())
        if count == filled or count > max(FEW_BAD, most * filled):
            raise FeedError(fault)
        self.notes.fault(f"cells of {column}", count, fault)

    def _checked(self, values: pl.Series, column: str, cause: str) -> pl.Series:
        self.check(self.table[column].is_not_null() & values.is_null(), column, cause)
        return values

    def ids(self, column: str) -> pl.Series:
        ids = self.table[column].str.replace(f"^'({FORMULA_START})", "$1")
        too_long = (ids.str.len_chars() > MAX_ID_LENGTH).fill_null(False)
        self.check(too_long, column, f"passes the limit of {MAX_ID_LENGTH} characters")
        rounded = ids.str.contains(_ROUNDED_ID).fill_null(False)
        cause = "was rounded by a spreadsheet: export it again, with its ids as text"
        if not column.startswith("vehicle"):
            self.check(rounded, column, cause)
        elif rounded.any():
            self.notes.remark(
                "A spreadsheet has rounded vehicle ids, as in 6.26056E+11, so that many buses "
                "share one. They were not used: each trip is taken as a bus of its own."
            )
        ids = ids.set(too_long | rounded, None)
        return ids.to_frame().select(without_decimals(column)).to_series()

    def whole_numbers(self, column: str) -> pl.Series:
        """They may have been saved as 41.0 or 41,00."""
        numbers = self.table[column].str.replace(r"[.,]0{1,2}$", "").cast(pl.Int64, strict=False)
        return self._checked(numbers, column, "is not a whole number")

    def sequences(self, column: str) -> pl.Series:
        numbers = self.whole_numbers(column)
        impossible = ~numbers.is_between(0, 2**32 - 1).fill_null(True)
        self.check(impossible, column, "is not a GTFS stop_sequence")
        return numbers.set(impossible, None)

    def numbers(self, column: str, grouped: bool = True) -> pl.Series:
        """With a decimal point or comma. If digits may be `grouped`, 1,234 is neither."""
        comma = r",([0-9]{1,2})$" if grouped else r",([0-9]+)$"
        text = self.table[column].str.replace(comma, ".$1").str.replace("^\u2212", "-")
        numbers = text.cast(pl.Float64, strict=False)
        numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
        return self._checked(numbers, column, "is not a number")

    def totals(self, column: str) -> pl.Series:
        """Numbers that may have their thousands marked. A cell such as 12.5 settles 1,234."""
        text = self.table[column].str.replace_all(r"([0-9])[\s']([0-9]{3})", "$1$2")
        point, comma = (
            text.set(~text.str.contains(_GROUPED.format(group, mark)).fill_null(False), None)
            .str.replace_all(group, "", literal=True)
            .str.replace(",", ".")
            .cast(pl.Float64, strict=False)
            for group, mark in (",.", ".,")
        )
        if point.count() == comma.count():
            cause = "is ambiguous: write numbers with no mark for thousands, and up to 2 decimals"
            refuse(self.table, (point != comma).fill_null(False), self.name, column, cause)
        return self._checked(max(point, comma, key=pl.Series.count), column, "is not a number")

    def junk_as_null(self, column: str) -> pl.Series:
        """Numbers that can be done without, and that exports also write as words."""
        return self.table[column].str.replace(",", ".").cast(pl.Float64, strict=False)

    def dates(self, column: str) -> pl.Series:
        """Spreadsheets may have added a time of midnight to each."""
        return self._days(column, self.table[column].str.replace(_MIDNIGHT, ""))

    def posix_seconds(self, column: str, days: pl.Series) -> pl.Series:
        """`days` are the rows' service dates. A time with no date counts from those, as in GTFS."""
        text = self.table[column]
        rounded = text.str.contains(_ROUNDED_TIME).fill_null(False)
        self.check(rounded, column, "was rounded by a spreadsheet: export it again, as text")
        number = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        number = number.set(~number.is_between(0, 1e13).fill_null(True), None)
        text = text.set(number.is_not_null(), None)
        clock_s = text.str.extract_groups(_TIME_OF_DAY).struct.unnest().select(_clock_s())
        moments = text.str.extract_groups(_MOMENT).struct.unnest()
        read = pl.DataFrame({"number": number, "clock_s": clock_s.to_series()}).select(
            posix=pl.when(pl.col("number") >= 1e12)
            .then(pl.col("number") / 1000)
            .when(pl.col("number").is_between(1e8, 1e10))
            .then("number"),
            of_day=pl.when(pl.col("number") <= _LONGEST_DAY_S).then("number").otherwise("clock_s"),
        )
        posix, of_day_s = read
        unread = posix.is_null() & of_day_s.is_null() & moments["day"].is_null()
        wanted = "is not a date and time, such as 2019-09-03T07:15:04-05:00"
        self.check(self.table[column].is_not_null() & unread, column, wanted)

        if of_day_s.count():
            dateless = of_day_s.is_not_null() & days.is_null()
            self.check(dateless, column, "has no date, and its row has no service_date")
            zone = self._zone(of_day_s.is_not_null(), column)
            starts_s = {day: day_start_s(day, zone) for day in days.drop_nulls().unique()}
            starts = days.replace_strict(starts_s, default=None, return_dtype=pl.Float64)
            posix = posix.fill_null(starts + of_day_s)
        if moments["day"].count():
            posix = posix.fill_null(self._moments(column, moments, days))
        return posix

    def _moments(self, column: str, parts: pl.DataFrame, days: pl.Series) -> pl.Series:
        offset_s = pl.col("zone_h").cast(pl.Int64).fill_null(0) * 3600
        offset_s += pl.col("zone_m").cast(pl.Int64).fill_null(0) * 60
        offset_s *= pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
        day_s = self._days(column, parts["day"], days).cast(pl.Int64) * 86_400
        written_s = day_s + parts.select(_clock_s()).to_series()
        seconds = written_s - parts.select(offset_s).to_series()

        local = written_s.is_not_null() & (parts["zone"].is_null() | self.local_times)
        if not local.any():
            return seconds
        zone = self._zone(local, column)
        placed = (written_s * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms"))
        placed = placed.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
        cause = f"falls in a change of the clocks in {zone}: add its UTC offset"
        # That hour may be much of one part of an archive.
        self.check(local & placed.is_null(), column, cause, most=1.0)
        return (placed.dt.epoch("ms") / 1000).zip_with(local, seconds)

    def _zone(self, local: pl.Series, column: str) -> str:
        if self.timezone is None:
            refuse(self.table, local, self.name, column, "has no UTC offset, such as -05:00")
        which = "All times" if self.local_times else "Times with no zone"
        self.notes.remark(f"{which} were read as the agency's, in {self.timezone}.")
        return self.timezone or ""

    def _days(self, column: str, text: pl.Series, near: pl.Series | None = None) -> pl.Series:
        """Read the whole column in one way, so that 13/09/2019 settles what 03/09/2019 means.

        Failing that, the reading whose dates are `near` others settles it.
        """
        values = text.drop_nulls().value_counts(sort=True, name="rows").head(MOST_DATES).rows()
        readings = [
            {value: day for value, _ in values if (day := _day(value, form))}
            for form in DATE_FORMATS
        ]

        def read(reading: dict[str, date]) -> pl.Series:
            return text.replace_strict(reading, default=None, return_dtype=pl.Date).cast(pl.Date)

        def fit(reading: dict[str, date]) -> tuple[int, int]:
            rows = sum(count for value, count in values if value in reading)
            if near is None or not rows:
                return rows, 0
            return rows, int(((read(reading) - near).dt.total_days().abs() <= 1).sum())

        fits = list(map(fit, readings))
        first, *others = (
            each for each, own in zip(readings, fits, strict=True) if own == max(fits)
        )
        for value, day in sorted(first.items()):
            for other in others:
                if other.get(value, day) != day:
                    cause = (
                        f"is ambiguous: it could be on {day} or {other[value]}. "
                        "Write dates as YYYY-MM-DD"
                    )
                    refuse(self.table, text == value, self.name, column, cause)
        days = read(first)
        readable = text.is_in([value for reading in readings for value in reading])
        unread = text.is_not_null() & days.is_null()
        unlike = "is not written like the other dates, so its day and month are ambiguous"
        self.check(unread & readable.fill_null(False), column, unlike)
        self.check(unread & ~readable.fill_null(True), column, "is not a date such as 2019-09-03")
        return days


def _clock_s() -> pl.Expr:
    hour, half = pl.col("hour").cast(pl.Int64), pl.col("half").str.to_uppercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "PM"))
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    return hour * 3600 + pl.col("minute").cast(pl.Int64) * 60 + second


def _day(value: str, form: str) -> date | None:
    try:
        day = datetime.strptime(value, form).date()  # noqa: DTZ007 (a date has no zone)
    except ValueError:
        return None
    return day if FIRST_YEAR <= day.year <= LAST_YEAR else None
