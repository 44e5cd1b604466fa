"""Measures the headways on a street that routes share, from each bus to the next of any route."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import polars as pl

from unbunch.diagnosis.headways import (
    HeadwayMeasures,
    Thresholds,
    headway_measures,
    measure,
    to_cells,
    visit_table,
    with_terms,
)
from unbunch.network.corridors import Corridor
from unbunch.network.model import Network, Route
from unbunch.network.timetable import LONE_HEADWAY_S
from unbunch.results.headways import find_headways

MOST_STOPS = 12
"""Of a longer corridor, an even sample is measured."""
MIXED_SHARE = 0.1
"""If fewer buses follow another route's, the routes run at different hours and share nothing."""

_KEPT = "service_date time_s scheduled_s known missed recorded in_hours extra planned riders line"


@dataclass(frozen=True)
class _Street:
    route_ids: list[str]
    """Those with records."""
    route_names: list[str]
    stop_ids: list[str]
    start: str
    end: str


@dataclass(frozen=True)
class CorridorDiagnosis(HeadwayMeasures, _Street):
    riders_per_day: float
    """Who board at the measured stops."""


def corridor_platforms(corridors: Sequence[Corridor]) -> pl.DataFrame:
    """By `platform`: its `corridor`, and its `place` among that one's stops."""
    rows = [
        (platform, index, place)
        for index, each in enumerate(corridors)
        for place, platforms in enumerate(each.platforms[:: ceil(len(each.platforms) / MOST_STOPS)])
        for platform in platforms
    ]
    return pl.DataFrame(
        rows, dict.fromkeys(("platform", "corridor", "place"), pl.Int64), orient="row"
    )


def on_corridors(service: pl.DataFrame, platforms: pl.DataFrame) -> pl.DataFrame:
    """What `corridor_cells` needs of a route's visits."""
    return service.join(platforms, "platform").select("corridor", "place", *_KEPT.split())


def corridor_cells(visits: pl.DataFrame, thresholds: Thresholds) -> pl.DataFrame:
    """From all routes' visits to one corridor on some dates, measured as one line's are."""
    queue, line = ("service_date", "platform"), pl.col("line")
    visits = visits.rename({"place": "platform"}).sort(*queue, "scheduled_s")
    visits = visits.filter(line.n_unique().over("service_date") > 1).with_columns(
        pl.col("planned").all().over("service_date"),
        # Riders come at one rate, whichever route's bus is next.
        pl.col("riders").mean().over(*queue, pl.col("scheduled_s") // 3600),
        mixed=(line != line.shift()).over(queue),
        mean_headway_s=LONE_HEADWAY_S,
        target_s=0.0,
        position=1,
        arrived_late_s=pl.lit(None, pl.Float64),
        timepoint=False,
        timetabled=False,
    )
    if (
        visits.is_empty()
        or visits.select(pl.col("mixed").fill_null(False).mean()).item() < MIXED_SHARE
    ):
        return pl.DataFrame()
    # The routes' timetable together is what their buses would show, if all kept to it.
    kept = visits.with_columns(time_s="scheduled_s", known=True, missed="extra", planned=False)
    due = find_headways(visit_table(kept))
    visits = visits.with_columns(mean_headway_s=due.mean_s, target_s=np.nan_to_num(due.actual_s))
    visits = with_terms(visits, thresholds)
    return to_cells(visits).with_columns(mean_headway_s=visits["mean_headway_s"].median())


def diagnose_corridor(
    corridor: Corridor, cells: pl.DataFrame, routes: Sequence[Route], network: Network
) -> CorridorDiagnosis | None:
    """`routes` are those of the cells' lines."""
    whole = measure(cells.with_columns(corridor=0), ["corridor"]).drop_nulls("excess_wait_s")
    if whole.is_empty() or len(routes) < 2:
        return None
    figures, stops = whole.row(0, named=True), [network.stops[stop] for stop in corridor.stops]
    return CorridorDiagnosis(
        route_ids=[route.id for route in routes],
        route_names=[route.name or route.id for route in routes],
        stop_ids=[stop.id for stop in stops],
        start=stops[0].name or stops[0].id,
        end=stops[-1].name or stops[-1].id,
        **headway_measures(figures, cells.select(pl.median("mean_headway_s")).item()),
        riders_per_day=figures["riders"] / figures["dates"],
    )
