"""An episode's key changes with whatever could change the episode, and with nothing else."""

from dataclasses import replace

import pytest

from tests.bundles import linear_bundle
from tests.networks import line_network
from training.audit.calibration import Calibration
from training.evaluation.days import Cell
from training.evaluation.jobs import Simulator, ground_of, plan_jobs
from unbunch.network.model import Holding, Operations
from unbunch.network.store import load_network, save_network
from unbunch.scenarios.scenario import Conditions

LINE = line_network()
TUNED = replace(LINE, holding=Holding(rules={"daganzo": {"gain": 0.3, "slack_s": 2.0}}))
FEEDS = [
    {"compliance": 0.5},
    {"events": ("departure",)},
    {"event_loss": 0.1},
    {"event_delay_s": 5.0},
    {"loads": False},
]


def key(model="daganzo", network=LINE, simulator="fast", seed=1, calibration=None, **conditions):
    cells = [Cell(seed, Conditions(**conditions))]
    return plan_jobs(ground_of(network), Simulator(simulator), [model], cells, calibration)[0].key


def test_each_thing_that_decides_an_episode_gives_another_key():
    changes = [
        {},
        {"model": "schedule"},
        {"model": "daganzo:gain=0.2"},
        {"network": TUNED},
        {"network": replace(LINE, operations=Operations(board_s=2.0))},
        {"network": replace(LINE, holding=Holding(max_hold_s=30.0))},
        {"simulator": "sumo"},
        {"seed": 2},
        {"calibration": Calibration(run_scale=1.1)},
        {"demand": 1.25},
        {"drained": True},
        *FEEDS,
    ]
    assert len({key(**change) for change in changes}) == len(changes)


def test_a_rule_is_known_by_its_constants_wherever_they_were_given():
    assert key("daganzo", TUNED) == key("daganzo:slack_s=2,gain=0.3", LINE)


@pytest.mark.parametrize("model", ["none", "welfare", "general"])
def test_tuning_one_rule_keeps_the_episodes_of_other_models(model):
    assert key(model, TUNED) == key(model, LINE)


def test_a_bundle_is_known_by_its_weights_and_transforms(tmp_path):
    bundle = linear_bundle(tmp_path / "a")
    assert key(bundle) == key(linear_bundle(tmp_path / "b", name="other")) == key(f"{bundle}:paper")
    assert key(bundle) != key(f"{bundle}:raw")
    assert key(bundle) != key(linear_bundle(tmp_path / "c", bias_s=21.0))


def test_a_built_in_scenario_and_its_file_share_episodes(tmp_path):
    save_network(load_network("city"), tmp_path / "city.json")
    assert ground_of(load_network(tmp_path / "city.json")) == ground_of(load_network("city"))


def test_no_control_is_run_once_for_all_feeds_and_sumo_once_for_all_calibrations():
    assert {key("none", **feed) for feed in FEEDS} == {key("none")}
    assert key("none", drained=True) != key("none")
    assert key(simulator="sumo", calibration=Calibration(run_scale=1.1)) == key(simulator="sumo")
