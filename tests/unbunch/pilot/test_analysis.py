"""A pilot's effect and length, from days whose excess wait is set by hand."""

from datetime import date, timedelta
from itertools import product

import numpy as np
import polars as pl
import pytest

from unbunch.errors import PilotError
from unbunch.pilot.analysis import (
    EXCESS_WAIT,
    Effect,
    days_needed,
    estimate_effect,
    give_verdict,
    pair_days,
)
from unbunch.pilot.plan import DatePair, Group, PilotPlan

MONDAY = date(2026, 6, 1)


def day(number, wait_s, route_id="R", **changes):
    row = {"route_id": route_id, "direction_id": 0, "service_date": MONDAY + timedelta(number)}
    return row | {EXCESS_WAIT: float(wait_s), "weight": 100.0, "recorded_share": 1.0} | changes


def effect_of(rows):
    """The even days are the advised ones."""
    pairs = (DatePair(MONDAY + timedelta(n), MONDAY + timedelta(n + 1)) for n in range(0, 60, 2))
    plan = PilotPlan("test", 1, (Group(("R", "Q"), tuple(pairs)),))
    return estimate_effect(pair_days(plan, pl.DataFrame(rows)), EXCESS_WAIT)


def days_with(differences_s):
    return [
        day(2 * n + off, 100 + (0 if off else difference_s))
        for n, difference_s in enumerate(differences_s)
        for off in (0, 1)
    ]


def test_six_pairs_bound_the_effect_by_their_best_and_worst():
    effect = effect_of(days_with([-10, -20, -30, -40, -50, -60]))
    assert effect == Effect(6, *map(pytest.approx, (65, 100, -35, -60, -10)))
    assert give_verdict(effect) == "helped"
    assert give_verdict(effect_of(days_with([10, 20, 30, 40, 50, 60]))) == "harmed"
    assert give_verdict(effect_of(days_with([1, -20, -30, -40, -50, -60]))) == "unclear"
    assert give_verdict(effect_of(days_with([0] * 8))) == "unclear"


def test_five_pairs_are_unclear_however_large_the_effect():
    effect = effect_of(days_with([-90] * 5))
    assert (effect.difference, effect.low, give_verdict(effect)) == (-90, None, "unclear")
    assert effect_of([day(0, 50)]) == Effect(0)


def test_of_all_the_ways_that_the_coins_can_fall_at_most_one_in_twenty_shows_an_effect():
    differences_s = np.array([3.1, 8.3, 14.9, 22.7, 41.3, 5.9, 30.2])
    draws = [differences_s * signs for signs in product((-1, 1), repeat=7)]
    verdicts = [give_verdict(effect_of(days_with(draw))) for draw in draws]
    assert (verdicts.count("helped"), verdicts.count("harmed")) == (3, 3)  # 3 / 128 <= 2.5%.


def test_many_pairs_give_about_students_interval():
    """A mean of -20, a standard error of 10 / √29, and t = 2.045."""
    effect = effect_of(days_with([-10, -30] * 15))
    assert (effect.low, effect.high) == pytest.approx((-23.8, -16.2), abs=0.3)


def test_routes_in_one_group_are_one_pair_and_count_by_their_riders():
    busy = [day(0, 60, "Q", weight=300.0), day(1, 100, "Q", weight=300.0)]
    assert effect_of(days_with([0]) + busy) == Effect(1, 70, 100, -30)


@pytest.mark.parametrize("fault", [{"recorded_share": 0.4}, {"weight": 40.0}])
def test_a_day_that_is_under_half_recorded_takes_its_pair_out(fault):
    assert effect_of([*days_with([-10]), day(2, 900, **fault), day(3, 100)]).difference == -10


def weekdays(spread_s, weeks=8, route_id="R"):
    numbers = [n for n in range(7 * weeks) if n % 7 < 5]
    return [day(n, 100 + spread_s * (-1) ** at, route_id) for at, n in enumerate(numbers)]


def test_the_days_needed_follow_from_the_spread():
    """31.4 (30.4 / 25)² is 46. Doubt about the spread adds a quarter, and Student's t 3 days."""
    need = days_needed(pl.DataFrame(weekdays(30)), [("R",)], 0.25)
    assert (need.recorded_days, need.excess_wait_s) == (40, pytest.approx(100))
    assert (need.spread_s, need.days) == (pytest.approx(30.4, abs=0.1), pytest.approx(61, abs=2))
    assert days_needed(pl.DataFrame(weekdays(1)), [("R",)], 0.25).days == 16


def test_a_quiet_weekend_is_no_spread_and_a_second_route_halves_the_days():
    weekends = [day(n, 20) for n in range(56) if n % 7 >= 5]
    assert days_needed(pl.DataFrame(weekdays(1) + weekends), [("R",)], 0.25).spread_s < 1.1
    both = pl.DataFrame(weekdays(30) + weekdays(30, route_id="Q"))
    assert days_needed(both, [("R",), ("Q",)], 0.25).days == pytest.approx(32, abs=2)


@pytest.mark.parametrize(
    ("rows", "cut", "cause"),
    [
        (weekdays(30)[:4], 0.25, "4 usable day.* at least 5 weekdays"),
        (weekdays(30), 25, "between 0 and 1"),
        (weekdays(30), 0.01, "even 730 days could not show a cut of 1%"),
    ],
)
def test_a_length_that_cannot_be_worked_out_names_the_cause(rows, cut, cause):
    with pytest.raises(PilotError, match=cause):
        days_needed(pl.DataFrame(rows), [("R",)], cut)
