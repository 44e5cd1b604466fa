"""Compliance, from visits whose waits are set by hand."""

import polars as pl
import pytest

from unbunch.visits.compliance import Compliance, measure_compliance
from unbunch.visits.records import COLUMNS

READY_S = 1_780_000_001.5


def visits(count, hold_s, waited_s, **changes):
    """Buses that were expected to be ready at READY_S, and left `waited_s` after it."""
    row = {
        "route_id": "R",
        "stop_id": "S1",
        "position": 1,
        "scheduled": READY_S,
        "departure": None if waited_s is None else READY_S + waited_s,
        "advised_hold_s": hold_s,
        "advised_departure": READY_S + hold_s,
        "issued": True,
        "provisional": False,
    }
    return [row | changes] * count


def measure(*rows):
    return measure_compliance(pl.DataFrame([row for some in rows for row in some], COLUMNS))


def drivers(count, hold_s, share, **changes):
    """Two in five of those who do not follow stand 25 s all the same."""
    following = round(count * share)
    slow = (count - following) * 2 // 5
    return [
        *visits(following, hold_s, hold_s, **changes),
        *visits(slow, hold_s, 25.0, **changes),
        *visits(count - following - slow, hold_s, 0.0, **changes),
    ]


UNHELD = drivers(50, 0.0, 0.0)


@pytest.mark.parametrize("share", [0.0, 0.6, 1.0])
@pytest.mark.parametrize(
    "compared", [UNHELD, drivers(50, 40.0, 0.0, issued=False)], ids=["unadvised", "shadow"]
)
def test_an_ordinary_dwell_does_not_pass_for_a_hold(share, compared):
    found = measure(compared, drivers(100, 40.0, share)).overall
    assert (found.holds, found.checked, found.share) == (100, 100, pytest.approx(share))
    assert found.low <= found.share <= found.high < found.low + 0.35


def test_it_is_given_by_route_stop_and_length_of_hold():
    found = measure(
        UNHELD,
        drivers(50, 0.0, 0.0, route_id="Q"),
        drivers(50, 40.0, 1.0),
        drivers(50, 90.0, 0.0, stop_id="S2"),
        drivers(50, 40.0, 0.5, route_id="Q"),
    )
    assert found.by_route["Q"].share == pytest.approx(0.5)
    assert (found.by_stop["R", "S1"].share, found.by_stop["R", "S2"].share) == (1.0, 0.0)
    by_length = {from_s: each.share for from_s, each in found.by_length.items()}
    assert by_length == {30.0: pytest.approx(0.75), 60.0: 0.0}


def test_a_stop_with_long_dwells_is_compared_with_itself():
    quick = visits(500, 0.0, 0.0, stop_id="S2")
    assert measure(quick, UNHELD, drivers(100, 40.0, 0.0)).overall.share == pytest.approx(0.0)


def test_advice_to_leave_early_is_no_ordinary_visit():
    early = visits(200, 0.0, 100.0, position=0, scheduled=READY_S + 100)
    at_terminal = drivers(50, 0.0, 0.0, position=0), drivers(100, 40.0, 0.6, position=0)
    assert measure(early, *at_terminal).overall.share == pytest.approx(0.6)


@pytest.mark.parametrize(
    "rows",
    [
        UNHELD + visits(100, 40.0, None),
        UNHELD + drivers(100, 40.0, 0.0, interpolated_over_s=60.0),
        UNHELD + visits(100, 40.0, 0.0, departure=1_780_000_020.0),
        visits(50, 0.0, 25.0) + drivers(100, 40.0, 0.0),
        drivers(100, 40.0, 0.0),
    ],
    ids=["no departures", "sparse positions", "whole minutes", "long dwells", "nothing to compare"],
)
def test_it_is_unknown_where_the_feed_is_too_coarse(rows):
    assert measure(rows).overall == Compliance(holds=100, checked=0)


def test_it_is_unknown_from_a_few_holds_or_from_records_with_no_advice():
    assert measure(UNHELD, drivers(29, 40.0, 1.0)).overall == Compliance(29, 29)
    unadvised = visits(50, 0.0, 0.0, advised_hold_s=None, advised_departure=None, issued=None)
    assert measure(unadvised).overall == Compliance(0, 0)
