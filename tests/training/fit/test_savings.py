from dataclasses import replace

import pytest

from tests.networks import corridor_network, network_of, pattern, trips_of
from training.fit.savings import find_savings, rules_holding_only_at
from training.fit.sections import findings
from unbunch.core.network_index import OperatingRules, RouteRules
from unbunch.core.tables import Limits
from unbunch.network.model import Operations
from unbunch.policies import load_policy
from unbunch.scenarios.scenario import Conditions, prepare_scenario


def test_savings_are_told_apart_by_route_and_a_route_that_gains_nothing_is_named():
    patterns = [pattern(range(30), riders=60.0), pattern(range(30, 40), route=1)]
    trips = trips_of(0, 30) + trips_of(1, 4, "Q", headway_s=3600.0)
    network = network_of(patterns, trips, routes=("Busy", "Hourly"))
    network = replace(network, operations=Operations(dispatch_sd_s=150.0, transfer_share=0.0))
    scenario, policy = prepare_scenario(network), load_policy("welfare", network)
    savings = find_savings(scenario, policy, range(12), Conditions(drained=True))
    busy, hourly = savings.routes
    assert busy.helps
    assert busy.waiting_min > 0 > busy.riding_min
    assert busy.added_trip_s > 0
    assert busy.weighted_min.mean == pytest.approx(savings.weighted_min.mean)
    assert (hourly.weighted_min.mean, hourly.added_trip_s, hourly.held_s) == (0, 0, 0)
    assert savings.stops
    assert max(savings.stops) < 30
    assert findings(network, scenario.rules, savings)[1].endswith(
        "too little to tell, on: Hourly *."
    )


def test_trying_a_few_stops_keeps_the_limits_and_adds_no_control_stop_to_a_route():
    short = Limits(max_stop_hold_s=10.0)
    rules = OperatingRules({"Q": RouteRules(short, frozenset({"S2", "S9"}))})
    tried = rules_holding_only_at(prepare_scenario(corridor_network(), rules), [1, 2])
    assert tried.of("R").control_stops == {"S1", "S2"}
    assert tried.of("Q") == RouteRules(short, frozenset({"S2"}))
