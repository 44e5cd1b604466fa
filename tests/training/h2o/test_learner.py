"""Both stages learn a toy problem, and the ratio diagnostic tells dynamics apart."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.training.h2o import toy
from training.h2o import learner
from training.h2o.learner import RatioDiagnostic, Trainer, auc
from training.h2o.rollout import OnlineEvents
from training.offline.trajectory import Trajectory
from unbunch.errors import TrainingError

QUICK_LEARNER = replace(toy.SMALL, learning_rate=5e-3, critic_from=200, actor_from=400)


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def train(settings, path, offline=None, ratio_rows=0, **how):
    offline = toy.random_play(400) if offline is None else offline
    trainer = Trainer(settings, toy.SCALES, offline, ratio_rows)
    trainer.train(OnlineEvents(toy.episodes, settings), path / "checkpoint.npz", {}, **how)
    return trainer


def assert_best_policy(actor):
    for kinds in [(True, False), (False, True), (True, True), (False, False)]:
        assert toy.holds_s(actor, kinds) == pytest.approx([40.0 * kind for kind in kinds], abs=7)


def test_iql_learns_the_best_policy_from_random_holds(tmp_path):
    settings = replace(
        QUICK_LEARNER, iql_updates=700, events=1, learning_rate=2e-3, critic_batch=128
    )
    assert_best_policy(train(settings, tmp_path, toy.random_play()).agent.anchor)


def test_the_continuation_learns_the_best_policy_from_an_untrained_actor(tmp_path):
    settings = replace(QUICK_LEARNER, iql_updates=0, ramp_until=500, events=1000, temperature=0.1)
    trainer = train(settings, tmp_path, toy.random_play())
    assert toy.holds_s(trainer.agent.anchor, (True, True)) == [0, 0]
    assert_best_policy(trainer.agent.actor)


def weights(module):
    return torch.cat([weight.detach().flatten() for weight in module.parameters()]).numpy()


def test_each_network_moves_only_in_its_own_stages(tmp_path):
    trainer, seen = Trainer(toy.TINY, toy.SCALES, toy.random_play(400)), []

    def note(step):
        seen.append({name: weights(part) for name, part in trainer.agent.named_children()})

    note(0)
    trainer.train(OnlineEvents(toy.episodes, toy.TINY), tmp_path / "checkpoint.npz", {}, note)

    def moved(name):
        return [n for n in range(1, len(seen)) if (seen[n][name] != seen[n - 1][name]).any()]

    offline = [*range(1, 8)]
    assert moved("value") == offline
    assert moved("critic") == moved("target") == [*offline, *range(7 + 5, 7 + 18)]
    assert moved("actor") == [*offline, *range(7 + 9, 7 + 18)]
    assert (seen[-1]["anchor"] == seen[7]["actor"]).all()


def test_a_full_pull_keeps_the_actor_at_the_offline_one(tmp_path):
    agent = train(replace(toy.TINY, pull=1.0), tmp_path).agent
    assert (weights(agent.actor) == weights(agent.anchor)).all()


def test_the_ratio_diagnostic_changes_nothing_that_is_learned(tmp_path):
    plain, watched = train(toy.TINY, tmp_path / "a"), train(toy.TINY, tmp_path / "b", None, 300)
    assert "ratio_loss" in watched.curves.rows[-1]
    assert (weights(plain.agent) == weights(watched.agent)).all()


def test_online_only_needs_no_dataset(tmp_path):
    trainer = train(toy.TINY.online_only(), tmp_path, Trajectory.blank(0))
    assert (weights(trainer.agent.actor) != weights(trainer.agent.anchor)).any()


@pytest.mark.parametrize("stop_at", [4, 7, 10, 16, 22])
def test_an_interrupted_run_resumes_to_the_same_bits(tmp_path, monkeypatch, stop_at):
    monkeypatch.setattr(learner, "STRETCH", 3)
    monkeypatch.setattr(learner, "CHECKPOINT_EVERY", 3)

    def interrupt(step):
        if step == stop_at:
            raise KeyboardInterrupt

    whole, steps = train(toy.TINY, tmp_path / "whole", None, 300), []
    with pytest.raises(KeyboardInterrupt):
        train(toy.TINY, tmp_path, None, 300, on_step=interrupt)
    resumed = train(toy.TINY, tmp_path, None, 300, on_step=steps.append)
    assert steps[0] == stop_at // 3 * 3 + 1
    assert (weights(resumed.agent) == weights(whole.agent)).all()
    assert (weights(resumed.ratio) == weights(whole.ratio)).all()
    assert resumed.curves.rows == whole.curves.rows


def test_a_checkpoint_of_other_settings_or_with_a_flipped_bit_is_refused(tmp_path):
    train(toy.TINY, tmp_path)
    with pytest.raises(TrainingError, match=r"expectile was 0\.7, not 0\.9"):
        train(replace(toy.TINY, expectile=0.9), tmp_path)
    content = bytearray((tmp_path / "checkpoint.npz").read_bytes())
    content[1000] ^= 1
    (tmp_path / "checkpoint.npz").write_bytes(content)
    with pytest.raises(TrainingError, match="is damaged"):
        train(toy.TINY, tmp_path)


def test_a_run_that_diverges_stops(tmp_path):
    offline = toy.random_play(400)
    offline.cost_s[:] = np.inf
    with pytest.raises(TrainingError, match="diverged at step 1: critic_loss is inf"):
        train(toy.TINY, tmp_path, offline)
    assert not list(tmp_path.iterdir())


def test_auc_counts_the_pairs_in_the_right_order():
    assert auc(np.array([1.0, 3.0]), np.array([0.0, 1.0, 2.0])) == pytest.approx(4.5 / 6)


@pytest.mark.parametrize("slower", [False, True])
def test_the_diagnostic_tells_simulators_apart_only_if_their_dynamics_differ(slower):
    torch.manual_seed(0)
    settings = replace(toy.TINY, ratio_learning_rate=0.01, ratio_warm_up=150)
    sumo, simulator = toy.random_play(2000), toy.random_play(2000)
    simulator.elapsed_s[:] += slower
    ratio = RatioDiagnostic(toy.SCALES, 1.0, settings)
    ratio.update((sumo, range(1000)), (simulator, range(1000)), settings.critic_from + 1)
    score = ratio.score((sumo, range(1000, 2000)), (simulator, range(1000, 2000)))
    assert score["auc_state_action"] == pytest.approx(0.5, abs=0.03)
    assert score["auc"] == pytest.approx(1.0 if slower else 0.5, abs=0.03)
    assert (score["effective_sample_share"] > 0.9) != slower
