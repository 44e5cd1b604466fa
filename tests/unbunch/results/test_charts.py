import numpy as np
import pytest

from tests.networks import line_network
from tests.results import episodes_of, results_of
from unbunch.results.charts import cv_by_pattern_stop, time_space
from unbunch.results.comparison import compare
from unbunch.scenarios.scenario import prepare_scenario


def test_cv_along_the_route_is_the_mean_over_a_models_own_days():
    scenario = prepare_scenario(line_network(stops=4, trips=3))
    # The middle bus is 0, 60 and 240 s late, so CV is 0, 0.2 and 0.8 at headways of 300 s.
    late_s = np.array([0, 0, 0, 0, 0, 60, 240, 240, 0, 0, 0, 0])
    episodes = episodes_of(scenario, [{"model": "a"}, {"model": "b"}], late_s)
    episodes += episodes_of(scenario, [{"model": "a"}])
    expected = [0, 0.1, 0.4, np.nan]
    assert cv_by_pattern_stop(scenario, episodes, ["a"]) == pytest.approx(expected, nan_ok=True)


def test_holds_and_bunching_are_drawn_where_they_happened():
    scenario = prepare_scenario(line_network(stops=3, trips=3))
    unheld, held = results_of("none", blocks=1), results_of("general", blocks=1)
    # Without control the second bus leaves 280 s late, 20 s ahead of the third.
    episodes = episodes_of(scenario, unheld, late_s=np.repeat([0, 280, 0], 3))
    episodes += episodes_of(scenario, held, hold_s=48.0 * (np.arange(9) == 4))
    [(_, diagrams)] = time_space(compare(unheld + held), scenario, episodes).lines
    without, with_control = (chart.paths for _, chart in diagrams)
    # 2,000 units span 08:00 to 10:00, and run down from the last stop.
    assert without["bunched"].startswith("M167,2000 183,1000")
    assert (without["hold long"], with_control["bunched"]) == ("", "")
    assert with_control["hold long"] == "M93,1000h0"
    assert with_control["bus"].count("M") == 3
