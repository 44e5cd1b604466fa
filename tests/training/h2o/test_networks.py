import math

import numpy as np
import pytest
import torch
from scipy.integrate import quad

from tests.training.h2o import toy
from training.export import export_actor
from training.h2o.networks import Actor, Agent, Deployed, Hurdle, Scales, canonical
from training.h2o.settings import PRESETS, H2oSettings
from unbunch.bundle.actor import open_session
from unbunch.bundle.batch import ACTION, raw_states

PAPER = PRESETS["paper"]


def hurdle_of(*values):
    return Hurdle(*torch.tensor(values, dtype=torch.float64))


def density(hurdle, action):
    return hurdle.log_density(torch.tensor(action, dtype=torch.float64)).exp().item()


@pytest.mark.parametrize("values", [(0, 0, 0), (-2, 1.5, -1), (3, -2, -0.5), (0.5, 0.3, 0.4)])
def test_the_hurdle_density_integrates_to_one(values):
    hurdle = hurdle_of(*values)
    held, _ = quad(lambda action: density(hurdle, action), -1, 1, limit=200)
    assert density(hurdle, -1.0) == pytest.approx(1 / (1 + math.exp(values[0])))
    assert density(hurdle, -1.0) + held == pytest.approx(1, abs=1e-4)


def test_a_sampled_hold_has_the_published_density():
    action, log_density = hurdle_of(0, 1, math.log(0.5)).sample_hold(torch.tensor(2.0))
    assert action.item() == pytest.approx(math.tanh(1))  # ζ = 1 + 0.5 × 2
    normal = math.exp(-2) / (0.5 * math.sqrt(2 * math.pi))
    assert log_density.exp().item() == pytest.approx(0.5 * 2 * normal / (1 - math.tanh(1) ** 2))


def test_the_deployed_action_holds_from_a_chance_of_one_half():
    assert hurdle_of(-0.01, 2, 0).deployed().item() == -1
    assert hurdle_of(0, 2, 0).deployed().item() == pytest.approx(math.tanh(1))


def test_the_actor_has_the_published_size_and_starts_with_few_short_holds():
    actor = Actor(Scales(12, 48, 500, 200, 600), PAPER)
    assert round(sum(weight.numel() for weight in actor.parameters()), -3) == 318_000
    agent = Agent(toy.SCALES, PAPER)
    hurdle = agent.actor(agent.read(raw_states(toy.rows_of([True]), np.array([0]))))
    assert hurdle.gate.sigmoid().item() == pytest.approx(0.35, abs=0.01)
    assert 60 * hurdle.mean.sigmoid().item() < 10


@pytest.mark.parametrize(
    ("event", "factor"),
    [(9_999, 0), (10_000, 0.1), (12_500, 0.55), (15_000, 1), (20_000, 0.625), (25_000, 0.25)],
)
def test_the_actors_rate_hits_the_published_points(event, factor):
    assert PAPER.actor_rate(event) == pytest.approx(factor)


def test_the_paper_preset_makes_the_published_number_of_updates():
    assert PAPER.events - PAPER.critic_from == 20_000
    assert PAPER.iql_updates + PAPER.events - PAPER.critic_from == 70_000


@pytest.fixture
def agent():
    """With weights large enough for every input to matter."""
    agent = Agent(toy.SCALES, H2oSettings(slot_width=16, width=32))
    with torch.no_grad():
        for weight in agent.parameters():
            weight.normal_(0, 0.25)
    return agent


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    rows = np.concatenate([toy.rows_of(random.random(size) < 0.5) for size in (1, 3, 2, 5, 16)])
    rows[:, ACTION] = random.uniform(-1, 1, len(rows))
    return rows


def outputs(agent, raw):
    state = agent.read(raw)
    q = agent.critic(state, torch.zeros(len(raw)))
    return torch.stack([*agent.actor(state), *q, agent.value(state)]).detach().numpy()


def test_the_raw_state_has_245_values_and_the_canonical_229(rows):
    raw = torch.from_numpy(raw_states(rows, np.arange(3)))
    assert (raw.shape, canonical(raw, toy.SCALES).shape) == ((3, 245), (3, 229))


def test_padding_changes_no_output(agent, rows):
    index = np.arange(6)
    alone = np.hstack([outputs(agent, raw_states(rows, index[[n]], None)) for n in index])
    padded = raw_states(rows, index)
    assert outputs(agent, padded) == pytest.approx(alone, abs=1e-4)
    padded[:, 5:].reshape(6, 16, 15)[:, 3:, 1:] = 99.0  # Junk in slots that are not active.
    assert (padded == 99).any()
    assert outputs(agent, padded) == pytest.approx(alone, abs=1e-4)


def test_a_decision_sees_earlier_actions_and_later_events_but_not_later_actions(agent, rows):
    def middle_of_three(row=None, column=None):
        changed = rows.copy()
        if row:
            changed[row, column] += 0.5 if column == ACTION else 200
        return outputs(agent, raw_states(changed, np.array([2]))).tolist()

    assert middle_of_three(1, ACTION) != middle_of_three()
    assert middle_of_three(3, 7) != middle_of_three()
    assert middle_of_three(2, ACTION) == middle_of_three(3, ACTION) == middle_of_three()


def test_onnx_gives_the_holds_that_torch_does(agent, rows):
    raw = raw_states(rows, np.arange(len(rows)))
    with torch.no_grad():
        agent.actor.head[-1].bias[0] -= agent.actor(agent.read(raw)).gate.mean()
        deployed = Deployed(agent.actor, toy.SCALES)
        expected = deployed(torch.from_numpy(raw)).numpy()
    assert 3 < np.count_nonzero(expected) < len(expected) - 3
    session = open_session(export_actor(deployed, raw[:8]))
    assert session.run(None, {"features": raw})[0] == pytest.approx(expected, abs=1e-3)
