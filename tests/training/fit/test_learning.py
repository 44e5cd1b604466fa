"""Choosing the transforms' constants, and training in rounds."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from tests.networks import line_network
from training.fit.learning import LEAST_GAIN, ROUNDS, choose_transforms, train_in_rounds
from training.fit.stages import Effort, Stages
from training.general.distribution import drawn_distribution
from training.general.evolution import TRANSFORMS, Settings
from training.general.weights import starting_weights
from unbunch.network.model import Study
from unbunch.scenarios.scenario import Conditions


def test_a_reserve_that_changes_nothing_is_left_off():
    chosen = choose_transforms(TRANSFORMS, 90.0, lambda each: abs(each.floor_share - 0.5))
    assert (chosen.floor_share, chosen.balance_cap_s) == (0.5, 90)
    assert chosen.reserve_s == chosen.parent_reserve_s == 0


@pytest.mark.parametrize(("tail_s", "reserve_s"), [(0.0, 0), (900.0, 60)])
def test_last_buses_get_a_reserve_only_where_riders_come_after_them(tmp_path, tail_s, reserve_s):
    study = Study(date(2026, 3, 3), start_s=5 * 3600.0, horizon_s=12 * 3600.0, demand_tail_s=tail_s)
    network = replace(line_network(), study=study)
    stages = Stages(Conditions(drained=True), Effort(4, 0, 0), None, tmp_path, 1)
    assert stages.train(network).manifest.transforms.reserve_s == reserve_s


@pytest.mark.parametrize(("hold_min", "rounds"), [(0.9, ROUNDS), (-50.0, 1)])
def test_training_goes_on_while_rounds_gain(tmp_path, hold_min, rounds):
    """An actor that holds every bus has much to learn. One far from ever holding learns nothing."""
    start = starting_weights(np.random.default_rng(0))
    start.parts.linear[:], start.parts.linear_bias[:] = 0.0, hold_min
    settings, done = Settings(generations=2, days=2, pairs=4, learning_rate=0.002), []
    _, gains = train_in_rounds(start, settings, drawn_distribution(1), tmp_path, done.append)
    assert done == list(range(1, 2 * rounds + 1))
    assert [gain >= LEAST_GAIN for gain in gains] == [hold_min > 0] * rounds
