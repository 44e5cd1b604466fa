"""Sets simulated days beside recorded ones that were left out of the fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain
from typing import NamedTuple

import numpy as np

from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from training.visit_calibration.fitting import fit_network
from training.visit_calibration.matching import RecordedDay
from unbunch.arrays import Floats
from unbunch.core.network_index import index_network
from unbunch.core.rules import DEFAULT_RULES
from unbunch.errors import FeedError
from unbunch.network.layout import NO_PLATFORM
from unbunch.network.model import Network
from unbunch.results.charts import busiest_patterns
from unbunch.results.measures import headway_cv_by_platform, service_figures, tally_day
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import Scenario, scenario_on

LEFT_OUT_DAYS = 5
"""At most this many, spread over the record, are each left out in turn."""
SIMULATED_DAYS = 100
CV_RANGE = (0.05, 0.95)
MOST_LINES = 12
FEWEST_VISITS = 6
"""A stop with fewer in a day has no headway CV to speak of."""
SHARES = {"on_time_share": "on-time departures", "late_start_share": "late starts"}
SHARE_TOLERANCE = 0.04


@dataclass(frozen=True)
class ShareCheck:
    """A measure of punctuality, in the records and in the simulator."""

    observed: float
    simulated: float
    luck: float
    """The standard deviation that chance alone would give `observed`."""

    @property
    def alike(self) -> bool:
        return abs(self.simulated - self.observed) <= max(SHARE_TOLERANCE, 2 * self.luck)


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
    shares: dict[str, ShareCheck]
    """Empty on a day with holds, or with no timetable."""

    @property
    def trip_error(self) -> float:
        return self.simulated_trip_s / self.observed_trip_s - 1


class DayFigures(NamedTuple):
    """What is kept of a day, since a city's times on a hundred days would fill the memory."""

    cv: Floats
    """Of headways, by platform."""
    trip_s: float
    service: dict[str, float | None]


def chosen_days(days: Sequence[RecordedDay]) -> list[int]:
    """A few that are spread over the record. Days without holds, if there are any."""
    chosen = [index for index, day in enumerate(days) if not day.held_s.any()] or range(len(days))
    spaced = np.linspace(0, len(chosen) - 1, LEFT_OUT_DAYS).round().astype(int)
    return [chosen[at] for at in np.unique(spaced)]


def check_days(days: Sequence[RecordedDay]) -> list[DayCheck]:
    checks = []
    for index in chosen_days(days):
        try:
            network, left_out = fit_network([*days[:index], *days[index + 1 :]]), True
        except FeedError:
            network, left_out = fit_network(days), False
        if _trip_s(days[index], days[index].time_s):
            checks.append(_check(network, days[index], left_out))
    return checks


def _check(network: Network, recorded: RecordedDay, left_out: bool) -> DayCheck:
    scenario = scenario_on(index_network(network), recorded.scenario.timetable.day)
    layout, timetable = scenario.network_index.layout, scenario.timetable
    real, *simulated = real_and_simulated(scenario, recorded, SIMULATED_DAYS)
    observed, cv = real.cv, np.array([day.cv for day in simulated])
    platform = layout.platform[timetable.pattern_stop[np.isfinite(recorded.time_s)]]
    visits = np.bincount(platform[platform != NO_PLATFORM], minlength=layout.platforms)
    usable = (visits >= FEWEST_VISITS) & np.isfinite(observed + cv).all(axis=0)
    usable &= not recorded.held_s.any()  # The simulated days have no control.
    lines = []
    for pattern in busiest_patterns(scenario, len(layout.lines)):
        own = layout.platform[layout.pattern == pattern]
        kept = (own != NO_PLATFORM) & usable[own]
        if kept.sum() >= 3:
            low, median, high = np.quantile(
                cv[:, own[kept]], [CV_RANGE[0], 0.5, CV_RANGE[1]], axis=0
            )
            distance_m = np.array(network.patterns[pattern].distance_m)[kept]
            lines.append(LineCheck(pattern, distance_m, observed[own[kept]], low, median, high))
    trip_s = float(np.mean([day.trip_s for day in simulated]))
    observed_s = _trip_s(recorded, recorded.unheld_s)
    shares = {} if recorded.held_s.any() else _check_shares(real, simulated)
    return DayCheck(timetable.day, left_out, observed_s, trip_s, lines[:MOST_LINES], shares)


def _check_shares(real: DayFigures, days: Sequence[DayFigures]) -> dict[str, ShareCheck]:
    shares = {}
    for key in SHARES:
        simulated = np.array([day.service[key] for day in days if day.service[key] is not None])
        if (share := real.service[key]) is not None and len(simulated):
            shares[key] = ShareCheck(share, float(simulated.mean()), float(simulated.std()))
    return shares


def real_and_simulated(
    scenario: Scenario, recorded: RecordedDay, count: int
) -> Iterator[DayFigures]:
    """The recorded day, and then `count` that are simulated."""
    for time_s in chain([recorded.time_s], _simulate_records(scenario, recorded, count)):
        terms = tally_day(scenario, time_s)
        yield DayFigures(
            cv=headway_cv_by_platform(scenario, terms),
            trip_s=_trip_s(recorded, time_s),
            service=service_figures(terms),
        )


def _simulate_records(scenario: Scenario, recorded: RecordedDay, count: int) -> Iterator[Floats]:
    """Times as they would have been recorded. Only trips with no record may be missed."""
    stage, absent = set_stage(scenario), recorded.absent
    expected = scenario.network.operations.missed_trip_share * (recorded.has_record | absent).sum()
    random = np.random.default_rng(0)
    for seed in range(TUNING_SEEDS, TUNING_SEEDS + count):
        missed = absent & (random.random(len(absent)) * absent.sum() < expected)
        day = draw_day(scenario, seed, missed=missed)
        # With no control, following the buses would only take most of the time.
        unreported = replace(day, reported=np.zeros_like(day.reported))
        trace = Simulation(stage_day(stage, unreported)).run_rule(DEFAULT_RULES["none"]).trace
        time_s = np.where(recorded.left, trace.departure_s, trace.arrival_s)
        yield np.where(np.isnan(recorded.time_s), np.nan, time_s)


def _trip_s(day: RecordedDay, time_s: Floats) -> float:
    """The mean from a trip's first record to its last, over those with half their stops or more."""
    first = day.scenario.timetable.first_visit
    span_s = np.fmax.reduceat(time_s, first[:-1]) - np.fmin.reduceat(time_s, first[:-1])
    timed, stops = (np.add.reduceat(each, first[:-1]) for each in (~np.isnan(time_s), ~day.between))
    whole = 2 * timed >= stops
    return float(span_s[whole].mean()) if whole.any() else 0.0


def pooled_shares(checks: Sequence[DayCheck]) -> dict[str, ShareCheck]:
    """By the keys of SHARES, over all the days that have one."""
    pooled = {}
    for key in SHARES:
        if days := [day.shares[key] for day in checks if key in day.shares]:
            pooled[key] = ShareCheck(
                observed=float(np.mean([day.observed for day in days])),
                simulated=float(np.mean([day.simulated for day in days])),
                luck=float(np.linalg.norm([day.luck for day in days])) / len(days),
            )
    return pooled
