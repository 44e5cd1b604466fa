"""What records say beyond their visits. Trips are 300 s apart, so a wait of 150 s is due."""

from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from tests.networks import (
    DAILY,
    DAY,
    EIGHT,
    START_S,
    line_network,
    loop_network,
    two_way_network,
    with_timepoints,
    with_wait,
)
from tests.unbunch.diagnosis.records import read_back, stop_visits, without
from unbunch.diagnosis.report import diagnose
from unbunch.network.model import Frequency
from unbunch.visits.records import CANCELLED, CLOSURES, RecordOptions, read_records

LINE = line_network(stops=12, trips=12)
TRIP, STOP = pl.col("trip_id_performed"), pl.col("scheduled_stop_sequence")


@pytest.fixture
def diagnosed(tmp_path):
    def run(table, network=LINE, **changes):
        [line] = diagnose(replace(read_back(table, network, tmp_path), **changes), network).lines
        return line

    return run


def cancelled(*trips, start_s=None):
    return pl.DataFrame([(DAY, trip, start_s) for trip in trips], CANCELLED, orient="row")


@pytest.mark.parametrize("headway_s", [300.0, 1800.0])
def test_cancelled_trips_in_a_row_are_a_gap_however_long(diagnosed, headway_s):
    network, trips = line_network(4, 12, headway_s=headway_s), ("T4", "T5", "T6")
    line = diagnosed(stop_visits(network, without(*trips)), network, cancelled=cancelled(*trips))
    assert line.excess_wait_s == pytest.approx(headway_s * ((7 + 4**2) / 22 - 0.5))
    assert line.completeness.absent_trips == {"cancelled": 3}
    assert line.completeness.excess_wait_if_all_ran_s == pytest.approx(line.excess_wait_s)
    assert line.causes["missed_trips"] == pytest.approx(1)


def test_a_cancelled_run_by_frequency_is_known_by_its_start(diagnosed):
    network, notice = loop_network(4, 12, frequencies=True), cancelled("F", start_s=8 * 3600 + 1500)
    line = diagnosed(stop_visits(network, without("F5")), network, cancelled=notice)
    assert line.completeness.absent_trips == {"cancelled": 1}


def test_a_trip_cancelled_on_its_way_is_missed_from_there(diagnosed):
    table = stop_visits(LINE, lambda trip, at: None if trip == "T5" and at > 6 else 0.0)
    line = diagnosed(table, cancelled=cancelled("T5"))
    assert [stop.excess_wait_s for stop in line.stops] == pytest.approx([0] * 7 + [300 / 11] * 4)


def test_a_closed_stop_is_neither_missed_nor_unrecorded(diagnosed):
    table = stop_visits(LINE, lambda trip, at: None if at > 3 and trip in ("T4", "T5") else 0.0)
    spans = [
        (f"S{at}", None, EIGHT + 1100 + 60 * at, EIGHT + 1600 + 60 * at, None)
        for at in range(4, 12)
    ]
    line = diagnosed(table, closures=pl.DataFrame(spans, CLOSURES, orient="row"))
    records = line.completeness
    assert (records.recorded_share, records.estimated_share, records.cut_short_trips) == (1, 0, 0)
    assert [stop.headways for stop in line.stops] == [11] * 4 + [8] * 7
    assert line.excess_wait_s == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    "change",
    [
        {"trip_id_performed": pl.lit("relief"), "vehicle_id": pl.lit("spare")},
        {"trip_id_performed": pl.lit("second half")},
    ],
    ids=["relief bus", "same bus"],
)
@pytest.mark.parametrize(
    "network", [LINE, loop_network(11, frequencies=True)], ids=["timed", "loop"]
)
def test_a_trip_recorded_in_two_pieces_is_one_run(diagnosed, network, change):
    table = stop_visits(network)
    second = table.filter(TRIP.str.ends_with("5"), STOP >= 6).with_columns(**change)
    line = diagnosed(
        pl.concat([table.filter(~TRIP.str.ends_with("5") | (STOP <= 6)), second]), network
    )
    assert (line.completeness.trips, line.bunched_share, line.headways) == (12, 0, 11 * 11)


def test_a_bus_that_corrects_its_log_on_stays_one_bus(tmp_path):
    wrong = (TRIP == "T5") & (STOP <= 8)
    table = stop_visits(LINE).with_columns(
        trip_id_performed=pl.when(wrong).then(pl.lit("wrong")).otherwise(TRIP),
        trip_id_scheduled=pl.when(wrong).then(pl.lit("T7")).otherwise(TRIP),
    )
    bus = read_back(table, LINE, tmp_path).visits.filter(vehicle_id="T5")
    assert bus.select("run_id", "trip_id", "extra").rows() == [("T5", "T5", False)] * 12
    assert (bus["departure"] == bus["scheduled"]).all()


def test_a_second_bus_on_a_whole_trip_is_not_joined_to_it(diagnosed):
    table = stop_visits(LINE)
    double = table.filter(TRIP == "T5").with_columns(
        pl.col("^actual.*$") + 10, trip_id_performed=pl.lit("X"), vehicle_id=pl.lit("X")
    )
    assert diagnosed(pl.concat([table, double])).bunched_share == pytest.approx(1 / 12)


def test_a_bus_on_a_trip_that_the_feed_lacks_fills_its_gap(diagnosed):
    renamed = pl.col("trip_id_scheduled").replace("T5", "added")
    table = stop_visits(LINE).with_columns(renamed, route_id=pl.lit("R"))
    assert diagnosed(table).excess_wait_s == pytest.approx(0, abs=1e-6)


def test_a_very_late_bus_with_no_trip_id_is_known_by_its_block(tmp_path):
    network = two_way_network(stops=4, trips=8)
    table = stop_visits(network, lambda trip, at: {"U3": 290.0, "U4": None}.get(trip, 0.0))
    table = table.with_columns(trip_id_performed="run " + TRIP, route_id=pl.lit("R"))
    visits = read_back(table.drop("trip_id_scheduled"), network, tmp_path).visits
    assert visits.filter(run_id="run U3")["trip_id"].unique().to_list() == ["U3"]


def test_with_no_timetable_the_yardstick_is_even_spacing_at_the_observed_frequency(diagnosed):
    network = replace(loop_network(4, 13, frequencies=True), stop_sequences_known=False)
    slower = replace(network.trips[0], frequencies=(Frequency(START_S, START_S + 4000, 500.0),))
    table = stop_visits(network, lambda run, at: 100.0 * (int(run[1:]) % 2))
    line = diagnosed(table, replace(network, trips=(slower,)))
    assert (line.yardstick, line.scheduled_headway_s, line.misfit_dates) == (
        "even_spacing",
        300,
        [],
    )
    assert line.excess_wait_s == pytest.approx((400**2 + 200**2) / 1200 - 150)


@pytest.mark.parametrize("hours", [-20, 5])
def test_a_bus_with_a_wrong_clock_makes_no_gap_of_hours(diagnosed, hours):
    line = diagnosed(stop_visits(LINE, lambda trip, at: 3600.0 * hours * (trip == "T11")))
    assert (line.excess_wait_s, line.gap_share) == pytest.approx((0, 0), abs=1e-6)


def test_an_arrival_is_judged_against_the_scheduled_arrival(diagnosed):
    network = with_timepoints(with_wait(LINE, 5, 240.0), 0, 5)
    table = stop_visits(network, lambda trip, at: -240.0 * (at == 5))
    left = pl.when((STOP == 6) & (TRIP < "T4")).then(pl.col("actual_departure_time") + 240)
    line = diagnosed(table.with_columns(actual_departure_time=left), network)
    assert (line.on_time_share, line.headway_cv) == pytest.approx((1, 0), abs=1e-6)


def days_of(network, days):
    return pl.concat(stop_visits(network, day=day) for day in days)


def test_days_of_another_timetable_are_named_and_not_judged_by_the_feeds(tmp_path):
    table = pl.concat(
        [days_of(LINE, [0, 1]), days_of(line_network(12, 12, headway_s=420.0), [2, 3])]
    )
    diagnosis = diagnose(read_back(table, LINE, tmp_path), LINE)
    [line] = diagnosis.lines
    assert line.misfit_dates == [DAY + timedelta(2), DAY + timedelta(3)]
    assert (line.on_time_share, line.excess_wait_s) == pytest.approx((1, 0), abs=2)
    assert [day.excess_wait_s for day in line.days] == pytest.approx([0] * 4, abs=1e-6)
    assert "do not fit the feed's times on 2 days from 2026-06-04" in diagnosis.misfit_warning


def test_one_bad_day_is_no_other_timetable_unless_its_own_scheduled_times_say_so(diagnosed):
    late = stop_visits(LINE, lambda trip, at: 600.0)
    assert diagnosed(pl.concat([late, days_of(LINE, [1])])).on_time_share == 0.5
    line = diagnosed(late.with_columns(schedule_departure_time="actual_departure_time"))
    assert (line.misfit_dates, line.on_time_share, line.yardstick) == ([DAY], None, "even_spacing")


def test_a_trip_id_means_the_trip_that_runs_on_that_date(diagnosed):
    later = line_network(12, 12, headway_s=600.0)
    both = replace(
        LINE,
        calendars=(replace(DAILY, end=DAY), replace(DAILY, start=DAY + timedelta(1))),
        trips=(*LINE.trips, *(replace(trip, calendar=1) for trip in later.trips)),
    )
    line = diagnosed(pl.concat([days_of(LINE, [0]), days_of(later, [1])]), both)
    assert [day.mean_wait_s for day in line.days] == pytest.approx([150, 300])
    assert (line.on_time_share, line.misfit_dates) == (1, [])


def test_a_day_after_the_calendar_is_measured_by_the_timetable_of_its_trips(tmp_path):
    network = replace(LINE, calendars=(replace(DAILY, end=DAY - timedelta(1)),))
    stop_visits(LINE, without("T5")).write_csv(path := tmp_path / "visits.csv")
    [line] = diagnose(read_records(path, network, RecordOptions(any_date=True)), network).lines
    assert line.excess_wait_s == pytest.approx(300 / 11)
