"""Charts of headway CV along each route."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from unbunch.arrays import Floats
from unbunch.network.layout import NO_PLATFORM
from unbunch.results.comparison import Comparison, Y
from unbunch.results.measures import Episode, headway_cv_by_platform
from unbunch.results.page.lines import busiest_patterns, distance_km, line_name
from unbunch.results.page.markup import legend, tag
from unbunch.results.page.plot import Plot, round_axis
from unbunch.results.verdict import spoken
from unbunch.scenarios.scenario import Scenario

MOST_LINES = 12
MOST_RIVALS = 7
"""As many as the style sheet has colours for."""


def regularity_section(
    comparison: Comparison, scenario: Scenario, episodes: Sequence[Episode]
) -> Element:
    network, layout = scenario.network, scenario.network_index.layout
    rivals = sorted(comparison.against_baseline, key=lambda pair: pair.overall[Y.key].mean)
    names = [comparison.baseline, *(pair.model for pair in rivals[:MOST_RIVALS])]
    cv = np.array([cv_by_call(scenario, episodes, comparison.models[name]) for name in names])
    patterns = sorted(busiest_patterns(scenario, MOST_LINES))
    highest = np.nanmax(cv[:, np.isin(layout.pattern, patterns)], initial=0.1)
    cv_axis = round_axis(0.0, 1.05 * highest, "{:g}")
    charts = []
    for pattern in patterns:
        km, title = distance_km(network, pattern), line_name(network, pattern)
        plot = Plot(round_axis(0.0, km[-1], "{:g} km", most_ticks=4), cv_axis)
        along = cv[:, layout.pattern == pattern]
        marks = [plot.lines([(km, row)], f"model m{n}") for n, row in enumerate(along)]
        chart = plot.draw(reversed(marks), f"Headway CV along {title}", 130)
        charts.append(tag("figure", tag("figcaption", title), chart))
    lines = len(np.unique(layout.line[scenario.timetable.pattern]))
    return tag(
        "section",
        tag("h2", "Regularity along the route"),
        tag(
            "p",
            "Headway CV at each stop, averaged over all days and demand levels. Lower is more "
            "even. Left alone, it tends to grow from the first stop to the last.",
            f" These are the busiest {len(patterns)} of {lines} lines." * (len(patterns) < lines),
        ),
        legend([(f"model m{n}", spoken(name)) for n, name in enumerate(names)]),
        tag("div", *charts, class_="multiples"),
    )


def cv_by_call(scenario: Scenario, episodes: Sequence[Episode], models: list[str]) -> Floats:
    """The mean over those models' episodes. NaN where none had two headways."""
    theirs = (episode for episode in episodes if episode.result["model"] in models)
    cv = np.array([headway_cv_by_platform(scenario, episode.departure_s) for episode in theirs])
    known = np.count_nonzero(~np.isnan(cv), axis=0)
    mean = np.nansum(cv, axis=0) / np.where(known, known, np.nan)
    platform = scenario.network_index.layout.platform
    by_call = np.full(len(platform), np.nan)
    by_call[platform != NO_PLATFORM] = mean[platform[platform != NO_PLATFORM]]
    return by_call
