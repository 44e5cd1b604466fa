"""Diagnoses every line, ranks the routes, and writes `diagnosis.json` and `report.html`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from unbunch.diagnosis.charts import GRADES, LineCharts, draw_line, grade
from unbunch.diagnosis.headways import Thresholds, with_headways
from unbunch.diagnosis.lines import LineDiagnosis, diagnose_line
from unbunch.diagnosis.service import USUALLY_MISSED, rebuild_service
from unbunch.errors import FeedError
from unbunch.files import write_atomically
from unbunch.network.model import Network
from unbunch.results.report import REPORT_FILE, render
from unbunch.visits.notes import Notes
from unbunch.visits.records import Records

FORMAT_VERSION = 1
DIAGNOSIS_FILE = "diagnosis.json"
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
class Diagnosis:
    network: Network
    notes: Notes
    thresholds: Thresholds
    routes: list[RouteDiagnosis]
    """Those that lose riders the most time come first."""
    unmeasured: list[str]
    """The ids of routes with no record, or no headway."""

    @property
    def lines(self) -> list[LineDiagnosis]:
        return [line for route in self.routes for line, _ in route.lines]


def diagnose(records: Records, network: Network, thresholds: Thresholds | None = None) -> Diagnosis:
    thresholds = thresholds or Thresholds()
    most_stops = max(
        DRAWN_STOPS // records.visits.n_unique(["route_id", "direction_id"]), FEWEST_DRAWN
    )
    routes = []
    for service in rebuild_service(records.visits, network, thresholds.absent_trips):
        lines = [
            (found, draw_line(line, found, network, thresholds, most_stops))
            for line in with_headways(service.visits).partition_by("line")
            if (found := diagnose_line(line, network, thresholds))
        ]
        if lines:
            route = network.routes[service.route]
            lines.sort(key=lambda line: -line[0].rider_hours_lost)
            routes.append(RouteDiagnosis(route.id, route.name or route.id, lines))
    if not routes:
        raise FeedError(
            f"{records.notes.name} has no headway to measure: that takes records of two trips in "
            "a row, on a line with riders"
        )
    routes.sort(key=lambda route: -route.rider_hours_lost)
    measured = {route.route_id for route in routes}
    unmeasured = [route.id for route in network.routes if route.id not in measured]
    return Diagnosis(network, records.notes, thresholds, routes, unmeasured)


def write_diagnosis(folder: Path, diagnosis: Diagnosis) -> None:
    notes = diagnosis.notes
    document = {
        "format_version": FORMAT_VERSION,
        "network": diagnosis.network.name,
        "records": asdict(notes) | {"dropped": dict(notes.dropped)},
        "thresholds": asdict(diagnosis.thresholds),
        "routes": [
            {"route_id": r.route_id, "name": r.name, "rider_hours_lost": r.rider_hours_lost}
            for r in diagnosis.routes
        ],
        "unmeasured_routes": diagnosis.unmeasured,
        "lines": [asdict(line) for line in diagnosis.lines],
    }
    page = render(
        __package__,
        "diagnosis.html",
        diagnosis=diagnosis,
        grade=grade,
        GRADES=GRADES,
        USUALLY_MISSED=USUALLY_MISSED,
    )
    text = json.dumps(document, indent=1, default=str, allow_nan=False)
    write_atomically(folder / DIAGNOSIS_FILE, text + "\n")
    write_atomically(folder / REPORT_FILE, page)
