"""Turns the cells of a stop-visit table into numbers."""

import polars as pl

from unbunch.tables import refuse


def whole_numbers(table: pl.DataFrame, name: str, column: str) -> pl.Series:
    """A column of integers, which may have been saved as 41.0 or 41,00."""
    text = table[column]
    numbers = text.str.replace(r"[.,]0{1,2}$", "").cast(pl.Int64, strict=False)
    refuse(table, text.is_not_null() & numbers.is_null(), name, column, "is not a whole number")
    return numbers


def counts(table: pl.DataFrame, name: str, column: str) -> pl.Series:
    """A column of rider counts. Counters that balance a trip's totals give fractions."""
    text = table[column]
    numbers = text.str.replace(r",([0-9]{1,2})$", ".$1").cast(pl.Float64, strict=False)
    unread = text.is_not_null() & ~numbers.is_finite().fill_null(False)
    refuse(table, unread, name, column, "is not a number")
    return numbers
