"""Drivers keep timetabled waits and follow revised holds, alike in the fast simulator and SUMO."""

from dataclasses import replace

import numpy as np
import pytest

from tests.networks import START_S, line_network, with_wait
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch import Decision, Reason, Status
from unbunch.network.model import Operations
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario

CLOCKWORK = Operations(run_cv=0, dispatch_sd_s=0, missed_trip_share=0)
NO_ADVICE = Decision(Status.SKIPPED, Reason.NOT_CONTROL_STOP, "fixed")


@pytest.fixture(params=["fast", "sumo"])
def simulate(request):
    def simulate(network, advise, **conditions):
        scenario = prepare_scenario(replace(network, operations=CLOCKWORK))
        day = draw_day(scenario, 0, Conditions(**conditions))
        if request.param == "sumo":
            from sumo_bridge.episode import run_day

            return run_day(day, advise).trace
        return Simulation(stage_day(set_stage(scenario), day)).run_feed(advise).trace

    return simulate


def hold(event, hold_s):
    names = event.vehicle_id, "R", event.stop_id, event.stop_sequence
    return Decision(
        Status.ADVISED, Reason.POLICY, "fixed", *names, False, hold_s, event.time + hold_s
    )


def test_a_timetabled_wait_is_kept_with_no_advice_and_is_no_hold(simulate):
    network = with_wait(line_network(stops=5, trips=2, riders=5), 2, 200.0)
    trace = simulate(network, lambda events: [NO_ADVICE] * len(events))
    assert trace.arrival_s[2] < START_S + 200
    assert trace.departure_s[[2, 7]] - START_S == pytest.approx([320, 620], abs=1)
    assert np.nansum(trace.hold_s) == 0


@pytest.mark.parametrize(("first_s", "then_s"), [(40, 58), (58, 40), (58, 0)])
def test_a_driver_who_is_holding_follows_a_revision(simulate, first_s, then_s):
    """T0 is held at S1, and T1's first report since then revises that."""
    ready, revised_at = [], []

    def answer(event):
        if (event.trip_id, event.stop_id, event.type) == ("T0", "S1", "ready"):
            ready.append(event)
            return hold(event, first_s)
        if ready and not revised_at and event.trip_id == "T1":
            revised_at.append(event.time)
            return replace(NO_ADVICE, revised=(hold(ready[0], then_s),))
        return NO_ADVICE

    network = line_network(stops=4, trips=2, headway_s=85, riders=2)
    trace = simulate(network, lambda events: list(map(answer, events)), events=("ready",))
    stood_s = revised_at[0] - ready[0].time
    assert 0 < stood_s < 40
    assert trace.hold_s[1] == pytest.approx(max(then_s, stood_s), abs=1)
    left_s = trace.departure_s[1] - ready[0].time % 86400
    assert left_s == pytest.approx(max(then_s, stood_s), abs=1.5)


def test_buses_with_no_radio_run_but_are_neither_heard_nor_held(simulate):
    heard = set()

    def advise(events):
        heard.update(int(event.trip_id[1:]) for event in events)
        return [hold(event, 20.0) for event in events]

    trace = simulate(line_network(stops=4, trips=8, riders=5), advise, reporting=0.5)
    assert 0 < len(heard) < 8
    assert np.isfinite(trace.arrival_s).all()
    assert set(np.flatnonzero(np.nansum(trace.hold_s.reshape(8, 4), axis=1))) == heard
