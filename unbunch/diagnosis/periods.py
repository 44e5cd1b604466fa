"""Sorts dates and hours into the periods that planners use, and measures a line in each."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

import polars as pl

from unbunch.diagnosis.headways import measure
from unbunch.errors import UnbunchError
from unbunch.network.calendar import calendars_on
from unbunch.network.model import Network

DAY_TYPES = ("weekday", "saturday", "sunday")
LAST_HOUR = 48
HOURS = tuple(pairwise((0, 6, 9, 15, 19, LAST_HOUR)))
"""Early, the morning peak, midday, the evening peak, and the rest of the service day."""
PERIOD = ("day_type", "from_hour", "until_hour")

Dates = tuple[tuple[date, date], ...]
"""The first and last date of each range."""


@dataclass(frozen=True)
class Periods:
    hours: tuple[tuple[int, int], ...] = HOURS
    """The parts of the service day: each from the start of one hour until the start of another."""
    before: Dates = ()
    after: Dates = ()

    def __post_init__(self) -> None:
        edges = [0, *(hour for part in sorted(self.hours) for hour in part), LAST_HOUR]
        if edges != sorted(edges) or any(first == last for first, last in self.hours):
            raise UnbunchError(
                f"the parts of the day must run forwards, between hours 0 and {LAST_HOUR}, and not "
                "overlap. One that passes midnight is like 22..26"
            )
        if bool(self.before) != bool(self.after):
            raise UnbunchError("a comparison needs both --before and --after")
        if any(a <= d and c <= b for a, b in self.before for c, d in self.after):
            raise UnbunchError("a date cannot be both in --before and in --after")


@dataclass(frozen=True)
class Figures:
    """A line's measures over some dates and hours."""

    dates: int
    headways: int
    excess_wait_s: float | None
    mean_wait_s: float | None
    headway_cv: float | None
    bunched_share: float
    gap_share: float
    on_time_share: float | None


@dataclass(frozen=True)
class Week(Figures):
    monday: date


@dataclass(frozen=True)
class Period(Figures):
    day_type: str
    from_hour: int
    until_hour: int


@dataclass(frozen=True)
class PeriodChange:
    """One day type and part of the day, or with no hours the whole day, on two sets of dates."""

    day_type: str
    from_hour: int | None
    until_hour: int | None
    before: Figures | None
    after: Figures | None


def day_type(network: Network, day: date) -> str:
    """A holiday is of the type whose timetable it runs."""
    if day.weekday() > 4:
        return DAY_TYPES[day.weekday() - 4]
    week = [calendars_on(network, day + timedelta(n - day.weekday())) for n in range(7)]
    own, [(usual, _)] = week[day.weekday()], Counter(week[:5]).most_common(1)
    if own != usual and own in week[5:]:
        return "sunday" if own == week[6] else "saturday"
    return "weekday"


def period_table(network: Network, dates: Iterable[date], periods: Periods) -> pl.DataFrame:
    """By `service_date` and `hour`: the `PERIOD`, the week's `monday`, and the `side`, if any."""

    def side(day: date) -> str | None:
        sides = {"before": periods.before, "after": periods.after}
        return next((name for name in sides if any(a <= day <= b for a, b in sides[name])), None)

    days = pl.DataFrame(
        [(day, day_type(network, day), day - timedelta(day.weekday()), side(day)) for day in dates],
        {
            "service_date": pl.Date,
            "day_type": pl.Enum(DAY_TYPES),
            "monday": pl.Date,
            "side": pl.String,
        },
        orient="row",
    )
    for name in ("before", "after") if periods.before else ():
        if name not in days["side"]:
            raise UnbunchError(
                f"no date of --{name} is in the records, which run from "
                f"{days['service_date'].min()!s} to {days['service_date'].max()!s}"
            )
    parts = {hour: part for part in periods.hours for hour in range(*part)}
    hours = pl.DataFrame(
        [(hour, *parts.get(hour, (None, None))) for hour in range(LAST_HOUR)],
        dict.fromkeys(("hour", "from_hour", "until_hour"), pl.Int64),
        orient="row",
    )
    return days.join(hours, how="cross")


def by_week(cells: pl.DataFrame) -> list[Week]:
    """`cells` have the columns of `period_table`, here and below."""
    weeks = measure(cells, ["monday"]).select(*Figures.__annotations__, "monday")
    return [Week(**week) for week in weeks.iter_rows(named=True)]


def by_period(cells: pl.DataFrame) -> list[Period]:
    periods = measure(cells.drop_nulls("from_hour"), PERIOD)
    rows = periods.select(*Figures.__annotations__, *PERIOD).iter_rows(named=True)
    return [Period(**row) for row in rows]


def side_by_side(cells: pl.DataFrame) -> list[PeriodChange]:
    """Like with like: each day type apart, as a whole day and then by its parts."""
    cells = cells.drop_nulls("side")
    whole_days = cells.with_columns(pl.lit(None, pl.Int64).alias(name) for name in PERIOD[1:])
    found = measure(pl.concat([whole_days, cells.drop_nulls("from_hour")]), [*PERIOD, "side"])
    changes = []
    for (kind, from_hour, until_hour), both in found.group_by(PERIOD, maintain_order=True):
        rows = both.select(*Figures.__annotations__).iter_rows(named=True)
        sides = {side: Figures(**row) for side, row in zip(both["side"], rows, strict=True)}
        changes.append(
            PeriodChange(kind, from_hour, until_hour, sides.get("before"), sides.get("after"))
        )
    return changes
