"""Time-space diagrams of one line on one day, with and without control."""

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from unbunch.arrays import Flags, Floats, Ints
from unbunch.results.comparison import Comparison
from unbunch.results.measures import BUNCHED_SHARE, Episode
from unbunch.results.page.lines import busiest_patterns, distance_km, line_name
from unbunch.results.page.markup import folded, legend, tag
from unbunch.results.page.plot import Axis, Plot, round_axis
from unbunch.results.verdict import leading_pair, spoken
from unbunch.scenarios.scenario import Scenario

MOST_LINES = 4
MOST_TRIPS = 60
WINDOW_S = 7200.0
TICK_S = 1800.0
HOLDS_S = {"short": (1.0, 15.0), "medium": (15.0, 40.0), "long": (40.0, math.inf)}
"""By the CSS class of their dots."""


def time_space_section(
    comparison: Comparison, scenario: Scenario, episodes: Sequence[Episode]
) -> Element:
    block, demand = comparison.blocks[0], min(comparison.demands, key=lambda d: abs(d - 1.0))
    day = {
        episode.result["model"]: episode
        for episode in episodes
        if (episode.result["block"], episode.result["demand"]) == (block, demand)
    }
    pair = leading_pair(comparison)
    names = [comparison.baseline, *([pair.model] if pair else [])]
    shown = [day[comparison.models[name][0]] for name in names]
    first, *others = (
        (line_name(scenario.network, pattern), _diagrams(scenario, pattern, shown))
        for pattern in busiest_patterns(scenario, MOST_LINES)
    )
    holds = [(f"hold {size}", f"held {low:g} s or more") for size, (low, _) in HOLDS_S.items()]
    return tag(
        "section",
        tag("h2", "The same day, bus by bus"),
        tag(
            "p",
            "Each line is a bus making its way along the route. Even spacing is good; where lines "
            "run together, buses have bunched and a gap opens beside them. These are the busiest "
            f"routes at their busiest, on the first day (seed {block}) at demand {demand:g}.",
        ),
        legend([("bus", "a bus"), ("bunched", "bunched with the bus ahead"), *holds]),
        tag("h3", first[0]),
        first[1],
        *(folded(name, diagrams) for name, diagrams in others),
    )


def _diagrams(scenario: Scenario, pattern: int, episodes: list[Episode]) -> Element:
    timetable, km = scenario.timetable, distance_km(scenario.network, pattern)
    runs = np.flatnonzero(timetable.pattern == pattern)
    visits = timetable.first_visit[runs, None] + np.arange(len(km))
    clock = _busiest_hours(timetable.departure_s[visits[:, len(km) // 2]], timetable.riders[runs])
    plot = Plot(clock, round_axis(0.0, km[-1], "{:g} km"))
    return tag("div", *(_diagram(scenario, plot, km, visits, e) for e in episodes), class_="panels")


def _busiest_hours(midway_s: Floats, riders: Floats) -> Axis:
    """The window in which the most riders pass the middle of the route."""
    starts_s = np.unique(midway_s // TICK_S) * TICK_S
    after_s = midway_s - starts_s[:, None]
    start_s = float(starts_s[np.argmax(((after_s >= 0) & (after_s < WINDOW_S)) @ riders)])
    ticks_s = np.arange(start_s, start_s + WINDOW_S + 1, TICK_S).tolist()
    labels = {s: f"{s // 3600 % 24:02.0f}:{s % 3600 // 60:02.0f}" for s in ticks_s}
    return Axis(start_s, start_s + WINDOW_S, labels)


def _diagram(scenario: Scenario, plot: Plot, km: Floats, visits: Ints, episode: Episode) -> Element:
    """`visits` is by run and position."""
    bunched = _bunched(episode.departure_s[visits], scenario.timetable.mean_headway_s[visits])
    # A bus may reach its first stop long before its trip, and has no departure from its last.
    arrival_s, departure_s = episode.arrival_s[visits], episode.departure_s[visits]
    arrival_s[:, 0] = departure_s[:, 0] - episode.hold_s[visits[:, 0]]
    in_view = (arrival_s <= plot.x.high).any(axis=1) & (arrival_s >= plot.x.low).any(axis=1)
    runs = np.flatnonzero(in_view)[:MOST_TRIPS]
    arrival_s, departure_s, hold_s = (
        arrival_s[runs],
        departure_s[runs],
        episode.hold_s[visits[runs]],
    )

    times_s = np.stack([arrival_s, departure_s], axis=2).reshape(len(runs), 2 * len(km))
    at_km = np.repeat(km, 2)
    bunched_links = (
        (times_s[run, 2 * stop + 1 : 2 * stop + 4], at_km[2 * stop + 1 : 2 * stop + 4])
        for run, stop in np.argwhere(bunched[runs, :-1])
    )
    marks = [plot.lines(((row, at_km) for row in times_s), "bus")]
    marks.append(plot.lines(bunched_links, "bunched"))
    for size, (low_s, high_s) in HOLDS_S.items():
        held = (hold_s >= low_s) & (hold_s < high_s)
        middle_s = (departure_s - hold_s / 2)[held]
        marks.append(plot.dots(middle_s, km[np.nonzero(held)[1]], f"hold {size}"))
    title = f"With {spoken(episode.result['model'])}"
    return tag("figure", tag("figcaption", title), plot.draw(marks, f"Bus paths. {title}", 340))


def _bunched(departure_s: Floats, headway_s: Floats) -> Flags:
    """By run and position, among the buses that are drawn."""
    order = np.argsort(departure_s, axis=0)
    gaps_s = np.diff(np.take_along_axis(departure_s, order, axis=0), axis=0, prepend=np.nan)
    return np.take_along_axis(gaps_s, np.argsort(order, axis=0), axis=0) < BUNCHED_SHARE * headway_s
