import numpy as np
import pytest

from tests.networks import line_network
from training.general.actor import export_weights
from training.general.weights import read_weights
from unbunch.bundle.actor import open_session
from unbunch.bundle.store import read_bundle
from unbunch.cli import main
from unbunch.policies import load_policy


def test_training_writes_a_bundle_that_serves_and_stays_near_its_warm_start(tmp_path):
    options = ["--generations=1", "--embedding-generations=1", "--networks=2"]
    options += ["--warm-start=general", f"--out={tmp_path}"]
    with pytest.raises(SystemExit, match="0"):
        main(["train", "general", *options])
    assert load_policy(tmp_path, line_network()).label.startswith("general@")
    trained, start = (read_weights(read_bundle(name)) for name in (tmp_path, "general"))
    moved = np.abs(trained.rows - start.widened(trained.inputs).rows)
    assert 0 < moved.max() < 0.5


@pytest.mark.parametrize("batch", [1, 2, 300])
def test_the_shipped_actor_and_its_export_follow_the_formula(batch):
    bundle = read_bundle("general")
    weights = read_weights(bundle)
    features = np.random.default_rng(batch).normal(size=(batch, len(weights.inputs)))
    linear, gain, floor, ceiling, *units = weights.rows @ np.c_[features, np.ones(batch)].T
    hold = (linear + weights.output @ np.maximum(units, 0)) * np.maximum(gain, 0)
    expected = np.clip(60 * np.minimum(np.maximum(hold, floor), ceiling), -180, 300)
    for frozen in (bundle.onnx, export_weights(weights)):
        (served,) = open_session(frozen).run(None, {"features": features.astype(np.float32)})
        np.testing.assert_allclose(served, expected, atol=1e-3)
