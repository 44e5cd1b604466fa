"""Choosing the transforms' constants."""

from training.fit.learning import choose_transforms
from training.general.evolution import TRANSFORMS


def test_a_reserve_that_changes_nothing_is_left_off():
    chosen = choose_transforms(TRANSFORMS, 90.0, lambda each: abs(each.floor_share - 0.5))
    assert (chosen.floor_share, chosen.balance_cap_s) == (0.5, 90)
    assert chosen.reserve_s == chosen.parent_reserve_s == 0


def test_a_reserve_that_lowers_the_score_is_kept():
    chosen = choose_transforms(TRANSFORMS, 90.0, lambda each: -each.floor_share - each.reserve_s)
    assert (chosen.floor_share, chosen.reserve_s) == (1, 20)
