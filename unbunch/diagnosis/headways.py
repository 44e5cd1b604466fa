"""Measures the headways of recorded service, by the definitions that simulated days use."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from unbunch.core.tables import ON_TIME_S
from unbunch.diagnosis.service import PLATFORM, RUN, AbsentTrips, rebuild_service
from unbunch.errors import FeedError, UnbunchError
from unbunch.network.model import Network
from unbunch.network.spacing import BREAK_S, BUNCHED_SHARE, GAP_HEADWAYS

LINE_DAY = ("line", "service_date")


@dataclass(frozen=True)
class Thresholds:
    bunched_share: float = BUNCHED_SHARE
    """Of the scheduled headway."""
    bunched_s: float | None = None
    """In place of `bunched_share`."""
    gap_headways: float = GAP_HEADWAYS
    gap_over_s: float | None = None
    """Beyond the scheduled headway, in place of `gap_headways`."""
    absent_trips: AbsentTrips = AbsentTrips.AUTO

    def __post_init__(self) -> None:
        if not 0 < self.bunched_share < 1:
            raise UnbunchError(f"the bunched share must be between 0 and 1: {self.bunched_share}")
        if not 1 < self.gap_headways <= 10:
            raise UnbunchError(f"a gap must be over 1 and up to 10 headways: {self.gap_headways}")
        for name, seconds in (("bunch", self.bunched_s), ("gap", self.gap_over_s)):
            if seconds is not None and not 0 < seconds <= BREAK_S:
                raise UnbunchError(
                    f"the threshold of a {name} must be over 0 and up to {BREAK_S:g} s: {seconds}"
                )


def line_days(
    visits: pl.DataFrame, network: Network, thresholds: Thresholds | None = None
) -> pl.DataFrame:
    """One row for each line and service date with a headway, from the visits of `read_records`.

    The columns are `route_id`, `direction_id` and `service_date`; `excess_wait_s`, `mean_wait_s`,
    `scheduled_wait_s`, `headway_cv`, `bunched_share`, `gap_share` and `on_time_share`;
    `running_s` and `scheduled_running_s`, the means of the trips timed from end to end; and the
    numbers of `headways` and of `trips` with a record. `weight` is the riders expected on the
    measured visits, which does not depend on how regular the day was. `recorded_share` is of the
    visits in the recorded hours. A measure with nothing to go on is null.
    """
    thresholds = thresholds or Thresholds()
    frames = [
        measure_days(with_headways(service.visits), thresholds).with_columns(
            route_id=pl.lit(network.routes[service.route].id)
        )
        for service in rebuild_service(visits, network, thresholds.absent_trips)
    ]
    if not frames:
        raise FeedError("no trip of the timetable has a recorded departure")
    directions = pl.Series([pattern.direction_id for pattern in network.patterns], dtype=pl.Int32)
    days = pl.concat(frames)
    days = days.with_columns(direction_id=directions.gather(days["pattern"]))
    keys = ("route_id", "direction_id", "service_date")
    return days.select(*keys, pl.exclude(*keys, "line", "pattern")).sort(keys)


def with_headways(service: pl.DataFrame) -> pl.DataFrame:
    """Adds `headway_s` and `scheduled_headway_s`, each to the bus ahead at the platform.

    They are null beside a bus whose time is only a guess, and after a break in service.
    """

    def headway_s(time_s: pl.Expr, sure: pl.Expr) -> pl.Expr:
        # Rows with no time are sorted to the end, so that they come between no others.
        order = [time_s.is_null(), time_s, pl.col("run")]
        gap_s = pl.when(sure & sure.shift()).then(time_s.diff()).over(PLATFORM, order_by=order)
        unbroken = gap_s < BREAK_S + pl.col("mean_headway_s")
        return pl.when(unbroken & pl.col("platform").is_not_null()).then(gap_s)

    scheduled_s = pl.when(~pl.col("extra")).then("scheduled_s")
    return service.with_columns(
        headway_s=headway_s(pl.when(~pl.col("missed")).then("time_s"), pl.col("known")),
        scheduled_headway_s=headway_s(scheduled_s, pl.col("known") | pl.col("missed")),
    )


def implied_wait_s(headway: str) -> pl.Expr:
    """Σ λ h² / 2 Σ λ h: the wait of riders who come at random and keep to one line."""
    riders = pl.col("riders") / pl.col("mean_headway_s") * pl.col(headway)
    return ((riders * pl.col(headway)).sum() / (2 * riders.sum())).fill_nan(None)


def excess_wait_s() -> pl.Expr:
    return implied_wait_s("headway_s") - implied_wait_s("scheduled_headway_s")


def headway_cv() -> pl.Expr:
    """Of one platform's headways, each scaled by the scheduled mean at its time of day."""
    ratio = pl.col("headway_s") / pl.col("mean_headway_s")
    return pl.when(ratio.count() >= 2).then(ratio.std(ddof=0) / ratio.mean()).fill_nan(None)


def is_bunched(thresholds: Thresholds) -> pl.Expr:
    least_s = thresholds.bunched_s or thresholds.bunched_share * pl.col("mean_headway_s")
    return pl.col("headway_s") < least_s


def is_gap(thresholds: Thresholds) -> pl.Expr:
    # Where the timetable itself leaves a long wait, a bus that keeps to it makes no gap.
    scheduled_s = pl.max_horizontal("mean_headway_s", "target_s")
    if thresholds.gap_over_s:
        return pl.col("headway_s") > scheduled_s + thresholds.gap_over_s
    return pl.col("headway_s") > scheduled_s * thresholds.gap_headways


def measure(service: pl.DataFrame, by: Sequence[str], thresholds: Thresholds) -> pl.DataFrame:
    """`service` is from `with_headways`. Groups with no headway are left out."""
    late_s = pl.col("time_s") - pl.col("scheduled_s")
    judged = pl.all_horizontal("known", "timepoint", "timetabled", ~pl.col("extra"))
    measures = service.group_by(by).agg(
        excess_wait_s=excess_wait_s(),
        mean_wait_s=implied_wait_s("headway_s"),
        scheduled_wait_s=implied_wait_s("scheduled_headway_s"),
        bunched_share=is_bunched(thresholds).mean(),
        gap_share=is_gap(thresholds).mean(),
        on_time_share=late_s.filter(judged).is_between(*ON_TIME_S).mean(),
        headways=pl.col("headway_s").count(),
        trips=pl.col("run").filter("has_record").n_unique(),
        weight=pl.col("riders").filter(pl.col("scheduled_headway_s").is_not_null()).sum(),
        recorded_share=pl.col("recorded").filter("in_hours").mean(),
    )
    cv = service.group_by(list(dict.fromkeys([*by, *PLATFORM]))).agg(headway_cv=headway_cv())
    cv = cv.group_by(by).agg(pl.col("headway_cv").mean())
    return measures.filter(pl.col("headways") > 0).join(cv, by, nulls_equal=True).sort(by)


def measure_days(service: pl.DataFrame, thresholds: Thresholds) -> pl.DataFrame:
    """By line and service date, with running times, and one `pattern` of the line."""

    def end_to_end_s(column: str) -> pl.Expr:
        return pl.when(pl.col("known").all()).then(pl.col(column).last() - pl.col(column).first())

    trips = service.group_by(*RUN, "line", "pattern").agg(
        running_s=end_to_end_s("time_s"), scheduled_running_s=end_to_end_s("scheduled_s")
    )
    running = trips.group_by(LINE_DAY).agg(
        pl.col("pattern").min(), pl.col("running_s", "scheduled_running_s").mean()
    )
    return measure(service, LINE_DAY, thresholds).join(running, LINE_DAY, maintain_order="left")
