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


def advised_with(wrong, first=False):
    """The decisions for a morning's own events, with `wrong` ones in the middle or before it."""
    network = line_network(trips=24)
    events = timetable_events(network, noise_s=30)
    fleet, cut = Controller(network, "welfare"), 0 if first else len(events) // 3
    before, answers = fleet.handle(events[:cut]), fleet.handle(wrong)
    return before + fleet.handle(events[cut:]), answers


def wrong_clocks(buses, wrong_s):
    return [
        replace(report(10 + bus, stop, wrong_s), vehicle_id=f"wrong{bus}")
        for stop in range(3)
        for bus in range(buses)
    ]


@pytest.mark.parametrize("buses", [1, 3])
@pytest.mark.parametrize("days", [0.5, 1, 7, 365, 23_741, -365])
def test_a_few_buses_with_wrong_dates_are_rejected_and_change_no_hold(buses, days):
    decisions, answers = advised_with(wrong_clocks(buses, days * 86_400))
    assert {answer.reason for answer in answers} == {Reason.TIME_FAR_FROM_CLOCK}
    assert decisions == advised_with([])[0]


def test_a_long_backlog_from_two_buses_in_another_year_changes_no_hold():
    assert advised_with(wrong_clocks(2, 365 * 86_400) * 40)[0] == advised_with([])[0]


def test_two_buses_that_are_minutes_ahead_make_nobody_stale():
    decisions, _ = advised_with(wrong_clocks(2, 900))
    assert Reason.STALE not in {decision.reason for decision in decisions}


def test_a_clock_that_two_wrong_buses_started_goes_back_once_a_third_right_one_reports():
    decisions, _ = advised_with(wrong_clocks(2, 365 * 86_400), first=True)
    rejected = {each.vehicle_id for each in decisions if each.status is Status.REJECTED}
    assert rejected == {"bus0", "bus1"}
    assert Status.REJECTED not in {each.status for each in decisions[len(decisions) // 4 :]}


def test_a_whole_fleet_may_jump_in_mid_service():
    network = line_network(trips=24)
    events = timetable_events(network)[150:300]
    later = [replace(event, time=event.time + 365 * 86_400) for event in events]
    decisions = Controller(network, "none").handle(events + later)
    assert Status.REJECTED not in {each.status for each in decisions[len(events) + 100 :]}
