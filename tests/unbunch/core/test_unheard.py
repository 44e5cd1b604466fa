"""What is made of trips that do not report. The bus is T20, on time at S15, 6,900 s after 08:00."""

import pytest

from tests import networks
from tests.networks import EIGHT, START_S
from tests.reports import STEADY, drive, report, send, timetable_events
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch import Command, Controller
from unbunch.network.model import Operations
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario

LINE = networks.line_network(trips=40)
ALL, EVEN = set(range(40)), set(range(0, 40, 2))
BY_GAPS = "daganzo:gain=0,slack_s=40"
"""Asks for 40 s wherever there is a leader."""
BRANCHES = networks.network_of(
    [networks.pattern(range(20)), networks.pattern([*range(10), *range(20, 30)])],
    networks.trips_of(0, 20, "T", START_S, 600) + networks.trips_of(1, 20, "B", START_S + 300, 600),
)


def advised(trips, model="two-way", lost=lambda event: False, cancel=None, limits=None):
    """Until now, `trips` have run on time, and unheld."""
    fleet, own = Controller(LINE, model, limits=limits), report(20, 15)
    fleet.command(Command("pause"))
    past = [report(trip, at, type="departure") for trip in trips for at in range(19)]
    heard = [event for event in past if event.time < own.time and not lost(event)]
    fleet.handle(sorted(heard, key=lambda event: event.time))
    if cancel:
        fleet.command(Command("cancel_trip", trip_id=cancel))
    fleet.command(Command("resume"))
    return send(fleet, own)


def behind(decision):
    return pytest.approx(decision.backward_headway_s), decision.follower_assumed


def test_where_the_rest_report_a_missing_follower_is_a_gap_to_split():
    told = advised(ALL - {21})
    assert behind(told) == (600, False)
    assert (told.hold_s, told.adjusted_by) == (pytest.approx(0.4 * 300 / 2 - 10), None)


def test_where_the_rest_report_a_missing_leader_is_a_gap_too():
    told = advised(ALL - {19})
    assert (told.forward_headway_s, told.leader_assumed) == (600, False)


def test_where_half_report_both_neighbours_keep_their_places():
    told = advised(EVEN)
    assert (told.forward_headway_s, told.leader_assumed) == (300, True)
    assert (behind(told), told.hold_s) == ((300, True), 0)


def test_a_lone_bus_has_assumed_neighbours_and_no_measured_gap_ahead():
    told = advised({20})
    assert (told.forward_headway_s, told.leader_assumed) == (None, True)
    assert (behind(told), told.hold_s) == ((300, True), 0)


def test_in_between_the_gap_and_the_hold_are_weighed_by_the_chance_that_the_trip_runs():
    # 8 other trips were heard and 1 was not. 1.5 / 10 is a quarter of the way from 0.1 to 0.3.
    told = advised(ALL - {14, 21})
    assert behind(told) == (300 + 0.75 * 300, True)
    assert told.hold_s == pytest.approx((0.4 * 225 / 2 - 10) * (1 - 0.25 / 2))
    assert (told.reason, told.adjusted_by) == ("unheard_buses", "unheard_buses")


@pytest.mark.parametrize(("model", "hold_s"), [(BY_GAPS, 40 * 0.2 / 2), (STEADY, 40)])
def test_blindness_shortens_only_holds_that_go_by_gaps(model, hold_s):
    assert advised(EVEN, model).hold_s == pytest.approx(hold_s)


@pytest.mark.parametrize("from_s", [0, 3000], ids=["start", "outage"])
def test_a_trip_is_not_taken_for_missing_just_after_a_silence_of_the_whole_feed(from_s):
    told = advised(ALL - {21}, lost=lambda event: from_s <= event.time - EIGHT < 6780)
    assert (behind(told), told.hold_s) == ((300, True), 0)


@pytest.mark.parametrize("trips", [ALL, EVEN | {21}])
def test_a_bus_that_falls_silent_is_taken_to_drive_on(trips):
    told = advised(trips, lost=lambda event: event.trip_id == "T21" and event.stop_id != "S0")
    assert behind(told) == (300, True)


def test_a_cancelled_trip_is_absent_however_few_report():
    assert behind(advised(EVEN, cancel="T21")) == (600, False)
    told = advised(EVEN, cancel="T19")
    assert (told.forward_headway_s, told.leader_assumed) == (600, False)


def test_behind_a_cancelled_trip_the_next_unheard_one_is_assumed():
    assert behind(advised({20}, cancel="T21")) == (600, True)


@pytest.mark.parametrize(("weight", "gap_s"), [("false", 600), ("0", 600), ("0.5", 450)])
def test_the_limits_file_weakens_the_assumption(tmp_path, weight, gap_s):
    (path := tmp_path / "limits.toml").write_text(f"[defaults]\nunheard_weight = {weight}")
    assert behind(advised(EVEN, limits=path)) == (gap_s, gap_s < 600)


def test_as_published_an_unheard_trip_is_absent():
    told = advised(EVEN | {19}, limits="published")
    assert (behind(told), told.hold_s) == ((600, False), pytest.approx(50))


@pytest.mark.parametrize("model", ["general", "welfare", "two-way", "prediction"])
@pytest.mark.parametrize(
    "network",
    [
        LINE,
        BRANCHES,
        networks.corridor_network(trips=40),
        networks.loop_network(trips=40),
        networks.loop_network(trips=40, frequencies=True),
    ],
    ids=["line", "branches", "corridor", "loop", "frequency"],
)
def test_a_lone_punctual_bus_is_held_under_half_a_headway_in_all(network, model):
    visits = timetable_events(network, from_s=START_S + 6000, until_s=START_S + 6001)
    holds_s = [told.hold_s for _, told in drive(Controller(network, model), visits)]
    assert len(holds_s) >= 15
    assert sum(holds_s) < 150


def test_the_reporting_share_counts_the_last_hours_trips_but_not_cancelled_ones():
    fleet = Controller(LINE, "none")
    fleet.handle([report(trip, 0) for trip in range(0, 21, 2)] + [report(20, 1), report(18, 11)])
    # T9 to T19 were due 5 to 60 minutes ago.
    assert fleet.reporting_share() == {"R": pytest.approx(5 / 11)}
    fleet.command(Command("cancel_trip", trip_id="T19"))
    assert fleet.reporting_share() == {"R": 0.5}


def test_buses_that_fall_laps_behind_a_loops_frequencies_are_not_taken_for_silent():
    # Holds of 40 s make a lap of 15 minutes take about 25, so buses soon begin theirs a lap late.
    punctual = Operations(dispatch_sd_s=0.0, missed_trip_share=0.0)
    loop = networks.loop_network(trips=18, frequencies=True, operations=punctual)
    stage = set_stage(prepare_scenario(loop))
    day = draw_day(stage.scenario, 1, Conditions(demand=0.1))
    controller, seen = Controller(loop, BY_GAPS), []
    controller.on_observation = lambda _, observation: seen.append(observation)
    Simulation(stage_day(stage, day)).run_feed(controller.handle)
    assert seen[-1].now_s - seen[0].now_s > 18 * 300 + 2 * 900
    assert not any(one.leader_assumed or one.follower_assumed or one.trust < 1 for one in seen)
