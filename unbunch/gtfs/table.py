"""Turns the text of one GTFS file into values, and sets aside whatever a bad row belongs to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

from unbunch.delimited import NOT_UTF8, Damage, cell_fault
from unbunch.gtfs.notes import Fault, FeedNotes
from unbunch.network.checks import FIRST_DATE, MAX_TIME_S

_TIME = r"^([0-9]{1,6}):([0-5][0-9])(?::([0-5][0-9])(?:\.0+)?)?\s*(?i:([ap])\.?m\.?)?$"
_DATE = r"^([0-9]{4})(?:([0-9]{2})([0-9]{2})|[-/.]([0-9]{1,2})[-/.]([0-9]{1,2}))(?:[ T.][0:]+)?$"

REPLACED = "\N{REPLACEMENT CHARACTER}"


@dataclass(frozen=True, slots=True)
class Table:
    """Each method returns a new table. Blank values pass all checks but `filled`.

    A check that fails takes out all rows that share the bad row's `key`, such as a whole trip's,
    and records why in `faults`. Whether that matters depends on what is being imported.
    """

    name: str
    frame: pl.DataFrame
    key: str
    notes: FeedNotes
    damage: Damage
    faults: Mapping[Any, Fault] = field(default_factory=dict)
    """The first of each key."""

    def keep(self, wanted: pl.Expr) -> Self:
        return replace(self, frame=self.frame.filter(wanted))

    def dropping(self, *columns: str) -> Self:
        return replace(self, frame=self.frame.drop(columns))

    def only(self, *columns: str) -> Self:
        return replace(self, frame=self.frame.select(self.key, "row", *columns))

    def leave_out(self, unwanted: pl.Expr, what: str, named_by: str | None = None) -> Self:
        """Drop rows, with a note."""
        self.note(unwanted, what, named_by)
        return self.keep(~unwanted.fill_null(False))

    def note(self, where: pl.Expr, what: str, named_by: str | None = None) -> None:
        if not (found := self.frame.filter(where)).is_empty():
            names = found[named_by].drop_nulls().unique(maintain_order=True) if named_by else ()
            self.notes.add(what, self.name, found["row"][0], len(found), names)

    def reject(self, bad: pl.Expr, column: str, cause: str) -> Self:
        found = self._first_rows(bad, column)
        return self.without(
            {
                key: Fault(self.name, row, cell_fault(column, cell, cause))
                for key, row, cell in found
            }
        )

    def inherit(self, column: str, faults: Mapping[str, Fault]) -> Self:
        """Reject the rows that name something which is itself at fault."""
        found = self._first_rows(among(column, faults), column)
        return self.without({key: faults[cell] for key, _, cell in found})

    def without(self, faults: Mapping[Any, Fault]) -> Self:
        if not faults:
            return self
        keys = pl.Series(list(faults), dtype=self.frame.schema[self.key]).implode()
        frame = self.frame.filter(~pl.col(self.key).is_in(keys, nulls_equal=True))
        return replace(self, frame=frame, faults={**self.faults, **faults, **self.faults})

    def _first_rows(self, bad: pl.Expr, column: str) -> list[tuple[Any, ...]]:
        if self.frame.is_empty() or (found := self.frame.filter(bad)).is_empty():
            return []
        found = found.select(key=self.key, row="row", cell=column)
        return found.unique("key", keep="first", maintain_order=True).rows()

    def readable(self, *ids: str) -> Self:
        """Reject rows that could not be split into columns, or whose `ids` lost a character."""
        table, causes = self, self.damage.unreadable
        if causes:
            found = self._first_rows(pl.col("row").is_in(list(causes)), "row")
            table = self.without({key: Fault(self.name, row, causes[row]) for key, row, _ in found})
        for column in ids if self.damage.not_utf8 else ():
            table = table.reject(pl.col(column).str.contains(REPLACED), column, NOT_UTF8)
        return table

    def note_replaced(self, *names: str) -> None:
        if self.damage.not_utf8:
            replaced = pl.any_horizontal(pl.col(names).str.contains(REPLACED))
            self.note(replaced, "names that are not UTF-8 shown with a replacement character")

    def filled(self, *columns: str) -> Self:
        table = self
        for column in columns:
            table = table.reject(pl.col(column).is_null(), column, "is blank")
        return table

    def unique(self, *key: str, ignoring: Sequence[str] = ()) -> Self:
        """Drop repeats, and reject rows that share a key but differ in a column not ignored."""
        repeated = ~pl.struct(key).is_first_distinct()
        if not self.frame.select(repeated.any()).item():
            return self
        exact = ~pl.struct(pl.exclude("row", *ignoring)).is_first_distinct()
        scope = f" for this {key[0]}" if len(key) > 1 else ""
        return self.leave_out(exact, "repeated rows left out").reject(
            repeated, key[-1], f"appears twice{scope}, with different values"
        )

    def refers(self, column: str, ids: Iterable[str], file: str) -> Self:
        return self.reject(~among(column, ids), column, f"is not in {file}")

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
        if self.frame.is_empty():
            return replace(self, frame=self.frame.with_columns(value.alias(column)))
        # Each spelling is parsed once, which is five times as fast on a real feed's times.
        spellings = self.frame.select(pl.col(column).drop_nulls().unique())
        parsed = spellings.with_columns(value=value, valid=valid.fill_null(False))
        table = self
        if not parsed["valid"].all():
            invalid = among(column, parsed.filter(~pl.col("valid"))[column])
            table = self.reject(invalid, column, f"is not {expected}")
        joined = table.frame.join(
            parsed.drop("valid"), on=column, how="left", maintain_order="left"
        )
        return replace(table, frame=joined.drop(column).rename({"value": column}))


def among(column: str, ids: Iterable[str]) -> pl.Expr:
    """Whether a text column's value is one of `ids`; null where it is blank."""
    return pl.col(column).is_in(pl.lit(list(ids), pl.List(pl.String)))
