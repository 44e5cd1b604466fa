"""The paired differences in Y, day by day, and the test that they passed or failed."""

from xml.etree.ElementTree import Element

import numpy as np

from unbunch.results.comparison import COMPLETION, Comparison, Pair, Y
from unbunch.results.page.markup import folded, legend, tag
from unbunch.results.page.plot import Axis, Plot, round_axis
from unbunch.results.page.tables import cell, table
from unbunch.results.statistics import CONFIDENCE, SignTest
from unbunch.results.verdict import OUTCOMES, spoken


def differences_section(comparison: Comparison) -> Element:
    section = tag(
        "section",
        tag("h2", "Day by day"),
        tag(
            "p",
            "Every model met the same riders and the same delays, so each day gives a fair "
            "difference in weighted time, in seconds a journey. Left of zero, riders gain.",
        ),
        legend(
            [
                ("day won", "a day with a gain"),
                ("day lost", "a day without"),
                ("interval", f"{CONFIDENCE:.0%} interval of the mean"),
            ]
        ),
    )
    for pairs, role in (
        (comparison.against_baseline, ""),
        (comparison.against_best_rule, ", the best rule"),
    ):
        if pairs:
            axis = _shared_axis(pairs)
            section.append(tag("h3", f"Against {spoken(pairs[0].against)}{role}"))
            section.append(tag("div", *(_strip(pair, axis) for pair in pairs), class_="strips"))
            section.append(folded("The test", _tests(pairs)))
            section.append(folded("Each day's differences", _days(comparison.blocks, pairs)))
    return section


def _shared_axis(pairs: list[Pair]) -> Axis:
    ends_s = [0.0]
    for pair in pairs:
        change = pair.overall[Y.key]
        ends_s += [*pair.y_s_by_block, change.low or 0.0, change.high or 0.0]
    margin_s = 0.05 * (max(ends_s) - min(ends_s)) or 1.0
    return round_axis(min(ends_s) - margin_s, max(ends_s) + margin_s, "{:g} s", most_ticks=7)


def _strip(pair: Pair, axis: Axis) -> Element:
    plot, change = Plot(axis, Axis(0.0, 1.0, {})), pair.overall[Y.key]
    days_s = np.array(pair.y_s_by_block)
    # Days are spread from top to bottom, so that equal ones do not hide each other.
    heights = np.linspace(0.95, 0.05, len(days_s) + 2)[1:-1]
    marks = [plot.lines([(np.zeros(2), np.array([0.0, 1.0]))], "zero")]
    if change.low is not None:
        ends_s = np.array([change.low, change.high])
        marks.append(plot.lines([(ends_s, np.full(2, 0.5))], "interval"))
    for style, chosen in (("day won", days_s < 0), ("day lost", days_s >= 0)):
        marks.append(plot.dots(days_s[chosen], heights[chosen], style))
    caption = tag(
        "figcaption",
        tag("b", spoken(pair.model)),
        tag("span", f"{pair.y_share:+z.1%}"),
        tag("span", OUTCOMES[pair.outcome], class_=f"badge {pair.outcome}"),
    )
    return tag("figure", caption, plot.draw(marks, f"Daily differences of {pair.model}", 48))


def _tests(pairs: list[Pair]) -> Element:
    def won(test: SignTest) -> Element:
        return cell(f"{test.wins} of {test.blocks}", f"p = {test.p:.2g}")

    headers = ["Model", "Days won on Y", "Days won on completion", "Means agree", "Outcome"]
    rows = {
        spoken(pair.model): [
            won(pair.y_test),
            won(pair.completion_test),
            cell("yes" if pair.means_agree else "no"),
            cell(OUTCOMES[pair.outcome]),
        ]
        for pair in pairs
    }
    return table(headers, rows.items())


def _days(blocks: list[int], pairs: list[Pair]) -> Element:
    def changes(pair: Pair, n: int) -> Element:
        completion = COMPLETION.show(pair.completion_by_block[n], "+")
        return cell(f"{Y.show(pair.y_s_by_block[n], '+')} s", f"completion {completion} points")

    rows = ((str(block), [changes(pair, n) for pair in pairs]) for n, block in enumerate(blocks))
    return table(["Seed", *(spoken(pair.model) for pair in pairs)], rows)
