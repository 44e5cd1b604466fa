"""The search for a rule's constants, and its shortlist."""

import numpy as np
import pytest

from training.tuning.search import (
    RANGES,
    Candidate,
    choose,
    search_rule,
    shortlist,
)
from unbunch.core.rules import RULE_CONSTANTS


def test_it_finds_a_known_optimum_through_noise():
    noise = np.random.default_rng(1)

    def score(day, rule):
        return (rule.gain - 0.3) ** 2 + ((rule.slack_s + 20) / 100) ** 2 + noise.normal(0, 0.005)

    [(found, _), *others] = search_rule("daganzo", range(24), score, rivals=2)
    assert found.gain == pytest.approx(0.3, abs=0.06)
    assert found.slack_s == pytest.approx(-20, abs=8)
    assert len(others) == 4


def test_every_constant_of_every_rule_is_searched():
    searched = {name: tuple(ranges) for name, ranges in RANGES.items()}
    assert searched | {"none": ()} == RULE_CONSTANTS


def daganzo(gain, change):
    return Candidate("daganzo", {"gain": gain, "slack_s": 0.0, "max_lateness_s": 600.0}, change)


def gains(candidates):
    return [candidate.constants["gain"] for candidate in candidates]


def test_the_best_is_listed_with_near_rivals_that_are_unlike_it():
    changes = {0.1: -0.046, 0.49: -0.0499, 0.5: -0.05, 0.51: -0.0498, 0.7: -0.047, 1.0: -0.02}
    assert gains(shortlist([daganzo(*each) for each in changes.items()], 3)) == [0.5, 0.1, 0.7]


def test_constants_that_hold_alike_are_listed_once():
    tried = [daganzo(0.0, 0.0), daganzo(0.01, 0.0), daganzo(0.9, 0.03)]
    assert gains(shortlist(tried, 6)) == [0.0, 0.9]


def test_sumo_overturns_the_search_where_it_disagrees_but_a_lucky_day_does_not():
    best, rival = daganzo(0.5, -0.05), daganzo(0.3, -0.048)
    lucky = {best.model: -0.03, rival.model: -0.06}
    even = {best.model: -0.04, rival.model: -0.04}
    assert choose([best, rival], sumo=lucky, fast=even) == rival
    assert choose([best, rival], sumo=lucky, fast=lucky) == best
