"""An episode's key changes with what decides it and nothing else, and any model can run."""

from dataclasses import replace

import numpy as np
import pytest

from tests.bundles import constant_bundle, linear_bundle, nan_bundle
from tests.networks import line_network
from training.audit.calibration import Calibration
from training.evaluation.episodes import plan_jobs, run_episodes
from training.evaluation.jobs import run_episode
from training.evaluation.specs import EpisodeSpec, Simulator, hash_as_published, hash_network
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch.control.controller import Controller
from unbunch.network.model import Holding, Operations
from unbunch.network.store import load_network, save_network
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario

LINE = line_network(stops=10, trips=8)
TUNED = replace(LINE, holding=Holding(rules={"daganzo": {"gain": 0.3, "slack_s": 2.0}}))
FEEDS = [
    {"compliance": 0.5},
    {"events": ("departure",)},
    {"event_loss": 0.1},
    {"event_delay_s": 5.0},
    {"loads": False},
]


def key(model="daganzo", network=LINE, simulator="fast", seed=1, calibration=None, **conditions):
    specs = [EpisodeSpec(seed, Conditions(**conditions))]
    return plan_jobs(hash_network(network), Simulator(simulator), [model], specs, calibration)[
        0
    ].key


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
    assert hash_network(load_network(tmp_path / "city.json")) == hash_network(load_network("city"))


def test_no_control_is_run_once_for_all_feeds_and_sumo_once_for_all_calibrations():
    assert {key("none", **feed) for feed in FEEDS} == {key("none")}
    assert key("none", drained=True) != key("none")
    assert key(simulator="sumo", calibration=Calibration(run_scale=1.1)) == key(simulator="sumo")


def job(model, simulator="fast", hashed=hash_network, **conditions):
    specs = [EpisodeSpec(TUNING_SEEDS, Conditions(**conditions))]
    return plan_jobs(hashed(LINE), Simulator(simulator), [model], specs)[0]


@pytest.mark.parametrize("model", ["welfare", "general", "general:paper"])
def test_a_compiled_model_holds_as_its_controller_would(model):
    scenario = prepare_scenario(LINE)
    day = stage_day(set_stage(scenario), draw_day(scenario, TUNING_SEEDS), whole_seconds=True)
    served = Simulation(day).run_feed(Controller(LINE, model).handle).trace
    assert np.nansum(served.hold_s) > 0
    np.testing.assert_allclose(run_episode(job(model)).hold_s, served.hold_s, atol=0.01)


@pytest.mark.parametrize("simulator", ["fast", "sumo"])
def test_any_other_bundle_goes_through_the_controller(tmp_path, simulator):
    model = constant_bundle(tmp_path, proposal_s=10.0) + ":raw"
    result = run_episode(job(model, simulator, hash_as_published, events=("ready",))).result
    assert result["mean_hold_s"] == pytest.approx(10.0, abs=0.5)
    assert (result["model"], result["block"], result["teleports"]) == (model, TUNING_SEEDS, 0)


@pytest.mark.parametrize("simulator", ["fast", "sumo"])
def test_the_feed_has_no_part_in_a_day_without_control(simulator):
    poor = {"compliance": 0.5, "events": ("departure",), "event_loss": 0.3, "event_delay_s": 20.0}
    assert (
        run_episode(job("none", simulator, **poor)).result
        == run_episode(job("none", simulator)).result
    )


def test_a_bundle_replaced_during_a_run_does_not_change_it(tmp_path):
    model = constant_bundle(tmp_path / "model", proposal_s=10.0) + ":raw"
    planned = job(model, hashed=hash_as_published, events=("ready",))
    constant_bundle(tmp_path / "model", proposal_s=20.0)
    (episode,) = run_episodes([planned], tmp_path / "cache", "Episodes")
    assert episode.result["mean_hold_s"] == pytest.approx(10.0, abs=0.5)


def test_an_episode_in_which_the_actor_failed_is_reported_and_not_cached(tmp_path, capsys):
    (episode,) = run_episodes([job(nan_bundle(tmp_path / "nan"))], tmp_path / "cache", "Episodes")
    assert episode.result["fallbacks"] > 0
    assert "an actor failed" in capsys.readouterr().err
    assert not list((tmp_path / "cache").iterdir())
