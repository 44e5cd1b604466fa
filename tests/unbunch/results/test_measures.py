import numpy as np
import pytest

from tests.networks import line_network
from unbunch.results.measures import measure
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
