"""Takes written times apart: into POSIX seconds, or a day, a clock time and an offset from UTC."""

from collections.abc import Callable
from functools import cache

import polars as pl

from unbunch.core.tables import DAY_S

PARTS = pl.Schema(
    {"posix_s": pl.Float64, "day": pl.String, "clock_s": pl.Float64, "offset_s": pl.Int64}
)
"""With no `day`, `clock_s` counts from the start of the service day. A typed `day` is a date."""
_TO_THE_HOUR = r"(?i)^(?:(?<day>.+?)(?:T|,? +))?(?<hour>[0-4]?[0-9])$"
_PAST_THE_HOUR = (
    r"(?i)^(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?\s*(?<half>[AP]M)?\s*"
    r"(?<zone>Z|UTC|(?<sign>[+-])(?<zone_h>[01][0-9])(?::?(?<zone_m>[0-5][0-9]))?)?$"
)
_DUMMY_DATE = r"\b(1899|1900|1904)\b|^0001-|^(1970|2000)-01-0[12]$"
"""What spreadsheets and databases put before a time of day. Their 2 January is past midnight."""
_SECOND_OF_JANUARY = r"-01-02$|^0?1/0?2/|^0?2[./]0?1[./]"


def by_spelling(cells: pl.Series, read: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """What `read` makes of each cell's text. It is given each spelling once, as `text`.

    That reads a column of times in under a third of the time.
    """
    spellings = cells.unique()
    index = cache(lambda: cells.replace_strict(spellings, pl.int_range(len(spellings), eager=True)))

    def spread(values: pl.Series) -> pl.Series:
        if values.equals(spellings, check_dtypes=True):
            return cells.alias(values.name)
        if values.n_unique() == 1:
            return values.new_from_index(0, len(cells))
        return values[index()]

    return pl.DataFrame(map(spread, read(spellings.cast(pl.String).alias("text"))))


def time_parts(cells: pl.Series) -> pl.DataFrame:
    """`PARTS`, which are all null where a cell is no time."""
    if cells.dtype == pl.Datetime:
        found = _from_datetimes(cells)
    elif cells.dtype in (pl.Time, pl.Duration):
        found = pl.DataFrame({"clock_s": cells.cast(pl.Duration("us")).to_physical() / 1e6})
    elif cells.dtype.is_numeric():
        found = _from_numbers(cells.cast(pl.Float64))
    else:
        text = cells.cast(pl.String)
        clocks = text.str.contains(":", literal=True)
        numbers = text.set(clocks, None).str.replace(",", ".", literal=True)
        found = _from_numbers(numbers.cast(pl.Float64, strict=False))
        if clocks.any():
            written = _from_text(text)
            found = found.with_columns(
                written.with_columns(pl.coalesce("clock_s", found["clock_s"]))
            )
    return found.match_to_schema({**PARTS, **found.schema}, missing_columns="insert")


def _from_numbers(numbers: pl.Series) -> pl.DataFrame:
    number = pl.first()
    return numbers.to_frame().select(
        posix_s=pl.when(number.is_between(1e12, 1e13))
        .then(number / 1000)
        .when(number.is_between(1e8, 1e10))
        .then(number),
        clock_s=pl.when(number.is_between(0, 2 * DAY_S)).then(number),
    )


def _from_datetimes(cells: pl.Series) -> pl.DataFrame:
    wall = cells.dt.replace_time_zone(None)
    zoned = wall.dtype != cells.dtype
    days, clock_s = wall.dt.date(), wall.dt.time().to_physical() / 1e9
    dummy, late = by_spelling(days, lambda text: text.to_frame().select(_dummy(pl.first())))
    return pl.select(
        day=pl.when(~dummy).then(days),
        clock_s=clock_s + DAY_S * late,
        offset_s=wall.dt.epoch("s") - cells.dt.epoch("s") if zoned else pl.lit(None, pl.Int64),
    )


def _dummy(day: pl.Expr) -> list[pl.Expr]:
    dummy = day.str.contains(_DUMMY_DATE).fill_null(False)
    return [dummy.alias("dummy"), (dummy & day.str.contains(_SECOND_OF_JANUARY)).alias("late")]


def _from_text(text: pl.Series) -> pl.DataFrame:
    """Either side of the first colon has few spellings, however many times there are."""

    def before(text: pl.Series) -> pl.DataFrame:
        found = text.str.extract_groups(_TO_THE_HOUR).struct.unnest()
        return found.select("day", pl.col("hour").cast(pl.Int64), *_dummy(pl.col("day")))

    def after(text: pl.Series) -> pl.DataFrame:
        minute, hours, minutes = (pl.col(c).cast(pl.Int64) for c in ("minute", "zone_h", "zone_m"))
        second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
        offset_s = 3600 * hours.fill_null(0) + 60 * minutes.fill_null(0)
        offset_s *= pl.when(sign="-").then(-1).otherwise(1)
        return (text.str.extract_groups(_PAST_THE_HOUR).struct.unnest()).select(
            past_s=60 * minute + second,
            afternoon=pl.col("half").str.to_uppercase() == "PM",
            offset_s=pl.when(pl.col("zone").is_not_null()).then(offset_s),
        )

    head, tail = text.str.splitn(":", 2).struct.unnest()
    parts = by_spelling(head, before).hstack(by_spelling(tail, after))
    hour = pl.coalesce(pl.col("hour") % 12 + 12 * pl.col("afternoon"), "hour")
    clock_s = 3600 * hour + pl.col("past_s") + DAY_S * pl.col("late")
    dateless = pl.col("day").is_null()
    sound = pl.when(dateless).then(pl.col("offset_s").is_null()).otherwise(pl.col("hour") < 24)
    sound &= clock_s.is_not_null()
    return parts.select(
        "offset_s",
        day=pl.when(sound & ~pl.col("dummy")).then("day"),
        clock_s=pl.when(sound).then(clock_s),
    )
