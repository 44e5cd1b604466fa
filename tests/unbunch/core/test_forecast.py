"""The one forecast, on a line whose links take a minute and whose buses are 5 minutes apart."""

from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests import networks
from tests.networks import EIGHT
from tests.reports import STEADY, drive, report, send, timetable_events
from unbunch import Command, Controller
from unbunch.control.snapshot import dump_state, restore_state
from unbunch.core.forecast import ready_s, walk
from unbunch.network.model import Running

LINE = networks.line_network(trips=30)


def run_of(fleet, trip):
    runs = fleet.state.registry.tracked_runs.values()
    return next(each.run for each in runs if each.trip.id == f"T{trip}")


def calls(fleet, trip, now_s):
    found = walk(fleet.state.registry.fleet, run_of(fleet, trip), EIGHT + now_s)
    return {call.position: call for call in found}


def link_s(fleet, trip, position):
    """For a trip that has yet to start."""
    found = calls(fleet, trip, 0)
    return found[position].departure_s - found[position - 1].departure_s


def driven(delays_s, network=LINE):
    """Each bus loses its delay on the link to the fifth stop, and otherwise keeps time."""
    fleet = Controller(network, "none")
    events = [
        report(trip, at, delay_s * (at >= 5), "departure")
        for trip, delay_s in enumerate(delays_s)
        for at in range(8)
    ]
    fleet.handle(sorted(events, key=lambda event: event.time))
    return fleet


def test_a_late_bus_makes_up_time_in_each_timetabled_wait():
    fleet = Controller(networks.with_wait(networks.with_wait(LINE, 4, 180), 7, 180), "none")
    send(fleet, report(0, 3, 350, "departure"))
    leaves_s = {at: call.departure_s - EIGHT for at, call in calls(fleet, 0, 530).items()}
    assert [leaves_s[at] for at in (4, 7, 8)] == [590, 780, 840]


def test_an_early_bus_is_shown_to_keep_its_wait():
    fleet = Controller(networks.with_wait(LINE, 5, 300), "none")
    send(fleet, *(report(0, at, -20 * at, "departure") for at in range(4)))
    there = calls(fleet, 0, 120)[5]
    assert there.arrival_s < EIGHT + 240
    assert there.departure_s == there.shown_departure_s == EIGHT + 600


@pytest.mark.parametrize("early_s", [5, 90])
@pytest.mark.parametrize("kind", ["ready", "departure"])
def test_a_wait_that_ends_a_little_early_is_no_jam(kind, early_s):
    fleet = Controller(networks.with_wait(LINE, 5, 600), "none")
    events = [report(n, at, (600 - early_s) * (at == 5), kind) for n in range(4) for at in range(6)]
    send(fleet, *sorted(events, key=lambda event: event.time), report(4, 4, 700, kind))
    assert calls(fleet, 4, 2140)[5].departure_s == pytest.approx(EIGHT + 2200)


def test_a_link_that_is_always_slow_is_learned():
    assert link_s(driven([40] * 20), 22, 5) == pytest.approx(100, abs=4)
    assert link_s(driven([40] * 20), 22, 6) == pytest.approx(60)


def test_one_bus_is_a_breakdown_and_two_are_a_jam():
    usual = [0] * 18
    assert link_s(driven([*usual, 0, 280]), 22, 5) < 75
    assert link_s(driven([*usual, 280, 280]), 22, 5) == pytest.approx(340, abs=10)
    assert link_s(driven([*usual, 280, 280, 0]), 23, 5) < 85


def test_a_jam_is_forgotten_overnight():
    fleet = driven([0] * 18 + [280, 280])
    send(fleet, report(0, 0, 86_400, "departure"))
    found = calls(fleet, 0, 86_400)
    assert found[5].departure_s - found[4].departure_s < 70


def test_a_calibrated_network_gives_the_times_of_the_hour():
    """No riders, so a stop takes the doors' 4 s. Driving takes 50 s at 07:30 and 110 s at 08:30."""
    running = Running(7, ((50.0,) * 20, (110.0,) * 20), (0.2,) * 20)
    quiet = networks.line_network(riders=0.0)
    fleet = Controller(replace(quiet, patterns=(replace(quiet.patterns[0], running=running),)))
    send(fleet, report(0, 0, type="departure"))
    assert link_s(fleet, 1, 1) == pytest.approx(50 + 36 + 4)


def test_a_slow_bus_is_expected_to_stay_slow():
    fleet = driven([0] * 6)
    send(fleet, *(report(9, at, 15 * at, "departure") for at in range(9)))
    found = calls(fleet, 9, 3300)
    assert 610 < found[18].departure_s - found[8].departure_s < 750


def test_a_bus_that_still_stands_has_not_left():
    fleet = Controller(LINE, "none")
    send(fleet, report(0, 3, type="departure"), report(0, 4, type="arrival"))
    assert calls(fleet, 0, 340)[4].departure_s == EIGHT + 340
    assert send(fleet, report(1, 4, -200)).forward_headway_s == 0


def test_on_a_feed_with_no_departures_a_bus_leaves_when_it_is_ready():
    fleet = Controller(LINE, "none")
    assert send(fleet, report(0, 3), report(0, 4), report(1, 4, -200)).forward_headway_s == 100


def test_an_overdue_bus_is_not_forecast_in_the_past():
    fleet = Controller(LINE, "none")
    send(fleet, report(0, 3, type="departure"))
    found = calls(fleet, 0, 400)
    assert (found[4].departure_s, found[5].departure_s) == (EIGHT + 400, EIGHT + 460)


def held_line():
    """Every bus is held for 40 s at every stop, and obeys."""
    fleet = Controller(networks.line_network(stops=8, trips=30), STEADY)
    events = timetable_events(fleet.network, until_s=networks.START_S + 6000)
    return fleet, [decision for _, decision in drive(fleet, events)]


def test_a_follower_is_expected_to_be_held_as_other_buses_are():
    fleet, decisions = held_line()
    assert link_s(fleet, 22, 3) == pytest.approx(100, abs=1)
    late = [
        each for each in decisions if each.vehicle_id.startswith("T18") and each.stop_id == "S5"
    ]
    assert (late[0].forward_headway_s, late[0].backward_headway_s) == pytest.approx(
        (300, 300), abs=3
    )


def test_no_hold_is_expected_on_a_paused_line():
    fleet, _ = held_line()
    fleet.command(Command("pause"))
    assert link_s(fleet, 22, 3) == pytest.approx(60)


def test_holds_do_not_feed_on_each_other():
    """The rule holds for three times what the gap ahead lacks, and the first bus is late."""
    fleet = Controller(networks.line_network(stops=4, trips=30), "daganzo:gain=3,slack_s=0")
    holds_s = []
    for trip in range(12):
        told = send(fleet, report(trip, 1, 10 * (trip == 0)))
        send(fleet, report(trip, 1, type="departure", time=told.depart_at))
        holds_s.append(told.hold_s)
    assert holds_s[1:3] == [30, 60]
    assert holds_s[-4:] == [0] * 4


def test_a_stop_that_is_not_served_has_no_wait_no_leader_and_no_advice():
    fleet = Controller(networks.with_wait(LINE, 5, 300), STEADY)
    send(fleet, report(0, 3, type="departure"))
    fleet.state.registry.fleet.visits.skipped[run_of(fleet, 0).first_visit + 5] = True
    run_of(fleet, 0).diverted = True
    assert send(fleet, report(0, 4, 40, "departure")).stop_id == "S6"
    found = calls(fleet, 0, 280)
    assert (found[5].served, found[6].served) == (False, True)
    assert found[6].arrival_s < EIGHT + 420
    assert send(fleet, report(0, 6, 40), report(1, 5)).forward_headway_s is None


def test_what_was_learned_survives_a_restart():
    fleet = driven([40] * 20)
    restarted = fleet.fresh()
    restore_state(restarted.state, dump_state(fleet.state))
    assert calls(restarted, 22, 6000) == calls(fleet, 22, 6000)


@settings(phases=[Phase.generate])
@given(seed=st.integers(0, 200), kinds=st.sampled_from([("ready",), ("arrival", "departure")]))
def test_a_walk_agrees_with_the_decisions_forecast_and_never_runs_backwards(seed, kinds):
    network = networks.with_wait(networks.with_wait(networks.line_network(12, 4), 4, 150), 8, 130)
    events = timetable_events(network, types=kinds, noise_s=25)[: 8 + seed % 36]
    fleet, now_s = Controller(network, "two-way:gain=1"), events[-1].time + seed
    fleet.handle(events)
    tables = fleet.state.registry.fleet
    for run in tables.runs.values():
        first, *later = walk(tables, run, now_s)
        for before, call in pairwise([first, *later]):
            assert before.departure_s <= call.arrival_s <= call.departure_s
            assert before.shown_departure_s <= call.shown_arrival_s <= call.shown_departure_s
            if call.position != run.plan_position:
                hold_s = tables.links.hold_s[run.first_pattern_stop + call.position]
                ready = ready_s(tables, run, call.position, now_s)
                assert call.departure_s == pytest.approx(ready + hold_s, abs=0.01)


def test_where_drivers_leave_their_waits_early_the_forecast_does_too_and_the_advice_does_not():
    fleet = Controller(networks.with_wait(LINE, 5, 300), "none")
    events = [report(trip, at, type="departure") for trip in range(3) for at in range(6)]
    fleet.handle(sorted(events[:-1], key=lambda event: event.time))
    assert calls(fleet, 2, 840)[5].shown_departure_s == EIGHT + 900
    assert send(fleet, report(2, 5)).depart_at == EIGHT + 1200
