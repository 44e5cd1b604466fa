import numpy as np
import pytest

from tests.networks import line_network
from tests.results import episodes_of
from unbunch.results.page.regularity import cv_by_call
from unbunch.scenarios.scenario import prepare_scenario


def test_cv_along_the_route_is_the_mean_over_a_models_own_days():
    scenario = prepare_scenario(line_network(stops=4, trips=3))
    # The middle bus is 0, 60 and 240 s late, so CV is 0, 0.2 and 0.8 at headways of 300 s.
    late_s = np.array([0, 0, 0, 0, 0, 60, 240, 240, 0, 0, 0, 0])
    episodes = episodes_of(scenario, [{"model": "a"}, {"model": "b"}], late_s)
    episodes += episodes_of(scenario, [{"model": "a"}])
    expected = [0, 0.1, 0.4, np.nan]
    assert cv_by_call(scenario, episodes, ["a"]) == pytest.approx(expected, nan_ok=True)
