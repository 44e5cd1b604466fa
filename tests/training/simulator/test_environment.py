import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from tests.networks import line_network
from training.simulator.environment import HoldingEnv
from unbunch.scenarios.scenario import prepare_scenario


def test_gymnasium_accepts_it():
    check_env(HoldingEnv(prepare_scenario(line_network())), skip_render_check=True)


def test_rewards_add_up_to_minus_y():
    env = HoldingEnv(prepare_scenario(line_network()))
    env.reset(seed=4)
    total, ended = 0.0, False
    while not ended:
        _, reward, ended, _, _ = env.step(np.array([-0.5], np.float32))
        total += reward
    assert total == pytest.approx(-env.simulation.y_s)
    assert np.nanmedian(env.simulation.trace.hold_s) == pytest.approx(15)
