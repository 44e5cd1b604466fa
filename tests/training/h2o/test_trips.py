"""The per-trip process charges a hold for its own effects, so a critic can learn them."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.networks import corridor_network, line_network, two_way_network
from tests.training.h2o import toy
from training.audit.calibration import Calibration
from training.evaluation.specs import Simulator
from training.h2o import learner
from training.h2o.learner import Iql, Trainer
from training.h2o.networks import Agent
from training.h2o.rollout import SimulatedDays
from training.h2o.settings import TripSettings
from training.h2o.trips import (
    Arrivals,
    OnlineTrips,
    PlayedDay,
    episode_trips,
    feature_inputs,
    trip_transitions,
)
from training.offline.recording import record_day
from training.offline.trajectory import FEATURES, join
from unbunch.core.network_index import OperatingRules, RouteRules
from unbunch.core.tables import Limits
from unbunch.dispatch.limits_file import STREET
from unbunch.network.model import Operations
from unbunch.scenarios.scenario import prepare_scenario

SETTINGS = TripSettings()


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def days_of(network, rules=None):
    scenario = prepare_scenario(network, rules)
    return scenario, SimulatedDays(scenario, Calibration(), 1).staged


def played(staged, propose):
    day = PlayedDay(staged)
    while day.obs is not None:
        day.answer(propose())
    return day.transitions(SETTINGS)


def test_a_transition_runs_to_the_same_trips_next_decision_and_costs_its_own_effects():
    rows = [
        # Vehicle, position, time, load, rate, rate downstream, two imbalances, proposal, hold
        (7, 0, 100, 10, 0.01, 0.09, 300, 300, 45, 30),
        (3, 5, 110, 20, 0.01, 0.04, 100, 100, 15, 15),
        (7, 1, 190, 12, 0.02, 0.07, 300, 100, 0, 0),
        (7, 4, 400, 12, 0.01, 0.02, -2000, -2000, 0, 0),
    ]
    states = np.arange(4, dtype=np.float32)[:, None]
    scenario = prepare_scenario(line_network())
    settings = replace(SETTINGS, imbalance_weight=1.5, shared=0.5)
    found = trip_transitions(Arrivals(*np.array(rows, float).T), states, scenario, settings)
    assert found.state[:, 0].tolist() == [1, 0, 2, 3]
    assert found.next_state[1:3, 0].tolist() == [2, 3]
    assert found.action.tolist() == [-0.5, 0.5, -1, -1]
    assert found.discount == pytest.approx([0, 0.95, 0.95**3, 0])
    assert found.elapsed_s.tolist() == [0, 90, 210, 0]
    costs_s = [
        300 + 147,  # 20 × 15, and 3 × 0.04 × (100 - 2 × 15)² / 4
        300 + 600,  # 10 × 30, and 3 × 0.02 × 200² / 4
        30_375,  # 3 × (0.07 - 0.02) × 900² / 4
        12_150,  # 3 × 0.02 × 900² / 4
    ]
    assert found.cost_s == pytest.approx(costs_s)


@pytest.mark.parametrize(
    ("network", "rules"), [(corridor_network(8, 5), None), (two_way_network(21, 5), STREET)]
)
def test_the_online_stage_meets_the_same_transitions_as_the_dataset(network, rules):
    scenario, days = days_of(network, rules)
    episode, _ = record_day(days(0).day, "no-hold", Simulator.FAST)
    recorded, online = episode_trips(episode, scenario, SETTINGS), played(days(0), lambda: 0.0)
    assert len(online) == len(recorded) > 20
    assert online.state.sum(0) == pytest.approx(recorded.state.sum(0), abs=1e-3)
    assert np.sort(online.cost_s) == pytest.approx(np.sort(recorded.cost_s), rel=1e-3, abs=0.01)


def test_a_proposal_costs_only_what_the_limits_leave_of_it():
    _, days = days_of(line_network(6, 4), OperatingRules(defaults=RouteRules(Limits(0.0))))
    refused, unheld = played(days(0), lambda: 45.0), played(days(0), lambda: 0.0)
    assert set(refused.action) == {0.5}
    assert refused.cost_s.tolist() == unheld.cost_s.tolist()


def test_the_critic_tells_a_good_hold_from_a_bad_one():
    """A hold helps a bus on its leader's heels, and harms one whose follower is on its own."""
    scenario, days = days_of(line_network(12, 20, operations=Operations(dispatch_sd_s=150.0)))
    random = np.random.default_rng(0)
    offline = join(
        [played(days(n), lambda: random.choice([0, 60], p=[0.8, 0.2])) for n in range(20)]
    )
    agent = Agent(feature_inputs(scenario), SETTINGS)
    iql = Iql(agent, offline, replace(SETTINGS, polyak=0.1, critic_batch=128))
    for step in range(400):
        iql.update(step)

    state = torch.from_numpy(offline.state)
    unheld, held = agent.critic.either_side(state, torch.ones(len(state)))
    gain = (held - unheld).detach()
    equalising_s = 120 * state[:, FEATURES.index("own_evening")]
    early = state[:, FEATURES.index("progress")] < 0
    assert (gain[early & (equalising_s > 150)] > 0).float().mean() > 0.9
    assert (gain[early & (equalising_s < -30)] < 0).float().mean() > 0.9


@pytest.mark.parametrize("stop_at", [4, 10, 13, 16])
def test_an_interrupted_run_resumes_to_the_same_bits(tmp_path, monkeypatch, stop_at):
    monkeypatch.setattr(learner, "STRETCH", 3)
    monkeypatch.setattr(learner, "CHECKPOINT_EVERY", 3)
    scenario, days = days_of(line_network(5, 4))
    offline, settings = played(days(9), lambda: 10.0), toy.TINY_TRIPS

    def train(name, on_step=lambda step: None):
        trainer = Trainer(settings, feature_inputs(scenario), offline)
        trainer.train(OnlineTrips(days, settings), tmp_path / name, {}, on_step)
        return [weight.tolist() for weight in trainer.agent.parameters()]

    def interrupt(step):
        if step == stop_at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("broken.npz", interrupt)
    assert train("broken.npz") == train("whole.npz")
