"""What a dispatcher's commands do to the fleet. The model always asks for 40 s."""

from dataclasses import replace
from datetime import timedelta

import pytest

from tests import networks
from tests.networks import DAY, EIGHT
from tests.reports import STEADY, report, send
from unbunch import Command, CommandError, Controller, Situation


@pytest.fixture
def fleet():
    return Controller(networks.corridor_network(), STEADY)


def test_a_paused_route_is_tracked_but_not_held(fleet):
    fleet.command(Command("pause", "R"))
    paused = send(fleet, report(0, 1))
    assert (paused.status, paused.reason, paused.hold_s) == ("skipped", "paused", 0)
    assert paused.depart_at is None
    assert send(fleet, report(9, 1, -2550, trip_id="Q0")).hold_s == 40
    fleet.command(Command("resume", "R"))
    behind = send(fleet, report(1, 1))
    assert (behind.hold_s, behind.forward_headway_s) == (40, 300)


def test_a_pause_withdraws_advice_that_was_given(fleet):
    send(fleet, report(0, 1))
    assert fleet.advice("b0").depart_at == EIGHT + 100
    fleet.command(Command("pause"))
    assert (fleet.advice("b0").reason, fleet.advice("b0").depart_at) == ("paused", None)
    (stateless,) = fleet.decide([Situation(60, 540, 300, 300, 10, 70, 0.02, 0.3)])
    assert (stateless.reason, stateless.hold_s) == ("paused", 0)


def test_one_route_cannot_be_resumed_while_all_are_paused(fleet):
    fleet.command(Command("pause", "R"))
    fleet.command(Command("pause"))
    with pytest.raises(CommandError, match="every route") as refusal:
        fleet.command(Command("resume", "R"))
    assert refusal.value.conflict
    fleet.command(Command("resume"))
    assert fleet.state.commands.standing() == []


@pytest.mark.parametrize("by_flag", [True, False])
def test_shadow_mode_records_advice_and_expects_no_bus_to_follow_it(by_flag):
    fleet = Controller(networks.line_network(), STEADY, shadow=by_flag)
    if not by_flag:
        fleet.command(Command("start_shadow", "R"))
    told = send(fleet, report(0, 1))
    assert (told.status, told.reason, told.hold_s, told.depart_at) == ("skipped", "shadow", 0, None)
    assert (told.shadow_hold_s, told.shadow_reason) == (40, "policy")
    assert send(fleet, report(1, 1)).forward_headway_s == 300


@pytest.mark.parametrize("before_it_is_listed", [True, False])
def test_nobody_holds_for_a_cancelled_trip(fleet, before_it_is_listed):
    if not before_it_is_listed:
        send(fleet, report(0, 0))
    fleet.command(Command("cancel_trip", trip_id="T1", service_date=DAY))
    assert send(fleet, report(0, 1)).backward_headway_s == pytest.approx(600, abs=10)
    assert send(fleet, report(1, 0, -200)).reason == "trip_cancelled"
    fleet.command(Command("reinstate_trip", trip_id="T1"))
    assert send(fleet, report(0, 2)).backward_headway_s == pytest.approx(300, abs=10)
    assert send(fleet, report(1, 0)).status == "advised"


def test_a_bus_that_names_no_trip_is_not_taken_for_a_cancelled_one(fleet):
    fleet.command(Command("cancel_trip", trip_id="T1", service_date=DAY))
    assert send(fleet, report(1, 1, trip_id=None, route_id="R")).status == "advised"


def test_a_cancellation_is_for_one_day_and_is_then_forgotten():
    now_s = EIGHT
    fleet = Controller(networks.line_network(), STEADY, clock=lambda: now_s)
    assert fleet.command(Command("cancel_trip", trip_id="T1")).service_date == DAY
    now_s = EIGHT + 86_400 + 360
    assert send(fleet, report(1, 1, 86_400)).status == "advised"
    now_s += 4 * 86_400
    send(fleet, report(1, 1, 5 * 86_400))
    assert fleet.state.commands.standing() == []


def test_a_trip_that_ended_hours_ago_is_cancelled_for_tomorrow():
    fleet = Controller(networks.line_network(), STEADY, clock=lambda: EIGHT + 4 * 3600)
    assert fleet.command(Command("cancel_trip", trip_id="T0")).service_date == DAY + timedelta(1)


def test_one_run_of_a_frequency_trip_is_cancelled():
    fleet = Controller(networks.loop_network(frequencies=True), STEADY)
    cancel = Command("cancel_trip", trip_id="F", service_date=DAY)
    for start_time, cause in (None, "give a start_time"), ("15:00:00", "no run"):
        with pytest.raises(CommandError, match=cause):
            fleet.command(replace(cancel, start_time=start_time))
    assert fleet.command(replace(cancel, start_time="8:05:00")).start_time == "08:05:00"
    assert send(fleet, report(0, 1, trip_id="F", start_time="08:00:00")).status == "advised"
    assert send(fleet, report(1, 1, trip_id="F", start_time="08:05:00")).reason == "trip_cancelled"


def test_a_vehicle_that_is_out_is_nobodys_follower_until_it_is_back(fleet):
    send(fleet, report(0, 5), report(1, 0))
    fleet.command(Command("remove_vehicle", vehicle_id="b1"))
    assert fleet.advice("b1").reason == "vehicle_out"
    assert send(fleet, report(1, 1)).reason == "vehicle_out"
    assert send(fleet, report(0, 6)).backward_headway_s == pytest.approx(600, abs=20)
    fleet.command(Command("return_vehicle", vehicle_id="b1"))
    assert send(fleet, report(0, 7)).backward_headway_s == pytest.approx(300, abs=20)


@pytest.mark.parametrize(("left_s", "followed"), [(19, False), (20, True), (45, True)])
def test_a_departure_tells_whether_the_hold_was_followed(fleet, left_s, followed):
    assert send(fleet, report(0, 1), report(0, 1, left_s, "departure")).followed is followed
    assert send(fleet, report(0, 2, 60, "departure")).followed is None


@pytest.mark.parametrize(
    ("command", "field"),
    [
        (Command("pause", "X"), "route_id"),
        (Command("start_shadow", vehicle_id="b0"), "vehicle_id"),
        (Command("remove_vehicle"), "vehicle_id"),
        (Command("cancel_trip", trip_id="junk"), "trip_id"),
        (Command("cancel_trip", trip_id="T0"), "service_date"),
    ],
)
def test_a_bad_command_names_its_field_and_changes_nothing(fleet, command, field):
    with pytest.raises(CommandError) as refusal:
        fleet.command(command)
    assert refusal.value.field == field
    assert fleet.state.commands.standing() == []
