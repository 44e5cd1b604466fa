"""A drawn day in real SUMO."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.sumo_crosscheck import HoldLog, tripinfo_total_s
from sumo_bridge.building.roads import street
from sumo_bridge.driving.session import Launch
from sumo_bridge.episode import run_day
from tests.networks import (
    START_S,
    corridor_network,
    hub_network,
    line_network,
    loop_network,
    network_of,
    pattern,
    trips_of,
    two_way_network,
)
from unbunch import Controller, Decision, Reason, ServiceError, Status, import_gtfs
from unbunch.network.model import Operations, Route, Study, Transfer
from unbunch.results.measures import measure
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario

LINE = line_network(stops=8, trips=6, operations=Operations(missed_trip_share=0.0))


def day_of(network, **conditions):
    return draw_day(prepare_scenario(network), TUNING_SEEDS, Conditions(**conditions))


def always_hold(hold_s, heard=None):
    def advise(events):
        if heard is not None:
            heard.append(list(events))
        return [
            Decision(
                Status.ADVISED,
                Reason.POLICY,
                "fixed",
                stop_id=event.stop_id,
                stop_sequence=event.stop_sequence,
                hold_s=hold_s,
                depart_at=event.time + hold_s,
            )
            for event in events
        ]

    return advise


@pytest.mark.parametrize("position", [0, 2])
def test_riders_off_a_late_feeder_catch_the_last_bus_only_with_advice(position):
    steady = Operations(run_cv=0.0, dispatch_sd_s=0.0, missed_trip_share=0.0, transfer_share=0.0)
    network = hub_network(trips=1, position=position, riders=50.0, operations=steady)
    day = day_of(network)
    late = replace(day.disturbances, dispatch_s=np.array([200.0, 0.0]))
    day, changing = replace(day, disturbances=late), len(day.riders.origin) - day.riders.count
    unadvised, advised = (
        measure(day.scenario, run_day(day, advise).trace)
        for advise in (None, Controller(network, "none").handle)
    )
    assert (unadvised.missed_connections, advised.missed_connections) == (1, 0)
    assert (unadvised.unfinished, advised.unfinished) == (changing, 0)
    assert changing > 0


def test_holds_and_ledger_agree_with_sumos_own_files(tmp_path):
    """Q starts a walk away from R's middle, and the day ends with riders still under way."""
    network = network_of(
        [pattern(range(12), riders=60), pattern(range(12, 22), route=1, riders=60)],
        trips_of(0, 12) + trips_of(1, 12, "Q"),
        routes=("R", "Q"),
        transfers=(Transfer(6, 12, 45.0),),
        operations=Operations(transfer_share=1.0),
        study=Study(LINE.calendars[0].start, START_S - 300, 3600.0),
    )
    day, log = day_of(network), HoldLog(Controller(network, "daganzo:slack_s=20").handle)
    stops, trips = tmp_path / "stops.xml", tmp_path / "trips.xml"
    options = [f"--stop-output={stops}", f"--tripinfo-output={trips}"]
    ran = run_day(day, log, launch=Launch([*options, "--tripinfo-output.write-unfinished"]))

    errors_s = log.errors_s(day.scenario, [street(n) for n in range(22)], stops)
    assert len(errors_s) > 100
    assert np.mean(errors_s <= 1) >= 0.99
    ledger, end_s = ran.trace.ledger, day.scenario.end_s + 1
    assert np.isfinite(ledger.alight_s[~ledger.first]).any()
    assert ledger.finished(end_s) < ledger.started(end_s)
    assert ledger.waiting_s(end_s) + ledger.riding_s(end_s) == tripinfo_total_s(trips, end_s)
    assert ran.teleports == 0


def test_a_seed_gives_the_same_day_again_even_with_cars():
    first, second = (run_day(day_of(LINE), None, cars=80).trace for _ in range(2))
    np.testing.assert_array_equal(first.departure_s, second.departure_s)
    np.testing.assert_array_equal(first.ledger.board_s, second.ledger.board_s)
    assert not np.array_equal(first.arrival_s, run_day(day_of(LINE), None).trace.arrival_s)


def test_mean_run_time_is_the_drawn_one_plus_the_doors():
    day = day_of(corridor_network())
    trace = run_day(day, None).trace
    extra_s = trace.arrival_s[1:] - trace.departure_s[:-1] - day.disturbances.run_s[1:]
    assert np.nanmean(extra_s) == pytest.approx(4.0, abs=1.5)


def test_each_instant_is_one_batch_and_each_visit_has_its_three_events():
    heard = []
    run_day(day_of(LINE), always_hold(0.0, heard))
    times = [{event.time for event in batch} for batch in heard]
    assert all(len(instant) == 1 for instant in times)
    assert np.all(np.diff([min(instant) for instant in times]) >= 1)
    first_trip = [e.type for batch in heard for e in batch if e.trip_id == "T0"]
    assert first_trip == ["arrival", "ready", "departure"] * 7 + ["arrival"]


@pytest.mark.parametrize(
    ("advised_s", "conditions", "held_s"),
    [
        (20.0, {}, 20),
        (500.0, {}, 60),
        (20.0, {"compliance": 0.0}, 0),
        (20.0, {"event_loss": 1.0}, 0),
        (20.0, {"event_delay_s": 1.0, "events": ("ready",)}, 0),
    ],
)
def test_a_driver_follows_advice_that_reaches_them(advised_s, conditions, held_s):
    trace = run_day(day_of(LINE, **conditions), always_hold(advised_s)).trace
    assert trace.hold_s[~np.isnan(trace.departure_s)].tolist() == [held_s] * 42


def test_provisional_advice_is_followed_at_the_next_stop():
    advise = Controller(LINE, "daganzo:slack_s=40").handle
    hold_s = run_day(day_of(LINE, events=("departure",)), advise).trace.hold_s.reshape(6, 8)
    assert not hold_s[:, 0].any()
    assert np.mean(hold_s[1:, 1:-1] > 0) > 0.5


def test_a_late_bus_rests_before_its_next_trip():
    operations = Operations(missed_trip_share=0.0, min_layover_s=400.0, dispatch_sd_s=0.0)
    day = day_of(two_way_network(stops=5, trips=3, layover_s=150.0, operations=operations))
    timetable, trace = day.scenario.timetable, run_day(day, None).trace
    out = np.flatnonzero(timetable.next >= 0)
    back = timetable.first_visit[timetable.next[out]]
    rest_s = trace.arrival_s[back] - trace.arrival_s[timetable.first_visit[out + 1] - 1]
    assert rest_s.tolist() == pytest.approx([400] * 3, abs=2)


def test_a_missed_trip_never_comes():
    day = day_of(replace(LINE, operations=Operations(missed_trip_share=1.0)))
    came = ~np.isnan(run_day(day, None).trace.arrival_s.reshape(6, 8))
    assert came.all(axis=1).tolist() == came.any(axis=1).tolist() == [False] * 5 + [True]


@pytest.mark.parametrize("frequencies", [False, True])
def test_on_a_loop_riders_stay_aboard_and_no_lap_starts_early(frequencies):
    operations = Operations(missed_trip_share=0.0)
    day, heard = day_of(loop_network(frequencies=frequencies, operations=operations)), []
    trace, timetable = run_day(day, always_hold(0.0, heard)).trace, day.scenario.timetable
    wraps = (day.riders.destination < day.riders.origin) & (day.riders.destination > 0)
    assert np.isfinite(trace.ledger.alight_s[wraps]).sum() == wraps.sum() > 20
    assert np.all(trace.departure_s[timetable.first_visit[:-1]] >= timetable.start_s)
    # Only the three buses' last laps end with an arrival.
    assert sum(event.stop_sequence == 16 for batch in heard for event in batch) == 3


def test_a_full_bus_leaves_riders_behind():
    network = replace(LINE, routes=(Route("R", "R", capacity=5),))
    day = day_of(network)
    trace = run_day(day, None).trace
    assert np.nanmax(trace.load) == 5
    assert measure(day.scenario, trace).unfinished > 0


def test_a_failing_service_is_given_up_and_buses_go_unheld():
    calls = []

    def down(events):
        calls.append(events)
        raise ServiceError("timed out")

    ran = run_day(day_of(LINE), down)
    assert (len(calls), ran.unanswered, ran.failure) == (3, 6 * (3 * 7 + 1), "timed out")
    assert np.nanmax(ran.trace.hold_s) == 0


def test_a_controller_with_other_trips_counts_as_unanswered():
    other = replace(LINE, trips=tuple(trips_of(0, 6, "X")))
    ran = run_day(day_of(LINE), Controller(other, "welfare").handle)
    assert ran.unanswered == 6 * (3 * 7 + 1)
    assert "another network" in ran.failure


@pytest.mark.parametrize("feed", ["cta-route20", "bullrunner"])
def test_a_real_feed_builds_and_runs(shared_data, feed):
    network = import_gtfs(shared_data / feed / "gtfs.zip")
    whole = prepare_scenario(network).timetable
    study = Study(whole.day, float(whole.start_s[0]), 3600.0)
    day = day_of(replace(network, study=study))
    ran = run_day(day, None)
    assert ran.teleports == 0
    assert measure(day.scenario, ran.trace).completion > 0.3
