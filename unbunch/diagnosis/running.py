"""Sets the time that trips take against the time that they are given, and what layover is left."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from unbunch.diagnosis.periods import PERIOD
from unbunch.network.model import Network
from unbunch.results.headways import LATE_START_S

SHORT_BY_S, SHORT_BY_SHARE = 120.0, 0.05
"""A timetable is too short where the median trip overruns it by both of these."""
FEWEST_TRIPS = 5
"""To say so."""
SHORT_TRIPS_SHARE = 0.25
"""A line's is too short if it is so in periods that have this share of its trips."""
LONGEST_LAYOVER_S = 2700.0
"""A bus with longer between two trips has left service, or made a trip that we do not see."""
CLOCKS_S = 60.0
"""A bus that left more than this before it arrived was another bus."""
_ENDS = "first_stop", "last_stop"


@dataclass(frozen=True)
class Times:
    """Of the trips whose times are known at both ends."""

    trips: int
    scheduled_s: float | None
    """Their median. None with no timetable."""
    median_s: float
    p90_s: float
    over_s: float | None
    """How much longer than its own scheduled time the median trip took."""


@dataclass(frozen=True)
class PeriodTimes(Times):
    """By the hour at which the trip is due to start."""

    day_type: str
    from_hour: int
    until_hour: int
    too_short: bool


@dataclass(frozen=True)
class StretchTimes(Times):
    """From leaving one timepoint to leaving the next, or to reaching the last stop."""

    start: str
    end: str
    start_stop_id: str
    end_stop_id: str
    by_period: list[PeriodTimes]


@dataclass(frozen=True)
class RunningTime(Times):
    """From the first stop of the line's main pattern to its last."""

    too_short: bool
    by_period: list[PeriodTimes]
    between_timepoints: list[StretchTimes]


@dataclass(frozen=True)
class Layover:
    """Before the line's trips, where the same bus's arrival from its last trip is known."""

    trips: int
    scheduled_s: float
    """The median."""
    median_s: float
    """What was left, from the arrival until the bus was due out. Below 0, it was due already."""
    p10_s: float
    late_starts: int
    late_starts_from_late_arrivals: int
    """The bus came in after it was due out."""


def to_stretches(service: pl.DataFrame) -> pl.DataFrame:
    """A row for each run's way from one timepoint to the next, where both times are known."""
    points = service.filter(pl.col("timepoint") | pl.col("last"))
    stretches = points.select(
        "line",
        "service_date",
        "planned",
        hour=(pl.col("start_s") // 3600).cast(pl.Int64),
        first_stop=pl.col("stop").shift(),
        last_stop="stop",
        due_s=pl.col("scheduled_s").diff(),
        taken_s=pl.when(pl.col("position") > 0).then(pl.when("known").then("time_s").diff()),
    )
    return stretches.filter(pl.col("taken_s") >= 0)


def running_time(
    runs: pl.DataFrame,
    stretches: pl.DataFrame,
    network: Network,
    timepoints: Sequence[int],
) -> RunningTime | None:
    """One line's, with periods. `timepoints` are the stops along its main pattern, and its last."""
    trips = runs.with_columns(
        due_s=pl.col("end_s") - pl.col("start_s"), taken_s=pl.col("arrived_s") - pl.col("left_s")
    ).filter(pl.col("taken_s") >= 0, first_stop=timepoints[0], last_stop=timepoints[-1])
    if trips.is_empty():
        return None
    by_ends = _times(stretches).rows_by_key(_ENDS, named=True, unique=True)
    periods_by_ends = _by_period(stretches)
    between = [
        StretchTimes(
            **by_ends[start, end],
            start=network.stops[start].name or network.stops[start].id,
            end=network.stops[end].name or network.stops[end].id,
            start_stop_id=network.stops[start].id,
            end_stop_id=network.stops[end].id,
            by_period=periods_by_ends[start, end],
        )
        for start, end in pairwise(timepoints)
        if (start, end) in by_ends
    ]
    whole = _times(trips).drop(_ENDS).with_columns(too_short=_TOO_SHORT).row(0, named=True)
    periods = _by_period(trips)[timepoints[0], timepoints[-1]]
    short = sum(period.trips for period in periods if period.too_short)
    whole["too_short"] |= short >= SHORT_TRIPS_SHARE * whole["trips"]
    return RunningTime(**whole, by_period=periods, between_timepoints=between)


_TOO_SHORT = (
    (pl.col("trips") >= FEWEST_TRIPS)
    & (pl.col("over_s") >= (SHORT_BY_SHARE * pl.col("scheduled_s")).clip(SHORT_BY_S))
).fill_null(False)


def _times(trips: pl.DataFrame, by: Sequence[str] = ()) -> pl.DataFrame:
    """By `_ENDS` and `by`. Dates with another timetable are left out, unless there is no other."""
    taken_s, due_s = pl.col("taken_s"), pl.when("planned").then("due_s")
    return (
        trips.lazy()
        .filter(pl.col("planned") == pl.col("planned").any().over(_ENDS))
        .group_by(*_ENDS, *by)
        .agg(
            trips=pl.len(),
            scheduled_s=due_s.median(),
            median_s=taken_s.median(),
            p90_s=taken_s.quantile(0.9, "linear"),
            over_s=(taken_s - due_s).median(),
        )
        .sort(*_ENDS, *by)
        .collect()
    )


def _by_period(trips: pl.DataFrame) -> defaultdict[tuple[int, int], list[PeriodTimes]]:
    """By `_ENDS`."""
    periods = _times(trips.drop_nulls("from_hour"), PERIOD).with_columns(too_short=_TOO_SHORT)
    found = defaultdict(list)
    for period in periods.iter_rows(named=True):
        found[period.pop("first_stop"), period.pop("last_stop")].append(PeriodTimes(**period))
    return found


def to_layovers(runs: pl.DataFrame) -> pl.DataFrame:
    """From all routes' runs on some dates, since a bus may change route at a terminal.

    A bus is its block in the timetable, or else its vehicle in the records.
    """
    bus = pl.coalesce("block " + pl.col("block_id"), "vehicle_id")
    runs = runs.filter("timetabled", "planned", ~pl.col("extra")).with_columns(bus=bus)
    same = [pl.col(name) == pl.col(name).shift() for name in ("service_date", "bus")]
    arrived_s = pl.col("arrived_s").shift()
    return (
        runs.sort("service_date", "bus", "start_s")
        .select(
            "line",
            due_s=pl.col("start_s") - pl.col("end_s").shift(),
            spare_s=pl.col("start_s") - arrived_s,
            late=pl.col("left_s") - pl.col("start_s") > LATE_START_S,
            in_turn=pl.all_horizontal(*same, pl.col("left_s") >= arrived_s - CLOCKS_S),
        )
        .filter("in_turn", pl.col("due_s").is_between(0, LONGEST_LAYOVER_S))
        .drop("in_turn")
    )


def layovers_by_line(layovers: pl.DataFrame) -> Mapping[int, Layover]:
    lines = layovers.group_by("line").agg(
        trips=pl.len(),
        scheduled_s=pl.median("due_s"),
        median_s=pl.median("spare_s"),
        p10_s=pl.col("spare_s").quantile(0.1, "linear"),
        late_starts=pl.sum("late"),
        late_starts_from_late_arrivals=(pl.col("late") & (pl.col("spare_s") < 0)).sum(),
    )
    return {row.pop("line"): Layover(**row) for row in lines.iter_rows(named=True)}
