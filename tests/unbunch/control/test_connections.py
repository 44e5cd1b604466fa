"""Timed transfers. Feeder Fn is due at S5 at 08:05 plus n hours, and Tn is due out 2 minutes later.

Riders need 20 s to change, and are allowed 15 s more. T3 is the last bus.
"""

from dataclasses import replace

import pytest

from tests.networks import EIGHT, hub_network, pattern
from tests.reports import send, timetable_events
from unbunch import Command, Controller, StopEvent
from unbunch.control.keeping import dump_fleet, restore_fleet
from unbunch.network.model import Operations, Trip

QUICK = Operations(alight_s=0.0)
HUB, MID_ROUTE = hub_network(operations=QUICK), hub_network(position=2, operations=QUICK)
DUE_IN, DUE_OUT, LAST = 300, 420, 3


def feeder(position, late_s, kind="arrival", trip=0):
    time = EIGHT + 3600 * trip + 60 * position + late_s
    return StopEvent(kind, time, "f", f"F{trip}", stop_id=f"S{position}")


def onward(at_s, kind="arrival", trip=0, stop="S5", **more):
    return StopEvent(kind, EIGHT + 3600 * trip + at_s, "t", f"T{trip}", stop_id=stop, **more)


def leaves_s(decision, trip=0):
    return decision.depart_at - EIGHT - 3600 * trip


def limited(network, tmp_path, settings, model="none"):
    (path := tmp_path / "limits.toml").write_text(f"[routes.R]\n{settings}")
    return Controller(network, model, limits=path)


def waiting(trip=0, network=HUB, late_s=150, **options):
    """The feeder is at S4, and the onward bus has just come to S5."""
    fleet = Controller(network, "none", **options)
    send(fleet, feeder(4, late_s, trip=trip), onward(DUE_OUT - 30, trip=trip))
    return fleet


@pytest.mark.parametrize("model", ["none", "welfare", "general"])
@pytest.mark.parametrize("kind", ["arrival", "ready"])
@pytest.mark.parametrize("settings", ["", 'control_stops = ["S9"]', 'hours = ["12:00-13:00"]'])
def test_a_bus_waits_until_a_late_feeders_riders_have_changed(model, kind, settings, tmp_path):
    fleet = limited(MID_ROUTE, tmp_path, settings, model)
    told = send(fleet, feeder(5, 110), onward(DUE_OUT - 8, kind))
    assert (leaves_s(told), told.hold_s, told.adjusted_by) == (DUE_IN + 110 + 35, 0, "connection")


@pytest.mark.parametrize(
    ("late_s", "waits"), [(0, False), (85, False), (130, True), (260, True), (300, False)]
)
def test_it_waits_only_for_a_feeder_that_is_late_and_within_the_limit(late_s, waits):
    fleet = Controller(HUB, "none")
    told = send(fleet, feeder(1, late_s, "departure"), onward(65 + late_s))
    assert told.adjusted_by == ("connection" if waits else "layover")
    if waits:
        assert DUE_IN + late_s + 20 < leaves_s(told) <= min(DUE_IN + late_s + 70, DUE_OUT + 180)


@pytest.mark.parametrize(("setting", "expected_s"), [("60", DUE_OUT + 60), ("false", DUE_OUT)])
def test_the_limits_file_sets_the_longest_wait(setting, expected_s, tmp_path):
    fleet = limited(HUB, tmp_path, f"max_transfer_hold_s = {setting}")
    told = send(fleet, feeder(3, 200, trip=LAST), onward(DUE_OUT - 30, trip=LAST))
    assert leaves_s(told, LAST) == expected_s


@pytest.mark.parametrize(
    ("headway_s", "load", "waits"), [(300, 3, True), (300, 40, False), (3600, 40, True)]
)
def test_those_aboard_are_weighed_against_the_wait_for_the_next_bus(headway_s, load, waits):
    # About 4 riders change. A wait of 100 s spares each 200 s, which counts double, or else 3,500.
    fleet = Controller(hub_network(headway_s=headway_s, position=2), "none")
    told = send(fleet, feeder(3, 170), onward(DUE_OUT - 5, "ready", load=load))
    assert (told.adjusted_by == "connection") == waits


def test_a_full_bus_does_not_wait():
    fleet = Controller(MID_ROUTE, "none")
    told = send(fleet, feeder(3, 170), onward(DUE_OUT - 5, "ready", load=100))
    assert leaves_s(told) == DUE_OUT


@pytest.mark.parametrize("settings", ["", 'control_stops = ["S9"]'])
def test_the_wait_is_revised_as_the_feeder_reports(settings, tmp_path):
    fleet = limited(MID_ROUTE, tmp_path, settings)
    assert leaves_s(send(fleet, feeder(2, 0), onward(200))) == DUE_OUT
    (later,) = send(fleet, feeder(3, 200)).revised
    assert (later.vehicle_id, later.stop_id, later.adjusted_by) == ("t", "S5", "connection")
    assert leaves_s(later) > DUE_IN + 200 + 20
    (final,) = send(fleet, feeder(5, 170)).revised
    assert leaves_s(final) == leaves_s(fleet.advice("t")) == DUE_IN + 170 + 35


def test_a_bus_is_freed_once_its_feeder_falls_too_far_behind():
    fleet = Controller(HUB, "none")
    send(fleet, feeder(1, 200), onward(270))
    assert fleet.advice("t").adjusted_by == "connection"
    (freed,) = send(fleet, feeder(2, 330)).revised
    assert leaves_s(freed) == 120 + 330


def test_a_last_bus_waits_until_its_feeder_is_in():
    fleet = waiting(LAST, late_s=60)
    assert leaves_s(fleet.advice("t"), LAST) == DUE_OUT + 180
    again = send(fleet, onward(DUE_OUT + 100, "ready", LAST))
    assert leaves_s(again, LAST) == DUE_OUT + 180
    (freed,) = send(fleet, feeder(5, 222, trip=LAST)).revised
    assert leaves_s(freed, LAST) == DUE_IN + 222 + 35


def test_a_last_bus_leaves_on_time_when_its_feeder_has_come_on_time():
    fleet = Controller(HUB, "none")
    send(fleet, feeder(4, 0, trip=LAST), onward(250, trip=LAST))
    (freed,) = send(fleet, feeder(5, 0, trip=LAST)).revised
    assert (leaves_s(freed, LAST), freed.adjusted_by) == (DUE_OUT, "layover")


def test_a_feed_of_departures_tells_the_bus_before_it_comes_to_the_stop(tmp_path):
    fleet = limited(MID_ROUTE, tmp_path, 'control_stops = ["S9"]')
    told = send(fleet, feeder(3, 20, "departure"), onward(300, "departure", stop="S6"))
    assert (told.stop_id, told.provisional, leaves_s(told)) == ("S5", True, DUE_OUT)
    (later,) = send(fleet, feeder(4, 170, "departure")).revised
    assert (later.stop_id, later.provisional, later.adjusted_by) == ("S5", True, "connection")
    assert leaves_s(later) > DUE_IN + 170 + 20


@pytest.mark.parametrize("limits", [None, "street"])
def test_a_bus_that_still_names_its_last_trip_is_told_too(limits):
    inbound = Trip("U0", 2, 0, 0, 8 * 3600 - 200.0, "block")
    network = replace(
        HUB,
        patterns=(*HUB.patterns, pattern([10, 9, 8, 7, 6, 5], direction_id=1)),
        trips=(*(replace(t, block_id="block") if t.id == "T0" else t for t in HUB.trips), inbound),
    )
    fleet = Controller(network, "none", limits=limits)
    told = send(fleet, StopEvent("departure", EIGHT + 40, "t", "U0", stop_id="S6"))
    assert (told.next_trip_id, told.stop_id, leaves_s(told)) == ("T0", "S5", DUE_OUT)
    (later,) = send(fleet, feeder(1, 170, "departure")).revised
    assert (later.next_trip_id, later.adjusted_by) == ("T0", "connection")
    assert leaves_s(later) > DUE_IN + 170 + 20


@pytest.mark.parametrize("trip", [0, LAST])
@pytest.mark.parametrize(
    "command",
    [
        Command("cancel_trip", trip_id="F"),
        Command("remove_vehicle", vehicle_id="f"),
        Command("close_stops", route_id="F", stop_ids=("S5",)),
        Command("pause", route_id="R"),
        Command("pause", vehicle_id="t"),
    ],
    ids=lambda command: command.type,
)
def test_a_command_that_takes_the_feeder_away_or_stops_advice_ends_the_wait(command, trip):
    fleet = waiting(trip)
    assert leaves_s(fleet.advice("t"), trip) > DUE_OUT + 30
    fleet.command(replace(command, trip_id=f"F{trip}") if command.trip_id else command)
    assert leaves_s(fleet.advice("t"), trip) == DUE_OUT


@pytest.mark.parametrize(
    "before", [[], [feeder(0, -400, "departure", LAST)]], ids=["never", "lost"]
)
def test_even_a_last_bus_does_not_wait_for_a_feeder_that_is_not_heard(before):
    told = send(Controller(HUB, "none"), *before, onward(DUE_OUT - 30, trip=LAST))
    assert leaves_s(told, LAST) == DUE_OUT


def test_in_shadow_mode_no_bus_is_told_to_wait():
    assert leaves_s(waiting(shadow=True).advice("t")) == DUE_OUT


def test_riders_apps_show_the_wait_at_its_stop_and_after():
    fleet = Controller(MID_ROUTE, "none")
    send(fleet, onward(300, "departure", stop="S6"), feeder(3, 170))
    (prediction,) = fleet.view().predictions("t")
    there, after = (call.departure_s - EIGHT for call in prediction.calls[2:4])
    assert there > DUE_IN + 170 + 20
    assert after == pytest.approx(there + 60)


def test_riders_apps_show_the_time_that_a_standing_bus_is_told():
    fleet = waiting()
    (prediction,) = fleet.view().predictions("t")
    told_s = fleet.advice("t").depart_at
    assert told_s > EIGHT + DUE_OUT
    assert prediction.calls[0].shown_departure_s == told_s


def test_riders_apps_show_when_a_last_bus_is_likely_to_go_and_not_its_limit():
    (prediction,) = waiting(LAST).view().predictions("t")
    shown_s = prediction.calls[0].shown_departure_s - EIGHT - 3600 * LAST
    assert DUE_IN + 150 + 20 <= shown_s < DUE_IN + 150 + 60  # It has yet to leave S4.


def test_a_wait_is_not_learned_as_slow_running():
    fleet = Controller(MID_ROUTE, "none")
    send(fleet, feeder(2, 200, "departure"), onward(360, "departure", stop="S7"))
    send(fleet, onward(leaves_s(fleet.advice("t")), "departure"))
    assert not any(fleet.state.registry.fleet.links.mean_s[6:])


def test_a_wait_outlasts_a_restart():
    before, after = waiting(), Controller(HUB, "none")
    restore_fleet(after, dump_fleet(before))
    assert list(after.view().predictions("t")) == list(before.view().predictions("t"))
    assert send(after, feeder(5, 200)) == send(before, feeder(5, 200))


@pytest.mark.parametrize("limits", [None, "street"])
def test_batches_and_replays_give_the_waits_that_single_events_do(limits):
    network = hub_network(trips=8, headway_s=900.0, position=2)
    events = timetable_events(network, types=("arrival", "departure"), noise_s=90.0)
    single, batched, replayed = (Controller(network, "welfare", limits=limits) for _ in range(3))
    decisions = [send(single, event) for event in events]
    assert any(each.adjusted_by == "connection" for d in decisions for each in d.revised or ())
    assert batched.handle(events) == decisions
    replayed.replay(events, decisions)
    assert dump_fleet(replayed) == dump_fleet(single)
