"""Blank and backwards times are repaired with the least change."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unbunch.gtfs.trips import BACKWARDS, BLANK, MIDNIGHT, repair_times

DISTANCE_M = [0, 1000, 3000, 4000]


@pytest.mark.parametrize(
    ("given_s", "expected_s", "expected_notes"),
    [
        ([1000, None, None, 1400], [1000, 1100, 1300, 1400], [(BLANK, 1), (BLANK, 2)]),
        ([None, 1100, 1300, None], [900, 1100, 1300, 1500], [(BLANK, 0), (BLANK, 3)]),
        ([1000, 500, 1300, 1400], [1000, 1100, 1300, 1400], [(BACKWARDS, 1)]),
        ([1000, 9000, 1300, 1400], [1000, 1100, 1300, 1400], [(BACKWARDS, 1)]),
        ([1000, 1100, 9000, 1400], [1000, 1100, 1300, 1400], [(BACKWARDS, 2)]),
        ([1000, 1100, 1300, 5], [1000, 1100, 1300, 1500], [(BACKWARDS, 3)]),
        ([9000, 1100, 1300, 1400], [900, 1100, 1300, 1400], [(BACKWARDS, 0)]),
        ([86000, 86300, 0, 200], [86000, 86300, 86400, 86600], [(MIDNIGHT, 2), (MIDNIGHT, 3)]),
    ],
)
def test_only_the_faulty_times_change(given_s, expected_s, expected_notes):
    notes = []
    times_s = repair_times(given_s, given_s, DISTANCE_M, lambda *note: notes.append(note))
    assert (times_s[::2], times_s[1::2], notes) == (expected_s, expected_s, expected_notes)


def test_an_arrival_or_departure_alone_stands_for_both():
    assert repair_times([None, 60], [10, None], [0, 99], print) == [10, 10, 60, 60]


def test_stops_in_one_place_share_the_time_evenly():
    assert repair_times([0, None, 60], [0, None, 60], [0, 0, 0], print) == [0, 0, 30, 30, 60, 60]


TIMES = st.none() | st.integers(0, 100_000)


@given(st.lists(st.tuples(TIMES, TIMES, st.integers(0, 5000)), min_size=1), st.integers(0, 100_000))
def test_any_times_come_out_whole_and_in_order(calls, one_time_s):
    arrival_s, departure_s, distance_m = zip(*calls, (one_time_s, None, 0), strict=True)
    times_s = repair_times(arrival_s, departure_s, sorted(distance_m), lambda *_: None)
    assert len(times_s) == 2 * len(arrival_s)
    assert times_s == sorted(times_s)
    assert times_s[0] >= 0
