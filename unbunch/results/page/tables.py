"""Tables of every measure and its change, overall and by demand level."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

from unbunch.results.comparison import COLUMNS, Comparison
from unbunch.results.page.markup import folded, tag
from unbunch.results.statistics import CONFIDENCE
from unbunch.results.verdict import spoken


def measures_section(comparison: Comparison) -> Element:
    levels = comparison.demands if len(comparison.demands) > 1 else []
    return tag(
        "section",
        tag("h2", "The figures"),
        *_tables(comparison, None),
        *(folded(f"At demand {demand:g}", *_tables(comparison, demand)) for demand in levels),
    )


def table(headers: list[str], rows: Iterable[tuple[str, list[Element]]]) -> Element:
    """It scrolls sideways on a narrow screen."""
    head = tag("thead", tag("tr", *(tag("th", header, scope="col") for header in headers)))
    body = tag("tbody", *(tag("tr", tag("th", name, scope="row"), *cells) for name, cells in rows))
    return tag("div", tag("table", head, body), class_="scroll", tabindex=0)


def cell(figure: str, note: str = "") -> Element:
    return tag("td", figure, *([tag("small", note)] if note else []))


def _tables(comparison: Comparison, demand: float | None) -> list[Element]:
    """At one demand level, or with None over all of them."""
    headers = ["Model", *(column.title for column in COLUMNS)]
    means = comparison.means if demand is None else comparison.means_by_demand[demand]
    rows = [(spoken(m), [cell(c.show(means[m][c.key])) for c in COLUMNS]) for m in means]
    parts = [tag("h3", "Means"), table(headers, rows)]
    intervals = f", with {CONFIDENCE:.0%} intervals" if len(comparison.blocks) > 1 else ""
    for pairs in filter(None, (comparison.against_baseline, comparison.against_best_rule)):
        rows = []
        for pair in pairs:
            changes = pair.overall if demand is None else pair.by_demand[demand]
            cells = [
                cell(
                    column.show(changes[column.key].mean, "+"),
                    column.show_interval(changes[column.key]),
                )
                for column in COLUMNS
            ]
            rows.append((spoken(pair.model), cells))
        parts += [
            tag("h3", f"Change from {spoken(pairs[0].against)}{intervals}"),
            table(headers, rows),
        ]
    return parts
