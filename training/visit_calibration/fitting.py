"""Fits a network's running times, dwell, riders and dispatch to recorded days."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from training.visit_calibration.dwell import fit_dwell
from training.visit_calibration.matching import RecordedDay
from training.visit_calibration.ridership import fit_capacities, fit_ridership, missed_share
from training.visit_calibration.run_times import (
    fit_correlations,
    fit_dispatch_s,
    fit_links,
    fit_min_layover_s,
    fit_run_cv,
)
from training.visit_calibration.timepoints import estimate_counts, spread_totals
from unbunch.errors import FeedError
from unbunch.network.model import Network, Running
from unbunch.scenarios.scenario import prepare_scenario, scenario_on

FEWEST_TRIPS, FEWEST_LINKS = 10, 100
LEAST_COVERAGE = 0.5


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
