import numpy as np
import pytest

from tests.training.general.line import calm_line, holding
from training.general.distribution import drawn_days
from training.general.evolution import EvolutionSettings, TrainingDistribution, evolve
from training.general.weights import starting_weights, trained_weights
from unbunch.errors import TrainingError

SMALL = EvolutionSettings(generations=12, days=2, pairs=2)


def run(settings, *others, **named):
    start = starting_weights(np.random.default_rng(0))
    distribution = TrainingDistribution(drawn_days(2), trained_weights(start, hidden=True))
    return evolve(settings, distribution, start, *others, **named)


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
    assert np.array_equal(whole.rows, resumed.rows)
    assert curve == same


def test_it_learns_not_to_hold_every_bus(tmp_path):
    settings = EvolutionSettings(generations=20, days=4, pairs=4, learning_rate=0.3)
    _, curve = evolve(settings, calm_line(), holding(0.6), tmp_path / "run.npz")
    assert curve[0] > 0.05
    assert curve[-1] < curve[0] / 3


def test_a_checkpoint_from_other_settings_or_a_damaged_one_is_refused(tmp_path):
    path = tmp_path / "run.npz"
    run(EvolutionSettings(generations=1, days=1, pairs=1), path)
    with pytest.raises(TrainingError, match="other settings"):
        run(SMALL, path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(TrainingError, match="damaged"):
        run(SMALL, path)
