import json
from dataclasses import replace

import pytest

from tests.networks import EIGHT, corridor_network, line_network
from tests.training.h2o import toy
from training.h2o.settings import PRESETS
from unbunch import Controller, StopEvent
from unbunch.cli import main
from unbunch.network.store import save_network


def unbunch(*arguments):
    with pytest.raises(SystemExit) as ending:
        main([str(argument) for argument in arguments])
    return ending.value.code


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("h2o")
    save_network(corridor_network(stops=5, trips=3), folder / "network.json")
    options = "--simulator=fast", "--blocks=2", "--demand=1", "--workers=1"
    assert unbunch("collect", folder / "network.json", *options, "--out", folder / "data") == 0
    return folder


def train(folder, out, network=None):
    options = "--preset=quick", "--dataset", folder / "data", "--out", out
    return unbunch("train", "h2o", network or folder / "network.json", *options)


def test_training_gives_bundles_that_serve_and_curves_and_a_diagnostic(
    folder, tmp_path, monkeypatch
):
    monkeypatch.setitem(PRESETS, "quick", toy.TINY)
    assert train(folder, tmp_path) == 0
    event = StopEvent("arrival", EIGHT, "bus", "T0", stop_sequence=1)
    for bundle, name in [(tmp_path, "h2o-test"), (tmp_path / "iql", "h2o-test-iql")]:
        (decision,) = Controller(folder / "network.json", bundle).handle([event])
        assert (decision.reason, decision.model.partition("@")[0]) == ("policy", name)
    assert "temperature" in (tmp_path / "curves.csv").read_text()
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert 0 < json.loads((tmp_path / "ratio.json").read_text())["held_out"]["auc"] < 1


def test_a_diverged_run_exports_nothing(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(PRESETS, "quick", replace(toy.TINY, learning_rate=1e30))
    assert train(folder, tmp_path) == 1
    assert "diverged" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_dataset_of_another_network_is_refused(folder, tmp_path, capsys):
    save_network(line_network(name="other"), tmp_path / "other.json")
    assert train(folder, tmp_path / "out", tmp_path / "other.json") == 1
    assert "collected on 'test', and the network 'other' differs" in capsys.readouterr().err
