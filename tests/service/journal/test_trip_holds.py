"""A trip's total of holds, after a restart that rebuilds the fleet."""

import asyncio

import pytest

from service import snapshots
from service.holding import HoldingService
from service.journal import trip_holds
from tests import networks
from tests.reports import STEADY, report
from unbunch.core.network_index import OperatingRules, RouteRules
from unbunch.core.tables import Limits
from unbunch.policies import load_policy

STOPS = 100
LIMITS = Limits(max_trip_hold_s=100.0)
CHANGES = {
    "another trip": ({"trips": 13}, None),
    "later times": ({"start_s": networks.START_S + 120}, None),
    "other control stops": ({}, frozenset(f"S{stop}" for stop in range(10, STOPS - 1))),
}


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("reached", [20, 90])
@pytest.mark.parametrize("change", CHANGES)
def test_a_trip_keeps_what_is_left_of_its_limit(reopen, change, reached, saved):
    def serve(model, timetable, stops):
        network, rules = networks.line_network(STOPS, **timetable), RouteRules(LIMITS, stops)
        limits = OperatingRules({"R": rules}, rules)
        policy = load_policy(model, network)
        return HoldingService(network, policy, "events", journal=reopen(), limits=limits)

    # 40 s at one stop, then 15 s stood and 30 s more at the next, for 85 s in all.
    service = serve(STEADY, {}, None)
    service.handle([report(0, 1), report(0, 2, 40)], None)
    service = serve("schedule:gain=0,slack_s=30", {}, None)
    service.handle([report(0, 2, 55)], None)
    service = serve("none", {}, None)
    for stop in range(3, reached, 4):
        service.handle([report(0, stop, 85)], None)
    if saved:
        asyncio.run(snapshots.save(service.fleet_store))
    (decision,) = serve(STEADY, *CHANGES[change]).handle([report(0, reached, 85)], None)
    assert (decision.hold_s, decision.adjusted_by) == (pytest.approx(15), "max_trip_hold")


@pytest.mark.parametrize(
    ("reports", "held_s"),
    [
        ([(0, "ready"), (10, "departure")], 10),
        ([(0, "ready"), (55, "departure")], 40),
        ([(0, "arrival"), (80, "ready")], 40),
        ([(0, "arrival"), (80, "ready"), (95, "ready"), (110, "departure")], 30),
    ],
)
def test_only_what_a_bus_stood_on_advice_is_restored(start, reopen, reports, held_s):
    service = start(STEADY, network=networks.line_network(), journal=reopen()).service
    service.handle([report(0, 2, *each) for each in reports], None)
    service = start(STEADY, network=networks.line_network(trips=13), journal=reopen()).service
    registry = service.live.state.registry
    first = registry.buses["b0"].current.run.first_visit
    assert registry.fleet.visits.held_s[first + 2] == held_s


def test_the_journal_is_read_no_further_back_than_the_trips_under_way(start):
    service = start(STEADY, network=networks.two_way_network()).service
    for stop in range(10):
        service.handle([report(0, stop)], None)
    for stop in range(3):
        back = {"trip_id": "U0", "stop_id": f"S{10 - stop}"}
        service.handle([report(0, stop, 900, **back)], None)
    read = list(trip_holds.restore_trip_holds(service.live, service.fleet_store.journal, 13))
    assert len(read) < 6
    registry = service.live.state.registry
    first = registry.buses["b0"].current.run.first_visit
    assert sum(registry.fleet.visits.held_s[first : first + 11]) == 120
