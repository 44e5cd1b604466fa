"""A fit finds the constants of the line that made its records."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tests.networks import EIGHT, START_S, line_network, loop_network, two_way_network
from tests.training.visit_calibration.records import (
    OPERATIONS,
    STOPS,
    as_imported,
    as_it_really_is,
    recorded_visits,
)
from training.visit_calibration.assumed_riders import fit_assumed_riders
from training.visit_calibration.check import check_days, pooled_shares
from training.visit_calibration.fitting import fit_network
from training.visit_calibration.layovers import without_layovers
from training.visit_calibration.matching import record_days
from training.visit_calibration.ridership import fit_capacities, missed_share
from unbunch.core.network_index import index_network
from unbunch.network.demand import journey_shares
from unbunch.scenarios.day import draw_day, mean_run_s
from unbunch.scenarios.scenario import prepare_scenario
from unbunch.visits.records import read_records


@pytest.fixture(scope="module")
def visits():
    return recorded_visits(20)


@pytest.fixture(scope="module")
def days_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("visits") / "visits.parquet"

    def days_of(visits, network=None):
        visits.write_parquet(path)
        records = read_records(path, network := network or as_imported())
        return record_days(index_network(network), records.visits, records.notes)

    return days_of


@pytest.fixture(scope="module")
def fitted(visits, days_of):
    return fit_network(days_of(visits))


def test_run_times_by_link_and_hour_and_their_spread(fitted):
    found, true = (mean_run_s(prepare_scenario(n)) for n in (fitted, as_it_really_is()))
    np.testing.assert_allclose(found, true, rtol=0.1)
    assert np.mean(fitted.patterns[0].running.run_cv[1:]) == pytest.approx(0.2, abs=0.03)
    assert fitted.operations.run_correlation == pytest.approx(0.5, abs=0.1)
    assert fitted.operations.traffic_share < 0.1


def test_dwell_dispatch_and_missed_trips(fitted):
    operations, delays_s = fitted.operations, fitted.patterns[0].running.dispatch_s
    assert (operations.board_s, operations.alight_s) == pytest.approx((4, 2), abs=0.4)
    assert operations.missed_trip_share == pytest.approx(0.1, abs=0.03)
    assert np.mean(np.array(delays_s) > 100) == pytest.approx(0.25, abs=0.06)


def test_riders_and_their_journeys(fitted):
    pattern = fitted.patterns[0]
    assert pattern.demand.source == "counted"
    assert np.mean(pattern.demand.riders_per_trip[8:12]) == pytest.approx(20, rel=0.07)
    true = journey_shares(as_it_really_is().patterns[0])
    np.testing.assert_allclose(journey_shares(pattern), true, atol=0.01)


def later_from(visits, stop, delay_s):
    """Each bus stands `delay_s` longer at that stop."""
    position = pl.col("stop_id").str.slice(1).cast(int)
    return visits.with_columns(
        pl.col("actual_arrival_time") + delay_s * (position > stop),
        pl.col("actual_departure_time") + delay_s * (position >= stop),
    )


def test_holds_are_not_dwell(visits, days_of):
    held = pl.col("trip_id_performed").str.contains("[147]$")
    found = fit_network(days_of(later_from(visits, 4, 90 * held))).operations
    assert (found.door_s, found.board_s, found.alight_s) == pytest.approx((2, 4, 2), abs=0.5)


@pytest.mark.parametrize("stop", [0, 4])
def test_our_own_holds_are_taken_out_as_far_as_drivers_made_them(visits, days_of, fitted, stop):
    """All are told to hold 40 s. Some stand for all of it, some for half, and the rest leave."""
    trip = pl.col("trip_id_performed").str.slice(1).cast(int)
    here, left = pl.col("stop_id") == f"S{stop}", pl.col("actual_departure_time")
    advised = visits.with_columns(
        advised_hold_s=pl.when(here).then(40),
        advised_departure_time=pl.when(here).then(left + 40),
        advice_issued=True,
    )
    held = later_from(advised, stop, trip % 3 * 20)
    assert fit_network(days_of(held)) == fitted
    assert fit_network(days_of(held.with_columns(advice_issued=False))) != fitted


def test_a_dwell_column_gives_the_door_time_that_equal_times_cannot(visits, days_of):
    dwell = pl.col("actual_departure_time") - pl.col("actual_arrival_time")
    equal = visits.with_columns(dwell=dwell, actual_arrival_time="actual_departure_time")
    assert fit_network(days_of(equal)).operations.door_s == pytest.approx(2, abs=0.75)
    assert fit_network(days_of(equal.drop("dwell"))).operations.door_s == 4  # As imported.


def test_a_timetabled_wait_is_not_run_time(visits, days_of):
    network = as_imported()
    arrival_s, departure_s = (
        tuple(60.0 * n + 300 * (n >= first) for n in range(STOPS)) for first in (8, 7)
    )
    timing = replace(network.timings[0], arrival_s=arrival_s, departure_s=departure_s)
    found = fit_network(days_of(later_from(visits, 7, 300), replace(network, timings=(timing,))))
    assert found.patterns[0].running.run_s[0][7:9] == pytest.approx((50, 50), abs=5)


def test_early_starts_are_fitted_and_drawn(visits, days_of):
    times = pl.col("actual_arrival_time", "actual_departure_time")
    early = pl.col("trip_id_performed").str.contains("[13579]$")
    found = fit_network(days_of(visits.with_columns(times - 100 * early)))
    scenario = prepare_scenario(found)
    drawn_s = np.hstack([draw_day(scenario, seed).disturbances.dispatch_s for seed in range(10)])
    # Of the half that were moved, three in four had been on time.
    assert np.mean(drawn_s < -50) == pytest.approx(3 / 8, abs=0.07)


@pytest.mark.parametrize(
    ("load", "capacity"),
    [
        (pl.col("boarding_1") + 10, 70),
        (pl.when(pl.int_range(pl.len()) % 2000 == 0).then(250).otherwise(pl.col("boarding_1")), 70),
        (pl.when(trip_id_performed="T3").then(9999).otherwise(pl.col("boarding_1")), 70),
        ((pl.col("boarding_1") * 15).clip(0, 157), 157),
        ((pl.col("boarding_1") * 15).clip(0, 45), 45),
    ],
)
def test_capacity_follows_full_buses_and_not_wild_counts(visits, days_of, load, capacity):
    days = days_of(visits.with_columns(departure_load=load))
    assert fit_capacities(as_imported(), days)[0].capacity == capacity


def test_counts_that_are_totals_since_the_last_timepoint_are_not_multiplied(visits, days_of):
    run, counts = ("service_date", "trip_id_performed"), pl.col("boarding_1", "alighting_1")
    totals = visits.with_columns(counts.cum_sum().over(run))
    totals = totals.filter(pl.col("stop_id").is_in(["S0", "S4", "S8", "S11"])).with_columns(
        counts - counts.shift(fill_value=0).over(run),
        departure_load=pl.col("boarding_1") - pl.col("alighting_1"),
    )
    days = days_of(totals)
    assert fit_network(days).patterns[0].demand.riders_per_trip[9] == pytest.approx(20, rel=0.1)
    assert all(abs(check.trip_error) < 0.05 for check in check_days(days[:4]))


def test_timepoints_with_no_counts_give_the_trip_time(visits, days_of):
    timed = visits.filter(pl.col("stop_id").is_in(["S0", "S4", "S8", "S11"]))
    checks = check_days(days_of(timed.drop("boarding_1", "alighting_1"))[:3])
    assert [abs(check.trip_error) < 0.05 for check in checks] == [True] * 3


def test_a_trip_that_ran_unrecorded_is_not_counted_as_missed(visits, days_of):
    unrecorded = pl.col("trip_id_performed").str.contains("[27]$")
    assert missed_share(days_of(visits.filter(~unrecorded))) == pytest.approx(0.1, abs=0.05)


@pytest.mark.parametrize("zero", [None, 0])
def test_blank_zeros_and_buses_with_no_counter_do_not_sway_ridership(visits, days_of, fitted, zero):
    counts = pl.col("boarding_1", "alighting_1")
    counter = ~pl.col("trip_id_performed").str.contains("[136]$")
    changed = visits.with_columns(pl.when(counter & (counts > 0)).then(counts).otherwise(zero))
    found, true = (n.patterns[0].demand for n in (fit_network(days_of(changed)), fitted))
    assert found.riders_per_trip[8:12] == pytest.approx(true.riders_per_trip[8:12], rel=0.06)


def test_arrival_times_alone_give_the_same_dwell_and_run_times(visits, days_of, fitted):
    found = fit_network(days_of(visits.drop("actual_departure_time")))
    assert found.operations.board_s == pytest.approx(4, abs=0.4)
    run_s, true_s = (np.array(n.patterns[0].running.run_s)[:, 2:] for n in (found, fitted))
    np.testing.assert_allclose(run_s, true_s, atol=4)


def test_records_of_few_buses_are_not_taken_for_mass_cancellations(visits, days_of):
    few = visits.filter(pl.col("trip_id_performed").str.contains("[036]$"))
    assert missed_share(days_of(few.drop("boarding_1", "alighting_1"))) == 0.01


def test_clock_times_after_midnight_belong_to_the_service_date(days_of):
    times = {"actual_departure_time": ["11:59:10 PM", "12:00:10 AM", "0:01:10"]}
    names = {"service_date": "2026-06-02", "trip_id_performed": "T0", "stop_id": ["S0", "S1", "S2"]}
    (day,) = days_of(pl.DataFrame(names | times), line_network(3, 1, start_s=86_340.0))
    assert day.time_s.tolist() == [86_350, 86_410, 86_470]


def test_without_counts_demand_stays_assumed_and_trips_still_take_their_time(visits, days_of):
    days = days_of(visits.drop("boarding_1", "alighting_1"))[:3]
    assert fit_network(days).patterns[0].demand == as_imported().patterns[0].demand
    assert all(abs(check.trip_error) < 0.05 for check in check_days(days))


def test_the_check_passes_like_days_and_fails_one_on_which_buses_ran_in_pairs(visits, days_of):
    early = (pl.col("service_date") == "2026-06-02") & pl.col("trip_id_performed").str.contains(
        "[13579]$"
    )
    times = pl.col("actual_arrival_time", "actual_departure_time")
    odd = check_days(days_of(visits.with_columns(times - 290 * early))[:5])[0]
    # Apart from the odd day, whose early starts would be part of the others' fits.
    like = check_days(days_of(visits)[:5])
    assert not any(odd.lines[0].inside[:2])
    assert np.mean([check.lines[0].inside for check in like]) > 0.6
    assert all(share.alike for share in pooled_shares(like).values())
    assert odd.shares["on_time_share"].observed < 0.65 < odd.shares["on_time_share"].simulated
    assert not odd.shares["on_time_share"].alike


@pytest.mark.parametrize(("riders", "lowered"), [(20.0, False), (65.0, True)])
def test_assumed_riders_are_lowered_if_they_would_bunch_the_buses_more_than_recorded(
    visits, days_of, riders, lowered
):
    """The line has 20 riders a trip."""
    network = line_network(stops=STOPS, trips=48, riders=riders, operations=OPERATIONS)
    days = days_of(visits.drop("boarding_1", "alighting_1"), network)[:5]
    factors = fit_assumed_riders(days, fit_network(days))
    assert bool(factors) == lowered
    assert 10 < riders * factors.get(0, 1.0) < 40


@pytest.mark.parametrize("logged_on_leaving", [False, True])
def test_a_layover_that_was_logged_as_the_last_link_is_not_running_time(days_of, logged_on_leaving):
    """Every link takes 60 s. Odd buses run 240 s late, and so have 60 s of a 300 s layover."""
    network = two_way_network(trips=24)
    timetable = prepare_scenario(network).timetable
    trips = [network.trips[trip] for trip in timetable.trip[timetable.run]]
    late = np.array([int(trip.id[1:]) % 2 and trip.pattern == 0 for trip in trips], dtype=bool)
    time_s = EIGHT - START_S + timetable.departure_s + 240 * late
    time_s += 280 * logged_on_leaving * (timetable.pattern_stop == 10) * ~late
    columns = {
        "service_date": "2026-06-02",
        "trip_id_performed": [trip.id for trip in trips],
        "scheduled_stop_sequence": timetable.pattern_stop % 11 + 1,
        "stop_id": [f"S{min(at, 21 - at)}" for at in timetable.pattern_stop],
        "actual_arrival_time": time_s,
        "actual_departure_time": time_s,
    }
    days = without_layovers(days_of(pl.DataFrame(columns), network))
    assert days[0].laid_over.sum() == 12 * logged_on_leaving
    run_s = fit_network(days).patterns[0].running.run_s
    assert np.mean(run_s, axis=0)[-1] == pytest.approx(58, abs=4)


def test_laps_by_frequency_with_no_sequence_find_their_runs_and_both_passes_of_a_stop(days_of):
    rows = [
        ("2026-06-02", f"lap{lap}", "F", f"S{position % 3}", f"8:{5 * lap + position:02}:20")
        for lap in (1, 4)
        for position in range(lap == 4, 4)
    ]
    names = ["service_date", "trip_id_performed", "trip_id_scheduled", "stop_id"]
    visits = pl.DataFrame(rows, [*names, "actual_departure_time"], orient="row")
    (day,) = days_of(visits, loop_network(stops=3, trips=6, frequencies=True))
    late_s = (day.time_s - day.scenario.timetable.departure_s).reshape(6, 4)
    np.testing.assert_array_equal(late_s[[1, 4]], [[20] * 4, [np.nan, 20, 20, 20]])
    assert day.absent.tolist() == [False, False, True, True, False, False]
