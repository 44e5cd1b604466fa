"""Fits a network to a file of stop visits, and checks it on days left out of the fit."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from training.visit_calibration.dwell import fit_dwell
from training.visit_calibration.matching import RecordedDay, joined, record_days
from training.visit_calibration.ridership import (
    fit_capacities,
    fit_ridership,
    missed_share,
    with_stop_averages,
)
from training.visit_calibration.run_times import (
    fit_correlations,
    fit_dispatch_s,
    fit_links,
    fit_min_layover_s,
    fit_run_cv,
)
from training.visit_calibration.timepoints import estimate_counts, spread_totals
from unbunch.arrays import Floats
from unbunch.core.network_index import index_network
from unbunch.core.rules import DEFAULT_RULES
from unbunch.errors import FeedError
from unbunch.network.layout import NO_PLATFORM
from unbunch.network.model import Network, Running
from unbunch.results.charts import busiest_patterns
from unbunch.results.measures import headway_cv_by_platform
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import Scenario, prepare_scenario, scenario_on, simulated_date
from unbunch.visits.notes import ROUNDED, Notes
from unbunch.visits.records import Records

FEWEST_TRIPS, FEWEST_LINKS = 10, 100
LEAST_COVERAGE = 0.5
LEFT_OUT_DAYS = 5
"""At most this many, spread over the record, are each left out in turn."""
SIMULATED_DAYS = 100
CV_RANGE = (0.05, 0.95)
MOST_LINES = 12
FEWEST_VISITS = 6
"""A stop with fewer in a day has no headway CV to speak of."""
TRIP_TOLERANCE, LEAST_INSIDE = 0.05, 2 / 3


def fit_network(days: Sequence[RecordedDay]) -> Network:
    """A line with no records keeps its timetable and its demand."""
    trips = sum(int(day.has_record.sum()) for day in days)
    timed = sum(int(np.isfinite(day.span_s).sum()) for day in days)
    if timed < LEAST_COVERAGE * (spanned := sum((d.spanned & ~d.between).sum() for d in days)):
        raise FeedError(
            f"only {timed / spanned:.0%} of the times from stop to stop are recorded. Visits "
            "are needed at all stops or at all timepoints: not only where riders get on or off"
        )
    if trips < FEWEST_TRIPS or timed < FEWEST_LINKS:
        raise FeedError(
            f"too little data: {trips} trips, with {timed} times from one stop to the next. "
            f"At least {FEWEST_TRIPS} and {FEWEST_LINKS} are needed, and a week or more is better"
        )
    days = spread_totals(days)
    network_index, missed = days[0].scenario.network_index, missed_share(days)
    layout, before = network_index.layout, network_index.network
    operations = replace(fit_dwell(before.operations, days), missed_trip_share=round(missed, 4))
    days = [estimate_counts(day) for day in days]
    patterns = tuple(
        replace(one, running=None) for one in fit_ridership(network_index, days, missed)
    )
    routes = fit_capacities(before, days)
    network = replace(before, routes=routes, patterns=patterns, operations=operations)

    simulated = prepare_scenario(network)
    days = [
        replace(day, scenario=scenario_on(simulated.network_index, day.scenario.timetable.day))
        for day in days
    ]
    links = fit_links(days, simulated)
    run_cv, cv_by_pattern_stop = fit_run_cv(days, links)
    layover_s = fit_min_layover_s(days, operations.min_layover_s)
    dispatch_s = fit_dispatch_s(days, layover_s)
    operations = fit_correlations(operations, days, links)
    operations = replace(operations, run_cv=round(run_cv, 3), min_layover_s=layover_s)

    tables = [simulated.timetable, *(day.scenario.timetable for day in days)]
    recorded = {
        n for day in days for n in layout.line[day.scenario.timetable.pattern[day.has_record]]
    }
    fitted = list(before.patterns)
    for index, pattern in enumerate(patterns):
        times_s = np.concatenate([t.arrival_s[t.pattern[t.run] == index] for t in tables])
        if layout.line[index] in recorded and len(times_s):
            first, last = np.clip([times_s.min(), times_s.max()], 0, 47 * 3600).astype(int) // 3600
            own = layout.pattern == index
            running = Running(
                int(first),
                tuple(map(tuple, links.run_s[own, first : last + 1].T.round(1).tolist())),
                tuple(cv_by_pattern_stop[own].round(2).tolist()),
                dispatch_s[layout.line[index]],
            )
            fitted[index] = replace(pattern, running=running)
    return replace(network, patterns=tuple(fitted), operations=operations)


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
    """Days without holds are chosen, if there are any."""
    checks, unheld = [], [index for index, day in enumerate(days) if not day.held_s.any()]
    chosen = np.array(unheld or range(len(days)))
    spaced = np.linspace(0, len(chosen) - 1, LEFT_OUT_DAYS).round().astype(int)
    for index in chosen[np.unique(spaced)]:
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
    simulated_s = _simulate(scenario, recorded)
    observed = headway_cv_by_platform(scenario, recorded.time_s)
    cv = np.array([headway_cv_by_platform(scenario, time_s) for time_s in simulated_s])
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
    trip_s = float(np.mean([_trip_s(recorded, time_s) for time_s in simulated_s]))
    observed_s = _trip_s(recorded, recorded.unheld_s)
    return DayCheck(timetable.day, left_out, observed_s, trip_s, lines[:MOST_LINES])


def _simulate(scenario: Scenario, recorded: RecordedDay) -> list[Floats]:
    """Times as they would have been recorded. Only trips with no record may be missed."""
    stage, absent = set_stage(scenario), recorded.absent
    expected = scenario.network.operations.missed_trip_share * (recorded.has_record | absent).sum()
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


def _trip_s(day: RecordedDay, time_s: Floats) -> float:
    """The mean from a trip's first record to its last, over those with half their stops or more."""
    first = day.scenario.timetable.first_visit
    span_s = np.fmax.reduceat(time_s, first[:-1]) - np.fmin.reduceat(time_s, first[:-1])
    timed, stops = (np.add.reduceat(each, first[:-1]) for each in (~np.isnan(time_s), ~day.between))
    whole = 2 * timed >= stops
    return float(span_s[whole].mean()) if whole.any() else 0.0


@dataclass(frozen=True)
class Calibrated:
    network: Network
    dates: list[date]
    notes: Notes
    holds_s: Floats
    """Our own, which were taken out of the times."""
    odd_links: int
    """Times from stop to stop that ran backwards or were breakdowns."""
    dwell_fitted: bool
    timepoints: bool
    """Whether any line was recorded only at those."""
    checks: list[DayCheck]

    @property
    def inside(self) -> list[bool]:
        return [each for day in self.checks for line in day.lines for each in line.inside]

    @property
    def cautions(self) -> list[str]:
        timely = all(abs(day.trip_error) <= TRIP_TOLERANCE for day in self.checks)
        like = timely and self.inside and np.mean(self.inside) >= LEAST_INSIDE
        unlike = f"The simulator is not shown to be like your records: {self._check()}."
        return [ROUNDED] * (ROUNDED in self.notes.remarks) + [unlike] * (not like)

    def facts(self) -> dict[str, str]:
        """In words, by subject."""
        network, operations = self.network, self.network.operations
        notes = {"Records": " ".join(line for line in self.notes.details() if line != ROUNDED)}
        if len(self.holds_s):
            notes["Holds"] = (
                f"{len(self.holds_s):,} that were made on our advice, of {self.holds_s.mean():.0f} "
                "s on average, were taken out of the dwells and run times"
            )
        patterns = network.patterns
        timed = sum(pattern.running is not None for pattern in patterns)
        counted = sum(pattern.demand.source == "counted" for pattern in patterns)
        weekend = simulated_date(network).weekday() > 4
        unlike = all((day.weekday() > 4) != weekend for day in self.dates)
        return {
            "Read": f"{self.notes.read:,} visits, and used {len(self.dates)} service dates"
            + ", none of them of the simulated day's kind (weekday or weekend)" * unlike
            + ". Where only timepoints are recorded, the times and riders between are estimates"
            * self.timepoints,
            "Visits dropped": self.notes.causes,
            **{subject: text for subject, text in notes.items() if text},
            "Link times dropped": f"{self.odd_links:,} that ran backwards or were breakdowns",
            "Run times": f"fitted for {timed} of {len(patterns)} stop patterns. A link varies by "
            f"{operations.run_cv:.0%}, with a correlation of {operations.run_correlation:g} from "
            f"link to link and {operations.traffic_share:g} from bus to bus",
            "Riders": f"counted on {counted} of {len(patterns)} stop patterns"
            + ". The others keep their demand" * (counted < len(patterns)),
            "Dwell": f"{operations.door_s:g} s, and {operations.board_s:g} s a boarding and "
            f"{operations.alight_s:g} s an alighting rider"
            + ", as assumed"
            * (not self.dwell_fitted),
            "Capacity": " or ".join(map(str, sorted({route.capacity for route in network.routes})))
            + " riders a bus",
            "Dispatch": f"{operations.missed_trip_share:.1%} of trips are missed, and a late bus "
            f"turns round in {operations.min_layover_s:g} s",
            "Check": self._check(),
        }

    def _check(self) -> str:
        if not self.checks:
            return "no trip has enough of its stops recorded to check"
        where = "on days left out of the fit"
        if not all(day.left_out for day in self.checks):
            where = "on days that the fit has seen, for want of others (so this flatters it)"
        worst = max(abs(day.trip_error) for day in self.checks)
        if len(self.holds_s) and not self.inside:
            return (
                f"{where}, mean trip time less holds is within {worst:.1%}. Headway CV can be "
                "checked only on days without holds"
            )
        return (
            f"{where}, mean trip time is within {worst:.1%}, and headway CV is in the range of "
            f"{CV_RANGE[1] - CV_RANGE[0]:.0%} of simulated days in {sum(self.inside)} of "
            f"{len(self.inside)} checks"
        )


def calibrate_network(network: Network, records: Records) -> Calibrated:
    """The records must have been read against this network, or one with the same timetable."""
    notes = deepcopy(records.notes)
    if records.averages is not None:
        network = with_stop_averages(network, records.averages)
    days = record_days(index_network(network), records.visits, notes)
    held_s = joined(days, "held_s")
    odd = sum(day.odd.sum() for day in days)
    fitted, dates = fit_network(days), [day.scenario.timetable.day for day in days]
    dwell_fitted = fit_dwell(network.operations, spread_totals(days)) is not network.operations
    timepoints = any(day.between.any() for day in days)
    return Calibrated(
        fitted,
        dates,
        notes,
        held_s[held_s > 0],
        int(odd),
        dwell_fitted,
        timepoints,
        check_days(days),
    )
