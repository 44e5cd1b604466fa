"""What the commands of a disrupted day do to advice and the forecast. The model asks for 40 s."""

from dataclasses import replace

import pytest

from tests import networks
from tests.networks import DAY, EIGHT
from tests.reports import STEADY, report, send
from unbunch import Command, CommandError, Controller, Situation, StopEvent
from unbunch.control import keeping
from unbunch.network.model import Holding

BACK_S = 900
"""From the start of Tn to that of Un."""


def left(trip, position, late_s=0.0, **changes):
    return report(trip, position, late_s, "departure", **changes)


def back(trip, position, late_s=0.0, type="ready", **changes):
    """Bus `bn` at a position of Un, which runs from S10 to S0."""
    event = report(trip, position, BACK_S + late_s, type, trip_id=f"U{trip}")
    return replace(event, stop_id=f"S{10 - position}", **changes)


def give(fleet, type, **fields):
    """Gives the new advice that the command leads to."""
    return fleet.obey(fleet.check(Command(type, **fields)))


def calls(fleet, vehicle_id, trip_id):
    """By position, the seconds after 08:00 at which the bus leaves. None where it does not stop."""
    (found,) = (one for one in fleet.view().predictions(vehicle_id) if one.run.trip.id == trip_id)
    return {c.position: round(c.departure_s - EIGHT) if c.served else None for c in found.calls}


def skipped(fleet, vehicle_id, trip_id):
    return [at for at, time_s in calls(fleet, vehicle_id, trip_id).items() if time_s is None]


def uncovered(fleet):
    return [(start.run.trip.id, start.state) for start in fleet.view().uncovered()]


@pytest.fixture
def fleet():
    """Two buses are out: b0 has left S7, and b1 has left S2. It is 08:07."""
    two_way = networks.two_way_network()
    again = networks.trips_of(0, 3, "V", networks.START_S + 3600)
    again = [replace(trip, block_id=f"B{n}") for n, trip in enumerate(again)]
    fleet = Controller(replace(two_way, trips=(*two_way.trips, *again)), "none")
    send(fleet, left(0, 2), left(1, 0), left(0, 7), left(1, 2))
    return fleet


def with_control_stops(*stops):
    network = networks.line_network(stops=12)
    return Controller(replace(network, holding=Holding(control_stops=stops)), STEADY)


def test_advice_for_a_stop_that_closes_moves_to_the_next_open_one(fleet):
    assert fleet.advice("b1").stop_id == "S3"
    (moved,) = give(fleet, "close_stops", stop_ids=["S3", "S4"], note="Water main")
    assert (moved.vehicle_id, moved.stop_id, fleet.advice("b1")) == ("b1", "S5", moved)
    assert (skipped(fleet, "b1", "T1"), skipped(fleet, "b0", "U0")) == ([3, 4], [6, 7])
    there = send(fleet, report(1, 3))
    assert (there.status, there.reason, there.depart_at) == ("skipped", "stop_closed", None)
    (asked,) = fleet.decide([Situation(60, 540, 300, 300, 10, 70, 0.02, 0.3, "R", stop_id="S4")])
    assert asked.reason == "stop_closed"


def test_some_of_the_closed_stops_are_opened_and_the_rest_keep_their_note(fleet):
    give(fleet, "close_stops", stop_ids=["S3", "S4"], note="Water main")
    (moved,) = give(fleet, "open_stops", stop_ids=["S3"])
    assert (moved.stop_id, skipped(fleet, "b1", "T1")) == ("S3", [4])
    assert fleet.commands.standing() == [Command("close_stops", stop_ids=["S4"], note="Water main")]


def test_a_stop_that_is_closed_to_one_route_is_served_by_the_other():
    fleet = Controller(networks.corridor_network(), STEADY)
    give(fleet, "close_stops", stop_ids=["S1"], route_id="R")
    assert send(fleet, report(0, 1)).reason == "stop_closed"
    assert send(fleet, report(9, 1, -2550, trip_id="Q0")).hold_s == 40


@pytest.mark.parametrize(("closed", "held_at"), [((4, 5), 6), (range(4, 12), 3), ((3, 5), 4)])
def test_a_closed_control_stops_hold_moves_to_an_open_stop(closed, held_at):
    fleet = with_control_stops(4)
    give(fleet, "close_stops", stop_ids=[f"S{at}" for at in closed])
    assert send(fleet, left(0, 0)).stop_id == f"S{held_at}"
    told = {at: send(fleet, report(0, at)) for at in range(1, 12) if at not in closed}
    assert {at: each.hold_s for at, each in told.items() if each.hold_s} == {held_at: 40}


def test_a_bus_on_a_detour_is_not_silent(fleet):
    give(fleet, "close_stops", stop_ids=[f"S{at}" for at in range(3, 9)])
    send(fleet, left(2, 2, 90), left(0, 9, 270))
    assert fleet.view().bus("b1").state == "running"
    give(fleet, "open_stops", stop_ids=[f"S{at}" for at in range(3, 9)])
    assert fleet.view().bus("b1").state == "silent"


def test_a_closure_ends_by_itself_and_does_not_touch_trips_that_come_well_after():
    now_s = EIGHT
    fleet = Controller(networks.line_network(), STEADY, clock=lambda: now_s)
    give(fleet, "close_stops", stop_ids=["S3"], until=EIGHT + 120)
    send(fleet, left(0, 0))
    assert [(run.trip.id, run.skipped) for run in fleet.view().diverted()] == [("T0", (3,))]
    now_s += 120
    assert (skipped(fleet, "b0", "T0"), fleet.commands.standing()) == ([], [])


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (Command("pause"), "paused"),
        (Command("remove_vehicle", vehicle_id="b1"), "vehicle_out"),
        (Command("cancel_trip", trip_id="T1"), "trip_cancelled"),
    ],
)
def test_any_command_ends_at_its_time_and_not_by_a_wrong_clock(fleet, command, reason):
    fleet.command(replace(command, until=EIGHT + 500))
    assert send(fleet, left(5, 3, 40_000)).status == "rejected"
    assert send(fleet, left(0, 8), report(1, 3)).reason == reason
    assert send(fleet, left(0, 9), report(1, 4)).status == "advised"


def test_a_dispatchers_hold_counts_from_the_command_and_no_limit_or_pause_shortens_it(fleet):
    send(fleet, report(1, 3), left(0, 8, 20), left(2, 0, -100))
    give(fleet, "pause")
    (told,) = give(fleet, "hold_vehicle", vehicle_id="b1", hold_s=400)
    assert (told.status, told.reason, told.stop_id) == ("advised", "dispatcher", "S3")
    assert fleet.advice("b1").depart_at == send(fleet, report(1, 3, 30)).depart_at == EIGHT + 900
    assert calls(fleet, "b1", "T1")[5] == 900 + 120
    give(fleet, "resume")
    assert fleet.view().bus("b0").gaps.follower_id == "b2"
    assert send(fleet, left(1, 3, 420)).reason == "policy"
    assert fleet.commands.standing() == []
    assert calls(fleet, "b1", "T1")[5] == 900 + 120


def test_a_moving_bus_is_held_at_its_next_stop_though_that_is_no_control_stop():
    fleet = with_control_stops(8)
    send(fleet, left(0, 2))
    (told,) = give(fleet, "hold_vehicle", vehicle_id="b0", hold_s=100)
    assert (told.stop_id, told.provisional, told.depart_at) == ("S3", True, EIGHT + 280)
    assert send(fleet, report(0, 3, 10)).depart_at == EIGHT + 290
    assert send(fleet, report(0, 3, 50)).depart_at == EIGHT + 290
    (told,) = give(fleet, "release_vehicle", vehicle_id="b0")
    assert (told.reason, told.depart_at) == ("not_control_stop", None)
    assert calls(fleet, "b0", "T0")[4] == 290


def test_a_bus_at_the_end_of_its_trip_is_held_at_the_start_of_its_next(fleet):
    send(fleet, left(1, 5), report(0, 10, type="arrival"))
    (told,) = give(fleet, "hold_vehicle", vehicle_id="b0", hold_s=420)
    assert (told.next_trip_id, told.stop_id, told.depart_at) == ("U0", "S10", EIGHT + 1020)
    assert calls(fleet, "b0", "U0")[1] == 1080
    assert send(fleet, back(0, 0)).depart_at == EIGHT + 1020


def test_a_short_turn_ends_a_trip_and_begins_the_trip_back_across_the_street(fleet):
    give(fleet, "short_turn", vehicle_id="b1", stop_id="S6")
    assert skipped(fleet, "b1", "T1") == [7, 8, 9, 10]
    assert skipped(fleet, "b1", "U1") == [0, 1, 2, 3]
    assert calls(fleet, "b1", "U1")[4] == 300 + BACK_S + 240
    assert send(fleet, report(0, 8)).backward_headway_s == pytest.approx(600, abs=1)
    assert send(fleet, report(1, 6)).reason == "last_stop"
    assert send(fleet, left(2, 3), back(0, 0)).backward_headway_s == pytest.approx(600, abs=1)
    assert fleet.view().bus("b1").run.trip.id == "U1"
    early = send(fleet, back(1, 4, -500))
    assert (early.depart_at, fleet.commands.standing()) == (EIGHT + 300 + BACK_S + 240, [])
    assert "T1" in [run.trip.id for run in fleet.view().diverted()]


def test_a_short_turn_brings_a_late_bus_back_to_its_time(fleet):
    send(fleet, left(2, 4), left(3, 0), left(1, 3, 500), left(2, 6), back(0, 0))
    late_s = calls(fleet, "b1", "U1")[4] - (300 + BACK_S + 240)
    give(fleet, "short_turn", vehicle_id="b1", stop_id="S6")
    assert (late_s > 200, calls(fleet, "b1", "U1")[4]) == (True, 300 + BACK_S + 240)
    give(fleet, "end_short_turn", vehicle_id="b1")
    assert calls(fleet, "b1", "U1")[4] - (300 + BACK_S + 240) == late_s
    assert skipped(fleet, "b1", "T1") == skipped(fleet, "b1", "U1") == []


def test_a_bus_that_was_to_turn_and_goes_on_to_the_terminal_serves_its_whole_trip_back(fleet):
    give(fleet, "short_turn", vehicle_id="b1", stop_id="S6")
    assert send(fleet, back(1, 0)).status == "advised"
    assert skipped(fleet, "b1", "U1") == []


def test_a_bus_that_is_out_leaves_its_later_trips_with_none_until_one_reports(fleet):
    give(fleet, "remove_vehicle", vehicle_id="b1")
    assert uncovered(fleet) == [("T1", "bus_out"), ("U1", "bus_out"), ("V1", "bus_out")]
    assert send(fleet, left(2, 4), back(0, 0)).backward_headway_s == pytest.approx(600, abs=1)
    send(fleet, back(1, 0, -200, "arrival", vehicle_id="spare"))
    assert uncovered(fleet) == []
    assert send(fleet, back(0, 2)).backward_headway_s == pytest.approx(300, abs=10)


@pytest.mark.parametrize("undo", ["unassign_vehicle", "remove_vehicle"])
def test_a_spare_bus_takes_over_the_rest_of_the_block(fleet, undo):
    give(fleet, "remove_vehicle", vehicle_id="b1")
    give(fleet, "assign_vehicle", vehicle_id="spare", trip_id="U1")
    assert uncovered(fleet) == [("T1", "bus_out")]
    starts = {start.run.trip.id: start for start in fleet.view().unfinished("R")}
    assert (starts["U1"].state, starts["U1"].vehicle_id) == ("assigned", "spare")
    assert send(fleet, left(2, 4), back(0, 0)).backward_headway_s == pytest.approx(300, abs=1)
    give(fleet, undo, vehicle_id="spare")
    assert [trip_id for trip_id, _ in uncovered(fleet)] == ["T1", "U1", "V1"]


def test_an_assigned_bus_that_names_no_trip_is_taken_to_be_on_that_one(fleet):
    give(fleet, "assign_vehicle", vehicle_id="spare", trip_id="U1")
    event = StopEvent("ready", EIGHT + 900, "spare", None, "R", 1, stop_id="S10")
    assert send(fleet, left(2, 4), event).reported.trip_id == "U1"


def test_two_buses_swap_their_trips_back(fleet):
    give(fleet, "assign_vehicle", vehicle_id="b1", trip_id="U0")
    assert uncovered(fleet) == [("U1", "bus_reassigned"), ("V1", "bus_reassigned")]
    assert calls(fleet, "b1", "U0")[0] == 900 + 60  # It is in at 08:15, and turns round.
    assert fleet.view().bus("b0").next_run is None
    give(fleet, "assign_vehicle", vehicle_id="b0", trip_id="U1")
    assert (uncovered(fleet), calls(fleet, "b0", "U1")[0]) == ([], 300 + BACK_S)


def test_a_bus_at_its_stand_that_is_given_another_trip_is_not_advised_on_its_own(fleet):
    send(fleet, left(1, 8), back(0, 0, -120, "arrival"))
    give(fleet, "assign_vehicle", vehicle_id="b0", trip_id="U1")
    assert fleet.advice("b0").reason == send(fleet, back(0, 0)).reason == "reassigned"
    assert [trip_id for trip_id, _ in uncovered(fleet)] == ["U0", "V0"]
    assert send(fleet, back(1, 0, -250, vehicle_id="b0")).depart_at == EIGHT + 300 + BACK_S


def test_one_direction_or_one_bus_is_paused(fleet):
    give(fleet, "pause", route_id="R", direction_id=1)
    assert [send(fleet, e).reason for e in (report(1, 9), back(0, 0))] == ["policy", "paused"]
    give(fleet, "resume", route_id="R")
    (told,) = give(fleet, "pause", vehicle_id="b1")
    assert (told.reason, send(fleet, back(0, 1)).reason) == ("paused", "policy")
    assert send(fleet, back(1, 0)).reason == "paused"
    give(fleet, "resume", vehicle_id="b1")
    assert fleet.advice("b1").status == "advised"


@pytest.mark.parametrize(
    ("command", "changes"),
    [
        (Command("cancel_trip", trip_id="T2"), [("S0", [300, 300], [600])]),
        (Command("cancel_trip", trip_id="T10"), [("S0", [300, 300], [600])]),
        (Command("hold_vehicle", vehicle_id="b1", hold_s=100), [("S3", [300, 300], [400, 200])]),
        (
            Command("short_turn", vehicle_id="b1", stop_id="S6"),
            [("S7", [300, 300], [600]), ("S10", [300, 300], [600])],
        ),
    ],
)
def test_a_preview_gives_the_gaps_that_would_result_and_changes_nothing(fleet, command, changes):
    before = keeping.dump_fleet(fleet)
    found = [(each.stop_id, each.before_s, each.after_s) for each in fleet.preview(command)]
    assert found == changes
    assert (keeping.dump_fleet(fleet), fleet.commands.standing()) == (before, [])


def test_a_preview_shows_a_spare_bus_closing_a_double_gap(fleet):
    give(fleet, "remove_vehicle", vehicle_id="b1")
    first, *_ = fleet.preview(Command("assign_vehicle", vehicle_id="spare", trip_id="U1"))
    assert (first.trip_id, first.before_s, first.after_s) == ("U1", [600], [300, 300])


def test_commands_that_have_run_their_course_are_dropped(fleet):
    give(fleet, "hold_vehicle", vehicle_id="b0", hold_s=60)
    give(fleet, "short_turn", vehicle_id="b1", stop_id="S6")
    give(fleet, "assign_vehicle", vehicle_id="spare", trip_id="U5")
    give(fleet, "remove_vehicle", vehicle_id="b1")
    send(fleet, *(report(n, at, 86_400) for at in range(8) for n in (2, 3)))
    assert fleet.commands.standing() == [Command("remove_vehicle", vehicle_id="b1")]
    assert (uncovered(fleet), send(fleet, left(1, 0, 87_420, vehicle_id="b5")).status) == (
        [],
        "advised",
    )


@pytest.mark.parametrize(
    ("fields", "field", "cause"),
    [
        ({"type": "close_stops"}, "stop_ids", "needs stop_ids"),
        ({"type": "close_stops", "stop_ids": "S1"}, "stop_ids", "a list"),
        ({"type": "close_stops", "stop_ids": ["S1", "X"]}, "stop_ids", "'X' is not in the network"),
        ({"type": "close_stops", "stop_ids": ["S1"], "route_id": "X"}, "route_id", "not in the"),
        ({"type": "close_stops", "stop_ids": ["S8"]}, "stop_ids", "b1 is to turn at"),
        ({"type": "open_stops", "stop_ids": ["S5"], "route_id": "R"}, "route_id", "every route"),
        ({"type": "hold_vehicle", "vehicle_id": "b1"}, "hold_s", "needs hold_s"),
        ({"type": "hold_vehicle", "vehicle_id": "b1", "hold_s": -5}, "hold_s", "above 0"),
        ({"type": "hold_vehicle", "vehicle_id": "x", "hold_s": 5}, "vehicle_id", "not reported"),
        ({"type": "hold_vehicle", "vehicle_id": "b9", "hold_s": 5}, "vehicle_id", "out of service"),
        ({"type": "short_turn", "vehicle_id": "b1", "stop_id": "S2"}, "stop_id", "already left"),
        ({"type": "short_turn", "vehicle_id": "b1", "stop_id": "S5"}, "stop_id", "closed"),
        ({"type": "short_turn", "vehicle_id": "b1", "stop_id": "S10"}, "stop_id", "ends there"),
        ({"type": "assign_vehicle", "vehicle_id": "x", "trip_id": "T1"}, "trip_id", "under way"),
        ({"type": "assign_vehicle", "vehicle_id": "x", "trip_id": "T4"}, "trip_id", "cancelled"),
        ({"type": "assign_vehicle", "vehicle_id": "x", "trip_id": "T5"}, "trip_id", "bus s is"),
        ({"type": "assign_vehicle", "vehicle_id": "s", "trip_id": "T6"}, "vehicle_id", "trip T5"),
        ({"type": "pause", "direction_id": 1}, "route_id", "needs its route_id"),
        ({"type": "pause", "route_id": "R", "vehicle_id": "b1"}, "vehicle_id", "not both"),
        ({"type": "pause", "until": EIGHT}, "until", "has passed"),
        ({"type": "resume", "until": EIGHT + 9000}, "until", "not until"),
        ({"type": "pause", "note": "x" * 501}, "note", "at most 500"),
    ],
)
def test_a_bad_or_contradictory_command_names_its_cause_and_changes_nothing(
    fleet, fields, field, cause
):
    give(fleet, "close_stops", stop_ids=["S5"])
    give(fleet, "short_turn", vehicle_id="b1", stop_id="S8")
    give(fleet, "remove_vehicle", vehicle_id="b9")
    give(fleet, "cancel_trip", trip_id="T4", service_date=DAY)
    give(fleet, "assign_vehicle", vehicle_id="s", trip_id="T5")
    before = keeping.dump_fleet(fleet), fleet.commands.standing()
    with pytest.raises(CommandError, match=cause) as refusal:
        fleet.command(Command(**fields))
    assert refusal.value.field == field
    assert (keeping.dump_fleet(fleet), fleet.commands.standing()) == before
