"""Breaks and terminal dispatch under the street rules, alike in the fast simulator and SUMO.

Three buses go out to S3 in 3 minutes, and come back as U0, U1 and U2.
"""

from dataclasses import replace

import numpy as np
import pytest

from tests.networks import two_way_network, with_timepoints
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch import Controller, Decision, Reason, Status
from unbunch.client import ServiceClient
from unbunch.dispatch.limits_file import STREET
from unbunch.launch import running_service
from unbunch.network.model import Operations
from unbunch.network.store import save_network
from unbunch.results.measures import measure
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario

CLOCKWORK = Operations(run_cv=0, dispatch_sd_s=0, missed_trip_share=0)
NO_ADVICE = Decision(Status.SKIPPED, Reason.LAST_STOP, "fixed")


def day_of(layover_s, **conditions):
    network = two_way_network(4, 3, layover_s, operations=CLOCKWORK)
    scenario = prepare_scenario(with_timepoints(network, 0, 3), STREET)
    return draw_day(scenario, 0, Conditions(demand=0.1, **conditions))


def return_trips(day):
    """Their first visits, and the last visits of the trips before them."""
    timetable = day.scenario.timetable
    runs = np.flatnonzero(timetable.pattern == 1)
    return timetable.first_visit[runs], timetable.first_visit[timetable.previous[runs] + 1] - 1


@pytest.fixture(params=["fast", "sumo"])
def simulate(request):
    def simulate(day, advise):
        if request.param == "sumo":
            from sumo_bridge.episode import run_day

            return run_day(day, advise).trace
        simulation = Simulation(stage_day(set_stage(day.scenario), day))
        return simulation.run_feed(advise or (lambda events: [NO_ADVICE] * len(events))).trace

    return simulate


def moves_u1(day, change_s):
    """Tells b1, as it reaches S2, to leave the terminal this much after its time."""
    timetable = day.scenario.timetable
    depart_at = timetable.day_start_s + timetable.departure_s[return_trips(day)[0][1]] + change_s

    def answer(event):
        if (event.trip_id, event.stop_id) != ("T1", "S2"):
            return NO_ADVICE
        names = event.vehicle_id, "R", "S3", 1
        decision = Decision(Status.ADVISED, Reason.POLICY, "", *names, True, max(change_s, 0))
        cause = "early_departure" if change_s < 0 else "layover"
        return replace(decision, depart_at=depart_at, adjusted_by=cause, next_trip_id="U1")

    return lambda events: list(map(answer, events))


def test_unadvised_drivers_take_their_break_and_it_is_no_hold(simulate):
    trace = simulate(day := day_of(layover_s=60), None)
    first, last = return_trips(day)
    assert trace.departure_s[first] - trace.arrival_s[last] == pytest.approx([190] * 3, abs=10)
    assert measure(day.scenario, trace).holds_per_trip == 0


@pytest.mark.parametrize("change_s", [200, -100])
def test_a_changed_departure_is_followed_and_counted(simulate, change_s):
    day = day_of(layover_s=400)
    first, _ = return_trips(day)
    usual, changed = simulate(day, None), simulate(day, moves_u1(day, change_s))
    late_s = changed.departure_s[first] - day.scenario.timetable.departure_s[first]
    assert late_s[1] == pytest.approx(change_s, abs=1 if change_s > 0 else 15)
    assert changed.departure_s[first[0]] == usual.departure_s[first[0]]
    assert measure(day.scenario, changed).holds_per_trip == pytest.approx(1 / 6)


def test_a_driver_who_does_not_comply_leaves_as_usual(simulate):
    day = day_of(layover_s=400, compliance=0.0)
    ignored = simulate(day, moves_u1(day, -100))
    np.testing.assert_array_equal(ignored.departure_s, simulate(day, None).departure_s)


def test_no_instruction_cuts_a_simulated_break(simulate):
    day = day_of(layover_s=220)
    trace, (first, last) = simulate(day, moves_u1(day, -120)), return_trips(day)
    assert trace.departure_s[first[1]] - trace.arrival_s[last[1]] >= 180


def test_a_trip_that_is_drawn_to_start_early_does_so(simulate):
    day = day_of(layover_s=400)
    early = replace(day.disturbances, dispatch_s=np.full(6, -90.0))
    trace, (first, _) = simulate(replace(day, disturbances=early), None), return_trips(day)
    late_s = trace.departure_s[first] - day.scenario.timetable.departure_s[first]
    assert late_s == pytest.approx([-83] * 3, abs=8)
    assert np.nansum(np.abs(trace.hold_s)) == 0


def test_sumos_buses_leave_when_advised_in_process_and_through_a_service(tmp_path):
    from sumo_bridge.episode import run_day

    operations = replace(CLOCKWORK, run_cv=0.3)
    network = with_timepoints(two_way_network(7, 10, 420, operations=operations), 0, 3, 6)
    uneven = tuple(trip for trip in network.trips if trip.id[1:] not in "26")
    network, model = replace(network, trips=uneven), "welfare:gain=1,load_weight=0"
    day = draw_day(prepare_scenario(network, STREET), 1, Conditions())
    controller, latest = Controller(network, model, limits="street"), {}

    def advise(events):
        decisions = controller.handle(events)
        for one in (each for d in decisions for each in (d, *(d.revised or ()))):
            if one.status is Status.ADVISED:
                latest[one.next_trip_id or one.reported.trip_id, one.stop_sequence] = one
        return decisions

    trace, timetable = run_day(day, advise).trace, day.scenario.timetable
    run_of = {network.trips[trip].id: run for run, trip in enumerate(timetable.trip)}
    errors_s = {True: [], False: []}
    for (trip_id, sequence), one in latest.items():
        early = one.adjusted_by == "early_departure"
        if (early or one.hold_s > 0) and not one.provisional:
            left_s = trace.departure_s[timetable.first_visit[run_of[trip_id]] + sequence - 1]
            errors_s[early].append(abs(timetable.day_start_s + left_s - one.depart_at))
    assert len(errors_s[True]) >= 2
    assert len(errors_s[False]) >= 5
    assert max(errors_s[False]) <= 1
    assert max(errors_s[True]) <= 5  # A bus that is not held still waits for a last rider.

    save_network(network, path := tmp_path / "network.json")
    with running_service(path, model, limits="street") as url, ServiceClient(url) as client:
        served = run_day(day, client.handle).trace
    np.testing.assert_array_equal(served.departure_s, trace.departure_s)
