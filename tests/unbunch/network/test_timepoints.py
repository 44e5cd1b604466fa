"""Which stops are timepoints. In these networks stop n is n minutes along."""

from dataclasses import replace

import pytest

from tests.networks import line_network, network_of, pattern, trips_of
from unbunch.errors import NetworkError
from unbunch.network.checks import check_network
from unbunch.network.timepoints import timepoints


def line_with(**changes):
    return network_of([replace(pattern(range(30)), **changes)], trips_of(0, 2))


@pytest.mark.parametrize(
    ("stops", "expected"), [(2, (0,)), (12, (0,)), (13, (0, 8)), (20, (0, 8)), (21, (0, 8, 16))]
)
def test_chosen_stops_are_8_minutes_apart_and_4_from_the_end(stops, expected):
    assert timepoints(line_network(stops)) == [expected]


def test_the_feeds_marks_gain_the_first_stop_and_lose_the_last():
    assert timepoints(line_with(timepoints=(5, 27, 29))) == [(0, 5, 27)]


@pytest.mark.parametrize("marks", [(), (0, 29), tuple(range(30)), tuple(range(10, 30))])
def test_marks_on_no_stop_or_nearly_all_are_replaced(marks):
    assert timepoints(line_with(timepoints=marks)) == [(0, 8, 16, 24)]


def test_marks_on_every_stop_stand_where_a_line_lists_only_its_timepoints():
    network = line_with(timepoints=tuple(range(30)))
    times_s = tuple(180.0 * n for n in range(30))
    slow = replace(network.timings[0], arrival_s=times_s, departure_s=times_s)
    assert timepoints(replace(network, timings=(slow,))) == [tuple(range(29))]


def test_a_stop_without_pick_up_is_not_chosen():
    pickup = tuple(stop not in (7, 8) for stop in range(30))
    assert timepoints(line_with(pickup=pickup)) == [(0, 9, 17, 25)]


def test_a_lines_patterns_share_the_stops_of_its_busiest():
    late_start, short_turn = pattern(range(3, 30)), pattern(range(19))
    branch = pattern([*range(11), *range(30, 45)])
    patterns = [late_start, short_turn, branch, pattern(range(30))]
    trips = [trip for i in range(4) for trip in trips_of(i, 1 + (i == 3), f"P{i}-")]
    found = timepoints(network_of(patterns, trips))
    stops = [[p.stops[i] for i in positions] for p, positions in zip(patterns, found, strict=True)]
    assert stops == [[3, 8, 16, 24], [0, 8], [0, 8, 35], [0, 8, 16, 24]]


def test_a_mark_beyond_the_last_stop_is_refused():
    with pytest.raises(NetworkError, match=r"patterns\[0\].timepoints: index 30"):
        check_network(line_with(timepoints=(30,)))
