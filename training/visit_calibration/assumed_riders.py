"""Lowers a demand that was only assumed, where it makes buses bunch more than the records show.

Riders are what turns a gap into a bunch. Too many would make today's service look worse than it
is, and every remedy better.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from training.visit_calibration.check import chosen_days, real_and_simulated
from training.visit_calibration.fitting import fit_network
from training.visit_calibration.matching import RecordedDay
from unbunch.arrays import Floats
from unbunch.core.network_index import index_network
from unbunch.network.layout import NO_PLATFORM
from unbunch.network.model import Network
from unbunch.scenarios.scenario import scenario_on

FACTORS = (0.75, 0.55, 0.4, 0.25)
SIMULATED_DAYS = 20
BEYOND_LUCK = 1.5
"""In standard deviations of the recorded days' mean."""


def fit_assumed_riders(days: Sequence[RecordedDay], fitted: Network) -> dict[int, float]:
    """By route: the factor that brings its headway CV nearest to the records', if not 1."""
    assumed = {p.route for p in fitted.patterns if p.running and p.demand.source == "assumed"}
    unheld = [days[index] for index in chosen_days(days) if not days[index].held_s.any()]
    if not assumed or not unheld:
        return {}
    excess, luck = _excess_cv(fitted, unheld)
    found = {
        route: {1.0: excess[route]}
        for route in assumed
        if excess[route] > BEYOND_LUCK * luck[route]
    }
    for factor in FACTORS:
        if not (routes := [route for route, tried in found.items() if min(tried.values()) > 0]):
            break
        excess, _ = _excess_cv(
            fit_network(with_riders(days, dict.fromkeys(routes, factor))), unheld
        )
        for route in routes:
            found[route][factor] = excess[route]
    best = {route: min(tried, key=lambda f: abs(tried[f])) for route, tried in found.items()}
    # Where fewer riders leave most of the excess, it has another cause.
    return {r: f for r, f in best.items() if abs(found[r][f]) < found[r][1.0] / 2}


def with_riders(days: Sequence[RecordedDay], factors: Mapping[int, float]) -> list[RecordedDay]:
    """The same records, on a network whose routes have those factors on their riders."""
    network, patterns = days[0].scenario.network, []
    for pattern in network.patterns:
        factor, demand = factors.get(pattern.route, 1.0), pattern.demand
        by_hour = tuple(round(factor * each, 3) for each in demand.riders_per_trip)
        scaled = replace(pattern, demand=replace(demand, riders_per_trip=by_hour))
        patterns.append(scaled if factor < 1 and demand.source == "assumed" else pattern)
    tables = index_network(replace(network, patterns=tuple(patterns)))
    return [replace(d, scenario=scenario_on(tables, d.scenario.timetable.day)) for d in days]


def _excess_cv(network: Network, days: Sequence[RecordedDay]) -> tuple[Floats, Floats]:
    """By route: the simulated headway CV less the recorded one, and that one's luck."""
    tables = index_network(network)
    layout, routes = tables.layout, len(network.routes)
    boards, route = layout.platform != NO_PLATFORM, np.zeros(layout.platforms, np.int64)
    route[layout.platform[boards]] = [network.patterns[p].route for p in layout.pattern[boards]]
    excess, variance = np.zeros((2, routes))
    for day in days:
        scenario = scenario_on(tables, day.scenario.timetable.day)
        cv = np.array([each.cv for each in real_and_simulated(scenario, day, SIMULATED_DAYS)])
        known = np.isfinite(cv).all(axis=0)
        totals = np.array([np.bincount(route[known], each[known], routes) for each in cv])
        means = totals / np.bincount(route[known], None, routes).clip(1)
        excess += means[1:].mean(axis=0) - means[0]
        variance += means[1:].var(axis=0)
    return excess / len(days), np.sqrt(variance) / len(days)
