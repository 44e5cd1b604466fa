"""The eight policies that make the offline data. Their kinds are published; the constants ours."""

from collections.abc import Callable
from functools import partial

import numpy as np

from unbunch.core.observation import Observation
from unbunch.core.rules import DAGANZO, DEFAULT_RULES, TWO_WAY, WELFARE, Rule, rule_hold_s

Behaviour = Callable[[Observation, np.random.Generator], float]
"""Gives a hold in seconds."""


def _by_rule(rule: Rule, observation: Observation, random: np.random.Generator) -> float:
    return rule_hold_s(rule, observation)


def _at_random(
    chance: float, skew: float, observation: Observation, random: np.random.Generator
) -> float:
    """Holds with a fixed chance, for a share of the longest hold drawn from Beta(1, `skew`)."""
    return observation.max_hold_s * random.beta(1.0, skew) if random.random() < chance else 0.0


BEHAVIOURS: dict[str, Behaviour] = {
    "no-hold": partial(_by_rule, DEFAULT_RULES["none"]),
    "random-short": partial(_at_random, 0.35, 4.0),
    "random-long": partial(_at_random, 0.1, 1.0),
    "forward-gentle": partial(_by_rule, Rule(DAGANZO, gain=0.1, slack_s=-10.0)),
    "forward-firm": partial(_by_rule, Rule(DAGANZO, gain=0.3, slack_s=-20.0)),
    "two-way-gentle": partial(_by_rule, Rule(TWO_WAY, gain=0.25, threshold_s=15.0)),
    "two-way-firm": partial(_by_rule, Rule(TWO_WAY, gain=0.5, threshold_s=15.0)),
    "welfare": partial(_by_rule, Rule(WELFARE, gain=1.0, downstream_share=0.25)),
}
