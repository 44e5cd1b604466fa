import numpy as np
import pytest

from tests.training.general.line import calm_line
from training.general.distribution import drawn_distribution
from training.general.evolution import Settings, evolve
from training.general.weights import starting_weights
from unbunch.errors import TrainingError

SMALL = Settings(generations=12, days=2, pairs=2, networks=2)


def run(settings, *others, **named):
    return evolve(settings, drawn_distribution(settings.networks), *others, **named)


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    def interrupt(generation, _):
        if generation == 11:
            raise KeyboardInterrupt

    whole, curve = run(SMALL, tmp_path / "whole.npz")
    with pytest.raises(KeyboardInterrupt):
        run(SMALL, tmp_path / "broken.npz", interrupt)
    redone = []
    resumed, same = run(SMALL, tmp_path / "broken.npz", lambda n, _: redone.append(n))
    assert redone == [11, 12]
    assert np.array_equal(whole.values, resumed.values)
    assert curve == same


def test_it_learns_not_to_hold_every_bus(tmp_path):
    start = starting_weights(np.random.default_rng(0))
    start.parts.linear[:] = 0.0
    start.parts.linear_bias[:] = 0.6
    settings = Settings(generations=20, days=4, pairs=4, networks=1, learning_rate=0.02)
    _, curve = evolve(settings, calm_line(), tmp_path / "run.npz", start=start)
    assert curve[0] > 0.05
    assert curve[-1] < curve[0] / 3


def test_a_checkpoint_from_other_settings_or_a_damaged_one_is_refused(tmp_path):
    path = tmp_path / "run.npz"
    run(Settings(generations=1, days=1, pairs=1, networks=1), path)
    with pytest.raises(TrainingError, match="other settings"):
        run(SMALL, path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(TrainingError, match="damaged"):
        run(SMALL, path)
