"""Diagnoses one line: its measures, its causes, and how complete its records are."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Literal

import polars as pl

from unbunch.diagnosis import causes
from unbunch.diagnosis.absences import MISSED, Evidence
from unbunch.diagnosis.causes import Cause, HoldingAdvice, LineStop, Link
from unbunch.diagnosis.headways import (
    MEASURES,
    HeadwayMeasures,
    headway_measures,
    measure,
    measure_days,
)
from unbunch.diagnosis.heat import WorstStretch, heat_map, worst_stretch
from unbunch.diagnosis.periods import Period, PeriodChange, Week, by_period, by_week, side_by_side
from unbunch.diagnosis.running import Layover, RunningTime, running_time
from unbunch.diagnosis.scheduled import Timetables
from unbunch.diagnosis.sums import Sums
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
    mean_wait_s: float | None
    on_time_share: float | None


@dataclass(frozen=True)
class StopHour:
    """A cell of the heat map."""

    hour: int
    position: int
    name: str
    headways: int
    headway_cv: float
    excess_wait_s: float | None
    grade: str


@dataclass(frozen=True)
class Hours:
    """When the line's records begin and end on the median day, in seconds of the service day."""

    from_s: float
    until_s: float


@dataclass(frozen=True)
class _Line:
    route_id: str
    direction_id: int | None
    name: str
    destination: str
    pattern: int
    """The main one, with the most records."""


@dataclass(frozen=True)
class LineDiagnosis(HeadwayMeasures, _Line):
    """Its `scheduled_headway_s` is as the median rider finds it."""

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
    late_start_share: float | None
    hours: Hours
    stop_hours: list[StopHour]
    worst_stretch: WorstStretch | None
    weeks: list[Week]
    periods: list[Period]
    before_after: list[PeriodChange]
    yardstick: Literal["timetable", "even_spacing"]
    """What excess wait is measured against: the latter if no date had a timetable that fits."""
    misfit_dates: list[date]
    """Its buses kept to other times than the feed's, so even spacing was the yardstick."""
    running_time: RunningTime | None
    layover: Layover | None = None
    timetable_is_cause: bool = False

    @property
    def in_doubt(self) -> bool:
        """Whether trips with no record, which no count shows to have run, could hide much."""
        records = self.completeness
        guessed = records.unrecorded_trips - records.absent_trips.get(Evidence.RIDERS_TAKEN, 0)
        hidden_s = (records.excess_wait_if_all_missed_s or 0.0) - self.excess_wait_s
        return guessed > 0 and hidden_s > max(self.excess_wait_s / 4, causes.LITTLE_WAIT_S)

    @property
    def short_of_time(self) -> bool:
        return self.running_time is not None and self.running_time.too_short

    @property
    def main_cause(self) -> Cause | None:
        return max(self.causes, key=self.causes.__getitem__, default=None)


def diagnose_line(line: Sums, timetables: Timetables) -> LineDiagnosis | None:
    """`line` has its periods. None if no rider can have met one of its headways."""
    network, cells, runs = timetables.network, line.cells, line.runs
    whole = measure(cells, ["line"]).drop_nulls("excess_wait_s")
    days = measure_days(cells, runs).drop_nulls("excess_wait_s")
    if whole.is_empty() or days.is_empty():
        return None
    figures, wait_s = whole.row(0, named=True), whole["excess_wait_s"].item()
    pattern = _main_pattern(runs, timetables)
    along = timetables.stops.filter(pattern=pattern)
    stops = causes.line_stops(cells, along, network)
    names = {stop.position: stop.name for stop in stops}
    heat = heat_map(cells, along.select("platform", "position"))
    waits_if_s = causes.excess_waits_if(line.what_ifs)
    headway_s = _median_headway_s(line.frequencies)
    enough = max(stop.headways for stop in stops) >= causes.FEWEST_HEADWAYS
    shares = causes.share_out(wait_s, waits_if_s) if enough else {}
    riders = figures["riders"] / figures["dates"]
    timepoints = along.filter(pl.col("timepoint") | pl.col("last"))["stop"].to_list()
    misfits = runs.filter("timetabled", ~pl.col("planned"))["service_date"]
    spans = runs.group_by("service_date").agg(pl.min("from_s"), pl.max("until_s"))
    usual = days.filter(pl.col("headways") >= PARTIAL_DAY * pl.median("headways"))
    dates = usual.sort("excess_wait_s", "service_date")["service_date"]
    main = network.patterns[pattern]
    return LineDiagnosis(
        route_id=network.routes[main.route].id,
        direction_id=main.direction_id,
        name=line_name(network, pattern),
        destination=network.stops[main.stops[-1]].name,
        pattern=pattern,
        **headway_measures(figures, headway_s),
        on_time_share=figures["on_time_share"],
        riders_per_day=riders,
        riders_assumed=main.demand.source == "assumed" and not runs["counted"].any(),
        rider_hours_lost=max(wait_s, 0.0) * riders / 3600,
        causes=shares,
        links=causes.uneven_links(line.links, pattern, stops),
        holding=causes.advise_holding(
            network,
            pattern,
            stops,
            shares,
            headway_s=headway_s,
            cv=figures["headway_cv"],
            wait_s=wait_s,
        ),
        completeness=_completeness(line, waits_if_s),
        worst_hour=_worst_hour(cells),
        typical_date=dates[(len(dates) - 1) // 2],
        worst_date=dates[-1],
        days=[
            LineDay(**day) for day in days.select(*LineDay.__annotations__).iter_rows(named=True)
        ],
        stops=stops,
        late_start_share=figures["late_start_share"],
        hours=Hours(*spans.select(pl.median("from_s", "until_s")).row(0)),
        stop_hours=[
            StopHour(name=names[cell["position"]], **cell)
            for cell in heat.drop("lost_s").iter_rows(named=True)
        ],
        worst_stretch=worst_stretch(heat, causes.recorded_stops(stops)),
        weeks=by_week(cells),
        periods=by_period(cells),
        before_after=side_by_side(cells),
        yardstick="timetable" if runs["planned"].any() else "even_spacing",
        misfit_dates=misfits.unique().sort().to_list(),
        running_time=running_time(runs, line.stretches, network, timepoints),
    )


def with_layover(line: LineDiagnosis, layover: Layover | None, route_short: bool) -> LineDiagnosis:
    """Too little running time on any of a route's lines can make the others start late."""
    knock_on = layover and 2 * layover.late_starts_from_late_arrivals > layover.late_starts
    if line.main_cause is None:
        is_cause = line.short_of_time
    else:
        is_cause = line.main_cause == "dispatch" and route_short and bool(knock_on)
    return replace(line, layover=layover, timetable_is_cause=is_cause)


def _main_pattern(runs: pl.DataFrame, timetables: Timetables) -> int:
    """Of those that take riders on, the one with the most records."""
    boarded = timetables.stops.drop_nulls("platform")
    patterns = runs.join(boarded, "pattern", "semi").group_by("pattern").agg(pl.sum("records"))
    return int(patterns.sort("records", "pattern", descending=[True, False])["pattern"][0])


def _worst_hour(cells: pl.DataFrame) -> int:
    hours = cells.filter(pl.col("visits") > 0).group_by("hour")
    lost = hours.agg(lost_s=MEASURES["excess_wait_s"] * pl.sum("riders"))
    return int(lost.sort(-pl.col("lost_s"), "hour", nulls_last=True)["hour"][0])


def _median_headway_s(frequencies: pl.DataFrame) -> float:
    upper = frequencies.sort("mean_headway_s").filter(
        pl.col("riders").cum_sum() >= pl.sum("riders") / 2
    )
    return float(upper["mean_headway_s"][0])


def _completeness(line: Sums, waits_if_s: dict[str, float | None]) -> Completeness:
    evidence, has_record = pl.col("evidence"), pl.col("has_record")
    runs = line.runs.filter(evidence != Evidence.OUTSIDE)
    absent = runs.filter(~has_record).group_by("evidence").len().sort("evidence")
    counts: dict[str, Any] = runs.select(
        trips=pl.len(),
        recorded_trips=has_record.sum(),
        missed_trips=evidence.is_in(MISSED).sum(),
        unrecorded_trips=(~has_record & ~evidence.is_in(MISSED)).sum(),
        cut_short_trips=pl.sum("cut_short"),
    ).row(0, named=True)
    shares = line.cells.select(pl.sum("recorded", "estimated") / pl.sum("visits"))
    return Completeness(
        **counts,
        recorded_share=shares["recorded"].item(),
        estimated_share=shares["estimated"].item(),
        absent_trips=dict(absent.iter_rows()),
        excess_wait_if_all_ran_s=waits_if_s["all_ran"],
        excess_wait_if_all_missed_s=waits_if_s["all_missed"],
    )
