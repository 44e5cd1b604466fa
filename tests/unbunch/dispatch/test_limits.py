"""Limits by route, from their file to the decision. The model always asks for 40 s."""

from dataclasses import replace

import pytest

from tests import networks
from tests.networks import EIGHT
from tests.reports import STEADY, report, send
from unbunch import Controller, SettingsError, Situation, Status
from unbunch.core.tables import PRIORITIES
from unbunch.dispatch.limits_file import dump_limits

BUS = Situation(60, 540, 300, 300, 10, 70, 0.02, 0.3, route_id="R", stop_id="S1", lateness_s=0)


@pytest.fixture
def limited(tmp_path):
    def limited(text, network=None):
        path = tmp_path / "limits.toml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return Controller(network or networks.corridor_network(), STEADY, limits=path)

    return limited


def told(decision):
    return decision.reason, pytest.approx(decision.hold_s)


def test_a_route_holds_only_at_its_own_control_stops(limited):
    fleet = limited('[routes.R]\ncontrol_stops = ["S5", "S9"]')
    assert told(send(fleet, report(0, 1))) == ("not_control_stop", 0)
    ahead = send(fleet, report(0, 2, type="departure"))
    assert (ahead.stop_id, ahead.provisional) == ("S5", True)
    assert told(send(fleet, report(0, 5))) == ("policy", 40)
    assert told(send(fleet, report(1, 1, trip_id="Q0"))) == ("policy", 40)


def test_the_limit_for_a_stop_covers_the_whole_visit(limited):
    fleet = limited("[defaults]\nmax_stop_hold_s = 25")
    first, again = send(fleet, report(0, 1)), send(fleet, report(0, 1, 10))
    assert (told(first), told(again)) == (("max_stop_hold", 25), ("max_stop_hold", 15))
    assert first.depart_at == again.depart_at == EIGHT + 85


def test_the_limit_for_a_trip_adds_up_its_stops_and_starts_again_with_the_next(limited):
    fleet = limited("[defaults]\nmax_trip_hold_s = 100", networks.two_way_network())
    holds = [told(send(fleet, report(0, at, 40 * at))) for at in (1, 2, 3, 4)]
    assert holds == [("policy", 40), ("policy", 40), ("max_trip_hold", 20), ("max_trip_hold", 0)]
    assert told(send(fleet, report(0, 9, 420, trip_id="U0"))) == ("policy", 40)


def test_revised_advice_counts_once_against_the_trip(limited):
    fleet = limited("[defaults]\nmax_trip_hold_s = 90")
    send(fleet, report(0, 0, type="departure"), report(0, 1, type="arrival"), report(0, 1, 8))
    assert told(send(fleet, report(0, 2, 50))) == ("policy", 40)


@pytest.mark.parametrize(
    ("late_s", "expected"),
    [(50, ("policy", 40)), (90, ("max_lateness", 30)), (200, ("max_lateness", 0))],
)
def test_no_hold_takes_a_bus_past_the_lateness(limited, late_s, expected):
    fleet = limited("[routes.R]\nmax_lateness_s = 120")
    assert told(send(fleet, report(0, 1, late_s))) == expected


def test_a_bus_with_no_timetable_is_never_late(limited):
    fleet = limited("[defaults]\nmax_lateness_s = 0", networks.loop_network(frequencies=True))
    assert told(send(fleet, report(0, 1, 200, trip_id="F"))) == ("policy", 40)


def test_a_hold_leaves_the_least_layover(limited):
    # The timetable gives 300 s, of which the bus has used 110.
    fleet = limited("[defaults]\nmin_layover_s = 180", networks.two_way_network())
    assert told(send(fleet, report(0, 3, 110))) == ("min_layover", 10)
    last_of_its_block = report(0, 9, 500, trip_id="U0")
    assert told(send(fleet, last_of_its_block)) == ("policy", 40)


@pytest.mark.parametrize(
    ("hours", "reason"),
    [
        ('["8:00-9:00"]', "policy"),
        ('["06:00 - 08:01", "15:00-18:00"]', "outside_hours"),
        ('["22:00-08:30"]', "policy"),
        ('["09:00-26:00"]', "outside_hours"),
        ('["00:00-24:00"]', "policy"),
        ("[]", "outside_hours"),
    ],
)
def test_holding_keeps_to_its_hours(limited, hours, reason):
    assert send(limited(f"[defaults]\nhours = {hours}"), report(0, 1)).reason == reason


def test_hours_are_on_the_local_clock(limited):
    network = networks.line_network(start_s=3 * 3600.0, timezone="America/Chicago")
    assert send(limited('defaults.hours = ["3:00-4:00"]', network), report(0, 1)).hold_s == 40


def test_a_route_overrides_the_defaults_one_limit_at_a_time(limited):
    text = "\ufeff[defaults]\r\nmax_stop_hold_s = 20\r\nmax_lateness_s = 15\r\n"
    fleet = limited(text + "[routes.R]\r\nmax_stop_hold_s = 10\r\n")
    assert told(send(fleet, report(0, 1))) == ("max_stop_hold", 10)
    assert told(send(fleet, report(0, 2, 12))) == ("max_lateness", 3)


def test_limits_hold_for_callers_with_their_own_headways(limited):
    fleet = limited('[routes.R]\nmax_stop_hold_s = 25\ncontrol_stops = ["S1"]')
    here, elsewhere = fleet.decide([BUS, replace(BUS, stop_id="S2")])
    assert told(here) == ("max_stop_hold", 25)
    assert (elsewhere.status, *told(elsewhere)) == (Status.SKIPPED, "not_control_stop", 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[defaults]\nmax_hold = 30", "defaults.max_hold: no such setting"),
        ("[routes.X]\nmax_stop_hold_s = 30", "no route_id 'X'"),
        ('[routes.R]\ncontrol_stops = ["S19"]', "picks nobody up at stop_id 'S19'"),
        ("[routes.R]\ncontrol_stops = [417]", "stop_id '417'"),
        ("[defaults]\nmax_stop_hold_s = -1", "greater than or equal to 0"),
        ("[defaults]\nmax_stop_hold_s = nan", "finite"),
        ('[defaults]\nmax_stop_hold_s = "30"', "valid number"),
        ('[defaults]\nhours = ["6am-9am"]', "24-hour clock"),
        ('[defaults]\nhours = ["6:00-6:00"]', "longer than nothing"),
        ("", "is empty"),
        ("[defaults", "is not TOML"),
        (b"\xff\xfe[", "is not TOML"),
        pytest.param("a = " + "[" * 5000, "is not TOML", id="nested"),
        pytest.param("#" * 5_000_000, "passes the limit", id="huge"),
    ],
)
def test_a_bad_file_names_its_fault(limited, text, cause):
    with pytest.raises(SettingsError, match=cause):
        limited(text)


def test_a_route_has_its_own_priority_and_window_of_punctuality(limited):
    text = '[defaults]\non_time_s = [-60, 300]\n[routes.Q]\npriority = "Punctuality"'
    rules = limited(text).limits
    own, other = rules.of("Q").limits, rules.of("R").limits
    assert (PRIORITIES[own.priority], PRIORITIES[other.priority]) == ("punctuality", "balanced")
    assert (own.on_time_from_s, own.on_time_until_s) == (-60, 300)
    assert limited(dump_limits(rules)).limits == rules


@pytest.mark.parametrize(
    "text", ['priority = "speed"', "on_time_s = [60, 300]", "on_time_s = [-60]"]
)
def test_an_unknown_priority_or_a_window_without_the_scheduled_time_is_refused(limited, text):
    with pytest.raises(SettingsError, match=text.split()[0]):
        limited(f"[defaults]\n{text}")
