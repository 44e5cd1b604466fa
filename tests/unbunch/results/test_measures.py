import numpy as np
import pytest

from tests.networks import hub_network, line_network, loop_network, two_way_network
from unbunch.core.network_index import OperatingRules, RouteRules
from unbunch.core.tables import Limits
from unbunch.results.measures import measure, service_figures, tally_day
from unbunch.results.trace import Ledger, Trace
from unbunch.scenarios.scenario import prepare_scenario


def test_an_unfinished_rider_counts_until_the_horizon():
    times = [[0, 10, 50], [20, 40, np.inf], [60, np.inf, np.inf]]
    ledger = Ledger(*np.array(times), first=np.ones(3, bool), last=np.ones(3, bool))
    assert (ledger.waiting_s(100), ledger.riding_s(100)) == (20 + 30 + 50, 40 + 60)
    assert (ledger.started(100), ledger.finished(100)) == (3, 1)
    assert ledger.y_s(100, wait_weight=2) == 100


def test_regularity_of_a_line_with_one_late_bus():
    scenario = prepare_scenario(line_network(stops=4, trips=3))
    # Headways of 540 s and 60 s at each stop, where 300 s is scheduled.
    left_s = scenario.timetable.departure_s + np.repeat([0, 240, 0], 4)
    nobody = Ledger(*np.zeros((3, 0)), *np.zeros((2, 0), bool))
    found = measure(scenario, Trace(left_s, left_s, np.full(12, 10.0), np.zeros(12), nobody))
    assert found.headway_cv == pytest.approx(240 / 300)
    assert found.excess_wait_s == pytest.approx((540**2 + 60**2) / 1200 - 150)
    assert (found.bunching_events, found.decisions, found.mean_hold_s) == (1, 9, 10)


def measured(network, late_s=0.0, hold_s=0.0):
    """`late_s` and `hold_s` are broadcast by run and position. NaN is a stop not reached."""
    scenario = prepare_scenario(network)
    due_s = scenario.timetable.departure_s.reshape(len(scenario.timetable.trip), -1)
    left_s, hold_s = (due_s + late_s).ravel(), (np.zeros_like(due_s) + hold_s).ravel()
    nobody = Ledger(*np.zeros((3, 0)), *np.zeros((2, 0), bool))
    return measure(scenario, Trace(left_s, left_s, hold_s, np.zeros_like(left_s), nobody))


def test_holds_a_trip_count_early_departures_and_leave_out_missed_trips():
    holds_s = [[-60, 0, 0], [0, 0, 0], [1, 0.9, 0]]
    found = measured(line_network(3, 3), late_s=[[-60], [np.nan], [0]], hold_s=holds_s)
    assert found.holds_per_trip == 2 / 2
    assert (found.mean_hold_s, found.zero_hold_share) == pytest.approx((61.9 / 4, 1 / 4))


def test_punctuality_is_judged_at_timepoints_and_at_the_start():
    late_s = np.full((5, 13), 1000.0)  # The timepoints are stops 0 and 8.
    late_s[:4, [0, 8]] = [[-120, -121], [300, 420], [301, 421], [0, 500]]
    late_s[4] = np.nan
    found = measured(line_network(13, 5), late_s)
    assert (found.on_time_share, found.late_start_share) == (5 / 8, 1 / 4)


def test_runs_by_frequency_have_no_punctuality():
    found = measured(loop_network(frequencies=True), late_s=600.0)
    assert (found.on_time_share, found.late_start_share) == (None, None)


def test_shares_of_bunched_headways_and_of_gaps():
    # Headways of 601, 74, 75, 600 and 50 s, where 300 s is scheduled.
    found = measured(line_network(3, 6), late_s=[[0], [301], [75], [-150], [150], [-100]])
    assert (found.bunched_share, found.gap_share) == (2 / 5, 1 / 5)


def test_a_punctual_bus_every_70_minutes_leaves_no_gap():
    assert measured(line_network(3, 4, headway_s=4200.0)).gap_share == 0


def test_bus_hours_count_unfinished_trips_and_no_wait_at_the_terminal():
    late_s = [[200, 200, 230], [0, 30, np.nan], [np.nan] * 3]
    assert measured(line_network(3, 3), late_s).bus_hours == pytest.approx((150 + 90) / 3600)


def test_a_gap_of_over_an_hour_that_missed_trips_leave_is_no_break_in_service():
    late_s = [[0], [np.nan], [np.nan], [0], [0]]
    found = measured(line_network(3, 5, headway_s=1800.0), late_s)
    assert found.excess_wait_s == pytest.approx((5400**2 + 1800**2) / (2 * 7200) - 900)


def test_a_route_is_on_time_by_its_own_window():
    limits = Limits(on_time_from_s=-60.0, on_time_until_s=300.0)
    scenario = prepare_scenario(line_network(3, 4), OperatingRules({"R": RouteRules(limits)}))
    left_s = scenario.timetable.departure_s + np.repeat([-61, -60, 300, 301], 3)
    assert service_figures(tally_day(scenario, left_s))["on_time_share"] == 0.5


def test_lateness_at_reliefs_is_that_at_the_end_of_each_block():
    """The runs are T0, T1, U0 and U1, and each U ends a block."""
    network = two_way_network(trips=2)
    assert measured(network, late_s=[[900], [900], [240], [-60]]).relief_late_s == 120
    assert measured(line_network()).relief_late_s is None


def test_a_connection_is_missed_if_riders_have_under_20_s_to_change():
    # Feeders and onward buses take turns, with 120 s between. The last feeder does not run.
    late_s = [[100], [0], [101], [0], [300], [200], [np.nan], [0]]
    assert measured(hub_network(), late_s).missed_connections == 1
    assert measured(line_network()).missed_connections is None
