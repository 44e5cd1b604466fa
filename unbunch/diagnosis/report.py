"""Diagnoses every line and shared street, ranks the routes, and writes the report and its files."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import polars as pl
from pydantic_core import to_json, to_jsonable_python

from unbunch.diagnosis import corridors
from unbunch.diagnosis.absences import USUALLY_MISSED, Evidence
from unbunch.diagnosis.charts import DRAWN, LineCharts, draw_line
from unbunch.diagnosis.corridors import CorridorDiagnosis
from unbunch.diagnosis.headways import Thresholds, with_terms
from unbunch.diagnosis.heat import GRADES, grade
from unbunch.diagnosis.lines import LineDiagnosis, diagnose_line, with_layover
from unbunch.diagnosis.periods import LAST_HOUR, Periods, period_table
from unbunch.diagnosis.running import layovers_by_line, to_layovers
from unbunch.diagnosis.scheduled import Timetables
from unbunch.diagnosis.service import rebuild_service
from unbunch.diagnosis.sums import by_line, sum_up
from unbunch.diagnosis.tables import write_tables
from unbunch.errors import FeedError
from unbunch.files import write_atomically
from unbunch.network.corridors import Corridor, find_corridors
from unbunch.network.model import Network
from unbunch.results.charts import line_name
from unbunch.results.headways import LATE_START_S
from unbunch.results.report import REPORT_FILE, render
from unbunch.visits.notes import UNNAMED, Notes
from unbunch.visits.records import Records, StoredRecords
from unbunch.visits.spool import Scratch

FORMAT_VERSION = 1
DIAGNOSIS_FILE = "diagnosis.json"
TABLES_FOLDER = "tables"
DRAWN_STOPS, FEWEST_DRAWN = 1200, 10
"""The charts of all lines have about this many stops between them, and each at least this many."""


@dataclass(frozen=True)
class RouteDiagnosis:
    route_id: str
    name: str
    lines: list[tuple[LineDiagnosis, LineCharts]]

    @property
    def rider_hours_lost(self) -> float:
        return sum(line.rider_hours_lost for line, _ in self.lines)


@dataclass(frozen=True)
class UnmeasuredLine:
    """It was due to run on a date when its route has records, and has no headway to measure."""

    route_id: str
    direction_id: int | None
    name: str
    trips: int
    """In its recorded hours."""
    recorded_trips: int


@dataclass(frozen=True)
class Diagnosis:
    network: Network
    notes: Notes
    thresholds: Thresholds
    periods: Periods
    routes: list[RouteDiagnosis]
    """Those that lose riders the most time come first."""
    unmeasured: list[str]
    """The ids of routes with no record, or no headway."""
    unmeasured_lines: list[UnmeasuredLine]
    corridors: list[CorridorDiagnosis]
    """The longest excess waits come first."""

    @property
    def lines(self) -> list[LineDiagnosis]:
        return [line for route in self.routes for line, _ in route.lines]

    @property
    def unnamed_warning(self) -> str | None:
        return UNNAMED if UNNAMED in self.notes.remarks else None

    @property
    def misfit_warning(self) -> str | None:
        lines = [line for line in self.lines if line.misfit_dates]
        if not (days := sorted({day for line in lines for day in line.misfit_dates})):
            return None
        when = f"{len(days):,} days from {days[0]} to {days[-1]}" if days[1:] else days[0]
        where = f"{len(lines):,} lines" if lines[1:] else lines[0].name
        return (
            f"The records do not fit the feed's times on {when}, on {where}: buses seem to have "
            "kept to another timetable. There, nothing is judged on time or late, and excess wait "
            "is measured against even spacing. Import every version of the feed that was in force "
            "into one network."
        )


def diagnose(
    records: Records | StoredRecords,
    network: Network,
    thresholds: Thresholds | None = None,
    periods: Periods | None = None,
    progress: Callable[[int], object] = lambda _: None,
) -> Diagnosis:
    """`progress` is told how many of the network's routes are done.

    What is wanted of a route's visits later waits in files, so that a city's year fits in memory.
    """
    thresholds, periods = thresholds or Thresholds(), periods or Periods()
    timetables = Timetables(network)
    calendar = period_table(network, records.notes.dates, periods)
    streets = find_corridors(network, timetables.layout)
    platforms = corridors.corridor_platforms(streets)
    recorded_lines = records.scan().select("route_id", "direction_id").unique()
    most_stops = max(DRAWN_STOPS // len(recorded_lines.collect(engine="streaming")), FEWEST_DRAWN)
    found: dict[int, tuple[LineDiagnosis, LineCharts]] = {}
    unmeasured_lines, kept = [], Scratch()
    runs, shared = list[pl.LazyFrame](), defaultdict[int, list[pl.LazyFrame]](list)
    services = rebuild_service(records, timetables, thresholds.absent_trips)
    for route, blocks in groupby(services, lambda block: block.route):
        parts, drawn, scratch = [], [], Scratch()
        for block in blocks:
            service = with_terms(block.visits, thresholds)
            parts.append(sum_up(service, thresholds))
            runs.append(kept.stored(parts[-1].runs))
            drawn.append(scratch.stored(service.select(DRAWN)))
            for (index,), visits in corridors.on_corridors(service, platforms).group_by("corridor"):
                shared[index].append(kept.stored(visits))
        for sums in by_line(parts):
            index = sums.cells["line"][0]
            if line := diagnose_line(sums.with_periods(calendar), timetables):
                own = pl.concat(drawn).filter(line=index)
                found[index] = line, draw_line(own, line, network, most_stops)
            else:
                unmeasured_lines.append(_unmeasured(sums.runs, network))
        progress(route + 1)
    if not found:
        raise FeedError(
            f"{records.notes.name} has no headway to measure: that takes records of two trips in "
            "a row, on a line with riders. If the trips with no record did not run, give "
            "--absent-trips missed"
        )
    layovers = layovers_by_line(pl.concat(map(to_layovers, _by_month(runs))))
    shared_streets = [
        _diagnose_street(streets[index], _by_month(shared[index]), timetables, thresholds)
        for index in sorted(shared)
    ]
    short = {line.route_id for line, _ in found.values() if line.short_of_time}
    lines = [
        (with_layover(line, layovers.get(index), line.route_id in short), charts)
        for index, (line, charts) in found.items()
    ]
    routes = _ranked(lines, network)
    measured = {route.route_id for route in routes}
    return Diagnosis(
        network=network,
        notes=records.notes,
        thresholds=thresholds,
        periods=periods,
        routes=routes,
        unmeasured=[route.id for route in network.routes if route.id not in measured],
        unmeasured_lines=unmeasured_lines,
        corridors=sorted(filter(None, shared_streets), key=lambda street: -street.excess_wait_s),
    )


def _by_month(parts: Sequence[pl.LazyFrame]) -> Iterator[pl.DataFrame]:
    table, day = pl.concat(parts), pl.col("service_date")
    months = table.group_by(month=day.dt.month_start()).agg(first=day.min(), last=day.max())
    for _, first, last in months.sort("month").collect(engine="streaming").iter_rows():
        yield table.filter(day.is_between(first, last)).collect()


def _unmeasured(runs: pl.DataFrame, network: Network) -> UnmeasuredLine:
    index = runs["pattern"].mode().sort()[0]
    pattern = network.patterns[index]
    return UnmeasuredLine(
        route_id=network.routes[pattern.route].id,
        direction_id=pattern.direction_id,
        name=line_name(network, index),
        trips=int((runs["evidence"] != Evidence.OUTSIDE).sum()),
        recorded_trips=int(runs["has_record"].sum()),
    )


def _diagnose_street(
    street: Corridor, months: Iterator[pl.DataFrame], timetables: Timetables, thresholds: Thresholds
) -> CorridorDiagnosis | None:
    parts = [
        cells for visits in months if len(cells := corridors.corridor_cells(visits, thresholds))
    ]
    if not parts:
        return None
    cells, network = pl.concat(parts), timetables.network
    routes = sorted({timetables.layout.lines[line][0] for line in cells["line"].unique()})
    return corridors.diagnose_corridor(street, cells, [network.routes[n] for n in routes], network)


def _ranked(
    lines: list[tuple[LineDiagnosis, LineCharts]], network: Network
) -> list[RouteDiagnosis]:
    by_route: defaultdict[str, list[tuple[LineDiagnosis, LineCharts]]] = defaultdict(list)
    for line in sorted(lines, key=lambda line: -line[0].rider_hours_lost):
        by_route[line[0].route_id].append(line)
    routes = (
        RouteDiagnosis(route.id, route.name or route.id, by_route[route.id])
        for route in network.routes
        if route.id in by_route
    )
    return sorted(routes, key=lambda route: -route.rider_hours_lost)


def write_diagnosis(folder: Path, diagnosis: Diagnosis) -> None:
    routes = [
        {"route_id": route.route_id, "name": route.name, "rider_hours_lost": route.rider_hours_lost}
        for route in diagnosis.routes
    ]
    document = to_jsonable_python(
        {
            "format_version": FORMAT_VERSION,
            "network": diagnosis.network.name,
            "records": diagnosis.notes,
            "thresholds": diagnosis.thresholds,
            "periods": diagnosis.periods,
            "routes": routes,
            "unmeasured_routes": diagnosis.unmeasured,
            "lines": diagnosis.lines,
            "unmeasured_lines": diagnosis.unmeasured_lines,
            "corridors": diagnosis.corridors,
        }
    )
    page = render(
        __package__,
        "diagnosis.html",
        diagnosis=diagnosis,
        grade=grade,
        GRADES=GRADES,
        LAST_HOUR=LAST_HOUR,
        LATE_START_S=LATE_START_S,
        USUALLY_MISSED=USUALLY_MISSED,
    )
    # The heat maps' cells would be most of the file, so they are only in their table.
    left_out = {"lines": {"__all__": {"stop_hours"}}}
    text = to_json(document, indent=1, exclude=left_out, ensure_ascii=True, inf_nan_mode="null")
    write_atomically(folder / DIAGNOSIS_FILE, text.decode() + "\n")
    write_atomically(folder / REPORT_FILE, page)
    write_tables(folder / TABLES_FOLDER, document)
