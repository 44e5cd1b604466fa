"""Diagnoses one line: its measures, its causes, and how complete its records are."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from unbunch.diagnosis import causes
from unbunch.diagnosis.causes import Cause, HoldingAdvice, LineStop, Link
from unbunch.diagnosis.headways import Thresholds, excess_wait_s, measure, measure_days
from unbunch.diagnosis.service import MISSED, Evidence
from unbunch.network.model import Network
from unbunch.results.charts import line_name

PARTIAL_DAY = 0.5
"""A day with a smaller share of the usual number of headways is neither typical nor the worst."""


@dataclass(frozen=True)
class Completeness:
    """Within the recorded hours."""

    trips: int
    recorded_trips: int
    missed_trips: int
    unrecorded_trips: int
    cut_short_trips: int
    """Of the recorded ones."""
    absent_trips: dict[str, int]
    """The missed and the unrecorded, by `Evidence`."""
    recorded_share: float
    """Of visits, as is `estimated_share`."""
    estimated_share: float
    excess_wait_if_all_ran_s: float | None
    excess_wait_if_all_missed_s: float | None


@dataclass(frozen=True)
class LineDay:
    service_date: date
    excess_wait_s: float | None
    headway_cv: float | None
    headways: int
    running_s: float | None


@dataclass(frozen=True)
class LineDiagnosis:
    route_id: str
    direction_id: int | None
    name: str
    destination: str
    pattern: int
    """The main one, with the most records."""
    headways: int
    scheduled_headway_s: float
    """As the median rider finds it."""
    headway_cv: float | None
    excess_wait_s: float
    mean_wait_s: float
    bunched_share: float
    gap_share: float
    on_time_share: float | None
    riders_per_day: float
    """In the recorded hours."""
    riders_assumed: bool
    rider_hours_lost: float
    """A day."""
    causes: dict[Cause, float]
    """Shares of the excess wait. Empty where there is none, or too few headways to tell."""
    links: list[Link]
    holding: HoldingAdvice
    completeness: Completeness
    worst_hour: int
    """Of the service day: the one in which riders lose the most time."""
    typical_date: date
    worst_date: date
    days: list[LineDay]
    stops: list[LineStop]

    @property
    def main_cause(self) -> Cause | None:
        return max(self.causes, key=self.causes.__getitem__, default=None)


def diagnose_line(
    line: pl.DataFrame, network: Network, thresholds: Thresholds
) -> LineDiagnosis | None:
    """`line` is from `with_headways`. None if no rider can have met one of its headways."""
    whole = measure(line, ["line"], thresholds).drop_nulls("excess_wait_s")
    days = measure_days(line, thresholds)
    if whole.is_empty() or days["excess_wait_s"].is_null().all():
        return None
    figures, wait_s = whole.row(0, named=True), whole["excess_wait_s"].item()
    patterns = line.drop_nulls("platform").group_by("pattern").agg(pl.sum("recorded"))
    pattern: int = patterns.sort("recorded", "pattern", descending=[True, False])["pattern"][0]
    stops = causes.line_stops(line, network, pattern)
    completeness = _completeness(line)
    headway_s = _median_headway_s(line)
    enough = max(stop.headways for stop in stops) >= causes.FEWEST_HEADWAYS
    shares = causes.share_out(line, wait_s, completeness.excess_wait_if_all_ran_s) if enough else {}
    in_hours = line.filter("in_hours")
    riders = float(in_hours["riders"].sum()) / in_hours["service_date"].n_unique()
    usual = days.filter(pl.col("headways") >= PARTIAL_DAY * pl.median("headways"))
    dates = usual.sort("excess_wait_s", "service_date")["service_date"]
    main = network.patterns[pattern]
    return LineDiagnosis(
        route_id=network.routes[main.route].id,
        direction_id=main.direction_id,
        name=line_name(network, pattern),
        destination=network.stops[main.stops[-1]].name,
        pattern=pattern,
        headways=figures["headways"],
        scheduled_headway_s=headway_s,
        headway_cv=figures["headway_cv"],
        excess_wait_s=wait_s,
        mean_wait_s=figures["mean_wait_s"],
        bunched_share=figures["bunched_share"],
        gap_share=figures["gap_share"],
        on_time_share=figures["on_time_share"],
        riders_per_day=riders,
        riders_assumed=main.demand.source == "assumed" and line["boardings"].count() == 0,
        rider_hours_lost=max(wait_s, 0.0) * riders / 3600,
        causes=shares,
        links=causes.uneven_links(line, pattern, stops),
        holding=causes.advise_holding(
            network,
            pattern,
            stops,
            shares,
            headway_s=headway_s,
            cv=figures["headway_cv"],
            wait_s=wait_s,
        ),
        completeness=completeness,
        worst_hour=_worst_hour(line),
        typical_date=dates[(len(dates) - 1) // 2],
        worst_date=dates[-1],
        days=[
            LineDay(**day) for day in days.select(*LineDay.__annotations__).iter_rows(named=True)
        ],
        stops=stops,
    )


def _worst_hour(line: pl.DataFrame) -> int:
    hours = line.filter("in_hours").group_by(hour=pl.col("time_s") // 3600)
    lost = hours.agg(lost_s=excess_wait_s() * pl.sum("riders"))
    return int(lost.sort(-pl.col("lost_s"), "hour", nulls_last=True)["hour"][0])


def _median_headway_s(line: pl.DataFrame) -> float:
    measured = line.drop_nulls("headway_s").sort("mean_headway_s")
    upper = measured.filter(pl.col("riders").cum_sum() >= pl.sum("riders") / 2)
    return float(upper["mean_headway_s"][0])


def _completeness(line: pl.DataFrame) -> Completeness:
    evidence, has_record = pl.col("evidence"), pl.col("has_record")
    trips = line.filter(evidence != Evidence.OUTSIDE).group_by("run", "evidence", "has_record")
    runs = trips.agg(pl.col("missed").any())
    absent = runs.filter(~has_record).group_by("evidence").len().sort("evidence")
    counts: dict[str, Any] = runs.select(
        trips=pl.len(),
        recorded_trips=has_record.sum(),
        missed_trips=evidence.is_in(MISSED).sum(),
        unrecorded_trips=(~has_record & ~evidence.is_in(MISSED)).sum(),
        cut_short_trips=(has_record & pl.col("missed")).sum(),
    ).row(0, named=True)
    shares: dict[str, Any] = (
        line.filter("in_hours")
        .select(
            recorded_share=pl.mean("recorded"),
            estimated_share=(pl.col("known") & ~pl.col("recorded")).mean(),
        )
        .row(0, named=True)
    )
    all_missed = pl.col("missed") | (~has_record & (evidence != Evidence.OUTSIDE))
    return Completeness(
        **counts,
        **shares,
        absent_trips=dict(absent.iter_rows()),
        excess_wait_if_all_ran_s=causes.excess_wait_if(line, missed=pl.lit(False)),
        excess_wait_if_all_missed_s=causes.excess_wait_if(line, missed=all_missed),
    )
