"""Writes a comparison as `results.json` and `report.html`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from xml.etree.ElementTree import Element

from unbunch.files import write_atomically
from unbunch.results.comparison import Comparison, compare
from unbunch.results.measures import Episode
from unbunch.results.page.layout import render_page
from unbunch.results.verdict import find_cautions, give_verdict
from unbunch.scenarios.scenario import Conditions, Scenario

FORMAT_VERSION = 1
RESULTS_FILE = "results.json"
REPORT_FILE = "report.html"


def write_results(
    folder: Path,
    scenario: Scenario,
    episodes: Sequence[Episode],
    *,
    simulator: str,
    conditions: Conditions,
    groups: Mapping[str, Sequence[str]] | None = None,
    featured: str | None = None,
    cautions: Sequence[str] = (),
    sections: Sequence[Element] = (),
) -> Comparison:
    """`conditions` are what the episodes share. The demand levels are read from the episodes.

    `cautions` and `sections` are added to the report's own.
    """
    results = [episode.result for episode in episodes]
    cautions = (*cautions, *find_cautions(results, conditions))
    comparison = replace(compare(results, groups), cautions=cautions, featured=featured)
    document = {
        "format_version": FORMAT_VERSION,
        "scenario": scenario.network.name,
        "simulator": simulator,
        "conditions": {key: value for key, value in asdict(conditions).items() if key != "demand"},
        "verdict": asdict(give_verdict(comparison)),
        **asdict(comparison),
        "episodes": results,
    }
    page = render_page(comparison, scenario, episodes, simulator, conditions, sections)
    write_atomically(folder / RESULTS_FILE, json.dumps(document, indent=1) + "\n")
    write_atomically(folder / REPORT_FILE, page)
    return comparison
