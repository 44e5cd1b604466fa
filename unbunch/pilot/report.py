"""Writes a pilot's findings as `pilot.json` and `report.html`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from unbunch.diagnosis.headways import Thresholds, line_days
from unbunch.files import write_atomically
from unbunch.network.model import Network
from unbunch.pilot.analysis import (
    EXCESS_WAIT,
    FEWEST_PAIRS,
    Effect,
    Verdict,
    by_pair,
    estimate_effect,
    give_verdict,
    pair_days,
    timed_alike,
)
from unbunch.pilot.plan import Plan
from unbunch.results.charts import Axis, Chart, Plot, round_axis
from unbunch.results.comparison import ON_TIME
from unbunch.results.report import REPORT_FILE, render
from unbunch.visits.compliance import LENGTHS_S, Compliance, ComplianceTables, measure_compliance
from unbunch.visits.records import Records

FORMAT_VERSION = 1
PILOT_FILE = "pilot.json"
LOW_COMPLIANCE = 0.5
DATES_NAMED = 6
CHART_TICKS = 4


class Measure(NamedTuple):
    key: str
    name: str
    better: int
    """The sign of a change for the better."""
    scale: float = 1.0
    unit: str = " s"
    change_unit: str = " s"
    digits: int = 1

    def level(self, value: float | None) -> str:
        return "unknown" if value is None else f"{self.scale * value:,.{self.digits}f}{self.unit}"

    def change(self, value: float) -> str:
        return f"{self.scale * value:+,.{self.digits}f}{self.change_unit}"


MEASURES = (
    Measure(EXCESS_WAIT, "Excess wait", -1),
    Measure("bunched_share", "Bunched headways", -1, 100.0, "%", " points"),
    Measure("gap_share", "Gaps", -1, 100.0, "%", " points"),
    Measure("headway_cv", "Headway CV", -1, 1.0, "", "", 2),
    Measure("running_s", "Running time, end to end", -1, digits=0),
    Measure("on_time_share", "On time", 1, 100.0, "%", " points"),
)


@dataclass(frozen=True)
class Findings:
    plan: Plan
    verdict: Verdict
    effects: dict[str, Effect]
    """By the keys of MEASURES."""
    by_route: dict[str, Effect]
    """On excess wait."""
    pairs: list[dict[str, Any]]
    compliance: ComplianceTables
    cautions: list[str]

    @property
    def headline(self) -> str:
        wait = self.effects[EXCESS_WAIT]
        if self.verdict == "unclear" or wait.difference is None:
            return "It is unclear whether holding changed riders' waits"
        verb = "helped: it cut" if self.verdict == "helped" else "harmed: it raised"
        share = f" ({abs(wait.difference) / wait.off:.0%})" if wait.off and wait.off > 0 else ""
        return f"Holding {verb} excess wait by {abs(wait.difference):,.1f} s a rider{share}"

    @property
    def evidence(self) -> str:
        wait, measure = self.effects[EXCESS_WAIT], MEASURES[0]
        if not wait.pairs:
            return "No pair of days has been recorded yet."
        words = (
            f"Over {wait.pairs} pair{'s' * (wait.pairs > 1)} of days, excess wait was "
            f"{measure.level(wait.on)} with advice and {measure.level(wait.off)} without."
        )
        if wait.low is None or wait.high is None:
            return f"{words} An interval needs at least {FEWEST_PAIRS} pairs."
        ends = f"{measure.change(wait.low)} to {measure.change(wait.high)}"
        return f"{words} The change is from {ends}, with 95% confidence."


def analyse(plan: Plan, network: Network, records: Records, cautions: Sequence[str]) -> Findings:
    """`records` are of the journal, on the dates that count. `cautions` come before its own."""
    visits = records.visits.filter(pl.col("route_id").is_in(plan.routes))
    paired = pair_days(plan, line_days(replace(records, visits=timed_alike(visits)), network))
    effects = {measure.key: estimate_effect(paired, measure.key) for measure in MEASURES}
    by_route = {
        route_id: estimate_effect(paired.filter(pl.col("route_id") == route_id), EXCESS_WAIT)
        for route_id in plan.routes
    }
    held = visits.filter(pl.col("issued") & (pl.col("advised_hold_s") > 0))
    counts = held.group_by("route_id", "service_date").len().iter_rows()
    holds = {(route_id, day): count for route_id, day, count in counts}
    pairs = [
        {
            "routes": (routes := plan.groups[group].routes),
            "on": on,
            "off": off,
            "on_s": on_s,
            "off_s": off_s,
            "holds": sum(holds.get((route_id, on), 0) for route_id in routes),
        }
        for group, on, off, _, on_s, off_s in by_pair(paired, EXCESS_WAIT).iter_rows()
    ]
    compliance = measure_compliance(visits)
    cautions = [
        *cautions,
        *_departures_from_plan(plan, pairs, holds, records.notes.dates[-1]),
        *_compliance_cautions(compliance.overall),
    ]
    verdict = give_verdict(effects[EXCESS_WAIT])
    return Findings(plan, verdict, effects, by_route, pairs, compliance, cautions)


def _departures_from_plan(
    plan: Plan, pairs: list[dict[str, Any]], held: Iterable[tuple[str, date]], last: date
) -> Iterator[str]:
    if last < plan.dates[-1]:
        yield (
            f"The records end on {last}, and the plan on {plan.dates[-1]}. To stop because a "
            "result looks good makes a false one likelier than the interval says."
        )
    used = {(pair["routes"], pair["on"]) for pair in pairs}
    if lost := [
        pair
        for group in plan.groups
        for pair in group.pairs
        if max(pair.on, pair.off) <= last and (group.routes, pair.on) not in used
    ]:
        yield (
            f"{len(lost)} pair(s) are left out, since one of their days is missing or under half "
            f"recorded: {_listed(f'{pair.on} with {pair.off}' for pair in lost)}."
        )
    if idle := [pair["on"] for pair in pairs if not pair["holds"]]:
        yield (
            f"No hold was issued on {_listed(idle)}, as after a pause. Such days still count as "
            "advised, which shrinks any effect."
        )
    if leaked := [day for route_id, day in held if plan.arms.get((route_id, day)) is False]:
        yield f"Holds were issued on the shadow day(s) {_listed(leaked)}, which shrinks any effect."


def _compliance_cautions(overall: Compliance) -> Iterator[str]:
    if overall.share is None:
        yield f"Compliance is unknown: {overall.checked} of {overall.holds} holds could be checked."
    elif overall.share < LOW_COMPLIANCE:
        yield (
            f"Drivers followed only {overall.share:.0%} of the holds, so this says little of "
            "what holding can do."
        )


def _listed(things: Iterable[object]) -> str:
    names = sorted(set(map(str, things)))
    return ", ".join(names[:DATES_NAMED]) + " and others" * (len(names) > DATES_NAMED)


def write_report(folder: Path, findings: Findings, network: Network, notes: Sequence[str]) -> None:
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
        "compliance": {
            **asdict(compliance.overall),
            "by_route": _rows(("route_id",), {(k,): v for k, v in compliance.by_route.items()}),
            "by_stop": _rows(("route_id", "stop_id"), compliance.by_stop),
            "by_length": _rows(("from_s",), {(k,): v for k, v in compliance.by_length.items()}),
        },
        "pairs": findings.pairs,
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
        thresholds=Thresholds(),
        MEASURES=MEASURES,
        ON_TIME=ON_TIME,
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
