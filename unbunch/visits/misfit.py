"""Finds the days on which a line's buses kept to another timetable than the feed's.

An agency may change its times and keep its trip ids, so records can match a feed that was not in
force. Records with scheduled times of their own show it outright. Others show it by trips that
start well off time in a way that no traffic explains.
"""

import polars as pl

from unbunch.core.tables import DAY_S, ON_TIME_S
from unbunch.network.model import Network

FARTHEST_S = 2700.0
"""A visit further than this from its scheduled time is a wrong log-on, or a wrong clock."""
SAME_TIME_S = 120.0
"""Two scheduled times are the same within this, and so are a trip's starts on two days."""
TOO_EARLY_S = 300.0
"""Drivers seldom start earlier than this."""
TURNED_ROUND_S = 300.0
"""A bus that ended its last trip so shortly before has a reason to start late."""
FIRST_VISITS = 3
"""A trip's start is judged by these, since a departure from a terminal is often mistimed."""
MISFIT_SHARE, FEWEST_MISFITS = 0.25, 4
"""Of a line's trips on one day."""

LINE_DAY = ("route_id", "direction_id", "service_date")


def misfit_days(visits: pl.DataFrame, network: Network) -> pl.DataFrame:
    """The `LINE_DAY`s that do not fit, from visits as `match_visits` gives them."""
    time_s, scheduled = pl.coalesce("departure", "arrival"), pl.col("scheduled")
    laying_over = (pl.col("position") == 0) & pl.col("departure").is_null()
    # A time of day with no date may be a day out.
    apart_s = ((pl.col("written_departure") - scheduled + DAY_S / 2) % DAY_S - DAY_S / 2).abs()
    runs = (
        visits.filter(pl.col("start_s").is_null(), ~pl.col("extra"), ~laying_over)
        .group_by(*LINE_DAY, "trip")
        .agg(
            pl.col("vehicle_id").first(),
            late_s=(time_s - scheduled).head(FIRST_VISITS).median(),
            from_s=time_s.min(),
            until_s=time_s.max(),
            rewritten=(apart_s > SAME_TIME_S).mean() > MISFIT_SHARE,
        )
    )
    blocks = {trip: network.trips[trip].block_id for trip in runs["trip"].unique()}
    bus = pl.coalesce(pl.col("trip").replace_strict(blocks, return_dtype=pl.String), "vehicle_id")
    stood_s = pl.col("from_s") - pl.col("until_s").shift()
    stood_s = stood_s.over("service_date", "bus", order_by="from_s")
    late_s = pl.col("late_s")
    excused = (pl.col("stood_s") < TURNED_ROUND_S).fill_null(False)
    off = (late_s < ON_TIME_S[0]) | ((late_s > ON_TIME_S[1]) & ~excused)
    change_s = pl.min_horizontal(late_s.diff().abs(), late_s.diff(-1).abs())
    steady = (change_s < SAME_TIME_S).over("trip", order_by="service_date").fill_null(False)
    misfit = pl.col("rewritten").fill_null(
        (off & steady) | ~late_s.is_between(-TOO_EARLY_S, FARTHEST_S)
    )
    return (
        runs.with_columns(bus=bus)
        .with_columns(stood_s=stood_s)
        .with_columns(misfit=misfit)
        .group_by(LINE_DAY)
        .agg(share=pl.mean("misfit"), misfits=pl.sum("misfit"))
        .filter(pl.col("share") >= MISFIT_SHARE, pl.col("misfits") >= FEWEST_MISFITS)
        .select(LINE_DAY)
        .sort(LINE_DAY)
    )
