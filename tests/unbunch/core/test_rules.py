"""Each rule, on a bunched bus worked out by hand."""

from dataclasses import replace

import pytest

from unbunch.core import rules
from unbunch.core.observation import Observation
from unbunch.core.rules import Rule, rule_hold_s

BUNCHED = Observation(
    has_leader=True,
    has_follower=True,
    forward_headway_s=200,
    backward_headway_s=400,
    second_backward_s=790,
    followers=2,
    forward_target_s=280,
    backward_target_s=320,
    useful_forward_s=100,
    useful_backward_s=140,
    lateness_s=-30,
    load=8,
    arrival_rate=0.01,
    downstream_rate=0.08,
    wait_weight=2,
    max_hold_s=120,
)


@pytest.mark.parametrize(
    ("rule", "hold_s"),
    [
        (Rule(rules.NO_CONTROL, gain=1), 0),
        (Rule(rules.DAGANZO, gain=0.5, slack_s=5), 5 + 0.5 * 80),
        (Rule(rules.SCHEDULE, gain=1, slack_s=5), 35),
        (Rule(rules.TWO_WAY, gain=0.5, threshold_s=10), 0.5 * (80 + 80) / 2 - 10),
        (Rule(rules.TWO_WAY, gain=1, shared=1), 20),
        (Rule(rules.PREDICTION, gain=0.5, followers=1), 0.5 * (300 - 200)),
        (Rule(rules.PREDICTION, gain=0.5, followers=3), 0.5 * (330 - 200)),
        (Rule(rules.WELFARE, gain=1, downstream_share=0.5), 100 - 8 / (2 * 2 * 0.05)),
        (Rule(rules.WELFARE, gain=1), 0),
        (Rule(rules.DAGANZO, gain=9), 120),
    ],
)
def test_a_rule_follows_its_formula(rule, hold_s):
    assert rule_hold_s(rule, BUNCHED) == pytest.approx(hold_s, abs=0.01)


@pytest.mark.parametrize("name", ["prediction", "welfare"])
def test_no_bus_is_held_for_a_follower_that_is_not_there(name):
    rule, bunched = rules.DEFAULT_RULES[name], replace(BUNCHED, load=0)
    assert rule_hold_s(rule, bunched) > 0
    assert rule_hold_s(rule, replace(bunched, has_follower=False)) == 0


def test_a_rule_holds_no_bus_past_its_own_limit_on_lateness():
    rule = Rule(rules.DAGANZO, gain=1, max_lateness_s=20)
    assert rule_hold_s(rule, replace(BUNCHED, timetabled=True)) == 50
    assert rule_hold_s(rule, replace(BUNCHED, timetabled=True, lateness_s=25)) == 0
    assert rule_hold_s(rule, BUNCHED) == 80
