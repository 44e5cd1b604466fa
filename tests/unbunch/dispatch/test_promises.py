"""Promises to riders who go by the timetable, and to drivers, whatever the model asks for."""

import heapq
import random
from dataclasses import replace
from functools import cache

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests import networks
from tests.networks import EIGHT, START_S, network_of, pattern, trips_of
from tests.reports import STEADY, report, send
from unbunch import Command, Controller, StopEvent, load_network
from unbunch.bundle.store import shipped_bundles
from unbunch.core.rules import DEFAULT_RULES
from unbunch.network.layout import lay_out
from unbunch.network.model import Break, Duty, Trip
from unbunch.network.timetable import build_timetable
from unbunch.policies import load_policy

EVEN = "welfare:gain=1,load_weight=0,shared=0"
SPARSE = networks.with_timepoints(networks.line_network(headway_s=1800.0), 0, 5, 10)


def at(trip, position, time_s, kind="ready", bus="b", **more):
    return StopEvent(kind, EIGHT + time_s, bus, trip, stop_sequence=position + 1, **more)


def with_duties(network, **duties):
    return replace(
        network, trips=tuple(replace(t, duty=duties.get(t.id, Duty())) for t in network.trips)
    )


def branch(every=4, behind_s=300.0):
    """Short trips S0, S1, ... end at the tenth stop. One trip in `every` goes on, as L0, L1, ..."""
    short = trips_of(0, 24, "S")
    long = trips_of(1, 24 // every, "L", START_S + behind_s, 300.0 * every)
    return network_of([pattern(range(10)), pattern(range(30))], short + long)


@pytest.mark.parametrize("limits", [None, "street"])
@pytest.mark.parametrize("kind", ["arrival", "ready"])
def test_an_early_bus_keeps_its_time_at_a_timepoint_of_a_sparse_route(limits, kind):
    told = send(Controller(SPARSE, "none", limits=limits), at("T3", 5, 5400, kind))
    assert (told.depart_at, told.adjusted_by) == (EIGHT + 5700, "timetabled_wait")


def test_a_feed_of_departures_is_told_of_the_wait_ahead():
    fleet = Controller(networks.with_wait(networks.line_network(), 2, 600), "none", limits="street")
    told = send(fleet, at("T1", 0, 300, "departure"))
    assert (told.stop_id, told.depart_at, told.provisional) == ("S2", EIGHT + 1020, True)


def test_the_last_bus_keeps_its_time_where_the_others_need_not():
    fleet = Controller(networks.with_timepoints(networks.line_network(), 0, 5), "none")
    assert send(fleet, report(10, 5, -100)).depart_at == EIGHT + 3200
    assert send(fleet, report(11, 5, -100)).depart_at == EIGHT + 3600


def test_a_bus_that_names_no_trip_keeps_the_time_of_the_one_that_it_is_plainly_on():
    event = StopEvent("ready", EIGHT + 5400, "b", route_id="R", stop_id="S5")
    assert send(Controller(SPARSE, "none"), event).depart_at == EIGHT + 5700


def test_a_trip_to_a_sparse_branch_is_not_made_late_on_the_trunk():
    fleet = Controller(branch(behind_s=60.0), STEADY)
    assert send(fleet, at("S4", 3, 1380, bus="short")).hold_s == 40
    told = send(fleet, at("L1", 3, 1430))
    assert (told.hold_s, told.reason) == (10, "timetable")


def test_gaps_that_are_uneven_only_on_the_trunk_justify_less_of_a_hold():
    """It is timetabled 60 s behind one short trip and 240 s ahead of the next."""
    fleet = Controller(branch(every=2, behind_s=60.0), EVEN, limits="street")
    send(fleet, at("S4", 0, 1200, bus="short"))
    assert 0 <= send(fleet, at("L2", 0, 1260)).hold_s < 60


def test_long_boarding_is_no_hold():
    fleet = Controller(networks.line_network(), STEADY)
    assert send(fleet, report(1, 3, type="arrival"), report(1, 3, 80)).hold_s == 40
    assert send(fleet, report(1, 3, 90, "arrival"), report(1, 3, 120)).hold_s == 20


@pytest.mark.parametrize("kinds", [("ready", "departure"), ("ready",)])
def test_holds_that_the_driver_ignores_do_not_use_up_the_trips_cap(tmp_path, kinds):
    (path := tmp_path / "limits.toml").write_text("[defaults]\nmax_trip_hold_s = 100")
    fleet = Controller(networks.line_network(), STEADY, limits=path)
    send(fleet, *(report(1, position, type=kind) for position in range(1, 6) for kind in kinds))
    assert send(fleet, report(1, 6)).hold_s == 40


def test_a_bus_whose_counter_shows_too_many_riders_is_not_held():
    fleet = Controller(networks.line_network(), STEADY)
    for event in report(1, 3, load=150), report(1, 4):
        assert send(fleet, event).reason == "full_bus"
    assert send(fleet, report(1, 5, load=20)).hold_s == 40


def test_a_fast_clock_does_not_lengthen_a_hold():
    fleet = Controller(networks.line_network(), STEADY, clock=lambda: EIGHT + 480)
    assert send(fleet, report(1, 3, 110)).depart_at == EIGHT + 520


@pytest.mark.parametrize(("layover_s", "sooner_s"), [(900, 120), (1200, 0)])
def test_an_early_departure_does_not_shorten_a_meal(layover_s, sooner_s):
    fleet = Controller(networks.two_way_network(layover_s=layover_s), EVEN, limits="street")
    due_s = 600 + layover_s + 4 * 300
    for trip in range(2):
        send(fleet, at(f"U{trip}", 10, due_s - 600 + 300 * trip, "arrival", f"b{trip}"))
    for trip_id in ("U2", "U3"):
        fleet.command(Command("cancel_trip", trip_id=trip_id))
    assert send(fleet, at("U4", 0, due_s - 200)).depart_at == EIGHT + due_s - sooner_s


@pytest.mark.parametrize("limits", [None, "street"])
def test_a_scheduled_break_is_kept_in_full_by_a_late_bus(limits):
    network = with_duties(networks.two_way_network(), T1=Duty(breaks=(Break(10, 280.0),)))
    fleet = Controller(network, "none", limits=limits)
    told = send(fleet, at("T1", 10, 1100, "arrival"))
    assert (told.next_trip_id, told.depart_at) == ("U1", EIGHT + 1380)
    assert send(fleet, at("U1", 0, 1150)).depart_at == EIGHT + 1380


def test_a_break_in_mid_trip_is_kept_in_full():
    network = networks.with_wait(networks.line_network(), 5, 600)
    fleet = Controller(with_duties(network, T0=Duty(breaks=(Break(5, 600.0),))), "none")
    told = send(fleet, at("T0", 5, 500, "arrival"))
    assert (told.depart_at, told.adjusted_by) == (EIGHT + 1100, "min_break")


@pytest.mark.parametrize(("late_s", "hold_s"), [(100, 40), (165, 15), (300, 0)])
def test_no_hold_makes_a_bus_too_late_for_a_relief_on_its_way(late_s, hold_s):
    network = with_duties(networks.line_network(), T1=Duty(reliefs=(8,)))
    assert send(Controller(network, STEADY), report(1, 3, late_s)).hold_s == pytest.approx(hold_s)
    assert send(Controller(network, STEADY), report(1, 8, late_s)).hold_s == 40


def test_a_relief_at_the_last_stop_is_due_at_the_arrival_there():
    network = networks.with_wait(networks.line_network(), 19, 600)
    fleet = Controller(with_duties(network, T1=Duty(reliefs=(19,))), STEADY)
    assert send(fleet, report(1, 3, 165)).hold_s == pytest.approx(15)


def test_nor_for_one_on_its_next_trip():
    """The layover of 300 s can take up 240 s, and the block ends with the next trip."""
    fleet = Controller(with_duties(networks.two_way_network()), STEADY)
    told = send(fleet, report(1, 3, 400))
    assert (told.hold_s, told.reason) == (pytest.approx(20), "max_relief_lateness")


def test_a_slow_last_link_does_not_cut_the_break():
    fleet = Controller(networks.two_way_network(layover_s=480.0), EVEN, limits="street")
    told = send(fleet, at("T1", 9, 840, "departure"), at("U1", 0, 1300, "arrival"))
    assert told.depart_at >= EIGHT + 1480


@pytest.mark.parametrize(("ready_s", "leaves_s"), [(1010, 1190), (1070, 1080), (1100, 1100)])
def test_a_bus_that_is_ready_before_its_break_can_be_over_may_have_just_come(ready_s, leaves_s):
    fleet = Controller(networks.two_way_network(layover_s=180.0), "none", limits="street")
    assert send(fleet, at("T1", 9, 840), at("U1", 0, ready_s)).depart_at == EIGHT + leaves_s


def test_nor_is_a_break_in_mid_trip_cut_on_a_feed_with_no_arrivals():
    network = networks.with_wait(networks.line_network(), 5, 600)
    fleet = Controller(with_duties(network, T0=Duty(breaks=(Break(5, 600.0),))), "none")
    assert send(fleet, at("T0", 4, 240), at("T0", 5, 500)).depart_at == EIGHT + 1100


@pytest.mark.parametrize("limits", [None, "street"])
def test_a_feed_of_departures_is_told_of_the_whole_break_ahead(limits):
    """The bus is late, and takes its links in half their time."""
    network = networks.with_timepoints(networks.with_wait(networks.line_network(), 5, 600), 0, 10)
    network = with_duties(network, T0=Duty(breaks=(Break(5, 600.0),)))
    left = (at("T0", n, 320 + 30 * n, "departure") for n in range(5))
    told = send(Controller(network, "none", limits=limits), *left)
    assert told.depart_at == pytest.approx(EIGHT + 1095, abs=5)


@cache
def drawn_network(seed):
    """Out to a fork or on down a branch, and back, with long gaps, meals, breaks and reliefs."""
    draw, trips, start_s = random.Random(seed), [], START_S
    paths = [range(7), range(12), range(6, -1, -1), range(11, -1, -1)]
    for block in range(8):
        start_s += draw.choice([90, 300, 300, 300, 600, 1500])
        out, layover_s = int(draw.random() < 0.4), draw.choice([240, 420, 1500])
        last = len(paths[out]) - 1
        duty = draw.choice([None, Duty(), Duty((4,)), Duty((), (Break(last, layover_s - 30.0),))])
        trips += [
            Trip(f"T{block}", out, out, 0, start_s, f"B{block}", duty=duty),
            Trip(f"U{block}", out + 2, out + 2, 0, start_s + 60 * last + layover_s, f"B{block}"),
        ]
    patterns = [pattern(path, direction_id=n // 2, riders=10.0) for n, path in enumerate(paths)]
    return networks.with_timepoints(network_of(patterns, trips), 0, 3)


def policy_for(model, network):
    """An actor that is bound to its own network is shown this one all the same."""
    return load_policy(model, load_network("city") if model == "h2o-city" else network)


@pytest.mark.parametrize("model", [*shipped_bundles(), *DEFAULT_RULES, STEADY])
@settings(max_examples=6, phases=[Phase.generate])
@given(seed=st.integers(0, 10_000), limits=st.sampled_from([None, "street"]))
def test_no_advice_breaks_a_promise(model, seed, limits):
    network, draw = drawn_network(seed), random.Random(seed)
    fleet = Controller(network, policy_for(model, network), limits=limits)
    timetable = build_timetable(network, lay_out(network), networks.DAY)
    starts_s = timetable.start_s - START_S
    due = [
        (starts_s[run] - 200, run, 0, "arrival") for run in range(16) if timetable.previous[run] < 0
    ]
    came_s, told_s = {}, {}
    heapq.heapify(due)
    while due:
        time_s, run, position, kind = heapq.heappop(due)
        trip, (first, end) = (
            network.trips[timetable.trip[run]],
            timetable.first_visit[run : run + 2],
        )
        visit, bus = first + position, trip.block_id
        here = bus, trip.id, position + 1
        if kind == "departure" and told_s.get(here, 0) > time_s + 1e-6:
            heapq.heappush(due, (told_s[here], run, position, kind))
            continue
        advice = send(fleet, at(trip.id, position, time_s, kind, bus))
        for each in (advice, *(advice.revised or ())):
            if each.depart_at and not each.provisional:
                told_s[each.vehicle_id, each.reported.trip_id, each.stop_sequence] = (
                    each.depart_at - EIGHT
                )
        late_s = time_s - (timetable.departure_s[visit] - START_S)
        gaps_s = timetable.forward_target_s[visit : end - 1]
        if visit == end - 1:
            came_s[bus] = time_s
            if timetable.next[run] >= 0:
                heapq.heappush(due, (time_s + 30, int(timetable.next[run]), 0, "ready"))
        elif kind == "arrival":
            heapq.heappush(due, (time_s + draw.uniform(0, 20), run, position, "ready"))
        elif kind == "ready":
            if advice.hold_s > 0 and not advice.next_trip_id:
                leaves_late_s = advice.depart_at - EIGHT - time_s + late_s
                assert max(gaps_s) <= 900 or leaves_late_s <= 1e-3
                relieved = timetable.relief[visit + 1 : end].any() and (limits or trip.duty)
                # It may be expected to make up time, but no more than any bus has.
                assert not relieved or leaves_late_s <= 180 + 25 * (end - visit)
            heapq.heappush(due, (time_s, run, position, "departure"))
        else:
            if position in (0, 3) and (max(gaps_s) > 720 or timetable.last_bus[visit:end].any()):
                assert late_s >= -1e-3
            if position == 0 and (before := timetable.previous[run]) >= 0:
                rest_s = max(timetable.break_s[before], 180 if limits else 0)
                assert time_s - came_s[bus] >= rest_s - 1e-3
                meal = timetable.start_s[run] - timetable.end_s[before] >= 1200
                assert late_s >= -1e-3 or not meal
            heapq.heappush(due, (time_s + draw.uniform(25, 90), run, position + 1, "arrival"))
    assert len(came_s) == 8
