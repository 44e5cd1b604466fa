"""Drawing a pilot's plan, and its file."""

import json
from dataclasses import replace
from datetime import date

import pytest

from tests import networks
from unbunch.errors import PilotError
from unbunch.network.model import Calendar
from unbunch.pilot.plan import draw_plan, parse_plan, read_plan, route_groups, save_plan

MONDAY = date(2026, 6, 1)
WEEKDAYS = Calendar("weekdays", (0, 1, 2, 3, 4), date(2026, 1, 1), date(2026, 12, 31))
LINE = networks.line_network(calendars=(WEEKDAYS,))


def plan_of(network=LINE, days=20, seed=1, first=MONDAY):
    groups = route_groups(network, [route.id for route in network.routes])
    return draw_plan(network, groups, first, days, seed)


def test_each_day_of_service_is_paired_with_its_weekday_a_week_on():
    plan = plan_of()
    assert (len(plan.dates), plan.dates[0], plan.dates[-1]) == (20, MONDAY, date(2026, 6, 26))
    assert [abs((pair.on - pair.off).days) for pair in plan.groups[0].pairs] == [7] * 10
    assert sum(plan.arms.values()) == 10


def test_the_seed_decides_the_draw_and_the_coin_is_fair():
    groups = [("R",)]
    plans = [draw_plan(LINE, groups, MONDAY, 10, seed) for seed in range(100)]
    assert plan_of(days=10, seed=7) == plans[7]
    assert 35 <= sum(plan.arms["R", MONDAY] for plan in plans) <= 65
    assert len({plan.groups for plan in plans}) >= 25  # Of the 32 that there are.


def test_a_holiday_is_no_day_of_the_pilot_and_an_odd_number_is_rounded_up():
    holiday = date(2026, 6, 8)
    plan = plan_of(replace(LINE, calendars=(replace(WEEKDAYS, removed=(holiday,)),)), days=9)
    assert (len(plan.dates), holiday in plan.dates) == (10, False)
    assert plan.arms["R", MONDAY] != plan.arms["R", date(2026, 6, 15)]


def test_past_the_timetable_its_usual_week_repeats():
    assert {day.weekday() for day in plan_of(first=date(2027, 3, 1)).dates} == {0, 1, 2, 3, 4}


def test_routes_share_an_arm_if_they_share_a_corridor_or_buses():
    assert route_groups(networks.corridor_network(), ["R", "Q"]) == [("Q", "R")]
    separate = networks.separate_network(routes=3)
    assert route_groups(separate, ["R0", "R1", "R2"]) == [("R0",), ("R1",), ("R2",)]
    trips = [replace(t, block_id="B") if t.id in ("R0-0", "R2-9") else t for t in separate.trips]
    interlined = replace(separate, trips=tuple(trips))
    assert route_groups(interlined, ["R0", "R1", "R2"]) == [("R0", "R2"), ("R1",)]


@pytest.mark.parametrize(("shared", "groups"), [(1, 2), (3, 1)])
def test_a_short_corridor_joins_routes_and_a_crossing_does_not(shared, groups):
    stops = [*range(40, 60), *range(20, 20 + shared), *range(60, 80)]
    patterns = [networks.pattern(range(40)), networks.pattern(stops, route=1)]
    trips = networks.trips_of(0, 4) + networks.trips_of(1, 4, "Q")
    assert len(route_groups(networks.network_of(patterns, trips, "RQ"), "RQ")) == groups


def test_separate_routes_have_coins_of_their_own():
    first, second = plan_of(networks.separate_network(routes=2), days=28).groups
    assert first.pairs != second.pairs


def test_bad_choices_name_their_cause():
    with pytest.raises(PilotError, match="no route '20': it has 'R'"):
        route_groups(LINE, ["20"])
    with pytest.raises(PilotError, match="from 2 to 730 days, not 0"):
        plan_of(days=0)


def test_a_plan_is_read_back_unless_it_was_edited(tmp_path):
    path = tmp_path / "plan.json"
    save_plan(plan_of(), path)
    assert read_plan(path) == plan_of()
    document = json.loads(path.read_text())
    pair = document["plan"]["groups"][0]["pairs"][0]
    pair["on"], pair["off"] = pair["off"], pair["on"]
    for text, cause in [
        (json.dumps(document), "was changed after it was drawn"),
        (json.dumps(document | {"format_version": 2}), "upgrade Unbunch"),
        ("route,date", "not a pilot's plan: not valid JSON"),
    ]:
        path.write_text(text)
        with pytest.raises(PilotError, match=cause):
            read_plan(path)


def test_a_plan_of_version_1_still_opens():
    stored = b"""{"format_version": 1, "id": "5a8210c4037c", "plan": {"network": "test", "seed": 1,
        "groups": [{"routes": ["R"], "pairs": [{"on": "2026-06-01", "off": "2026-06-08"}]}]}}"""
    assert parse_plan(stored, "it").arms == {("R", MONDAY): True, ("R", date(2026, 6, 8)): False}
