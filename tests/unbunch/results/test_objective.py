import math

import numpy as np
import pytest

from tests.networks import line_network, loop_network, separate_network, with_timepoints
from unbunch.core.network_index import OperatingRules, RouteRules
from unbunch.core.tables import BALANCED, PUNCTUALITY, REGULARITY, Limits
from unbunch.results.objective import LATENESS_COSTS, objective_for
from unbunch.scenarios.scenario import prepare_scenario

LINE = with_timepoints(line_network(stops=10, trips=4), 0, 5)
MU = LATENESS_COSTS["balanced"]


def cost(network=LINE, late_s=0.0, hold_s=0.0, routes=None, **limits):
    """The log of the objective over Y."""
    rules = OperatingRules(routes or {}, RouteRules(Limits(**limits)))
    scenario = prepare_scenario(network, rules)
    departure_s = scenario.timetable.departure_s + late_s
    hold_s = np.zeros_like(departure_s) + hold_s
    return math.log(objective_for(scenario).value_s(1000.0, departure_s, hold_s) / 1000.0)


@pytest.mark.parametrize(
    ("late_s", "share"), [(0, 0), (-70, 0), (370, 0), (420, 0.5), (-120, 0.5), (470, 1), (-900, 1)]
)
def test_a_departure_costs_nothing_inside_the_window_and_half_at_its_edge(late_s, share):
    assert cost(late_s=late_s, priority=BALANCED) == pytest.approx(MU * share)


def test_a_departure_on_the_dot_is_free_where_none_may_be_early():
    window = {"on_time_from_s": 0.0, "on_time_until_s": 300.0}
    assert cost(**window) == 0
    assert cost(late_s=-90, **window) == cost(late_s=345, **window) == pytest.approx(MU)


def test_only_timepoints_that_a_bus_left_are_judged():
    late_s = np.zeros((4, 10))
    late_s[0, 5] = late_s[:, 7] = 600
    late_s[3] = np.nan
    assert cost(late_s=late_s.ravel()) == pytest.approx(MU / 6)


def test_each_route_is_judged_by_its_own_priority():
    routes = {"R0": RouteRules(Limits(priority=PUNCTUALITY))}
    found = cost(separate_network(routes=2), late_s=600, routes=routes, priority=REGULARITY)
    assert found == pytest.approx(LATENESS_COSTS["punctuality"] / 2)


def test_a_trip_that_promises_only_a_headway_is_never_late():
    assert cost(loop_network(frequencies=True), late_s=900) == 0


def test_holds_and_early_departures_are_charged_only_where_there_is_a_shortest_hold():
    hold_s = np.zeros((4, 10))
    hold_s[0, 5], hold_s[1, 0], hold_s[2, 5] = 40, -60, 0.5
    assert cost(hold_s=hold_s.ravel(), min_hold_s=30.0) == pytest.approx(0.001 * 2 / 4)
    assert cost(hold_s=hold_s.ravel()) == 0
