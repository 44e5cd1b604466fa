"""A diagnosis of what SUMO's buses did agrees with the simulator's own measures."""

import pytest

from benchmarks.diagnose_accuracy import RECORDS, errors
from sumo_bridge.episode import run_day
from tests.networks import line_network
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import prepare_scenario


@pytest.fixture(scope="module")
def day():
    scenario = prepare_scenario(line_network(stops=25, trips=24, riders=60.0))
    return scenario, run_day(draw_day(scenario, 0), None).trace


@pytest.mark.parametrize("kind", RECORDS)
def test_excess_wait_and_cv_are_near_the_simulators(day, kind, tmp_path):
    assert errors(*day, kind, tmp_path) == pytest.approx((0, 0), abs=RECORDS[kind][1])
