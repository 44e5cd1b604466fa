import polars as pl
import pytest

from training.dqn.learner import CONDITIONS, Dqn, Environment, QNetwork, load_weights
from training.dqn.settings import DqnSettings
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch import Controller, load_network
from unbunch.bundle.store import read_bundle
from unbunch.core.rules import DEFAULT_RULES
from unbunch.results.measures import measure
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import prepare_scenario


def test_the_served_dqn_holds_as_the_learner_does_and_keeps_buses_apart():
    controller = Controller("campus-a", "dqn-campus")
    stage, q = set_stage(prepare_scenario(load_network("campus-a"))), QNetwork(DqnSettings(), 0)
    load_weights(q, controller.policy.bundle)
    environment = Environment(stage, controller.policy.stops.vectors, DqnSettings())
    _, learned = environment.run_day(TUNING_SEEDS, Dqn(q, environment).greedy)

    day, proposals_s = stage_day(stage, draw_day(stage.scenario, TUNING_SEEDS, CONDITIONS)), set()

    def advise(events):
        decisions = controller.handle(events)
        proposals_s.update(one.proposal_s for one in decisions if one.proposal_s is not None)
        return decisions

    served = measure(stage.scenario, Simulation(day).run_feed(advise).trace)
    unheld = measure(stage.scenario, Simulation(day).run_rule(DEFAULT_RULES["none"]).trace)
    assert served.y_s == pytest.approx(learned.y_s, rel=1e-4)
    assert sorted(proposals_s) == [0, 20, 40, 60]
    assert served.headway_cv < unheld.headway_cv / 3


def test_a_warm_start_on_another_route_begins_with_its_model_and_serves(unbunch, tmp_path):
    options = "--days=1", "--warm-start=dqn-campus", "--out", tmp_path
    assert unbunch("train", "dqn", "campus-b", *options)[0] == 0
    assert pl.read_csv(tmp_path / "curves.csv")["headway_cv"][0] < 0.5
    assert Controller("campus-b", tmp_path).policy.stops.known[:-1].all()


def test_the_papers_preset_keeps_its_inputs_and_space_through_a_warm_start(unbunch, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    assert unbunch("train", "dqn", "--preset=paper", "--days=1", "--out", first)[0] == 0
    options = "campus-b", "--warm-start", first, "--days=1", "--out", second
    assert "--preset time" in unbunch("train", "dqn", *options, "--preset=time")[1]
    assert unbunch("train", "dqn", *options)[0] == 0
    manifest = read_bundle(second).manifest
    assert manifest.features[:3] == ("forward_spacing", "backward_spacing", "embedding_0")
    assert manifest.basis == read_bundle("general").manifest.basis


def test_what_cannot_be_trained_is_refused(unbunch, line, tmp_path):
    out = tmp_path / "out"
    assert "give --embeddings" in unbunch("train", "dqn", line, "--out", out)[1]
    assert "is not a DQN" in unbunch("train", "dqn", "--warm-start=general", "--out", out)[1]
    assert not out.exists()
