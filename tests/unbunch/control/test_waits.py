"""Timetabled waits, layovers and added buses. T0 is timetabled to stand at S4 until 08:09."""

import pytest

from tests import networks
from tests.networks import EIGHT
from tests.reports import STEADY, report, send
from unbunch import Command, Controller

WAITING = networks.with_wait(networks.line_network(), 4, 300.0)
WAIT_ENDS = EIGHT + 4 * 60 + 300
SILENCED = ["not_control_stop", "outside_hours", "paused", "shadow"]


def silenced(reason, tmp_path):
    """A controller that holds no bus before S9, for this reason."""
    settings = {
        "not_control_stop": 'control_stops = ["S9"]',
        "outside_hours": 'hours = ["12:00-13:00"]',
    }
    (path := tmp_path / "limits.toml").write_text("[routes.R]\n" + settings.get(reason, ""))
    fleet = Controller(WAITING, STEADY, limits=path, shadow=reason == "shadow")
    if reason == "paused":
        fleet.command(Command("pause"))
    return fleet


@pytest.mark.parametrize(("kind", "position"), [("arrival", 4), ("ready", 4), ("departure", 3)])
def test_no_event_sends_a_bus_off_before_its_wait_ends(kind, position):
    told = send(Controller(WAITING, "none"), report(0, position, type=kind))
    assert (told.stop_id, told.provisional) == ("S4", kind == "departure")
    assert (told.depart_at, told.hold_s, told.adjusted_by) == (WAIT_ENDS, 0, "timetabled_wait")


def test_a_hold_comes_after_the_wait_which_is_no_part_of_it():
    told = send(Controller(WAITING, STEADY), report(0, 4))
    assert (told.depart_at, told.hold_s) == (WAIT_ENDS + 40, 40)


@pytest.mark.parametrize(("late_s", "leaves_s"), [(200, 0), (330, 30)])
def test_a_late_bus_waits_only_for_what_is_left(late_s, leaves_s):
    told = send(Controller(WAITING, "none"), report(0, 4, late_s))
    assert told.depart_at == WAIT_ENDS + leaves_s
    assert told.adjusted_by == (None if leaves_s else "timetabled_wait")


@pytest.mark.parametrize(("wait_s", "kept_s"), [(119.0, 0), (120.0, 120)])
def test_a_wait_is_kept_from_two_minutes(wait_s, kept_s):
    fleet = Controller(networks.with_wait(networks.line_network(), 4, wait_s), "none")
    assert send(fleet, report(0, 4)).depart_at == EIGHT + 240 + kept_s


def test_a_follower_is_expected_to_keep_its_wait():
    # T1 is 100 s early at S3, and the wait takes that up.
    fleet = Controller(WAITING, "none")
    assert send(fleet, report(1, 3, -100), report(0, 5, 300)).backward_headway_s == 300


@pytest.mark.parametrize("kind", ["arrival", "ready"])
@pytest.mark.parametrize("reason", SILENCED)
@pytest.mark.parametrize(
    ("position", "late_s", "until", "name"),
    [(4, 0, WAIT_ENDS, "timetabled_wait"), (0, -960, EIGHT, "layover")],
)
def test_a_wait_is_kept_where_no_hold_is_given(
    tmp_path, kind, reason, position, late_s, until, name
):
    fleet = silenced(reason, tmp_path)
    for told in send(fleet, report(0, position, late_s, kind)), fleet.advice("b0"):
        assert (told.status, told.reason, told.hold_s) == ("skipped", reason, 0)
        assert (told.depart_at, told.adjusted_by) == (until, name)


@pytest.mark.parametrize(
    ("command", "until"),
    [
        (Command("pause"), EIGHT),
        (Command("start_shadow"), EIGHT),
        (Command("cancel_trip", trip_id="T0"), None),
        (Command("remove_vehicle", vehicle_id="b0"), None),
    ],
)
def test_a_command_ends_a_layover_only_by_ending_the_trip(command, until):
    fleet = Controller(WAITING, STEADY)
    assert send(fleet, report(0, 0, -200, "arrival")).depart_at == EIGHT + 40
    fleet.command(command)
    assert fleet.advice("b0").depart_at == until


def gaps(decision):
    return pytest.approx((decision.forward_headway_s, decision.backward_headway_s), abs=15)


@pytest.mark.parametrize("next_is_there", [False, True])
def test_a_bus_on_layover_has_the_gaps_that_it_will_leave_with(next_is_there):
    fleet = Controller(networks.line_network(), "none")
    send(fleet, report(0, 0, 30, "departure"))
    if next_is_there:
        send(fleet, report(2, 0, -560, "arrival"))
    told = send(fleet, report(1, 0, -250, "arrival"))
    assert (told.forward_headway_s, told.backward_headway_s) == (270, 300)


def spare(position, after_s, kind):
    """A bus that is in no timetable, `after_s` behind T0."""
    return report(0, position, after_s, kind, vehicle_id="spare", trip_id="X", route_id="R")


@pytest.mark.parametrize(
    ("position", "kind"),
    [(0, "ready"), (0, "departure"), (6, "arrival"), (6, "ready"), (6, "departure")],
)
def test_an_added_bus_takes_its_place_between_the_scheduled_ones(position, kind):
    fleet = Controller(networks.line_network(), "none")
    added = spare(position, 70, kind)
    events = [report(trip, at, type="departure") for trip in range(4) for at in range(19)]
    events += [spare(position, 71, "departure")] * (kind != "departure")
    told = {e: send(fleet, e) for e in sorted([*events, added], key=lambda event: event.time)}
    assert gaps(told[added]) == (70, 230)
    if position:
        assert gaps(told[report(1, position - 1, type="departure")]) == (230, 300)


def test_a_removed_bus_leaves_its_place_and_takes_it_again_when_returned():
    fleet = Controller(networks.line_network(), "none")
    send(fleet, report(0, 2, type="departure"), spare(2, 70, "departure"))
    fleet.command(Command("remove_vehicle", vehicle_id="spare"))
    assert send(fleet, report(1, 2)).forward_headway_s == 300
    fleet.command(Command("return_vehicle", vehicle_id="spare"))
    assert send(fleet, report(1, 2, 1)).forward_headway_s == 231
