"""Sets recorded days beside simulated ones, from a fit that did not see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from training.history.fitting import fit_network
from training.history.recording import RecordedDay
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch.arrays import Floats
from unbunch.core.network_index import index_network
from unbunch.core.rules import DEFAULT_RULES
from unbunch.errors import FeedError
from unbunch.network.layout import NO_PLATFORM
from unbunch.network.model import Network
from unbunch.results.measures import headway_cv_by_platform
from unbunch.results.page.lines import busiest_patterns
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import Scenario, scenario_on

LEFT_OUT_DAYS = 5
"""At most this many, spread over the record, are each left out in turn."""
SIMULATED_DAYS = 100
RANGE = (0.05, 0.95)
MOST_LINES = 12
FEWEST_VISITS = 6
"""A stop with fewer in a day has no headway CV to speak of."""


@dataclass(frozen=True)
class LineCheck:
    """Headway CV at those stops of a line's main pattern that were recorded."""

    pattern: int
    distance_m: Floats
    observed: Floats
    low: Floats
    median: Floats
    high: Floats

    @property
    def points(self) -> list[int]:
        """The start, middle and end."""
        return [0, len(self.observed) // 2, len(self.observed) - 1]

    @property
    def inside(self) -> list[bool]:
        return [bool(self.low[n] <= self.observed[n] <= self.high[n]) for n in self.points]


@dataclass(frozen=True)
class DayCheck:
    day: date
    left_out: bool
    """False where the other days were too few to fit."""
    observed_trip_s: float
    simulated_trip_s: float
    lines: list[LineCheck]

    @property
    def trip_error(self) -> float:
        return self.simulated_trip_s / self.observed_trip_s - 1


def check_days(days: Sequence[RecordedDay]) -> list[DayCheck]:
    checks = []
    for index in np.unique(np.linspace(0, len(days) - 1, LEFT_OUT_DAYS).round().astype(int)):
        try:
            network, left_out = fit_network([*days[:index], *days[index + 1 :]]), True
        except FeedError:
            network, left_out = fit_network(days), False
        if _trip_s(days[index].scenario, days[index].time_s):
            checks.append(_check(network, days[index], left_out))
    return checks


def _check(network: Network, recorded: RecordedDay, left_out: bool) -> DayCheck:
    scenario = scenario_on(index_network(network), recorded.scenario.timetable.day)
    layout, timetable = scenario.network_index.layout, scenario.timetable
    simulated_s = _simulate(scenario, recorded)
    observed = headway_cv_by_platform(scenario, recorded.time_s)
    cv = np.array([headway_cv_by_platform(scenario, time_s) for time_s in simulated_s])
    platform = layout.platform[timetable.call[np.isfinite(recorded.time_s)]]
    visits = np.bincount(platform[platform != NO_PLATFORM], minlength=layout.platforms)
    usable = (visits >= FEWEST_VISITS) & np.isfinite(observed + cv).all(axis=0)
    lines = []
    for pattern in busiest_patterns(scenario, len(layout.lines)):
        own = layout.platform[layout.pattern == pattern]
        kept = (own != NO_PLATFORM) & usable[own]
        if kept.sum() >= 3:
            low, median, high = np.quantile(cv[:, own[kept]], [RANGE[0], 0.5, RANGE[1]], axis=0)
            distance_m = np.array(network.patterns[pattern].distance_m)[kept]
            lines.append(LineCheck(pattern, distance_m, observed[own[kept]], low, median, high))
    trip_s = float(np.mean([_trip_s(scenario, time_s) for time_s in simulated_s]))
    observed_s = _trip_s(scenario, recorded.time_s)
    return DayCheck(timetable.day, left_out, observed_s, trip_s, lines[:MOST_LINES])


def _simulate(scenario: Scenario, recorded: RecordedDay) -> list[Floats]:
    """Times as they would have been recorded. Only trips with no record may be missed."""
    stage, absent = set_stage(scenario), recorded.absent
    expected = scenario.network.operations.missed_trip_share * (recorded.seen | absent).sum()
    random, times_s = np.random.default_rng(0), []
    for seed in range(TUNING_SEEDS, TUNING_SEEDS + SIMULATED_DAYS):
        missed = absent & (random.random(len(absent)) * absent.sum() < expected)
        day = draw_day(scenario, seed, missed=missed)
        # With no control, following the buses would only take most of the time.
        unreported = replace(day, reported=np.zeros_like(day.reported))
        trace = Simulation(stage_day(stage, unreported)).run_rule(DEFAULT_RULES["none"]).trace
        time_s = np.where(recorded.left, trace.departure_s, trace.arrival_s)
        times_s.append(np.where(np.isnan(recorded.time_s), np.nan, time_s))
    return times_s


def _trip_s(scenario: Scenario, time_s: Floats) -> float:
    """The mean from a trip's first record to its last, over those with half their stops or more."""
    first = scenario.timetable.first_visit
    span_s = np.fmax.reduceat(time_s, first[:-1]) - np.fmin.reduceat(time_s, first[:-1])
    whole = 2 * np.add.reduceat(np.isfinite(time_s), first[:-1]) >= np.diff(first)
    return float(span_s[whole].mean()) if whole.any() else 0.0
