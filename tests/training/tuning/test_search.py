import pytest

from training.tuning.search import RANGES, search_rule
from unbunch.core.rules import RULE_CONSTANTS


def test_it_finds_a_known_optimum():
    found = search_rule("daganzo", lambda r: (r.gain - 0.3) ** 2 + ((r.slack_s + 20) / 100) ** 2)
    assert found.gain == pytest.approx(0.3, abs=0.01)
    assert found.slack_s == pytest.approx(-20, abs=1)


def test_every_constant_of_every_rule_is_searched():
    searched = {name: tuple(ranges) for name, ranges in RANGES.items()}
    assert searched | {"none": ()} == RULE_CONSTANTS
