"""New advice for a bus that is waiting. The rule holds for 0.2 of what the gap ahead is short."""

from dataclasses import replace

import pytest

from tests import networks
from tests.networks import EIGHT
from tests.reports import STEADY, report, send, timetable_events
from unbunch import Command, Controller
from unbunch.control.snapshot import dump_state, restore_state

RULE = "daganzo:gain=0.2,slack_s=0"
LINE = networks.line_network()
LEADER_LEAVES = report(0, 0, 200, "departure")


def on_layover(limits=None):
    """b1 is to leave at 08:05, and b0 is still at the terminal though it was due out at 08:00."""
    fleet = Controller(LINE, RULE, limits=limits)
    first = send(fleet, report(0, 0), report(1, 0, -290, "arrival"))
    assert (first.depart_at, first.hold_s) == (EIGHT + 300, 0)
    return fleet


def being_held():
    """b1 is at S2 at 08:07, 100 s behind b0, and is held 40 s."""
    fleet = Controller(LINE, RULE)
    assert send(fleet, report(0, 2, 200, "departure"), report(1, 2)).depart_at == EIGHT + 460
    return fleet


def obey(fleet, command, **more):
    return fleet.obey(fleet.check(command), **more)


def test_a_leader_that_leaves_late_lengthens_a_layover():
    fleet = on_layover()
    (new,) = send(fleet, LEADER_LEAVES).revised
    assert (new.vehicle_id, new.forward_headway_s, new.depart_at) == ("b1", 100, EIGHT + 340)
    assert fleet.advice("b1") == new


def test_a_retry_gets_its_first_answer_and_undoes_no_revision():
    fleet = on_layover()
    first = send(fleet, LEADER_LEAVES)
    assert send(fleet, LEADER_LEAVES) == replace(first, repeat=True)
    again = send(fleet, report(1, 0, -290, "arrival"))
    assert (again.repeat, again.depart_at) == (True, EIGHT + 300)
    assert fleet.advice("b1").depart_at == EIGHT + 340


@pytest.mark.parametrize(
    ("late_s", "gap_s", "hold_s"), [(29, 300, 0), (30, 270, 0), (95, 205, 0), (105, 195, 21)]
)
def test_small_news_moves_no_countdown(late_s, gap_s, hold_s):
    fleet = on_layover()
    send(fleet, report(0, 0, late_s, "departure"))
    told = fleet.advice("b1")
    assert (told.forward_headway_s, told.hold_s) == (gap_s, pytest.approx(hold_s))


@pytest.mark.parametrize(("left_s", "revised"), [(11, True), (10, False)])
def test_the_last_ten_seconds_of_a_countdown_are_not_changed(left_s, revised):
    assert bool(send(on_layover(), report(0, 0, 300 - left_s, "departure")).revised) == revised


@pytest.mark.parametrize(("value", "hold_s"), [("false", 0), ("201", 0), ("200", 40)])
def test_the_limits_file_says_how_much_a_gap_must_change(tmp_path, value, hold_s):
    (path := tmp_path / "limits.toml").write_text(f"[defaults]\nrevise_gap_s = {value}")
    fleet = on_layover(path)
    send(fleet, LEADER_LEAVES)
    assert fleet.advice("b1").hold_s == hold_s


def test_as_published_advice_is_given_once():
    assert send(on_layover("published"), LEADER_LEAVES).revised is None


@pytest.mark.parametrize(
    ("names", "do", "undo"),
    [
        ({"vehicle_id": "b0"}, "remove_vehicle", "return_vehicle"),
        ({"trip_id": "T0"}, "cancel_trip", "reinstate_trip"),
        ({"route_id": "R"}, "pause", "resume"),
        ({}, "start_shadow", "end_shadow"),
    ],
)
def test_each_command_revises_a_layover_and_its_opposite_restores_it(names, do, undo):
    fleet = on_layover()
    send(fleet, LEADER_LEAVES)
    for kind, leaves_s in (do, 300), (undo, 340):
        new = {each.vehicle_id: each for each in obey(fleet, Command(kind, **names))}
        assert new["b1"].depart_at == fleet.advice("b1").depart_at == EIGHT + leaves_s


def test_a_bus_is_not_held_on_for_a_leader_that_is_taken_out():
    fleet = being_held()
    (new,) = obey(fleet, Command("remove_vehicle", vehicle_id="b0"))
    assert (new.vehicle_id, new.hold_s, new.depart_at) == ("b1", 0, EIGHT + 420)


def test_what_a_bus_has_stood_is_not_taken_back():
    now_s = EIGHT + 420
    fleet = Controller(LINE, RULE, clock=lambda: now_s)
    send(fleet, report(0, 2, 250, "departure"), report(1, 2))
    now_s += 15
    (new,) = obey(fleet, Command("remove_vehicle", vehicle_id="b0"))
    assert (new.hold_s, new.depart_at) == (15, now_s)


def test_a_bus_that_has_left_is_not_revised():
    fleet = being_held()
    send(fleet, report(1, 2, 5, "departure"))
    assert obey(fleet, Command("remove_vehicle", vehicle_id="b0")) == []


def test_a_command_is_replayed_with_the_advice_that_it_gave():
    original, replayed = on_layover(), on_layover()
    command = original.check(Command("cancel_trip", trip_id="T2"))
    (new,) = original.obey(command)
    assert new.backward_headway_s == 600
    journalled = replace(new, hold_s=7.0, depart_at=EIGHT + 307)
    replayed.obey(command, given=[journalled])
    assert replayed.advice("b1") == journalled


@pytest.fixture(
    scope="module",
    params=[
        networks.two_way_network(trips=6),
        networks.corridor_network(stops=10, trips=6),
        networks.separate_network(routes=2, trips=6),
    ],
    ids=["two-way", "corridor", "separate"],
)
def day(request):
    """Buses that wait at their fourth stop, with what they were told one by one."""
    network = networks.with_wait(request.param, 3, 400.0)
    visits = timetable_events(network, types=("arrival", "departure"), noise_s=45)
    events = [
        replace(event, time=event.time - 380)
        if event.stop_sequence == 4 and event.type == "arrival"
        else event
        for event in visits
    ]
    events.sort(key=lambda event: event.time)
    fleet = Controller(network, "general")
    decisions = [send(fleet, event) for event in events]
    assert sum(bool(each.revised) for each in decisions) >= 3
    return fleet, events, decisions


def test_a_batch_has_the_revisions_of_its_events_one_by_one(day):
    fleet, events, decisions = day
    assert fleet.fresh().handle(events) == decisions


def test_a_replay_rebuilds_revised_state_without_the_model(day):
    fleet, events, decisions = day
    replayed = Controller(fleet.network, "none")
    replayed.replay(events, decisions)
    assert replayed.state.registry.fleet == fleet.state.registry.fleet
    assert dict(replayed.state.answers.given) == dict(fleet.state.answers.given)
    assert all(replayed.advice(bus) == fleet.advice(bus) for bus in fleet.state.registry.buses)


def test_a_snapshot_taken_during_a_wait_leads_to_the_same_revisions(day):
    fleet, events, decisions = day
    for cut in [at for at, each in enumerate(decisions) if each.revised][:3]:
        original, restored = fleet.fresh(), fleet.fresh()
        original.handle(events[:cut])
        restore_state(restored.state, dump_state(original.state))
        assert restored.handle(events[cut:]) == decisions[cut:]


def test_a_delayed_report_does_not_restart_a_countdown_that_has_ended():
    now_s = EIGHT + 10
    fleet = Controller(networks.line_network(), "daganzo:gain=0.2,slack_s=0", clock=lambda: now_s)
    assert send(fleet, report(0, 0), report(1, 0, -290, "arrival")).depart_at == EIGHT + 300
    now_s = EIGHT + 310
    assert send(fleet, report(0, 0, 250, "departure")).revised is None


def test_after_a_resume_a_held_bus_is_not_told_that_holding_is_paused():
    fleet = Controller(networks.line_network(), STEADY)
    send(fleet, report(0, 1))
    fleet.command(Command("pause"))
    fleet.command(Command("resume"))
    assert getattr(fleet.advice("b0"), "reason", None) != "paused"


def test_what_a_bus_stood_before_a_pause_counts_toward_its_cap(tmp_path):
    (path := tmp_path / "limits.toml").write_text("[defaults]\nmax_trip_hold_s = 40")
    now_s = EIGHT + 60
    fleet = Controller(networks.line_network(), STEADY, clock=lambda: now_s, limits=path)
    send(fleet, report(0, 1))
    now_s += 25
    fleet.command(Command("pause"))
    fleet.command(Command("resume"))
    now_s += 60
    assert send(fleet, report(0, 2, 25)).hold_s <= 15
