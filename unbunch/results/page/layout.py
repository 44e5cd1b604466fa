"""Puts the page together, verdict first."""

from collections.abc import Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from unbunch.results.comparison import BUNCHING, RIDE, WAIT, Comparison, Pair, Y
from unbunch.results.measures import Episode
from unbunch.results.page.differences import differences_section
from unbunch.results.page.markup import tag
from unbunch.results.page.regularity import regularity_section
from unbunch.results.page.setting import conditions_section, method_section, setting_line
from unbunch.results.page.tables import measures_section
from unbunch.results.page.time_space import time_space_section
from unbunch.results.verdict import give_verdict, leading_pair, spoken
from unbunch.scenarios.scenario import Conditions, Scenario


def render_page(
    comparison: Comparison,
    scenario: Scenario,
    episodes: Sequence[Episode],
    simulator: str,
    conditions: Conditions,
    sections: Sequence[Element] = (),
) -> str:
    """`sections` come straight after the verdict."""
    verdict, pair = give_verdict(comparison), leading_pair(comparison)
    weight = scenario.network.holding.wait_weight
    header = tag(
        "header",
        tag("p", f"Unbunch · {setting_line(comparison, scenario, simulator)}", class_="quiet"),
        tag("h1", verdict.headline, class_=pair.outcome if pair else ""),
        *(tag("p", finding) for finding in verdict.findings),
        *(tag("p", caution, class_="caution", role="note") for caution in comparison.cautions),
        *([_key_figures(comparison, pair)] if pair else []),
        tag(
            "p",
            f"Weighted time is riding + {weight:g} \N{MULTIPLICATION SIGN} waiting.",
            class_="quiet",
        ),
    )
    return html_page(
        f"{scenario.network.name}: {verdict.headline}",
        header,
        *sections,
        *([differences_section(comparison)] if pair and len(comparison.blocks) > 1 else []),
        time_space_section(comparison, scenario, episodes),
        regularity_section(comparison, scenario, episodes),
        measures_section(comparison),
        conditions_section(comparison, scenario, simulator, conditions),
        method_section(),
    )


def html_page(title: str, *content: Element) -> str:
    """One file that loads nothing else."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("link", rel="icon", href="data:,"),  # Or browsers ask the server for one.
        tag("style", files(__package__).joinpath("style.css").read_text(encoding="utf-8")),
    )
    page = tag("html", head, tag("body", tag("main", *content)), lang="en")
    # Character references keep the file ASCII, whatever is in a name.
    return f"<!doctype html>\n{tostring(page, method='html').decode()}\n"


def _key_figures(comparison: Comparison, pair: Pair) -> Element:
    tiles = []
    for column in (Y, WAIT, RIDE, BUNCHING):
        before, after = (comparison.means[m][column.key] for m in (pair.against, pair.model))
        change = f"{after / before - 1:+z.1%}" if before else column.show(after, "+")
        detail = tag("small", f"{before:,.0f} → {after:,.0f}")
        tiles.append(tag("li", tag("span", column.title), tag("b", change), detail))
    caption = tag("figcaption", f"From {spoken(pair.against)} to {spoken(pair.model)}")
    return tag("figure", caption, tag("ul", *tiles, class_="tiles"))
