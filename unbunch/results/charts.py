"""The charts of a report, as SVG paths: daily differences, bus paths, and regularity."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from unbunch.arrays import Floats, Ints
from unbunch.network.layout import NO_PLATFORM
from unbunch.network.model import Network
from unbunch.results.columns import OBJECTIVE
from unbunch.results.comparison import Comparison, Pair
from unbunch.results.measures import Episode, headway_cv_by_platform, tally_day
from unbunch.results.verdict import leading_pair
from unbunch.scenarios.scenario import Scenario

MOST_TIME_SPACE_LINES = 4
MOST_TRIPS = 60
WINDOW_S = 7200.0
TICK_S = 1800.0
HOLDS_S = {"short": (1.0, 15.0), "medium": (15.0, 40.0), "long": (40.0, math.inf)}
"""By the CSS class of their dots."""
MOST_REGULARITY_LINES = 12
MOST_MODELS = 7
"""Besides the reference: as many as the style sheet has colours for."""


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str]

    def share(self, values: Floats | float) -> Floats:
        return np.atleast_1d((values - self.low) / (self.high - self.low))


def round_axis(low: float, high: float, label: str, most_ticks: int = 5) -> Axis:
    """Ticks at multiples of 1, 2 or 5 times a power of ten. `label` is a format string."""
    high = high if high > low else low + 1.0
    power = 10.0 ** math.floor(math.log10((high - low) / most_ticks))
    step = next(power * n for n in (1, 2, 5, 10, 20) if (high - low) / (power * n) < most_ticks)
    ticks = (n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1))
    return Axis(low, high, {tick: label.format(tick) for tick in ticks})


@dataclass(frozen=True)
class Plot:
    """Turns values into SVG path data. A point with a NaN is left out."""

    SIDE: ClassVar[int] = 2000
    """Points are placed at whole coordinates in a square of this side, which is then stretched."""
    x: Axis
    y: Axis

    def lines(self, lines: Iterable[tuple[Floats, Floats]]) -> str:
        paths = (" ".join(self._points(x, y)) for x, y in lines)
        return "".join(f"M{path}" for path in paths if path)

    def band(self, x: Floats, low: Floats, high: Floats) -> str:
        return self.lines([(np.append(x, x[::-1]), np.append(low, high[::-1]))])

    def dots(self, x: Floats, y: Floats) -> str:
        # A stroke of no length has a round cap, which stays round where a circle would stretch.
        return "".join(f"M{point}h0" for point in self._points(x, y))

    def _points(self, x: Floats, y: Floats) -> list[str]:
        across, down = self.SIDE * self.x.share(x), self.SIDE * (1.0 - self.y.share(y))
        points = zip(across.tolist(), down.tolist(), strict=True)
        return [f"{x:.0f},{y:.0f}" for x, y in points if not math.isnan(x + y)]


@dataclass(frozen=True)
class Chart:
    plot: Plot
    paths: dict[str, str]
    """By CSS class, from back to front."""
    labels: Sequence[tuple[str, float, float]] = ()
    """Each text, and the values at which it is centred."""


@dataclass(frozen=True)
class TimeSpace:
    """The busiest lines on one day, with and without control."""

    block: int
    demand: float
    lines: list[tuple[str, list[tuple[str, Chart]]]]
    """Each line's name, with each model's name and diagram."""


@dataclass(frozen=True)
class RegularityChart:
    """Headway CV along the busiest lines."""

    models: list[str]
    lines: list[tuple[str, Chart]]
    lines_running: int


def busiest_patterns(scenario: Scenario, most: int) -> list[int]:
    """Each line's main pattern, by scheduled riders: results have no say in what is shown."""
    timetable = scenario.timetable
    riders = np.bincount(timetable.pattern, timetable.riders)
    by_line: dict[int, int] = {}
    for pattern in sorted(set(timetable.pattern.tolist()), key=lambda n: (-riders[n], n)):
        by_line.setdefault(int(scenario.network_index.layout.line[pattern]), pattern)
    return list(by_line.values())[:most]


def line_name(network: Network, pattern: int) -> str:
    route, stops = network.routes[network.patterns[pattern].route], network.patterns[pattern].stops
    return f"Route {route.name or route.id} to {network.stops[stops[-1]].name}"


def distance_km(network: Network, pattern: int) -> Floats:
    return np.array(network.patterns[pattern].distance_m, dtype=np.float64) / 1000.0


def difference_strips(pairs: list[Pair]) -> list[tuple[Pair, Chart]]:
    """Each pair's daily differences in the objective, on one axis."""
    ends_s = [0.0]
    for pair in pairs:
        change = pair.overall[OBJECTIVE.key]
        ends_s += [*pair.objective_by_block, change.low or 0.0, change.high or 0.0]
    margin_s = 0.05 * (max(ends_s) - min(ends_s)) or 1.0
    axis = round_axis(min(ends_s) - margin_s, max(ends_s) + margin_s, "{:g} s", most_ticks=7)
    return [(pair, _strip(pair, axis)) for pair in pairs]


def _strip(pair: Pair, axis: Axis) -> Chart:
    plot, change = Plot(axis, Axis(0.0, 1.0, {})), pair.overall[OBJECTIVE.key]
    days_s = np.array(pair.objective_by_block)
    # Days are spread from top to bottom, so that equal ones do not hide each other.
    heights = np.linspace(0.95, 0.05, len(days_s) + 2)[1:-1]
    paths = {"zero": plot.lines([(np.zeros(2), np.array([0.0, 1.0]))])}
    if change.low is not None:
        paths["interval"] = plot.lines([(np.array([change.low, change.high]), np.full(2, 0.5))])
    for style, chosen in (("day won", days_s < 0), ("day lost", days_s >= 0)):
        paths[style] = plot.dots(days_s[chosen], heights[chosen])
    return Chart(plot, paths)


def time_space(
    comparison: Comparison, scenario: Scenario, episodes: Sequence[Episode]
) -> TimeSpace:
    block, demand = comparison.blocks[0], min(comparison.demands, key=lambda d: abs(d - 1.0))
    day = {
        episode.result["model"]: episode
        for episode in episodes
        if (episode.result["block"], episode.result["demand"]) == (block, demand)
    }
    pair = leading_pair(comparison)
    names = [comparison.reference, *([pair.model] if pair else [])]
    shown = [day[comparison.models[name][0]] for name in names]
    lines = [
        (line_name(scenario.network, pattern), _diagrams(scenario, pattern, shown))
        for pattern in busiest_patterns(scenario, MOST_TIME_SPACE_LINES)
    ]
    return TimeSpace(block, demand, lines)


def _diagrams(scenario: Scenario, pattern: int, episodes: list[Episode]) -> list[tuple[str, Chart]]:
    timetable, km = scenario.timetable, distance_km(scenario.network, pattern)
    runs = np.flatnonzero(timetable.pattern == pattern)
    visits = timetable.first_visit[runs, None] + np.arange(len(km))
    clock = _busiest_hours(timetable.departure_s[visits[:, len(km) // 2]], timetable.riders[runs])
    plot = Plot(clock, round_axis(0.0, km[-1], "{:g} km"))
    return [(e.result["model"], _diagram(scenario, plot, km, visits, e)) for e in episodes]


def _busiest_hours(midway_s: Floats, riders: Floats) -> Axis:
    """The window in which the most riders pass the middle of the route."""
    starts_s = np.unique(midway_s // TICK_S) * TICK_S
    after_s = midway_s - starts_s[:, None]
    start_s = float(starts_s[np.argmax(((after_s >= 0) & (after_s < WINDOW_S)) @ riders)])
    ticks_s = np.arange(start_s, start_s + WINDOW_S + 1, TICK_S).tolist()
    labels = {s: f"{s // 3600 % 24:02.0f}:{s % 3600 // 60:02.0f}" for s in ticks_s}
    return Axis(start_s, start_s + WINDOW_S, labels)


def _diagram(scenario: Scenario, plot: Plot, km: Floats, visits: Ints, episode: Episode) -> Chart:
    """`visits` is by run and position."""
    bunched = tally_day(scenario, episode.departure_s).bunched[visits]
    # A bus may reach its first stop long before its trip, and has no departure from its last.
    arrival_s, departure_s = episode.arrival_s[visits], episode.departure_s[visits]
    arrival_s[:, 0] = departure_s[:, 0] - np.maximum(episode.hold_s[visits[:, 0]], 0.0)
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
    paths = {
        "bus": plot.lines((row, at_km) for row in times_s),
        "bunched": plot.lines(bunched_links),
    }
    for size, (low_s, high_s) in HOLDS_S.items():
        held = (hold_s >= low_s) & (hold_s < high_s)
        middle_s = (departure_s - hold_s / 2)[held]
        paths[f"hold {size}"] = plot.dots(middle_s, km[np.nonzero(held)[1]])
    return Chart(plot, paths)


def regularity(
    comparison: Comparison, scenario: Scenario, episodes: Sequence[Episode]
) -> RegularityChart:
    network, layout = scenario.network, scenario.network_index.layout
    ranked = sorted(comparison.against_baseline, key=lambda pair: pair.overall[OBJECTIVE.key].mean)
    names = [comparison.reference, *(pair.model for pair in ranked[:MOST_MODELS])]
    cv = np.array(
        [cv_by_pattern_stop(scenario, episodes, comparison.models[name]) for name in names]
    )
    patterns = sorted(busiest_patterns(scenario, MOST_REGULARITY_LINES))
    highest = np.nanmax(cv[:, np.isin(layout.pattern, patterns)], initial=0.1)
    cv_axis = round_axis(0.0, 1.05 * highest, "{:g}")
    charts = []
    for pattern in patterns:
        km, title = distance_km(network, pattern), line_name(network, pattern)
        plot = Plot(round_axis(0.0, km[-1], "{:g} km", most_ticks=4), cv_axis)
        along = cv[:, layout.pattern == pattern]
        paths = {f"model m{n}": plot.lines([(km, row)]) for n, row in enumerate(along)}
        charts.append((title, Chart(plot, dict(reversed(paths.items())))))
    return RegularityChart(names, charts, len(np.unique(layout.line[scenario.timetable.pattern])))


def cv_by_pattern_stop(
    scenario: Scenario, episodes: Sequence[Episode], models: list[str]
) -> Floats:
    """The mean over those models' episodes. NaN where none had two headways."""
    theirs = (episode for episode in episodes if episode.result["model"] in models)
    tallies = (tally_day(scenario, episode.departure_s) for episode in theirs)
    cv = np.array([headway_cv_by_platform(scenario, terms) for terms in tallies])
    known = np.count_nonzero(~np.isnan(cv), axis=0)
    mean = np.nansum(cv, axis=0) / np.where(known, known, np.nan)
    platform = scenario.network_index.layout.platform
    by_pattern_stop = np.full(len(platform), np.nan)
    by_pattern_stop[platform != NO_PLATFORM] = mean[platform[platform != NO_PLATFORM]]
    return by_pattern_stop
