"""Measures recorded service, with the code that measures simulated days.

A *cell* adds up the terms of one platform's visits in one hour of one date. Any measure of any
lines, stops, dates or hours comes from their cells.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import polars as pl

from unbunch.core.tables import ON_TIME_S
from unbunch.diagnosis.absences import PLATFORM, AbsentTrips
from unbunch.diagnosis.scheduled import Timetables
from unbunch.diagnosis.service import rebuild_service
from unbunch.errors import FeedError, UnbunchError
from unbunch.network.layout import NO_PLATFORM
from unbunch.network.model import Network
from unbunch.network.spacing import Spacing
from unbunch.results import headways
from unbunch.visits.records import Records, StoredRecords

LINE_DAY = ("line", "service_date")
TERMS = headways.Tally._fields
MEASURES = {name: value.fill_nan(None) for name, value in headways.measures(pl.sum).items()}
"""Each over a group of visits or of cells."""
HEADWAY_CV = pl.when(pl.sum("headways") >= 2).then(headways.headway_cv(pl.sum)).fill_nan(None)
"""Over such a group at one platform."""


@dataclass(frozen=True)
class Thresholds(Spacing):
    absent_trips: AbsentTrips = AbsentTrips.AUTO
    on_time_s: tuple[float, float] = ON_TIME_S
    """The least and the most that a punctual bus is late."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not -3600 <= self.on_time_s[0] <= 0 <= self.on_time_s[1] <= 3600:
            raise UnbunchError(
                "the on-time window must be from 0 or below to 0 or above, and within 3600 s: "
                "{:g}..{:g}".format(*self.on_time_s)
            )


@dataclass(frozen=True)
class HeadwayMeasures:
    """Of a line, or of all the routes on a corridor together."""

    headways: int
    scheduled_headway_s: float
    headway_cv: float | None
    excess_wait_s: float
    mean_wait_s: float
    bunched_share: float
    gap_share: float


def headway_measures(figures: Mapping[str, Any], scheduled_headway_s: float) -> dict[str, Any]:
    """The fields of `HeadwayMeasures`, from a row of `measure`."""
    known = {**figures, "scheduled_headway_s": scheduled_headway_s}
    return {each.name: known[each.name] for each in fields(HeadwayMeasures)}


def line_days(
    records: Records | StoredRecords, network: Network, thresholds: Thresholds | None = None
) -> pl.DataFrame:
    """One row for each line and service date with a headway.

    The columns are `route_id`, `direction_id` and `service_date`; `excess_wait_s`, `mean_wait_s`,
    `scheduled_wait_s`, `headway_cv`, `bunched_share`, `gap_share`, `on_time_share` and
    `late_start_share`; `running_s` and `scheduled_running_s`, the means of the trips timed from end
    to end; and the numbers of `headways` and of `trips` with a record. `weight` is the riders
    expected on the measured visits, which does not depend on how regular the day was.
    `recorded_share` is of the visits in the recorded hours. With nothing to go on, a measure
    is null.
    """
    thresholds, timetables = thresholds or Thresholds(), Timetables(network)
    frames = [
        measure_days(to_cells(with_terms(service.visits, thresholds)), to_runs(service.visits))
        for service in rebuild_service(records, timetables, thresholds.absent_trips)
    ]
    if not frames:
        raise FeedError("no trip of the timetable has a recorded departure")
    lines = pl.DataFrame(
        [(network.routes[route].id, direction) for route, direction in timetables.layout.lines],
        {"route_id": pl.String, "direction_id": pl.Int32},
        orient="row",
    )
    days = pl.concat(frames)
    return lines[days["line"]].hstack(days.drop("line")).sort(*lines.columns, "service_date")


def visit_table(service: pl.DataFrame) -> headways.VisitTable:
    """From the visits of a `RouteService`."""
    day = pl.col("service_date").to_physical().cast(pl.Int64)
    late_s = pl.coalesce("arrived_late_s", pl.col("time_s") - pl.col("scheduled_s"))
    judged = pl.all_horizontal("known", "timetabled", "planned", ~pl.col("extra"))
    columns = service.select(
        "known",
        "scheduled_s",
        "extra",
        "planned",
        "mean_headway_s",
        "target_s",
        "riders",
        "timepoint",
        queue=((day - day.min()) * (pl.max("platform") + 1) + pl.col("platform")).fill_null(
            NO_PLATFORM
        ),
        time_s=pl.when(~pl.col("missed")).then("time_s"),
        late_s=pl.when(judged).then(late_s),
        first=pl.col("position") == 0,
    )
    return headways.VisitTable(**{column.name: column.to_numpy() for column in columns})


def with_terms(service: pl.DataFrame, thresholds: Thresholds) -> pl.DataFrame:
    """Adds `TERMS`, the `hour` of the service day, and `weight`."""
    table = visit_table(service)
    found = headways.find_headways(table)
    terms = headways.tally(table, found, thresholds, thresholds.on_time_s)
    return service.with_columns(
        **terms._asdict(),
        mean_headway_s=found.mean_s,
        weight=np.where(np.isnan(found.scheduled_s), 0.0, table.riders),
        hour=(pl.col("time_s") // 3600).cast(pl.Int64),
    )


def to_cells(service: pl.DataFrame) -> pl.DataFrame:
    """From `with_terms`. The counts of visits and their `riders` are of the recorded hours."""
    in_hours, recorded = pl.col("in_hours"), pl.col("recorded")
    counts = {
        "visits": in_hours,
        "recorded": recorded & in_hours,
        "estimated": pl.col("known") & ~recorded & in_hours,
        "riders": pl.col("riders") * in_hours,
    }
    cells = service.with_columns(**counts).group_by(*LINE_DAY, "platform", "hour")
    return cells.agg(pl.sum(*TERMS, "weight", *counts))


def to_runs(service: pl.DataFrame) -> pl.DataFrame:
    """A row for each run. `left_s` and `arrived_s` are at its ends, where those are known."""
    alike = "service_date", "line", "pattern", "block_id", "vehicle_id", "start_s", "evidence"
    flags = "has_record", "timetabled", "planned", "extra"
    known_s, recorded_s = (pl.when(flag).then("time_s") for flag in ("known", "recorded"))
    return service.group_by("run").agg(
        pl.first(*alike, *flags),
        first_stop=pl.first("stop"),
        last_stop=pl.last("stop"),
        end_s=pl.last("scheduled_s"),
        left_s=known_s.first(),
        arrived_s=known_s.last(),
        from_s=recorded_s.min(),
        until_s=recorded_s.max(),
        records=pl.sum("recorded"),
        whole=(pl.col("known") | pl.col("closed")).all(),
        cut_short=(pl.col("missed") & pl.col("has_record")).any(),
        counted=pl.col("boardings").count() > 0,
    )


def measure(cells: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Groups with no headway are left out. Headway CV is the mean over platforms and dates."""
    measures = cells.group_by(by).agg(
        pl.sum("headways", "weight", "riders"),
        **MEASURES,
        recorded_share=(pl.sum("recorded") / pl.sum("visits")).fill_nan(None),
        dates=pl.col("service_date").filter(pl.col("visits") > 0).n_unique(),
    )
    cv = cells.group_by(list(dict.fromkeys([*by, *PLATFORM]))).agg(headway_cv=HEADWAY_CV)
    cv = cv.group_by(by).agg(pl.col("headway_cv").mean())
    return measures.filter(pl.col("headways") > 0).join(cv, by, nulls_equal=True).sort(by)


def measure_days(cells: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """By line and service date, with running times."""
    running_s = pl.when("whole").then(pl.col("arrived_s") - pl.col("left_s"))
    due_s = pl.when(running_s.is_not_null()).then(pl.col("end_s") - pl.col("start_s"))
    running = runs.group_by(LINE_DAY).agg(
        trips=pl.sum("has_record"), running_s=running_s.mean(), scheduled_running_s=due_s.mean()
    )
    days = measure(cells, LINE_DAY).drop("riders", "dates")
    return days.join(running, LINE_DAY, maintain_order="left")
