"""Estimates a pilot's effect from its days, and how many days a pilot needs.

Days count by the arm that they were drawn for, whatever happened on them. The interval is that of
a randomisation test, so it assumes only that the plan's coins were fair.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import polars as pl

from unbunch.arrays import Floats
from unbunch.errors import PilotError
from unbunch.pilot.plan import MAX_DAYS, SATURDAY, PilotPlan
from unbunch.results.statistics import CONFIDENCE, critical_t

EXCESS_WAIT = "excess_wait_s"
MIN_RECORDED_SHARE = 0.5
"""Of a day's visits, and of the riders measured on the other day of its pair."""
EARLY_CONFIDENCE = 0.999
"""For a verdict before the last day: the Haybittle-Peto rule, which adds almost no false ones."""
FEWEST_PAIRS = math.ceil(-math.log2((1 - CONFIDENCE) / 2))
"""With fewer, even an effect in every pair could be chance."""
FEWEST_PLANNED_PAIRS = 8
"""With fewer, one odd pair decides the test."""
REDRAWS = 9999
FEWEST_FREEDOM = 4
Z_80 = 0.8416
LINE = ("route_id", "direction_id")

Verdict = Literal["helped", "harmed", "unclear"]


@dataclass(frozen=True)
class Effect:
    """Means on the advised and the shadow days, and on minus off with its interval.

    With no pair of days all are None, and with fewer than FEWEST_PAIRS the interval is.
    """

    pairs: int
    on: float | None = None
    off: float | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def sign(self) -> int:
        """0 unless the whole interval is on one side of zero."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > 0) - (self.high < 0)


@dataclass(frozen=True)
class Need:
    """How long a pilot must be, from days with no holding."""

    recorded_days: int
    excess_wait_s: float
    spread_s: float
    """The standard deviation of a day's excess wait, among days of its kind."""
    days: int


def timed_alike(visits: pl.DataFrame) -> pl.DataFrame:
    """A journal's visits, with times that depend on what buses reported and not on their advice.

    Where no departure was reported, a journal takes `ready` for it only if the bus was not held.
    """
    reported = pl.col("departure_reported").fill_null(True)
    return visits.with_columns(
        arrival=pl.coalesce("arrival", "ready"), departure=pl.when(reported).then("departure")
    )


def pair_days(plan: PilotPlan, days: pl.DataFrame) -> pl.DataFrame:
    """From `line_days`: a row for each line and pair whose two days are well enough recorded.

    It has the advised day's columns, the shadow day's with `_off`, and the plan's `group`.
    """
    drawn = [
        (index, route_id, pair.on, pair.off)
        for index, group in enumerate(plan.groups)
        for route_id in group.routes
        for pair in group.pairs
    ]
    columns = "group", "route_id", "service_date", "service_date_off"
    usable = _well_recorded(days)
    off = usable.rename(lambda name: name if name in LINE else f"{name}_off")
    weights = "weight", "weight_off"
    return (
        pl.DataFrame(drawn, columns, orient="row")
        .join(usable, ["route_id", "service_date"])
        .join(off, [*LINE, "service_date_off"], nulls_equal=True)
        .filter(pl.min_horizontal(weights) >= MIN_RECORDED_SHARE * pl.max_horizontal(weights))
        .with_columns(weight=pl.min_horizontal(weights))
    )


def by_pair(paired: pl.DataFrame, measure: str) -> pl.DataFrame:
    """A row for each coin that the plan tossed: a measure's `on` and `off`, and the `weight`."""
    return (
        paired.drop_nulls([measure, f"{measure}_off"])
        .group_by("group", "service_date", "service_date_off")
        .agg(pl.col("weight").sum(), on=_by_riders(measure), off=_by_riders(f"{measure}_off"))
        .sort(pl.min_horizontal("service_date", "service_date_off"), "group")
    )


def estimate_effect(paired: pl.DataFrame, measure: str, confidence: float = CONFIDENCE) -> Effect:
    pairs = by_pair(paired, measure)
    if pairs.is_empty():
        return Effect(0)
    weight, on, off = (pairs[column].to_numpy() for column in ("weight", "on", "off"))
    mean_on, mean_off = (float(np.average(each, weights=weight)) for each in (on, off))
    low, high = _interval(on - off, weight, (1 - confidence) / 2)
    return Effect(len(pairs), mean_on, mean_off, mean_on - mean_off, low, high)


def give_verdict(excess_wait: Effect) -> Verdict:
    return "helped" if excess_wait.sign < 0 else "harmed" if excess_wait.sign else "unclear"


def _interval(
    differences: Floats, weight: Floats, tail: float
) -> tuple[float | None, float | None]:
    """The effects that the test does not reject (Hartigan, 1969).

    Had some coins fallen the other way, the estimate would be lower exactly when those pairs'
    mean is above the true effect. So the ends are order statistics of the means of subsets.
    """
    subsets = _subsets(len(differences))
    means = np.sort(subsets @ (weight * differences) / (subsets @ weight))
    rank = math.floor(tail * (len(means) + 1))
    return (float(means[rank - 1]), float(means[-rank])) if rank else (None, None)


@lru_cache(4)
def _subsets(pairs: int) -> Floats:
    """All but the empty one, or if they are too many, the same sample every time."""
    if 2**pairs - 1 <= REDRAWS:
        chosen = (np.arange(1, 2**pairs)[:, None] >> np.arange(pairs)) & 1
    else:
        chosen = np.random.default_rng(0).integers(2, size=(REDRAWS, pairs))
    subsets: Floats = chosen[chosen.any(axis=1)].astype(np.float64)
    return subsets


def days_needed(days: pl.DataFrame, groups: Sequence[tuple[str, ...]], cut: float) -> Need:
    """For an 80% chance to find excess wait cut by the share `cut`. `days` is from `line_days`."""
    if not 0 < cut < 1:
        raise PilotError(f"the effect is a share of excess wait between 0 and 1, not {cut}")
    kind = pl.col("service_date").dt.weekday().clip(lower_bound=SATURDAY)  # Polars counts from 1.
    figures, dates = [], set[object]()
    for routes in groups:
        daily = (
            _well_recorded(days)
            .filter(pl.col("route_id").is_in(routes))
            .drop_nulls(EXCESS_WAIT)
            .group_by("service_date")
            .agg(pl.col("weight").sum(), wait_s=_by_riders(EXCESS_WAIT))
            .with_columns(kind=kind)
            .filter(pl.col("weight") >= MIN_RECORDED_SHARE * pl.col("weight").median().over("kind"))
        )
        freedom = len(daily) - daily["kind"].n_unique()
        if freedom < FEWEST_FREEDOM:
            raise PilotError(
                f"the records have {len(daily)} usable day(s) of route {routes[0]!r}, and its "
                f"day-to-day spread needs at least {FEWEST_FREEDOM + 1} weekdays"
            )
        residual_s = pl.col("wait_s") - pl.col("wait_s").mean().over("kind")
        variance = (residual_s**2).sum() / freedom
        row = daily.select(pl.col("weight").mean(), _by_riders("wait_s"), variance=variance).row(0)
        figures.append((*row, _upper_bound(freedom)))
        dates.update(daily["service_date"])
    weight, wait_s, variances, bound = np.array(figures).T
    share = weight / weight.sum()
    mean_s = float(share @ wait_s)
    # Each group has coins of its own, so a day that is bad for all of them adds nothing more.
    pair_sd_s = math.sqrt(2 * share**2 @ (bound * variances))
    for pairs in range(FEWEST_PLANNED_PAIRS, MAX_DAYS // 2 + 1):
        if (critical_t(pairs - 1) + Z_80) * pair_sd_s <= cut * mean_s * math.sqrt(pairs):
            return Need(len(dates), mean_s, math.sqrt(share**2 @ variances), 2 * pairs)
    raise PilotError(
        f"with {mean_s:.0f} s of excess wait, even {MAX_DAYS} days could not show a cut of "
        f"{cut:.0%}: choose routes that bunch more, or a larger --effect"
    )


def _upper_bound(freedom: int) -> float:
    """A variance from few days may be too low: 4 times in 5, by less than this factor.

    It is Wilson and Hilferty's approximation to the chi-squared distribution.
    """
    spread = 2 / (9 * freedom)
    return (1 - spread - Z_80 * math.sqrt(spread)) ** -3


def _well_recorded(days: pl.DataFrame) -> pl.DataFrame:
    return days.filter(pl.col("recorded_share") >= MIN_RECORDED_SHARE, pl.col("weight") > 0)


def _by_riders(column: str) -> pl.Expr:
    return (pl.col(column) * pl.col("weight")).sum() / pl.col("weight").sum()
