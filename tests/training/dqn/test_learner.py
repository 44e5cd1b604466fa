from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.networks import loop_network
from training.dqn.learner import Dqn, Environment, QNetwork, reward
from training.dqn.settings import DqnSettings, Preset, StopInputs
from training.simulator.stage import set_stage
from unbunch import load_network
from unbunch.core.observation import Observation
from unbunch.embeddings.cache import stop_table
from unbunch.scenarios.scenario import prepare_scenario

SHORT = DqnSettings(Preset.PAPER, StopInputs.SPACING, days=7, updates=5, batch=16)


def learner(settings=SHORT):
    network = loop_network(stops=6, trips=6, frequencies=True)
    torch.manual_seed(0)
    environment = Environment(
        set_stage(prepare_scenario(network)), stop_table(network, None).vectors, settings
    )
    return Dqn(QNetwork(settings, 7), environment)


def test_the_papers_reward_has_its_three_terms_and_charges_a_bunching_once():
    even = Observation(has_leader=True, forward_headway_s=300, mean_headway_s=300)
    bunched = replace(even, forward_headway_s=30, forward_spacing=0.1, backward_spacing=1.5)
    settings = DqnSettings(Preset.PAPER, bunching_penalty=2.0, hold_cost=0.3)
    assert reward(even, 20, even, settings) == pytest.approx(-0.1)
    assert reward(even, 0, bunched, settings) == pytest.approx(-2.7)
    assert reward(bunched, 0, bunched, settings) == pytest.approx(-0.7)


def test_the_reward_in_time_charges_unequal_headways_and_a_fleet_that_slows_evenly():
    def gained(ahead_s, behind_s, hold_s=0):
        after = Observation(
            has_leader=True,
            forward_headway_s=ahead_s,
            backward_headway_s=behind_s,
            mean_headway_s=300,
        )
        return reward(Observation(), hold_s, after, DqnSettings())

    assert gained(300, 300, 60) == pytest.approx(-0.05)
    assert gained(360, 360) == pytest.approx(-0.1 * 0.4)
    assert gained(360, 240) == pytest.approx(-0.4 - 0.1 * 0.4 - 0.2)
    assert gained(300, 420) == pytest.approx(-1.2 * 0.4 - 0.1 * 0.4)
    # At the back of a new bunch, and in its middle.
    assert gained(0, 900) == pytest.approx(-1 - 1 - 2)
    assert gained(0, 0) == pytest.approx(-0.1 * 2 - 2 - 2)


def test_it_learns_that_a_costly_hold_pays_at_the_next_stop():
    # A bunched bus loses 1 a stop. Only a hold of 40 s, which costs 0.3 more, makes it even.
    even, bunched, rows = [1.0, 1.0], [0.2, 1.8], []
    for action in range(4):
        rows.append([action, -0.15 * action, *even, *even])
        rows.append([action, -1 - 0.15 * action, *bunched, *(even if action == 2 else bunched)])
    dqn = learner(replace(SHORT, discount=0.5))
    for update in range(600):
        if update % 50 == 0:
            dqn.target.load_state_dict(dqn.network.state_dict())
        dqn.update(np.array(rows, np.float32))
    q = dqn.network(torch.tensor([even, bunched])).detach()
    np.testing.assert_allclose(q, [[0, -0.15, -0.3, -0.45], [-1.65, -1.8, -1.3, -2.1]], atol=0.03)


def test_a_transition_follows_one_bus_to_its_next_stop():
    transitions, _ = learner(replace(SHORT, inputs=StopInputs.STOP_ID)).environment.run_day(
        1, lambda state: 1
    )
    assert len(transitions) > 20
    assert set(transitions[:, 0]) == {1}
    np.testing.assert_array_equal((transitions[:, 4] + 1) % 6, transitions[:, 7])


def test_a_bus_that_is_advised_again_is_charged_for_the_hold_that_it_keeps():
    stage = set_stage(prepare_scenario(load_network("campus-a")))
    settings = DqnSettings(inputs=StopInputs.STOP_ID, hold_cost=3000.0)
    environment = Environment(stage, stop_table(stage.scenario.network, None).vectors, settings)
    random = np.random.default_rng(0)
    transitions, _ = environment.run_day(1, lambda state: int(random.integers(1, 4)))
    action, charged = transitions[:, 0], np.round(-transitions[:, 1] / 1000)
    replaced = (transitions[:-1, -8:] == transitions[1:, -8:]).all(axis=1)
    assert (action != charged).any()
    assert (action == charged)[:-1][~replaced].all()
    np.testing.assert_array_equal((transitions[:, 9] + 1) % 16, transitions[:, -1])


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    def interrupt(day):
        if day == 6:
            raise KeyboardInterrupt

    unbroken, resumed, days = learner(), learner(), []
    unbroken.train(tmp_path / "a.npz", {}, lambda day: None)
    with pytest.raises(KeyboardInterrupt):
        learner().train(tmp_path / "b.npz", {}, interrupt)
    resumed.train(tmp_path / "b.npz", {}, days.append)
    assert days == [6, 7]
    assert resumed.curves.rows == unbroken.curves.rows
    assert all(map(torch.equal, resumed.network.parameters(), unbroken.network.parameters()))
