"""Writes a pilot's findings as `pilot.json` and `report.html`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from unbunch.diagnosis.headways import Thresholds
from unbunch.files import write_atomically
from unbunch.network.model import Network
from unbunch.pilot.analysis import EXCESS_WAIT
from unbunch.pilot.findings import MEASURES, PilotFindings
from unbunch.results.charts import Axis, Chart, Plot, round_axis
from unbunch.results.columns import LATE_STARTS
from unbunch.results.report import REPORT_FILE, render
from unbunch.visits.compliance import LENGTHS_S, Compliance

FORMAT_VERSION = 1
PILOT_FILE = "pilot.json"
CHART_TICKS = 4


def write_report(
    folder: Path,
    findings: PilotFindings,
    network: Network,
    thresholds: Thresholds,
    notes: Sequence[str],
) -> None:
    """`notes` say how the journal was read."""
    plan, compliance = findings.plan, findings.compliance
    document = {
        "format_version": FORMAT_VERSION,
        "plan_id": plan.id,
        "network": network.name,
        "verdict": findings.verdict,
        **{key: asdict(effect) for key, effect in findings.effects.items()},
        "routes": [
            {"route_id": route_id, EXCESS_WAIT: asdict(effect)}
            for route_id, effect in findings.by_route.items()
        ],
        "held": asdict(findings.held) if findings.held else None,
        "compliance": {
            **asdict(compliance.overall),
            "by_route": _rows(("route_id",), {(k,): v for k, v in compliance.by_route.items()}),
            "by_stop": _rows(("route_id", "stop_id"), compliance.by_stop),
            "by_length": _rows(("from_s",), {(k,): v for k, v in compliance.by_length.items()}),
        },
        "pairs": findings.pairs,
        "next_steps": findings.next_steps,
        "cautions": findings.cautions,
        "records": notes,
    }
    page = render(
        __package__,
        "pilot.html",
        findings=findings,
        network=network,
        notes=notes,
        route_names={route.id: route.name or route.id for route in network.routes},
        stop_names={stop.id: stop.name or stop.id for stop in network.stops},
        chart=_pairs_chart(findings.pairs) if findings.pairs else None,
        thresholds=thresholds,
        MEASURES=MEASURES,
        LATE_STARTS=LATE_STARTS,
        LENGTHS_S=LENGTHS_S,
    )
    write_atomically(folder / PILOT_FILE, json.dumps(document, indent=1, default=str) + "\n")
    write_atomically(folder / REPORT_FILE, page)


def _rows(names: Sequence[str], table: dict[Any, Compliance]) -> list[dict[str, object]]:
    return [dict(zip(names, key, strict=True)) | asdict(each) for key, each in table.items()]


def _pairs_chart(pairs: list[dict[str, Any]]) -> Chart:
    on_s, off_s = (np.array([pair[key] for pair in pairs]) for key in ("on_s", "off_s"))
    place, both_s = np.arange(len(pairs), dtype=np.float64), np.array([on_s, off_s])
    step = -(-len(pairs) // CHART_TICKS)
    ticks = {at: f"{min(pair['on'], pair['off']):%d %b}" for at, pair in enumerate(pairs)}
    x = Axis(-0.5, len(pairs) - 0.5, {float(at): ticks[at] for at in range(0, len(pairs), step)})
    plot = Plot(x, round_axis(min(both_s.min(), 0.0), 1.05 * both_s.max(), "{:g} s"))
    links = ((np.full(2, at), ends_s) for at, ends_s in zip(place, both_s.T, strict=True))
    paths = {"day unheld": plot.dots(place, off_s), "day hold": plot.dots(place, on_s)}
    return Chart(plot, {"bus": plot.lines(links), **paths})
