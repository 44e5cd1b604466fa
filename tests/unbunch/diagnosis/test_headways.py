"""Trips are 300 s apart, so that the timetable's mean wait is 150 s."""

from dataclasses import replace

import polars as pl
import pytest

from tests.networks import (
    START_S,
    line_network,
    loop_network,
    network_of,
    pattern,
    trips_of,
    two_way_network,
)
from tests.unbunch.diagnosis.records import read_back, stop_visits, without
from unbunch.diagnosis.absences import AbsentTrips
from unbunch.diagnosis.headways import Thresholds, line_days
from unbunch.errors import UnbunchError

LINE = line_network(trips=11)
ONE_MISSED_S = (8 * 300**2 + 600**2) / (2 * 3000) - 150


@pytest.fixture
def measured(tmp_path):
    def measure(network, late_s, boardings=None, **thresholds):
        table = stop_visits(network, late_s, boardings=boardings)
        records = read_back(table, network, tmp_path)
        return line_days(records, network, Thresholds(**thresholds)).row(0, named=True)

    return measure


def fifth_late(trip, position):
    return 240.0 * (trip == "T5")


def test_a_late_bus_gives_the_figures_worked_by_hand(measured):
    day = measured(LINE, fifth_late)  # Headways of 540 s, 60 s and eight of 300 s.
    assert day["excess_wait_s"] == pytest.approx((540**2 + 60**2 + 8 * 300**2) / 6000 - 150)
    assert day["headway_cv"] == pytest.approx((2 * 240**2 / 10) ** 0.5 / 300)
    assert (day["bunched_share"], day["gap_share"], day["on_time_share"]) == pytest.approx(
        (0.1, 0, 1)
    )
    assert (day["running_s"], day["headways"], day["trips"]) == (19 * 60, 190, 11)
    assert day["weight"] == pytest.approx(10 * 30)


@pytest.mark.parametrize(
    ("thresholds", "shares"),
    [
        ({"bunched_s": 59.0, "gap_over_s": 180.0}, (0, 0.1)),
        ({"bunched_share": 0.15, "gap_headways": 1.5}, (0, 0.1)),
        ({"bunched_s": 61.0, "gap_over_s": 300.0}, (0.1, 0)),
    ],
)
def test_an_agency_has_its_own_thresholds(measured, thresholds, shares):
    day = measured(LINE, fifth_late, **thresholds)
    assert (day["bunched_share"], day["gap_share"]) == pytest.approx(shares)


@pytest.mark.parametrize(
    "wrong", [{"bunched_share": 1.0}, {"gap_headways": float("nan")}, {"bunched_s": 0.0}]
)
def test_a_senseless_threshold_is_refused(wrong):
    with pytest.raises(UnbunchError, match="must be"):
        Thresholds(**wrong)


@pytest.mark.parametrize(
    "recorded",
    [
        lambda trip, position: (trip + position) % 3,
        lambda trip, position: position in (0, 8, 16, 19),
        lambda trip, position: trip != 3 or position > 14,
        lambda trip, position: trip != 3 or position < 2,
        lambda trip, position: 20 <= 5 * trip + position < 50,
        lambda trip, position: trip not in (2, 5, 8),
    ],
    ids=["holes", "timepoints", "late log-on", "radio fails", "half an hour", "many trips"],
)
def test_unrecorded_visits_make_no_gap(measured, recorded):
    day = measured(
        LINE, lambda trip, at: 10.0 * at if recorded(int(trip[1:]), at) else None, gap_over_s=60.0
    )
    assert day["excess_wait_s"] == pytest.approx(0, abs=1)
    assert (day["gap_share"], day["bunched_share"]) == (0, 0)


def test_bunching_shows_between_recorded_timepoints(measured):
    day = measured(LINE, lambda trip, at: fifth_late(trip, at) if at in (0, 8, 16, 19) else None)
    assert day["excess_wait_s"] == pytest.approx(19.2)
    assert day["recorded_share"] == pytest.approx(4 / 20)


def test_a_lone_trip_with_no_record_is_missed_unless_the_user_knows_better(measured):
    assert measured(LINE, without("T5"))["excess_wait_s"] == pytest.approx(ONE_MISSED_S)
    told = measured(LINE, without("T5"), absent_trips=AbsentTrips.UNRECORDED)
    assert (told["excess_wait_s"], told["headways"]) == (pytest.approx(0), 8 * 19)
    told = measured(LINE, without("T2", "T7"), absent_trips=AbsentTrips.MISSED)
    assert told["excess_wait_s"] == pytest.approx(60)


@pytest.mark.parametrize(("absent", "excess_s"), [(4, 300 * 4 / 59), (5, 0)])
def test_more_absent_trips_than_chance_explains_are_unrecorded(measured, absent, excess_s):
    day = measured(line_network(trips=60), without(*(f"T{n}0" for n in range(1, absent + 1))))
    assert day["excess_wait_s"] == pytest.approx(excess_s)


@pytest.mark.parametrize(
    ("absent", "crowded", "excess_s"),
    [(["T5"], [], 0), (["T2", "T7"], ["T3", "T8"], 60), (["T2", "T7"], ["T3"], 37.5)],
)
def test_the_next_bus_shows_by_its_riders_whether_a_trip_ran(measured, absent, crowded, excess_s):
    day = measured(LINE, without(*absent), lambda trip, at: 2 if trip in crowded else 1)
    assert day["excess_wait_s"] == pytest.approx(excess_s)


@pytest.mark.parametrize("absent", [("T0", "T59"), ("T7", "T8", "T9")])
def test_the_edges_of_the_records_and_an_outage_are_no_missed_trips(measured, absent):
    assert measured(line_network(trips=60), without(*absent))["excess_wait_s"] == pytest.approx(0)


def test_a_bus_that_is_silent_all_day_still_ran(measured):
    network = two_way_network(trips=30)
    assert measured(network, without("T5", "U5"))["excess_wait_s"] == pytest.approx(0)
    assert measured(network, without("T5", "U9"))["excess_wait_s"] > 10


def test_a_bus_whose_radio_fails_on_its_next_trip_still_ran(measured):
    def failing(trip, position):
        return None if trip == "T5" or (trip == "U5" and position < 20) else 0.0

    assert measured(two_way_network(stops=31), failing)["excess_wait_s"] == pytest.approx(0)


def test_a_bus_that_turned_short_leaves_a_gap_beyond_that_stop(measured):
    def turned(trip, position):  # At S10, from where it is on its way back 2 minutes later.
        if trip == "T5":
            return 0.0 if position <= 10 else None
        if trip == "U5":
            return -(40 * 60 + 300 - 120.0) if position >= 20 else None
        return 0.0

    network = two_way_network(stops=31, trips=11)
    assert measured(network, turned, gap_over_s=60.0)["gap_share"] == pytest.approx(
        19 / (110 + 19 * 9)
    )


def test_a_timetable_of_short_turns_and_branches_is_no_irregularity(measured):
    patterns = [pattern(range(20)), pattern([*range(8), 20, 21])]
    trips = trips_of(0, 8, headway_s=600.0) + trips_of(1, 8, "B", START_S + 200, 600.0)
    day = measured(network_of(patterns, trips), without())
    assert (day["excess_wait_s"], day["gap_share"], day["bunched_share"]) == pytest.approx(
        (0, 0, 0)
    )
    assert day["headways"] == 8 * 15 + 11 * 7 + 7


def test_two_buses_nearest_to_one_nominal_run_both_count(measured):
    day = measured(loop_network(trips=11, frequencies=True), lambda run, at: 240.0 * (run == "F5"))
    assert (day["excess_wait_s"], day["trips"], day["on_time_share"]) == (
        pytest.approx(19.2),
        11,
        None,
    )


def test_late_buses_leave_no_nominal_runs_that_look_unrecorded(measured):
    network = loop_network(trips=11, frequencies=True)
    day = measured(network, lambda run, at: 240.0 * (int(run[1:]) % 2))
    assert (day["excess_wait_s"], day["headways"]) == (pytest.approx(96), 10 * 15)


def test_each_line_and_date_has_a_row(tmp_path):
    network = two_way_network(trips=11)
    network = replace(network, patterns=(network.patterns[0], pattern(range(10, -1, -1), 0, None)))
    table = pl.concat([stop_visits(network), stop_visits(network, fifth_late, day=1)])
    days = line_days(read_back(table, network, tmp_path), network)
    assert days["direction_id"].to_list() == [None, None, 0, 0]
    assert days["excess_wait_s"].to_list() == pytest.approx([0, 0, 0, 19.2])
