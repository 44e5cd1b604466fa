import numpy as np
import pytest

from tests.networks import line_network, two_way_network
from unbunch.errors import UnbunchError
from unbunch.network.model import Operations, Timing
from unbunch.scenarios.day import draw_day, mean_run_s
from unbunch.scenarios.scenario import Conditions, prepare_scenario


def test_riders_follow_the_demand_factor_and_disturbances_do_not():
    scenario = prepare_scenario(line_network(trips=100, riders=30.0))
    usual, heavy = (draw_day(scenario, 7, Conditions(demand=demand)) for demand in (1, 2))
    assert usual.riders.count == pytest.approx(3000, rel=0.06)
    assert heavy.riders.count == pytest.approx(6000, rel=0.06)
    assert np.array_equal(usual.disturbances.run_s, heavy.disturbances.run_s)
    assert (usual.riders.destination > usual.riders.origin).all()


def test_run_times_have_the_stated_spread_and_correlation():
    operations = Operations(run_cv=0.3, run_correlation=0.6, traffic_share=0.0)
    scenario = prepare_scenario(line_network(stops=40, trips=150, operations=operations))
    run_s = draw_day(scenario, 0).disturbances.run_s.reshape(150, 40)[:, 1:]
    ratio = run_s / mean_run_s(scenario).reshape(150, 40)[:, 1:]
    assert (ratio.mean(), ratio.std()) == pytest.approx((1.0, 0.3), abs=0.02)
    correlation = np.corrcoef(np.log(ratio[:, 1:]).ravel(), np.log(ratio[:, :-1]).ravel())[0, 1]
    assert correlation == pytest.approx(0.6, abs=0.04)


@pytest.mark.parametrize(("wait_s", "driving_s"), [(119, 169), (120, 60), (600, 60)])
def test_a_timetabled_wait_of_two_minutes_is_not_driving_time(wait_s, driving_s):
    timing = Timing((0, 60, 120 + wait_s), (0, 60 + wait_s, 120 + wait_s), (1, 2, 3))
    operations = Operations(door_s=10.0, board_s=0.0, alight_s=0.0, min_dwell_s=0.0)
    network = line_network(stops=3, trips=1, timings=(timing,), operations=operations)
    assert mean_run_s(prepare_scenario(network)).tolist() == [0, driving_s, 50]


def test_the_feed_loses_and_drivers_follow_the_stated_shares():
    conditions = Conditions(compliance=0.7, event_loss=0.2, events=("departure",))
    day = draw_day(prepare_scenario(line_network(trips=150)), 0, conditions)
    assert day.complies.mean() == pytest.approx(0.7, abs=0.03)
    assert day.reported.mean(axis=0) == pytest.approx([0, 0, 0.8], abs=0.03)


def test_a_share_of_vehicles_reports_all_day_and_a_larger_share_only_adds_to_them():
    scenario = prepare_scenario(
        two_way_network(trips=40, operations=Operations(missed_trip_share=0))
    )
    heard = {}
    for share in (0, 0.25, 0.5, 1):
        day = draw_day(scenario, 3, Conditions(reporting=share))
        vehicle = day.bus[scenario.timetable.run]
        heard[share] = set(vehicle[day.reported.any(axis=1)])
        assert len(heard[share]) == 40 * share
        assert day.reported[np.isin(vehicle, list(heard[share]))].all()
    assert heard[0.25] < heard[0.5]


def test_radios_change_nothing_else_about_the_day():
    scenario, poor = prepare_scenario(line_network()), {"compliance": 0.7, "event_loss": 0.2}
    whole, half = (draw_day(scenario, 3, Conditions(**poor, reporting=p)) for p in (1, 0.5))
    assert np.array_equal(whole.riders.start_s, half.riders.start_s)
    assert np.array_equal(whole.disturbances.run_s, half.disturbances.run_s)
    assert np.array_equal(whole.complies, half.complies)
    heard = half.reported.any(axis=1)
    assert np.array_equal(whole.reported[heard], half.reported[heard])


@pytest.mark.parametrize(
    "wrong", [{"demand": -1}, {"compliance": 70}, {"event_loss": np.nan}, {"reporting": 25}]
)
def test_impossible_conditions_are_refused_by_name(wrong):
    with pytest.raises(UnbunchError, match=next(iter(wrong))):
        Conditions(**wrong)
