from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.training.h2o import toy
from training.h2o.ratio import RatioDiagnostic, auc


def test_auc_counts_the_pairs_in_the_right_order():
    assert auc(np.array([1.0, 3.0]), np.array([0.0, 1.0, 2.0])) == pytest.approx(4.5 / 6)


@pytest.mark.parametrize("slower", [False, True])
def test_the_diagnostic_tells_simulators_apart_only_if_their_dynamics_differ(slower):
    torch.manual_seed(0)
    settings = replace(toy.TINY, ratio_learning_rate=0.01, ratio_warm_up=150)
    sumo, simulator = toy.random_play(2000), toy.random_play(2000)
    simulator.elapsed_s[:] += slower
    ratio = RatioDiagnostic(toy.SCALES, 1.0, settings)
    ratio.update((sumo, range(1000)), (simulator, range(1000)), settings.critic_from + 1)
    score = ratio.score((sumo, range(1000, 2000)), (simulator, range(1000, 2000)))
    assert score["auc_state_action"] == pytest.approx(0.5, abs=0.03)
    assert score["auc"] == pytest.approx(1.0 if slower else 0.5, abs=0.03)
    assert (score["effective_sample_share"] > 0.9) != slower
