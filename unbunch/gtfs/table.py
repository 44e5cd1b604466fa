"""One GTFS file: turns its text into values, and names the row of any that will not do."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from unbunch.gtfs.notes import Notes
from unbunch.network.checks import FIRST_DATE, MAX_TIME_S
from unbunch.tables import refuse

_TIME = r"^([0-9]{1,6}):([0-5][0-9])(?::([0-5][0-9])(?:\.0+)?)?\s*(?i:([ap])\.?m\.?)?$"
_DATE = r"^([0-9]{4})(?:([0-9]{2})([0-9]{2})|[-/.]([0-9]{1,2})[-/.]([0-9]{1,2}))(?:[ T.][0:]+)?$"


@dataclass(frozen=True, slots=True)
class Table:
    """Each method returns a new table. Blank values pass all checks but `filled`."""

    name: str
    frame: pl.DataFrame
    notes: Notes

    def refuse(self, bad: pl.Expr, column: str, cause: str) -> Self:
        refuse(self.frame, bad, self.name, column, cause)
        return self

    def keep(self, wanted: pl.Expr) -> Self:
        return replace(self, frame=self.frame.filter(wanted))

    def leave_out(self, unwanted: pl.Expr, what: str) -> Self:
        """Drop rows, with a note."""
        rows = self.frame.filter(unwanted)["row"]
        if rows.is_empty():
            return self
        self.notes.add(what, self.name, rows[0], len(rows))
        return self.keep(~unwanted.fill_null(False))

    def filled(self, *columns: str) -> Self:
        for column in columns:
            self.refuse(pl.col(column).is_null(), column, "is blank")
        return self

    def unique(self, *key: str) -> Self:
        """Drop exact repeats, and refuse rows that share a key but differ."""
        repeated = ~pl.struct(key).is_first_distinct()
        if not self.frame.select(repeated.any()).item():
            return self
        exact = ~pl.struct(pl.exclude("row")).is_first_distinct()
        scope = f" for this {key[0]}" if len(key) > 1 else ""
        return self.leave_out(exact, "repeated rows left out").refuse(
            repeated, key[-1], f"appears twice{scope}, with different values"
        )

    def refers(self, column: str, ids: Iterable[str], file: str) -> Self:
        return self.refuse(~among(column, ids), column, f"is not in {file}")

    def integer(self, column: str, low: int, high: int) -> Self:
        # Data frames write 2 as 2.0. Three zeros might be thousands, so those are refused.
        value = pl.col(column).str.replace(r"[.,]00?$", "").cast(pl.Int64, strict=False)
        expected = f"a whole number from {low} to {high}"
        return self._convert(column, value, value.is_between(low, high), expected)

    def degrees(self, column: str, limit: int) -> Self:
        text = pl.col(column).str.replace_many({",": ".", "\N{MINUS SIGN}": "-"})
        value = text.cast(pl.Float64, strict=False)
        expected = f"a number from -{limit} to {limit}"
        return self._convert(column, value, value.is_between(-limit, limit), expected)

    def seconds(self, column: str) -> Self:
        """A time of the service day. Spreadsheets may have dropped the seconds or added PM."""
        hours, minutes, seconds, half = (pl.col(column).str.extract(_TIME, i) for i in (1, 2, 3, 4))
        hour = hours.cast(pl.Int64)
        hour = (
            pl.when(half.is_null())
            .then(hour)
            .when(hour <= 12)
            .then(hour % 12 + 12 * (half.str.to_lowercase() == "p").cast(pl.Int64))
        )
        value = hour * 3600 + minutes.cast(pl.Int64) * 60 + seconds.cast(pl.Int64).fill_null(0)
        expected = f"a time like 07:05:00, of at most {MAX_TIME_S // 3600} hours"
        return self._convert(column, value, value <= MAX_TIME_S, expected)

    def date(self, column: str) -> Self:
        """Year first only, since 01/02/2024 could be either of two days."""
        text = pl.col(column)
        spelled = text.str.replace(_DATE, "${1}-${2}${4}-${3}${5}")
        value = spelled.str.to_date("%Y-%m-%d", strict=False)
        valid = text.str.contains(_DATE) & (value >= FIRST_DATE)
        return self._convert(column, value, valid, "a date written year first, like 20240131")

    def _convert(self, column: str, value: pl.Expr, valid: pl.Expr, expected: str) -> Self:
        # Columns repeat few values many times, so each spelling is parsed once.
        spellings = self.frame.select(pl.col(column).drop_nulls().unique())
        parsed = spellings.with_columns(value=value, valid=valid.fill_null(False))
        self.refuse(
            among(column, parsed.filter(~pl.col("valid"))[column]), column, f"is not {expected}"
        )
        joined = self.frame.join(parsed.drop("valid"), on=column, how="left", maintain_order="left")
        return replace(self, frame=joined.drop(column).rename({"value": column}))


def among(column: str, ids: Iterable[str]) -> pl.Expr:
    """Whether a text column's value is one of `ids`; null where it is blank."""
    return pl.col(column).is_in(pl.Series(list(ids), dtype=pl.String).implode())
