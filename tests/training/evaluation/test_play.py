import numpy as np
import pytest

from tests.bundles import constant_bundle, nan_bundle
from tests.networks import line_network
from training.evaluation.days import Cell
from training.evaluation.episodes import run_episodes
from training.evaluation.jobs import Simulator, ground_of, plan_jobs
from training.evaluation.play import play
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch.control.controller import Controller
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario
from unbunch.scenarios.seeds import TUNING_SEEDS

LINE = line_network(stops=10, trips=8)


def job(model, simulator="fast", **conditions):
    cells = [Cell(TUNING_SEEDS, Conditions(**conditions))]
    return plan_jobs(ground_of(LINE), Simulator(simulator), [model], cells)[0]


@pytest.mark.parametrize("model", ["welfare", "general", "general:paper"])
def test_a_compiled_model_holds_as_its_controller_would(model):
    scenario = prepare_scenario(LINE)
    day = stage_day(set_stage(scenario), draw_day(scenario, TUNING_SEEDS), whole_seconds=True)
    served = Simulation(day).run_feed(Controller(LINE, model).handle).trace
    assert np.nansum(served.hold_s) > 0
    np.testing.assert_allclose(play(job(model)).hold_s, served.hold_s, atol=0.01)


@pytest.mark.parametrize("simulator", ["fast", "sumo"])
def test_any_other_bundle_goes_through_the_controller(tmp_path, simulator):
    model = constant_bundle(tmp_path, proposal_s=10.0) + ":raw"
    result = play(job(model, simulator, events=("ready",))).result
    assert result["mean_hold_s"] == pytest.approx(10.0, abs=0.5)
    assert (result["model"], result["block"], result["teleports"]) == (model, TUNING_SEEDS, 0)


@pytest.mark.parametrize("simulator", ["fast", "sumo"])
def test_the_feed_has_no_part_in_a_day_without_control(simulator):
    poor = {"compliance": 0.5, "events": ("departure",), "event_loss": 0.3, "event_delay_s": 20.0}
    assert play(job("none", simulator, **poor)).result == play(job("none", simulator)).result


def test_a_bundle_replaced_during_a_run_does_not_change_it(tmp_path):
    planned = job(constant_bundle(tmp_path / "model", proposal_s=10.0) + ":raw", events=("ready",))
    constant_bundle(tmp_path / "model", proposal_s=20.0)
    (episode,) = run_episodes([planned], tmp_path / "cache", "Episodes")
    assert episode.result["mean_hold_s"] == pytest.approx(10.0, abs=0.5)


def test_an_episode_in_which_the_actor_failed_is_reported_and_not_cached(tmp_path, capsys):
    (episode,) = run_episodes([job(nan_bundle(tmp_path / "nan"))], tmp_path / "cache", "Episodes")
    assert episode.result["fallbacks"] > 0
    assert "an actor failed" in capsys.readouterr().err
    assert not list((tmp_path / "cache").iterdir())
