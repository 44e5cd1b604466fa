"""The controller as a whole: batches, the fold, memory, limits and stateless answers."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import bundles, networks
from tests.networks import EIGHT, line_network
from tests.reports import STEADY, report, send, timetable_events
from unbunch import Controller, Reason, Situation, Status, StopEvent
from unbunch.control import retries
from unbunch.control.snapshot import dump_state, restore_state
from unbunch.network.model import Holding

TYPES = ("arrival", "ready", "departure")
NETWORKS = {
    "two-way": networks.two_way_network(trips=6, layover_s=60.0),
    "loop": networks.loop_network(trips=6),
    "frequency": networks.loop_network(trips=6, frequencies=True),
    "corridor": networks.corridor_network(stops=10, trips=5),
    "separate": networks.separate_network(trips=3),
}
BUNCHED = Situation(60, 540, 300, 300, load=10, capacity=70, arrival_rate=0.02, day_fraction=0.3)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_batch_gets_the_answers_that_its_events_would_get_one_by_one(name, tmp_path):
    batched = Controller(NETWORKS[name], bundles.linear_bundle(tmp_path) + ":raw")
    single, events = batched.fresh(), timetable_events(NETWORKS[name], types=TYPES, noise_s=25)
    expected = [single.handle([event])[0] for event in events]
    decisions = batched.handle(events)
    for field in ("hold_s", "forward_headway_s", "backward_headway_s"):
        values = [getattr(decision, field) for decision in decisions]
        assert values == pytest.approx([getattr(d, field) for d in expected], abs=1e-3)
    assert sum(d.hold_s > 0 for d in decisions) > len(events) / 2


def test_independent_routes_share_one_call_of_the_actor(tmp_path, monkeypatch):
    fleet, sizes = Controller(NETWORKS["separate"], bundles.linear_bundle(tmp_path)), []
    propose = fleet.policy.actor.propose
    monkeypatch.setattr(fleet.policy.actor, "propose", lambda o: sizes.append(len(o)) or propose(o))
    fleet.handle(timetable_events(NETWORKS["separate"])[:8])
    assert sizes == [4, 4]


@pytest.fixture(scope="module", params=["two-way", "loop", "frequency", "corridor"])
def template(request):
    return Controller(NETWORKS[request.param], STEADY)


ANY_REPORT = st.tuples(
    st.sampled_from([0, 1, 30, 60, 200, -50, -700, 5000, -5000, 86_400]),
    st.builds(
        StopEvent,
        st.sampled_from(TYPES),
        st.just(0.0),
        st.sampled_from("abc"),
        trip_id=st.sampled_from(["T0", "T1", "T3", "U0", "Q0", "F", "junk", None]),
        route_id=st.sampled_from(["R", "R", None]),
        direction_id=st.sampled_from([None, 0, 1]),
        start_time=st.sampled_from([None, "08:00:00", "8:05:00", "8:02:13", "999:00:00", "noon"]),
        stop_id=st.sampled_from(["S0", "S1", "S5", "S9", "S10", "S14"]),
        stop_sequence=st.sampled_from([None, None, None, 1, 16]),
        load=st.sampled_from([None, 0, 30, 270]),
    ),
)


@given(st.lists(ANY_REPORT, min_size=20, max_size=40))
def test_any_stream_is_answered_alike_in_a_batch_one_by_one_and_from_its_journal(template, steps):
    events, time = [], EIGHT
    for step_s, event in steps:
        time += step_s
        events.append(replace(event, time=time))
    batched, single, recovered = template.fresh(), template.fresh(), template.fresh()
    decisions = batched.handle(events)
    assert decisions == [single.handle([event])[0] for event in events]
    assert all(0 <= d.hold_s <= 60 * (d.status is Status.ADVISED) for d in decisions)
    recovered.policy = SimpleNamespace(joint=False, label="")
    recovered.replay(events, decisions)
    assert recovered.state.registry.fleet == batched.state.registry.fleet


@given(st.lists(ANY_REPORT, min_size=20, max_size=40), st.integers(0, 20))
def test_a_fleet_restored_from_a_snapshot_carries_on_as_the_original_does(template, steps, cut):
    times = EIGHT + np.cumsum([step_s for step_s, _ in steps])
    events = [replace(event, time=time) for (_, event), time in zip(steps, times, strict=True)]
    original, restored = template.fresh(), template.fresh()
    original.handle(events[:cut])
    restore_state(restored.state, dump_state(original.state))
    again = events[cut:] + events[:cut]
    assert restored.handle(again) == original.handle(again)
    assert restored.state.registry.fleet == original.state.registry.fleet
    assert restored.headway_cv() == original.headway_cv()
    assert [restored.advice(bus) for bus in "abc"] == [original.advice(bus) for bus in "abc"]


def test_a_snapshot_keeps_the_census_that_a_batch_actor_reads():
    original = Controller("city", Path(__file__).parents[3] / "benchmarks/h2o/seed-0")
    day = original.network.study.service_date
    start_s = original.network.study.start_s
    events = timetable_events(original.network, day, ("arrival",), 20, until_s=start_s + 900)
    restored, half = original.fresh(), len(events) // 2
    original.handle(events[:half])
    restore_state(restored.state, dump_state(original.state))
    now_s = events[half].time
    assert restored.state.ridership.count(now_s) == original.state.ridership.count(now_s) > (0, 0)
    assert restored.handle(events[half:]) == original.handle(events[half:])


@pytest.mark.parametrize("names", [{}, {"trip_id": None}])
def test_memory_does_not_grow_with_uptime(monkeypatch, names):
    monkeypatch.setattr(retries, "ALWAYS_KEPT", 10)
    network = networks.two_way_network(stops=4, trips=60)
    fleet, day, sizes = Controller(network, "none"), timetable_events(network), []
    board = fleet.state.registry
    for days in range(5):
        fleet.handle(
            replace(e, time=e.time + days * 86_400, vehicle_id=f"{days}{e.vehicle_id}", **names)
            for e in day
        )
        tables = board.fleet.runs, board.fleet.visits, board.buses, fleet.state.answers
        sizes.append([len(table) for table in tables])
    assert sizes[-1] == sizes[1]
    assert sizes[-1][0] < 40  # Of the day's 120 runs.


def test_a_fresh_controller_has_a_fleet_of_its_own():
    fleet = Controller(line_network(), "none")
    send(fleet, report(0, 3))
    assert send(fleet.fresh(), report(1, 3)).forward_headway_s is None
    assert send(fleet, report(1, 3)).forward_headway_s == 300


def test_an_arrival_allows_for_the_dwell():
    arrival = report(0, 0, 100, "arrival", waiting=5)
    assert send(Controller(line_network(), STEADY), arrival).depart_at == EIGHT + 100 + 19 + 40


def test_a_departure_is_advised_for_the_next_control_stop():
    fleet = Controller(line_network(holding=Holding(control_stops=(5,))), STEADY)
    assert send(fleet, report(0, 2)).reason is Reason.NOT_CONTROL_STOP
    decision = send(fleet, report(0, 2, 10, "departure"))
    assert (decision.stop_id, decision.stop_sequence, decision.provisional) == ("S5", 6, True)
    assert decision.depart_at == EIGHT + 310 + 40


def test_an_infrequent_route_is_not_held():
    decision = send(Controller(line_network(headway_s=1800.0), STEADY), report(0, 3))
    assert (decision.reason, decision.hold_s) == (Reason.INFREQUENT, 0)


def test_the_networks_longest_hold_limits_an_actor(tmp_path):
    network = line_network(holding=Holding(max_hold_s=25.0))
    decision = send(Controller(network, bundles.constant_bundle(tmp_path) + ":raw"), report(0, 3))
    assert (decision.reason, decision.proposal_s, decision.hold_s) == (Reason.MAX_HOLD, 40, 25)


def test_the_useful_gap_is_to_any_bus_on_the_corridor():
    fleet, seen = Controller(NETWORKS["corridor"], "none"), {}
    fleet.on_observation = lambda e, observation: seen.update({(e.trip_id, e.stop_id): observation})
    fleet.handle(timetable_events(NETWORKS["corridor"]))
    middle = seen["T2", "S4"]
    assert (middle.forward_headway_s, middle.backward_headway_s) == (300, 300)
    assert (middle.useful_forward_s, middle.useful_backward_s) == pytest.approx((150, 150))


def test_a_late_bus_delays_its_next_trip_as_a_follower():
    fleet = Controller(networks.two_way_network(), "none")
    leader = report(0, 10, 300, trip_id="U0")
    # T1 is due in at 900 and is 400 s late. With a minute's layover, U1 leaves at 1360.
    assert send(fleet, report(1, 3, 400), leader).backward_headway_s == 1360 - 900


@pytest.mark.parametrize("type", TYPES)
def test_headway_cv_is_the_spread_of_recent_headways(type):
    fleet = Controller(line_network(riders=0.0), "none")
    for trip, late_s in enumerate([0, -150, 0]):
        send(fleet, report(trip, 17, late_s, type), report(trip, 18, late_s, type))
    assert fleet.headway_cv() == {"R": pytest.approx(150 / 300, abs=0.01)}


@pytest.mark.parametrize("model", ["welfare", "two-way", "prediction", "daganzo"])
def test_a_bunched_situation_is_held_and_a_gapped_one_is_not(model):
    fleet = Controller(line_network(), model)
    gapped = replace(BUNCHED, forward_headway_s=540, backward_headway_s=60, route_id="junk")
    held, free = fleet.decide([BUNCHED, gapped])
    assert held.hold_s > 10
    assert (free.hold_s, free.route_id, free.depart_at, fleet.now()) == (0, None, None, None)


def test_a_situation_passes_through_calibration_and_the_reserve(tmp_path):
    fleet = Controller(line_network(), bundles.constant_bundle(tmp_path))
    even = replace(BUNCHED, forward_headway_s=290, backward_headway_s=320)
    last = replace(even, backward_headway_s=None)
    assert [(d.calibrated_s, d.hold_s, d.reserve) for d in fleet.decide([even, last])] == [
        (15, 15, False),
        (5, 60, True),
    ]


@pytest.mark.parametrize("broken", [bundles.nan_bundle, bundles.failing_bundle])
def test_the_welfare_rule_answers_where_the_actor_fails(broken, tmp_path):
    situations = [BUNCHED, replace(BUNCHED, forward_headway_s=400)]
    failed, served = Controller(line_network(), broken(tmp_path)).decide(situations)
    welfare, _ = Controller(line_network(), "welfare").decide(situations)
    assert (failed.reason, failed.hold_s) == (Reason.FALLBACK, welfare.hold_s)
    assert "actor" in failed.detail
    assert served.reason is Reason.POLICY


def test_importing_the_package_loads_no_library():
    check = "import sys, unbunch; assert not {'numpy', 'pydantic', 'polars'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_an_impossible_load_in_a_situation_is_taken_as_a_typical_one():
    situations = [replace(BUNCHED, load=load, arrival_rate=0.002) for load in (270, -4, 24.5, 0)]
    *unknown, typical, empty = Controller(line_network(), "welfare").decide(situations)
    assert unknown == [typical, typical]
    assert typical.hold_s < empty.hold_s
