"""Departures from a terminal under the street rules. Times are seconds after 08:00.

Bus bn goes out as Tn at 300 n, past the timepoint S5, to S10 at 300 n + 600. It comes back as Un at
300 n + 900. So b3 is due in at 1,500 and out at 1,800, and its break is 180 s.
"""

import heapq
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests import networks
from tests.networks import EIGHT
from tests.reports import STEADY, send
from unbunch import Command, Controller, StopEvent
from unbunch.control.snapshot import dump_state, restore_state
from unbunch.dispatch.limits_file import BUILT_IN
from unbunch.network.model import Route

BLOCKS = networks.with_timepoints(networks.two_way_network(), 0, 5, 10)
NO_BLOCKS = networks.without_blocks(BLOCKS)
INTERLINED = replace(
    BLOCKS,
    routes=(Route("R", "R"), Route("Q", "Q")),
    patterns=(BLOCKS.patterns[0], replace(BLOCKS.patterns[1], route=1)),
)
EVEN = "welfare:gain=1,load_weight=0,shared=0"
"""Asks for half the difference between the two gaps."""
both_rules = pytest.mark.parametrize("model", [EVEN, "two-way:gain=1,threshold_s=0,shared=0"])


def at(trip, position, time_s, type="arrival", bus=None):
    return StopEvent(type, EIGHT + time_s, bus or f"b{trip[1:]}", trip, stop_sequence=position + 1)


def street(model=EVEN, network=BLOCKS, cancelled=(), limits="street"):
    fleet = Controller(network, model, limits=limits)
    for trip_id in cancelled:
        cancel(fleet, trip_id)
    return fleet


def cancel(fleet, trip_id):
    return fleet.obey(
        fleet.check(Command("cancel_trip", trip_id=trip_id, service_date=networks.DAY))
    )


def run_until(fleet, until_s, late_s=None, from_s=-1):
    """Every departure in a span of time, but b3's. Buses in `late_s` are late all the way out."""
    events = []
    for trip in fleet.network.trips:
        start_s = trip.start_s - networks.START_S + (late_s or {}).get(trip.id, 0)
        if trip.id[1:] != "3":
            events += [at(trip.id, n, start_s + 60 * n, "departure") for n in range(10)]
    events = [event for event in events if from_s < event.time - EIGHT <= until_s]
    return fleet.handle(sorted(events, key=lambda event: event.time))


def told(decision):
    return round(decision.depart_at - EIGHT, 3), round(decision.hold_s, 3), decision.adjusted_by


def under(tmp_path, more):
    (path := tmp_path / "limits.toml").write_text(f"{BUILT_IN['street']}[routes.R]\n{more}")
    return path


@pytest.mark.parametrize("network", [BLOCKS, NO_BLOCKS, INTERLINED], ids=["blocks", "no", "inter"])
@pytest.mark.parametrize(("kind", "first"), [("arrival", 6), ("ready", 6), ("departure", 5)])
def test_the_next_trip_is_advised_once_no_control_stop_is_left(network, kind, first):
    fleet = street("none", network)
    decisions = [send(fleet, at("T0", n, 60 * n, kind)) for n in range(11)]
    assert [d.next_trip_id for d in decisions] == [None] * first + ["U0"] * (11 - first)
    route_id = network.routes[-1].id
    for decision in decisions[first:]:
        assert (decision.route_id, decision.stop_id, decision.stop_sequence) == (route_id, "S10", 1)
        assert (decision.provisional, *told(decision)) == (True, 900, 0, "layover")


def test_without_terminal_rules_a_trip_just_ends():
    decision = send(Controller(BLOCKS, STEADY), at("T0", 10, 600))
    assert (decision.reason, decision.next_trip_id) == ("last_stop", None)


@both_rules
@pytest.mark.parametrize("report", [at("T3", 10, 1600), at("U3", 0, 1600)], ids=["T3", "U3"])
def test_a_bus_leaves_later_to_split_the_gap_before_a_late_follower(model, report):
    """b4 is in at 2,160 and out at 2,340, so the gaps would be 300 and 540."""
    fleet = street(model)
    run_until(fleet, 1590, {"T4": 360})
    assert told(send(fleet, at("T3", 9, 1540, "departure"), report)) == (1920, 120, "layover")


@both_rules
def test_a_bus_leaves_later_to_split_the_gap_of_a_cancelled_follower(model):
    fleet = street(model, cancelled=["U4"])
    run_until(fleet, 1500)
    assert told(send(fleet, at("T3", 10, 1500))) == (1950, 150, "layover")


@both_rules
@pytest.mark.parametrize(
    ("arrival_s", "expected"),
    [
        (1490, (1680, 0, "early_departure")),
        (1540, (1720, 0, "early_departure")),
        (1600, (1800, 0, "layover")),
        (1700, (1880, 0, "min_break")),
    ],
)
def test_a_bus_leaves_early_within_the_allowance_and_after_its_break(model, arrival_s, expected):
    """With U2 cancelled the gaps are 600 and 300. Leaving 20 s early is not worth saying."""
    fleet = street(model, cancelled=["U2"])
    run_until(fleet, arrival_s)
    decision = send(fleet, at("T3", 10, arrival_s))
    assert told(decision) == expected


@pytest.mark.parametrize(("allowed_s", "depart_s"), [(0, 1800), (45, 1755)])
def test_a_route_sets_its_own_allowance(tmp_path, allowed_s, depart_s):
    fleet = street(cancelled=["U2"], limits=under(tmp_path, f"max_early_departure_s = {allowed_s}"))
    run_until(fleet, 1490)
    assert told(send(fleet, at("T3", 10, 1490)))[0] == depart_s


@pytest.mark.parametrize(
    ("headway_s", "trips", "early_s"), [(720, 6, 120), (730, 6, 0), (720, 3, 0)]
)
def test_no_bus_leaves_early_at_long_headways_or_as_the_last(headway_s, trips, early_s):
    fleet = street(
        "daganzo:gain=1", networks.line_network(trips=trips, headway_s=headway_s), ["T1"]
    )
    decision = send(fleet, at("T0", 0, 0, "departure"), at("T2", 0, 2 * headway_s - 300))
    assert told(decision)[:2] == (2 * headway_s - early_s, 0)


@pytest.mark.parametrize("paused", [False, True])
@pytest.mark.parametrize("network", [BLOCKS, NO_BLOCKS, INTERLINED], ids=["blocks", "no", "inter"])
@pytest.mark.parametrize(
    "reports",
    [
        [at("T0", 9, 790), at("T0", 10, 850)],
        [at("T0", 9, 790), at("U0", 0, 850)],
        [at("T0", 3, 180), at("U0", 0, 850)],
        [at("T0", 10, 850), at("U0", 0, 900)],
        [at("T0", 10, 850), at("U0", 0, 900, "ready")],
        [at("U0", 0, 850)],
        [at("U0", 0, 850), at("U0", 0, 900, "ready")],
    ],
    ids=["old trip", "new trip", "after silence", "both", "ready", "first", "first, then ready"],
)
def test_a_late_driver_keeps_the_break(network, paused, reports):
    fleet = street("none", network)
    if paused:
        fleet.command(Command("pause"))
    decision = send(fleet, *reports)
    assert told(decision) == (1030, 0, "min_break")
    assert decision.status == ("skipped" if paused else "advised")


def test_a_route_sets_its_own_break(tmp_path):
    fleet = street("none", limits=under(tmp_path, "min_break_s = 420"))
    assert told(send(fleet, at("T0", 10, 600))) == (1020, 0, "min_break")


def test_a_hold_comes_after_the_break():
    assert told(send(street(STEADY), at("T0", 10, 850))) == (1070, 40, "min_break")


@pytest.mark.parametrize(
    ("before", "cancelled"),
    [([at("T3", 2, 1020)], []), ([], ["T3"]), ([at("T2", 6, 960)], [])],
    ids=["another bus's", "cancelled", "missed"],
)
def test_a_fresh_bus_needs_no_break_after_a_trip_that_it_did_not_make(before, cancelled):
    decision = send(street("none", cancelled=cancelled), *before, at("U3", 0, 1750, bus="spare"))
    assert told(decision) == (1800, 0, "layover")


def test_a_driver_who_changes_block_keeps_the_break():
    decision = send(street("none"), at("T1", 10, 880), at("U0", 0, 890, bus="b1"))
    assert told(decision) == (1060, 0, "min_break")


@pytest.mark.parametrize("network", [BLOCKS, NO_BLOCKS], ids=["blocks", "inferred"])
@pytest.mark.parametrize(("weight", "hold_s"), [(0, 150), (0.5, 135), (1, 120)])
def test_a_hold_is_charged_for_the_late_start_that_it_causes(network, weight, hold_s):
    """With T4 cancelled T3 wants 150 s, of which its layover has 120 s to spare."""
    fleet = street(f"{EVEN},late_start_weight={weight}", network, ["T4"])
    run_until(fleet, 1200)
    assert send(fleet, at("T3", 5, 1200, "ready")).hold_s == pytest.approx(hold_s)


def test_the_countdown_stays_put_through_a_buss_reports_at_the_terminal(tmp_path):
    fleet = street(cancelled=["U4"], limits=under(tmp_path, "max_early_departure_s = 0"))
    run_until(fleet, 1500)
    reports = [
        at("T3", 10, 1500),
        at("U3", 0, 1700),
        *(at("U3", 0, time_s, "ready") for time_s in (1790, 1810, 1825, 1840)),
    ]
    from_s, times = 1500, []
    for report in reports:
        run_until(fleet, report.time - EIGHT, from_s=from_s)
        from_s = report.time - EIGHT
        times.append(told(send(fleet, report))[0])
    assert times == [1950] * 6


def test_a_bus_on_layover_is_revised_by_a_command_and_by_a_late_follower():
    fleet = street()
    run_until(fleet, 1500, {"T4": 360})
    assert told(send(fleet, at("T3", 10, 1500))) == (1800, 0, "layover")
    revised = [each for d in run_until(fleet, 1620, {"T4": 360}, 1500) for each in d.revised or ()]
    assert [(d.vehicle_id, d.next_trip_id, told(d)[0]) for d in revised] == [("b3", "U3", 1920)]
    cancel(fleet, "U2")
    assert fleet.advice("b3").depart_at < EIGHT + 1800


def test_advice_for_a_next_trip_is_withdrawn_when_that_is_cancelled():
    fleet = street(STEADY)
    assert send(fleet, at("T0", 8, 480)).hold_s == 40
    cancel(fleet, "U0")
    assert (fleet.advice("b0").reason, fleet.advice("b0").depart_at) == ("trip_cancelled", None)
    decision = send(fleet, at("T0", 10, 600))
    assert (decision.reason, decision.next_trip_id, decision.depart_at) == ("last_stop", None, None)


def test_advice_for_a_next_trip_is_withdrawn_when_another_bus_takes_it():
    fleet = street(STEADY)
    assert told(send(fleet, at("T0", 6, 560, "ready"))) == (1020, 40, None)
    assert told(send(fleet, at("U0", 0, 800, bus="spare"))) == (940, 40, "layover")
    assert (fleet.advice("b0").hold_s, fleet.advice("b0").depart_at) == (0, None)
    assert send(fleet, at("T0", 7, 820)).next_trip_id is None


@pytest.mark.parametrize(("stood_s", "expected"), [(40, 0.904), (21, 0.904), (5, 0.864)])
def test_compliance_moves_a_twenty_fifth_of_the_way_with_each_hold(stood_s, expected):
    fleet, seen = street(STEADY), []
    fleet.on_observation = lambda event, obs: seen.append(obs.compliance)
    send(fleet, at("T0", 5, 300, "ready"), at("T0", 5, 300 + stood_s, "departure"))
    send(fleet, at("T1", 0, 345, "ready"))
    assert (seen[0], seen[-1]) == (0.9, pytest.approx(expected))


def test_compliance_learns_nothing_from_holds_that_were_not_issued():
    fleet, seen = Controller(BLOCKS, STEADY, limits="street", shadow=True), []
    fleet.on_observation = lambda event, obs: seen.append(obs.compliance)
    send(fleet, at("T0", 5, 300, "ready"), at("T0", 5, 301, "departure"), at("T1", 0, 345))
    assert seen[-1] == 0.9


def rough_day(fleet, seed):
    """Events and their decisions, with uneven running, lost reports, and some advice ignored."""
    draw = random.Random(seed)
    due = [(300.0 * n - 200, n, "T", 0, "arrival") for n in range(12) if draw.random() > 0.1]
    while due:
        time_s, n, way, position, kind = heapq.heappop(due)
        event, decision = at(f"{way}{n}", position, time_s, kind), None
        if position == 10 or draw.random() > 0.1:
            yield event, (decision := send(fleet, event))
        if position == 10:
            if way == "T":
                heapq.heappush(due, (time_s + draw.uniform(1, 120), n, "U", 0, "arrival"))
        elif kind == "arrival":
            heapq.heappush(due, (time_s + draw.uniform(1, 20), n, way, position, "ready"))
        elif kind == "ready":
            if decision and decision.depart_at and not decision.provisional:
                time_s = max(time_s, (decision.depart_at - EIGHT) * (draw.random() > 0.1))
            heapq.heappush(due, (time_s + 1, n, way, position, "departure"))
        else:
            time_s += 20 + draw.expovariate(1 / 30)
            heapq.heappush(due, (time_s, n, way, position + 1, "arrival"))


@pytest.mark.parametrize("network", [BLOCKS, NO_BLOCKS, INTERLINED], ids=["blocks", "no", "inter"])
@pytest.mark.parametrize(
    "model",
    [EVEN, "welfare", "two-way", "daganzo:gain=1", "prediction", "schedule:slack_s=400", "general"],
)
def test_no_advice_cuts_a_break_passes_a_cap_or_is_under_the_shortest_hold(network, model):
    template, holds = street(model, network), 0
    for seed in range(3):
        arrived_s = {}
        for event, answer in rough_day(template.fresh(), seed):
            if event.stop_sequence == 11:
                arrived_s[event.vehicle_id] = event.time
            for one in (answer, *(answer.revised or ())):
                if one.status != "advised":
                    continue
                holds += one.hold_s > 0
                assert one.stop_sequence in (1, 6)
                assert 0 <= one.hold_s <= (300 if one.stop_sequence == 1 else 150)
                # A revision counts what the bus has stood already.
                assert one.hold_s == 0 or one.hold_s >= 30 or one.depart_at <= event.time + 1e-6
                if one.stop_sequence == 1:
                    number = int((one.next_trip_id or one.vehicle_id)[1:])
                    start_s = EIGHT + 300 * number + 900 * (one.stop_id == "S10")
                    assert one.depart_at >= start_s - 120 - 1e-6
                    assert (one.depart_at < start_s) == (one.adjusted_by == "early_departure")
                if one.stop_id == "S10" and one.vehicle_id in arrived_s:
                    assert one.depart_at >= arrived_s[one.vehicle_id] + 180 - 1e-6
    assert holds > 0


@pytest.mark.parametrize("network", [BLOCKS, NO_BLOCKS, INTERLINED], ids=["blocks", "no", "inter"])
@pytest.mark.parametrize("seed", range(3))
def test_a_batch_a_journal_and_a_snapshot_give_the_same_fleet(network, seed):
    single = street(network=network)
    events, decisions = map(list, zip(*rough_day(single, seed), strict=True))
    assert any(d.revised for d in decisions)
    assert any(d.next_trip_id for d in decisions)
    assert single.fresh().handle(events) == decisions

    recovered = single.fresh()
    recovered.policy = SimpleNamespace(joint=False, label="")
    recovered.replay(events, decisions)
    assert recovered.state.registry.fleet == single.state.registry.fleet

    original, restored, half = single.fresh(), single.fresh(), len(events) // 2
    original.handle(events[:half])
    restore_state(restored.state, dump_state(original.state))
    assert restored.handle(events[half:]) == decisions[half:]
