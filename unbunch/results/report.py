"""Writes a comparison as `results.json` and `report.html`, and renders any report's templates."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from unbunch.core.network_index import NetworkIndex
from unbunch.dispatch.cautions import inferred_turnarounds
from unbunch.dispatch.idle_limits import idle_limits
from unbunch.files import write_atomically
from unbunch.results import charts, terms
from unbunch.results.columns import COLUMNS, COMPLETION, OBJECTIVE, Y
from unbunch.results.comparison import COMPLETION_MARGIN, Comparison, compare
from unbunch.results.measures import Episode
from unbunch.results.statistics import ALPHA, CONFIDENCE
from unbunch.results.summary import summarise
from unbunch.results.verdict import (
    OUTCOMES,
    STANDINGS,
    find_cautions,
    give_verdict,
    leading_pair,
    model_name,
)
from unbunch.scenarios.scenario import Conditions, Scenario, describe_rules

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
    limits: str | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    featured: str | None = None,
    partly_followed: Sequence[Episode] = (),
    cautions: Sequence[str] = (),
    sections: Sequence[Markup] = (),
) -> Comparison:
    """`conditions` are what the episodes share. The demand levels are read from the episodes.

    `limits` is the name or file that the scenario's operating rules came from.
    `partly_followed` are the featured model's days again, at `PARTIAL_COMPLIANCE`.
    `cautions` are added to the report's own. `sections`, from `render`, follow the summary.
    """
    results = [episode.result for episode in episodes]
    again = [episode.result for episode in partly_followed]
    cautions = (
        *cautions,
        *find_cautions(results + again, conditions),
        *inferred_turnarounds(scenario.network, scenario.rules),
        *(f"{idle[0].upper()}{idle[1:]}." for idle in idle_limits(scenario.network_index)),
    )
    comparison = replace(compare(results, groups), cautions=cautions, featured=featured)
    if again:  # With no advice to follow, the references' days are the same.
        references = comparison.baseline, comparison.reference
        unheld = [result for result in results if result["model"] in references]
        comparison = replace(comparison, partial_compliance=compare(unheld + again))
    verdict = give_verdict(comparison)
    document = {
        "format_version": FORMAT_VERSION,
        "scenario": scenario.network.name,
        "simulator": simulator,
        "conditions": {key: value for key, value in asdict(conditions).items() if key != "demand"},
        "limits": {"source": limits, "settings": describe_rules(scenario.rules)},
        "verdict": asdict(verdict),
        **asdict(comparison),
        "episodes": results,
    }
    page = render(
        __package__,
        "report.html",
        comparison=comparison,
        scenario=scenario,
        simulator=simulator,
        conditions=conditions,
        limits=limits,
        longest_holds_s=longest_holds_s(scenario.network_index),
        sections=sections,
        verdict=verdict,
        summary=summarise(comparison),
        leading=leading_pair(comparison),
        difference_strips=charts.difference_strips,
        time_space=charts.time_space(comparison, scenario, episodes),
        regularity=charts.regularity(comparison, scenario, episodes),
    )
    write_atomically(folder / RESULTS_FILE, json.dumps(document, indent=1) + "\n")
    write_atomically(folder / REPORT_FILE, page)
    return comparison


def longest_holds_s(tables: NetworkIndex) -> tuple[float, float]:
    """That the rules allow in mid-route, and at a terminal."""
    longest_s, layout = [0.0, 0.0], tables.layout
    for stop, pattern, at in zip(
        tables.pattern_stops, layout.pattern, layout.position, strict=True
    ):
        limits, first = tables.limits[layout.line[pattern]], int(at == 0)
        allowed_s = min(stop.max_hold_s, limits.max_stop_hold_s, limits.max_trip_hold_s)
        longest_s[first] = max(longest_s[first], allowed_s * stop.control)
    return longest_s[0], longest_s[1]


def render(package: str, template: str, /, **values: object) -> Markup:
    """A template from the package's `templates` folder, which may use the ones here."""
    html = _environment(package).get_template(template).render(values)
    # Character references keep the file ASCII, whatever is in a name.
    return Markup(html.encode("ascii", "xmlcharrefreplace").decode())


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        spec=format,
        model_name=model_name,
        model_meaning=terms.model_meaning,
        limits_meaning=terms.limits_meaning,
    )
    environment.tests.update(made_up=terms.is_made_up)
    environment.globals.update(
        ALPHA=ALPHA,
        COLUMNS=COLUMNS,
        COMPLETION=COMPLETION,
        COMPLETION_MARGIN=COMPLETION_MARGIN,
        CONFIDENCE=CONFIDENCE,
        HOLDS_S=charts.HOLDS_S,
        OBJECTIVE=OBJECTIVE,
        OUTCOMES=OUTCOMES,
        STANDINGS=STANDINGS,
        SIMULATORS=terms.SIMULATORS,
        TERMS=terms.TERMS,
        Y=Y,
    )
    return environment
