"""Where and how long buses are held, from the limits file to the decision.

Route R has timepoints S0, S5 and S10, and Q shares its stops.
"""

from dataclasses import replace

import pytest

from tests import networks
from tests.reports import report, send
from unbunch import Controller, SettingsError, Situation
from unbunch.dispatch.limits_file import read_limits

NETWORK = networks.with_timepoints(networks.corridor_network(), 0, 5, 10, 19)
BUS = Situation(60, 1060, 300, 300, 10, 70, 0.02, 0.3, route_id="R", stop_id="S5", lateness_s=0)
STREET = """[defaults]
control_stops = "timepoints"
min_hold_s = 30
max_hold_s = 150
max_terminal_hold_s = 300
max_early_departure_s = 120
min_break_s = 180
max_trip_hold_s = 600
max_relief_lateness_s = 180
"""


@pytest.fixture
def ruled(tmp_path):
    def ruled(text, asked_s=1000, network=NETWORK):
        (path := tmp_path / "limits.toml").write_text(text)
        return Controller(network, f"schedule:gain=0,slack_s={asked_s}", limits=path)

    return ruled


def hold_s(fleet, position, trip_id="T0"):
    """For the first report of a fleet."""
    late_s = 150 * trip_id.startswith("Q")
    return send(fleet.fresh(), report(0, position, late_s, trip_id=trip_id)).hold_s


def test_street_is_the_documented_file(ruled):
    assert read_limits("street", NETWORK) == ruled(STREET).limits


@pytest.mark.parametrize(
    ("word", "expected"),
    [("all", list(range(19))), ("timepoints", [0, 5, 10]), ("terminals", [0]), (" Terminals", [0])],
)
def test_a_word_names_the_control_stops(ruled, word, expected):
    fleet = ruled(f'[defaults]\ncontrol_stops = "{word}"')
    assert [at for at in range(20) if hold_s(fleet, at)] == expected


def test_all_overrides_the_networks_own_control_stops(ruled):
    network = replace(NETWORK, holding=replace(NETWORK.holding, control_stops=(3,)))
    assert hold_s(ruled("[defaults]", network=network), 2) == 0
    assert hold_s(ruled('defaults.control_stops = "all"', network=network), 2) == 60


@pytest.mark.parametrize(
    ("text", "on_r", "on_q"),
    [
        ("[defaults]", [60, 60, 60], [60, 60, 60]),
        ("defaults.max_hold_s = 90", [90, 90, 90], [90, 90, 90]),
        ("defaults.max_terminal_hold_s = 200", [200, 60, 60], [200, 60, 60]),
        (STREET, [300, 150, 0], [300, 150, 0]),
        (STREET + "[routes.Q]\nmax_hold_s = 45", [300, 150, 0], [300, 45, 0]),
        (STREET + "[routes.Q]\nmax_terminal_hold_s = 0", [300, 150, 0], [0, 150, 0]),
        (STREET + '[routes.Q]\ncontrol_stops = "all"', [300, 150, 0], [300, 150, 150]),
        (STREET + '[routes.Q]\ncontrol_stops = ["S6"]', [300, 150, 0], [0, 0, 150]),
        (STREET + "[stops.S5]\nmax_hold_s = 40", [300, 40, 0], [300, 40, 0]),
        (STREET + "[stops.S5]\nmax_hold_s = 200", [300, 200, 0], [300, 200, 0]),
        (STREET + "[stops.S0]\nmax_hold_s = 0", [0, 150, 0], [0, 150, 0]),
    ],
)
def test_the_longest_hold_is_the_stops_then_the_routes_then_the_default(ruled, text, on_r, on_q):
    fleet = ruled(text)
    assert [hold_s(fleet, at) for at in (0, 5, 6)] == on_r
    assert [hold_s(fleet, at, "Q0") for at in (0, 5, 6)] == on_q


@pytest.mark.parametrize(("asked_s", "expected"), [(29, (0, "min_hold")), (30, (30, "policy"))])
def test_a_hold_under_the_shortest_is_dropped(ruled, asked_s, expected):
    fleet = ruled(STREET + "[routes.Q]\nmin_hold_s = 0", asked_s)
    decision = send(fleet, report(0, 5))
    assert (decision.hold_s, decision.reason) == expected
    assert hold_s(fleet, 5, "Q0") == asked_s


def test_a_hold_that_a_limit_cuts_under_the_shortest_is_dropped_in_that_limits_name(ruled):
    fleet = ruled(STREET + "[routes.R]\nmax_trip_hold_s = 320")
    decision = send(fleet, report(0, 0), report(0, 5, 300))
    assert (decision.hold_s, decision.adjusted_by) == (0, "max_trip_hold")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("defaults.min_hold_s = 90", ["min_hold_s (90)", "the network's max_hold_s (60)"]),
        *(
            (f"{STREET}[routes.Q]\n{name} = 20", ["route 'Q'", "min_hold_s (30)", f"{name} (20)"])
            for name in (
                *("max_hold_s", "max_terminal_hold_s", "max_stop_hold_s"),
                *("max_trip_hold_s", "max_early_departure_s"),
            )
        ),
        (STREET + "[stops.S5]\nmax_hold_s = 20", ["min_hold_s", "max_hold_s of stop 'S5'"]),
        (
            '[defaults]\ncontrol_stops = "terminals"\nmax_terminal_hold_s = 0',
            ["control_stops", "max_terminal_hold_s"],
        ),
        *(
            (f'[routes.R]\ncontrol_stops = ["S5"]\n{name} = 60', [name, "has no terminal"])
            for name in ("max_terminal_hold_s", "max_early_departure_s")
        ),
        ('defaults.control_stops = ["S5"]', ["defaults.control_stops", "a route's table"]),
        ('defaults.control_stops = "some"', ["control_stops", "all, timepoints, terminals"]),
        ("stops.S99.max_hold_s = 40", ["'S99'"]),
        ("stops.S5.min_hold_s = 40", ["stops.S5"]),
        ("defaults.min_break_s = -1", ["min_break_s"]),
        ("defaults.max_hold_s = false", ["max_hold_s"]),
    ],
)
def test_a_contradiction_or_a_mistake_is_refused_by_name(ruled, text, names):
    with pytest.raises(SettingsError) as refusal:
        ruled(text)
    assert [name for name in names if name not in str(refusal.value)] == []


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ({}, ("policy", 150)),
        ({"stop_id": "S0"}, ("policy", 300)),
        ({"stop_id": "S10"}, ("policy", 40)),
        ({"stop_id": "S6"}, ("not_control_stop", 0)),
        ({"route_id": None, "stop_id": None}, ("policy", 150)),
        ({"route_id": None, "stop_id": "S10"}, ("policy", 40)),
    ],
)
def test_a_callers_own_headways_are_answered_under_the_same_rules(ruled, place, expected):
    (decision,) = ruled(STREET + "[stops.S10]\nmax_hold_s = 40").decide([replace(BUS, **place)])
    assert (decision.reason, decision.hold_s) == expected


def test_a_callers_own_headways_get_neither_a_short_hold_nor_an_early_departure(ruled):
    assert ruled(STREET, 29).decide([BUS])[0].adjusted_by == "min_hold"
    late = replace(BUS, stop_id="S0", forward_headway_s=900, backward_headway_s=60)
    (decision,) = Controller(NETWORK, "two-way", limits="street").decide([late])
    assert (decision.hold_s, decision.adjusted_by) == (0, None)


def test_a_fleet_that_is_taken_over_keeps_its_holds_and_gets_the_new_limits(ruled):
    old = ruled(STREET)
    assert send(old, report(0, 0)).hold_s == 300
    new = ruled(STREET + "[routes.R]\nmax_hold_s = 70\nmax_trip_hold_s = 420")
    new.take_over(old)
    assert [send(new, report(0, at, late)).hold_s for at, late in ((5, 300), (10, 370))] == [70, 50]
