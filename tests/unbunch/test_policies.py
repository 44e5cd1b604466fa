"""Naming a model."""

import re

import pytest

from tests.bundles import constant_bundle
from tests.networks import line_network
from unbunch import ModelError
from unbunch.core.observation import Observation
from unbunch.core.tables import Limits
from unbunch.core.transforms import Transforms
from unbunch.network.model import Holding
from unbunch.policies import Question, load_policy

NETWORK = line_network(holding=Holding(rules={"welfare": {"gain": 0.2, "shared": 0.1}}))


def test_inline_constants_come_before_the_networks_and_those_before_the_defaults():
    constants = load_policy("welfare:gain=0.5", NETWORK).describe()["constants"]
    assert (constants["gain"], constants["shared"], constants["load_weight"]) == (0.5, 0.1, 1.0)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("wellfare", "no model 'wellfare'.*welfare"),
        ("", "no model"),
        ("general:fast", ":paper"),
        ("welfare:paper", "rules bypass"),
        ("welfare:gain", "gain=0.5"),
        ("welfare:slack_s=1", "no constant 'slack_s'"),
        ("welfare:gain=nan", "finite"),
    ],
)
def test_a_wrong_name_is_explained(model, cause):
    with pytest.raises(ModelError, match=cause):
        load_policy(model, NETWORK)


@pytest.mark.parametrize(
    ("suffix", "hold_s"), [("", 30), (":raw", 40), (":parent", 20), (":paper", 60)]
)
def test_a_suffix_chooses_the_transforms(tmp_path, suffix, hold_s):
    own = Transforms(floor_share=0.75, reserve_s=0.0)
    policy = load_policy(constant_bundle(tmp_path, 40.0, own) + suffix, NETWORK)
    last_bus = Observation(
        has_leader=True, capacity=70, arrival_rate=0.01, day_fraction=0.6, allowance_s=60
    )
    assert policy.answer([Question(last_bus, Limits())])[0].advice.hold_s == hold_s
    assert re.fullmatch(f"tiny{suffix}@[0-9a-f]{{7}}", policy.label)


def test_the_label_changes_with_the_weights_and_with_the_transforms(tmp_path):
    variants = [(40.0, Transforms()), (41.0, Transforms()), (40.0, Transforms(floor_share=1.0))]
    assert len({load_policy(constant_bundle(tmp_path, *v), NETWORK).label for v in variants}) == 3
