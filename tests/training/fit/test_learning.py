"""Choosing the transforms' constants, and training in rounds."""

import pytest

from tests.training.general.line import calm_line, holding
from training.fit.learning import LEAST_GAIN, ROUNDS, choose_transforms, train_in_rounds
from training.general.evolution import TRANSFORMS, Settings


def test_a_reserve_that_changes_nothing_is_left_off():
    chosen = choose_transforms(TRANSFORMS, 90.0, lambda each: abs(each.floor_share - 0.5))
    assert (chosen.floor_share, chosen.balance_cap_s) == (0.5, 90)
    assert chosen.reserve_s == chosen.parent_reserve_s == 0


def test_a_reserve_that_lowers_y_is_kept():
    chosen = choose_transforms(TRANSFORMS, 90.0, lambda each: -each.floor_share - each.reserve_s)
    assert (chosen.floor_share, chosen.reserve_s) == (1, 20)


@pytest.mark.parametrize(("hold_min", "rounds"), [(0.8, ROUNDS), (-50.0, 1)])
def test_training_goes_on_while_rounds_gain(tmp_path, hold_min, rounds):
    """An actor that holds every bus has much to learn. One far from ever holding learns nothing."""
    start = holding(hold_min)
    settings, done = Settings(generations=2, days=2, pairs=4, learning_rate=0.05), []
    _, gains = train_in_rounds(start, settings, calm_line(), tmp_path, done.append)
    assert done == list(range(1, 2 * rounds + 1))
    assert [gain >= LEAST_GAIN for gain in gains] == [hold_min > 0] * rounds
