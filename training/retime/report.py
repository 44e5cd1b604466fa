"""Writes the options as `options.json` and `report.html`, and the scheduler's table."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from markupsafe import Markup
from rich.console import Console

from training.retime.outcomes import Result, RetimeFindings
from training.retime.study import RetimeStudy
from training.retime.tables import running_times
from unbunch.delimited import FORMULA_START
from unbunch.files import write_atomically
from unbunch.results.charts import Chart, Plot, line_name, round_axis
from unbunch.results.report import REPORT_FILE, render
from unbunch.results.today import TODAY
from unbunch.results.verdict import terminal_table
from unbunch.scenarios.scenario import describe_rules, prepare_scenario
from unbunch.terminal import printable

FORMAT_VERSION = 1
OPTIONS_FILE, TABLE_FILE = "options.json", "running_times.csv"


class Figure(NamedTuple):
    title: str
    key: str
    layout: str
    """A format string, for the value times `scale`."""
    scale: float = 1.0

    def show(self, option: dict[str, Any]) -> str:
        return self.layout.format(option[self.key] * self.scale)

    def change(self, option: dict[str, Any], today: dict[str, Any]) -> str:
        now, then = option[self.key], today[self.key]
        if self.key.endswith("_share"):
            return f"{100 * (now - then):+z.0f} points"
        return f"{now / then - 1:+z.1%}" if then and self.key != "buses" else f"{now - then:+z.0f}"


FIGURES = (
    Figure("Mean wait (min)", "wait_s", "{:.1f}", 1 / 60),
    Figure("Riders' time (min)", "y_s", "{:.1f}", 1 / 60),
    Figure("On time", "on_time_share", "{:.0%}"),
    Figure("Crowding (riders)", "crowding", "{:.1f}"),
    Figure("Trips", "trips", "{:,.0f}"),
    Figure("Buses", "buses", "{:,.0f}"),
    Figure("Bus-hours", "bus_hours", "{:,.1f}"),
)


def write_report(
    folder: Path,
    study: RetimeStudy,
    findings: RetimeFindings,
    limits: str,
    cautions: Sequence[str],
    sections: Sequence[Markup],
) -> None:
    before, chosen = study.service.scenario, findings.recommended
    table = running_times(
        before, prepare_scenario(chosen.retimed.network) if chosen.retimed else before
    )
    options = describe_options(findings)
    document = {
        "format_version": FORMAT_VERSION,
        "network": before.network.name,
        "date": before.timetable.day.isoformat(),
        "model": study.policy.label,
        "limits": {"source": limits, "settings": describe_rules(before.rules)},
        "conditions": asdict(study.conditions),
        "seeds": findings.comparison.blocks,
        "recommended": chosen.option.name,
        "verdict": {"headline": findings.headline, "findings": findings.reasons},
        "cautions": cautions,
        "options": options,
    }
    page = render(
        __package__,
        "retime.html",
        scenario=before,
        study=study,
        findings=findings,
        limits=limits,
        cautions=cautions,
        options=options,
        figures=FIGURES,
        chart=_trade_off(options, chosen),
        patterns=[
            (line_name(before.network, index), own.to_dicts())
            for (index,), own in table.partition_by("pattern", as_dict=True).items()
        ],
        sections=sections,
    )
    as_text = pl.col(pl.String).str.replace(f"^({FORMULA_START})", "'$1")
    write_atomically(folder / TABLE_FILE, table.with_columns(as_text).write_csv())
    write_atomically(folder / OPTIONS_FILE, json.dumps(document, indent=1) + "\n")
    write_atomically(folder / REPORT_FILE, page)


def describe_options(findings: RetimeFindings) -> list[dict[str, Any]]:
    """Today's service first."""
    comparison, options = findings.comparison, []
    for name, result in findings.results.items():
        pair = None if name == TODAY else comparison.pair(name, TODAY)
        own = {key: value for key, value in vars(result).items() if isinstance(value, int | float)}
        options.append(
            {"name": name, "title": result.option.title, **comparison.means[name], **own}
            | {"outcome": pair and pair.outcome}
            | {"change": pair and {key: asdict(each) for key, each in pair.overall.items()}}
        )
    return options


def _trade_off(options: Sequence[dict[str, Any]], chosen: Result) -> Chart:
    """Wait against punctuality. Each dot has the number of its row in the table."""
    on_time, wait_min = np.array([(o["on_time_share"], o["wait_s"] / 60) for o in options]).T
    margin_min = max(0.15 * np.ptp(wait_min), 0.1)
    plot = Plot(
        round_axis(max(on_time.min() - 0.05, 0.0), min(on_time.max() + 0.05, 1.01), "{:.0%}"),
        round_axis(wait_min.min() - margin_min, wait_min.max() + margin_min, "{:g} min"),
    )
    names = np.array([option["name"] for option in options])
    styles = {"option": names != "", "option today": names == TODAY}
    styles["option won"] = names == chosen.option.name
    paths = {style: plot.dots(on_time[own], wait_min[own]) for style, own in styles.items()}
    labels = [(str(n), x, y) for n, (x, y) in enumerate(zip(on_time, wait_min, strict=True), 1)]
    return Chart(plot, paths, labels)


def print_findings(findings: RetimeFindings, cautions: Sequence[str]) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    table = terminal_table([""], [figure.title.replace(" ", "\n") for figure in FIGURES])
    for option in describe_options(findings):
        table.add_row(option["title"], *(figure.show(option) for figure in FIGURES))
    console.print("", table, "", sep="\n")
    console.print(f"{findings.headline}.", style="bold")
    console.print(" ".join(findings.reasons))
    for caution in cautions:
        console.print(printable(f"Warning: {caution}"), style="yellow")
