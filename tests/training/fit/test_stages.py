"""Sizing a fit, and choosing what goes into service."""

from dataclasses import replace

import pytest

from tests.bundles import constant_bundle
from tests.networks import line_network
from training.fit.folder import NetworkOrigin, Servable, write_folder
from training.fit.stages import choose, effort_for
from unbunch.bundle.store import read_bundle
from unbunch.core.network_index import OperatingRules
from unbunch.dispatch.cautions import changed_rules
from unbunch.dispatch.limits_file import STREET
from unbunch.errors import ModelError
from unbunch.network.model import Holding
from unbunch.network.store import load_network
from unbunch.policies import load_policy
from unbunch.results.columns import COLUMNS
from unbunch.results.comparison import compare
from unbunch.scenarios.scenario import prepare_scenario


def test_a_fit_takes_fewer_days_where_every_stop_gives_a_decision():
    city = load_network("city")
    everywhere = effort_for(prepare_scenario(city), 1.0)
    timepoints = effort_for(prepare_scenario(city, STREET), 1.0)
    assert everywhere.generations == pytest.approx(0.4 * timepoints.generations, abs=1)
    assert 1 <= everywhere.tuning_blocks < timepoints.tuning_blocks


@pytest.mark.parametrize(
    ("welfare", "fitted", "chosen"),
    [
        (95, [94] * 9 + [96], "fitted"),
        (95, [80] * 8 + [96] * 2, "welfare"),
        (102, [101] * 10, "none"),
        (102, [99] * 10, "fitted"),
        (99.9, [80] * 8 + [101] * 2, "welfare"),
    ],
)
def test_the_actor_is_chosen_only_if_it_passes_the_sign_test(welfare, fitted, chosen):
    y_s = {"none": [100] * 10, "daganzo": [103] * 10, "welfare": [welfare] * 10, "fitted": fitted}
    blank = {column.key: 0 for column in COLUMNS}
    results = [
        blank | {"model": model, "block": block, "demand": 1, "y_s": y}
        for model, own in y_s.items()
        for block, y in enumerate(own)
    ]
    assert choose(compare(results))[0] == chosen


def test_a_chosen_rule_replaces_an_actor_and_carries_its_constants(tmp_path):
    model = tmp_path / "model"
    tuned = line_network(holding=Holding(rules={"daganzo": {"gain": 0.25, "slack_s": 3.0}}))
    actor = load_policy(constant_bundle(tmp_path / "actor"), tuned)
    early = replace(actor.bundle, manifest=replace(actor.bundle.manifest, max_early_s=120.0))

    def write(policy):
        write_folder(
            tmp_path, "fit", Servable(tuned, STREET, policy, "why"), NetworkOrigin(tuned.holding)
        )

    write(replace(actor, bundle=early))
    assert read_bundle(model).manifest.max_early_s == 120
    assert read_bundle(model).manifest.training["objective"]["instruction_cost"] > 0
    assert changed_rules(load_policy(model, tuned), tuned, OperatingRules())
    assert load_policy(model, line_network()).label.startswith("tiny@")
    write(load_policy("daganzo", tuned))
    assert changed_rules(load_policy(model, tuned), tuned, OperatingRules())
    assert load_policy(model, line_network()).describe()["constants"] == {
        "gain": 0.25,
        "slack_s": 3,
        "max_lateness_s": 86400,
    }
    assert [path.name for path in model.iterdir()] == ["manifest.json"]
    with pytest.raises(ModelError, match="holds the rule daganzo"):
        read_bundle(model)
