"""Staleness and jumps, on the wall clock and on the events clock."""

from dataclasses import replace

import pytest

from tests.networks import EIGHT, line_network
from tests.reports import report, send, timetable_events
from unbunch import Controller, Reason, Status


@pytest.mark.parametrize(
    ("age_s", "reason"),
    [
        (-121, Reason.TIME_FAR_FROM_CLOCK),
        (-120, Reason.POLICY),
        (90, Reason.POLICY),
        (91, Reason.STALE),
        (3600, Reason.STALE),
        (3601, Reason.TIME_FAR_FROM_CLOCK),
    ],
)
def test_the_wall_clock_judges_an_events_age(age_s, reason):
    fleet = Controller(line_network(), "none", clock=lambda: EIGHT + age_s)
    assert send(fleet, report(0, 0)).reason is reason


def test_a_stale_report_is_still_recorded():
    fleet = Controller(line_network(), "none", clock=lambda: EIGHT + 480)
    stale, fresh = fleet.handle([report(0, 3, 20), report(1, 3)])
    assert (stale.status, fresh.forward_headway_s) == (Status.SKIPPED, 280)


def test_buses_stop_being_tracked_as_the_wall_clock_runs_on():
    times = [EIGHT]
    fleet = Controller(line_network(), "none", clock=lambda: times[-1])
    send(fleet, report(0, 0))
    assert fleet.buses_tracked() == 1
    times.append(EIGHT + 1801)
    assert fleet.buses_tracked() == 0


def test_two_buses_move_the_events_clock():
    fleet = Controller(line_network(), "none")
    assert send(fleet, report(0, 15), report(1, 11), report(2, 3)).reason is Reason.STALE
    assert fleet.now() == EIGHT + 900


@pytest.mark.parametrize("trips", [1, 4])
def test_separate_mornings_are_all_served(trips):
    network = line_network(trips=trips)
    morning = timetable_events(network)
    events = [replace(e, time=e.time + days * 86_400) for days in (0, 1, 30) for e in morning]
    decisions = Controller(network, "none").handle(events)
    assert {d.reason for d in decisions} == {Reason.POLICY, Reason.LAST_STOP}


def test_a_jump_that_the_timetable_does_not_bear_out_needs_a_second_bus():
    fleet = Controller(line_network(), "none")
    send(fleet, report(0, 5), report(1, 0))
    assert send(fleet, report(2, 1, 20_000)).status is Status.REJECTED
    assert send(fleet, report(3, 1, 20_000)).status is Status.ADVISED


@pytest.mark.parametrize("wrong_s", [-5 * 3600, 5 * 3600])
def test_a_bus_whose_clock_is_put_right_is_served_again(wrong_s):
    fleet = Controller(line_network(), "none")
    assert send(fleet, report(0, 3, wrong_s), report(0, 3)).status is Status.ADVISED
    assert send(fleet, report(1, 3)).forward_headway_s == 300
