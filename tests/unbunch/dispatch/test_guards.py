"""The limits that are on with no file. The model always asks for 40 s."""

from collections import Counter
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import networks
from tests.bundles import constant_bundle
from tests.networks import START_S
from tests.reports import STEADY, drive, report, send, timetable_events
from unbunch import Command, Controller, SettingsError
from unbunch.bundle.store import shipped_bundles
from unbunch.core.network_index import OperatingRules, RouteRules
from unbunch.core.rules import DEFAULT_RULES
from unbunch.core.tables import Limits
from unbunch.network.model import Frequency, Trip
from unbunch.network.store import load_network

UNGUARDED = (40, "policy", None)
SPARSE = networks.line_network(headway_s=1200)
OWN_NETWORK = {"h2o-city": "city", "dqn-campus": "campus-a"}


@pytest.fixture
def guarded(tmp_path):
    def guarded(setting="", network=None, model=STEADY):
        (path := tmp_path / "limits.toml").write_text(f"[defaults]\n{setting}")
        limits = "published" if setting == "published" else path if setting else None
        return Controller(network or networks.line_network(), model, limits=limits)

    return guarded


def told(decision):
    return pytest.approx(decision.hold_s), decision.reason, decision.adjusted_by


@pytest.mark.parametrize(
    ("setting", "total_s", "last"),
    [
        ("max_trip_hold_s = 730", 730, (10, "max_trip_hold", "max_trip_hold")),
        ("max_trip_hold_s = false", 19 * 40, UNGUARDED),
        ("published", 19 * 40, UNGUARDED),
    ],
)
def test_the_cap_on_a_trips_holds_can_be_changed(guarded, setting, total_s, last):
    fleet = guarded(setting)
    decisions = [send(fleet, report(0, at, 40 * at)) for at in range(19)]
    assert (sum(each.hold_s for each in decisions), told(decisions[-1])) == (total_s, last)


def test_a_trips_holds_stop_at_fifteen_minutes():
    fleet = Controller(networks.line_network(stops=30), STEADY)
    decisions = [send(fleet, report(0, at, 40 * at)) for at in range(29)]
    assert sum(each.hold_s for each in decisions) == 900
    assert told(decisions[-1]) == (0, "max_trip_hold", "max_trip_hold")


@pytest.mark.parametrize(
    ("setting", "share", "held"),
    [
        ("", 1.0, False),
        ("", 0.99, True),
        ("full_load_share = 0.5", 0.5, False),
        ("full_load_share = 1.2", 1.1, True),
        ("full_load_share = false", 1.5, True),
        ("published", 1.0, True),
    ],
)
def test_a_full_bus_is_not_held(guarded, setting, share, held):
    fleet = guarded(setting)
    decision = send(fleet, report(0, 1, load=share * fleet.network.routes[0].capacity))
    assert told(decision) == (UNGUARDED if held else (0, "full_bus", "full_bus"))


@pytest.mark.parametrize(
    ("setting", "trip", "expected"),
    [
        ("", 11, (0, "last_bus", "last_bus")),
        ("", 10, UNGUARDED),
        ("max_last_bus_hold_s = 15", 11, (15, "last_bus", "last_bus")),
        ("max_last_bus_hold_s = false", 11, UNGUARDED),
        ("published", 11, UNGUARDED),
    ],
)
def test_the_last_bus_is_not_held(guarded, setting, trip, expected):
    assert told(send(guarded(setting), report(trip, 1))) == expected


def test_a_bus_becomes_the_last_when_the_last_is_cancelled(guarded):
    fleet = guarded()
    send(fleet, report(10, 0, type="departure"))
    fleet.command(Command("cancel_trip", trip_id="T11"))
    assert told(send(fleet, report(10, 1))) == (0, "last_bus", "last_bus")


def test_the_completion_reserve_still_holds_the_last_bus(guarded, tmp_path):
    fleet = guarded(network=networks.line_network(trips=3), model=constant_bundle(tmp_path / "b"))
    decision = send(fleet, report(1, 1, type="departure"), report(2, 1, load=0))
    assert told(decision) == (60, "reserve", None)


@pytest.mark.parametrize(
    ("setting", "late_s", "expected"),
    [
        ("", 0, (0, "timetable", "timetable")),
        ("", 200, (0, "timetable", "timetable")),
        ("", -25, (25, "timetable", "timetable")),
        ("", -50, UNGUARDED),
        ("timetable_headway_s = 1200", 0, UNGUARDED),
        ("timetable_headway_s = false", 0, UNGUARDED),
        ("published", 0, UNGUARDED),
    ],
)
def test_every_20_minutes_a_bus_is_held_only_until_it_is_on_time(
    guarded, setting, late_s, expected
):
    assert told(send(guarded(setting, SPARSE), report(0, 2, late_s))) == expected


def test_a_route_switches_back_on_a_guard_that_the_defaults_switch_off(guarded):
    text = "full_load_share = false\n[routes.R]\nfull_load_share = 0.5"
    fleet = guarded(text, networks.corridor_network())
    assert send(fleet, report(0, 1, load=60)).adjusted_by == "full_bus"
    assert told(send(fleet, report(1, 1, trip_id="Q0", load=100))) == UNGUARDED


@pytest.mark.parametrize(
    "setting",
    [
        "max_trip_hold_s = true",
        "max_stop_hold_s = false",
        "full_load_share = 80",
        "unheard_weight = 1.5",
        "revise_gap_s = 0",
    ],
)
def test_a_wrong_value_is_refused_by_name(guarded, setting):
    with pytest.raises(SettingsError, match=setting.split()[0]):
        guarded(setting)


@cache
def capped(model):
    """A 3-minute wait at the fourth stop, a cap of 45 s, and the visits of up to 12 runs."""
    name = OWN_NETWORK.get(model)
    network = load_network(name) if name else networks.corridor_network(stops=12, trips=6)
    if not network.trips[0].frequencies:
        network = networks.with_wait(network, 3, 180.0)
    rules = OperatingRules(defaults=RouteRules(Limits(max_trip_hold_s=45.0)))
    day = network.study.service_date if name else networks.DAY
    runs = {}
    for event in timetable_events(network, day):
        runs.setdefault((event.trip_id, event.start_time), []).append(event)
    return Controller(network, model, limits=rules), list(runs.values())[:12]


@pytest.mark.parametrize("model", [*shipped_bundles(), *DEFAULT_RULES, STEADY])
@settings(max_examples=8)
@given(reporting=st.sets(st.integers(0, 11), min_size=1))
def test_whichever_buses_report_no_cap_is_passed_and_no_wait_cut_short(model, reporting):
    template, runs = capped(model)
    visits = [event for run in sorted(reporting) for event in runs[run]]
    wait_ends = {f"{run[3].trip_id} {run[3].start_time}": run[3] for run in runs}
    held_s, latest_s, waits = Counter(), {}, 0
    for event, decision in drive(template.fresh(), visits):
        for each in (decision, *(decision.revised or ())):
            latest_s[each.vehicle_id, each.stop_sequence] = each.hold_s
            wait = wait_ends[each.vehicle_id]
            if each.stop_sequence == wait.stop_sequence and wait.start_time is None:
                assert each.depart_at >= wait.time
        waits += event.stop_sequence == wait_ends[event.vehicle_id].stop_sequence
    for (bus, _), hold_s in latest_s.items():
        held_s[bus] += hold_s
    assert waits == len(reporting)
    assert max(held_s.values()) <= 45 + 1e-6


def test_the_timetable_guard_leaves_a_line_with_no_timetable_alone():
    trip = Trip("F", 0, 0, 0, 0.0, frequencies=(Frequency(START_S, START_S + 14400, 1000.0),))
    fleet = Controller(networks.network_of([networks.pattern(range(20))], [trip]), STEADY)
    assert send(fleet, report(0, 2, trip_id="F")).hold_s == 40
