"""Which run an event is about: loops, frequency trips, wrong log-ons and unusable names."""

from copy import deepcopy
from dataclasses import replace

import pytest

from tests import networks
from tests.networks import EIGHT, line_network, loop_network
from tests.reports import STEADY, report, send, timetable_events
from unbunch import Controller, Reason, Status
from unbunch.control import state


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"trip_id": "junk"}, Reason.UNKNOWN_TRIP),
        ({"trip_id": None}, Reason.UNKNOWN_TRIP),
        ({"trip_id": None, "route_id": "Z"}, Reason.UNKNOWN_ROUTE),
        ({"trip_id": None, "route_id": "R", "direction_id": 1}, Reason.UNKNOWN_STOP),
        ({"stop_id": "S99"}, Reason.UNKNOWN_STOP),
        ({"stop_id": None}, Reason.UNKNOWN_STOP),
        ({"stop_id": None, "stop_sequence": 21}, Reason.UNKNOWN_STOP),
        ({"stop_sequence": 9}, Reason.UNKNOWN_STOP),
        ({"time": EIGHT + 9000}, Reason.TIME_FAR_FROM_CLOCK),
        ({"time": EIGHT - 9000}, Reason.TIME_FAR_FROM_CLOCK),
    ],
)
def test_a_rejected_event_leaves_the_fleet_untouched(changes, reason):
    fleet = Controller(line_network(), STEADY)
    send(fleet, report(0, 6), report(1, 1))
    before = deepcopy(fleet.state.registry.fleet)
    decision = send(fleet, report(2, 1, -290, **changes))
    assert (decision.status, decision.reason, decision.hold_s) == (Status.REJECTED, reason, 0)
    assert decision.detail
    assert decision.route_id in (None, "R")
    assert (fleet.state.registry.fleet, fleet.buses_tracked()) == (before, 2)


@pytest.mark.parametrize("left_out", [(), ("start_time",), ("start_time", "stop_sequence")])
@pytest.mark.parametrize("frequencies", [False, True])
def test_buses_round_a_loop_keep_even_headways(frequencies, left_out):
    network = loop_network(frequencies=frequencies)
    events = timetable_events(network, types=["ready", "departure"])
    events = [replace(e, **dict.fromkeys(left_out)) for e in events if e.time < EIGHT + 2400]
    decisions = Controller(network, "none").handle(events)
    ready = [d for e, d in zip(events, decisions, strict=True) if e.type == "ready"][-40:]
    assert [d.forward_headway_s for d in ready] == pytest.approx([300] * 40, abs=2)
    assert [d.backward_headway_s for d in ready] == pytest.approx([300] * 40, abs=6)


def test_runs_of_a_frequency_trip_may_start_when_they_like():
    fleet = Controller(loop_network(frequencies=True), "none")
    first = report(0, 3, 70, trip_id="F", start_time="8:01:10")
    second = report(1, 3, -100, trip_id="F", start_time="8:03:20")
    assert send(fleet, first, second).forward_headway_s == 130


def test_a_last_stop_that_runs_straight_on_is_advised_as_the_next_trips_first():
    fleet = Controller(loop_network(), STEADY)
    end = report(0, 15, 100, stop_id="S0", stop_sequence=16)
    decision = send(fleet, report(0, 14, 100), end)
    assert (decision.stop_sequence, decision.depart_at) == (1, EIGHT + 1040)
    same_visit = [replace(end, time=end.time + 30), report(3, 0, 150, vehicle_id="b0")]
    assert [d.hold_s for d in fleet.handle(same_visit)] == [30, 10]


def test_riders_stay_aboard_round_a_loop():
    fleet, seen = Controller(loop_network(), "none"), []
    fleet.on_observation = lambda _, observation: seen.append(observation.load)
    send(fleet, report(0, 14, load=60), report(3, 0, vehicle_id="b0"))
    assert 40 < seen[-1] < 62


def test_two_buses_on_one_trip_are_two_buses():
    fleet = Controller(line_network(), "none")
    twin = [report(0, position, 100, vehicle_id="twin") for position in (3, 4)]
    decisions = fleet.handle([report(0, 3), report(0, 4), twin[0], report(0, 5), twin[1]])
    assert {decision.status for decision in decisions} == {Status.ADVISED}
    assert decisions[-1].forward_headway_s == 100


def test_a_bus_that_puts_right_its_log_on_is_not_its_own_leader():
    fleet = Controller(line_network(), "none")
    send(fleet, report(0, 2), report(0, 6), report(1, 3, trip_id="T2"), report(1, 4, trip_id="T2"))
    decision = send(fleet, report(1, 4, 5))
    assert (decision.forward_headway_s, decision.backward_headway_s) == (305, 295)
    assert send(fleet, report(2, 0)).status is Status.ADVISED


def test_a_bus_goes_back_to_its_trip_after_a_stray_report():
    fleet = Controller(line_network(), "none")
    send(fleet, report(0, 2), report(0, 6), report(1, 3), report(1, 4, trip_id="T5"))
    decision = send(fleet, report(1, 5))
    assert (decision.status, decision.forward_headway_s) == (Status.ADVISED, 300)


def test_a_new_log_on_does_not_renew_the_hold():
    fleet = Controller(line_network(), STEADY)
    assert send(fleet, report(1, 4, trip_id="T2"), report(1, 4, 45)).hold_s == 15


def test_a_bus_past_the_limit_is_refused_and_the_others_are_served(monkeypatch):
    monkeypatch.setattr(state, "MAX_VEHICLES", 2)
    events = [report(0, 10), report(1, 5), report(2, 0), report(0, 11)]
    reasons = [d.reason for d in Controller(line_network(), "none").handle(events)]
    assert reasons == [Reason.POLICY, Reason.POLICY, Reason.FLEET_FULL, Reason.POLICY]


def test_an_added_bus_that_arrives_at_the_terminal_does_not_take_the_next_trip():
    fleet = Controller(networks.line_network(), "none")
    added = report(0, 0, 70, "arrival", vehicle_id="spare", trip_id="X", route_id="R")
    ready = report(0, 0, 80, "ready", vehicle_id="spare", trip_id="X", route_id="R")
    told = send(fleet, report(0, 0, type="departure"), added, ready)
    assert abs(told.backward_headway_s - 220) < 15


def test_late_buses_that_give_a_route_and_start_time_keep_their_own_trips():
    """Each is nearer in time to the trip behind it."""
    fleet = Controller(networks.line_network(), STEADY)
    for trip in (0, 1):
        name = {"trip_id": None, "route_id": "R", "start_time": f"08:0{5 * trip}:00"}
        assert send(fleet, report(trip, 1, 200, **name)).reported.trip_id == f"T{trip}"
