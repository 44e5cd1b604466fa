import json
from dataclasses import replace

import pytest

from tests.networks import EIGHT, corridor_network, line_network
from tests.training.h2o import toy
from training.evaluation.specs import hash_as_published
from training.h2o.cli import H2oPreset, _check_limits
from training.h2o.settings import PRESETS
from training.offline.dataset import (
    DatasetManifest,
    read_episode,
    read_manifest,
    write_episode,
    write_manifest,
)
from unbunch import Controller, StopEvent, load_network
from unbunch.bundle.store import read_bundle
from unbunch.cli import main
from unbunch.errors import TrainingError
from unbunch.network.store import save_network


def unbunch(*arguments):
    with pytest.raises(SystemExit) as ending:
        main([str(argument) for argument in arguments])
    return ending.value.code


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("h2o")
    save_network(corridor_network(stops=5, trips=3), folder / "network.json")
    collect(folder, folder / "data")
    return folder


@pytest.fixture(autouse=True)
def tiny_presets(monkeypatch):
    monkeypatch.setitem(PRESETS, "quick", toy.TINY)
    monkeypatch.setitem(PRESETS, "per-trip", toy.TINY_TRIPS)


def collect(folder, out, *more):
    options = "--simulator=fast", "--blocks=2", "--demand=1", "--workers=1"
    assert unbunch("collect", folder / "network.json", *options, "--out", out, *more) == 0


def train(folder, out, *more, network=None):
    options = "--dataset", folder / "data", "--out", out, *more
    return unbunch("train", "h2o", network or folder / "network.json", *options)


@pytest.mark.parametrize(("options", "batch"), [((), False), (("--preset=quick",), True)])
def test_training_gives_bundles_that_serve_and_curves_and_a_diagnostic(
    folder, tmp_path, options, batch
):
    assert train(folder, tmp_path, *options) == 0
    assert bool(read_bundle(tmp_path).manifest.batch) == batch
    event = StopEvent("arrival", EIGHT, "bus", "T0", stop_sequence=1)
    for bundle, name in [(tmp_path, "h2o-test"), (tmp_path / "iql", "h2o-test-iql")]:
        (decision,) = Controller(folder / "network.json", bundle).handle([event])
        assert (decision.reason, decision.model.partition("@")[0]) == ("policy", name)
    assert "temperature" in (tmp_path / "curves.csv").read_text()
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert 0 < json.loads((tmp_path / "ratio.json").read_text())["held_out"]["auc"] < 1


def test_a_dataset_of_version_1_trains_the_default_preset_and_holds_scale_to_the_limits(
    folder, tmp_path, capsys
):
    new, entries = read_manifest(folder / "data"), []
    for entry in new.episodes:
        bare = replace(read_episode(folder / "data", entry), context=None)
        episode = entry.seed, entry.demand, entry.behaviour, bare, entry.account
        entries.append(write_episode(tmp_path / "old", *episode))
    write_manifest(
        tmp_path / "old", DatasetManifest(replace(new.plan, limits_sha256=None), tuple(entries))
    )
    assert train(folder, tmp_path, "--dataset", tmp_path / "old", "--limits=street") == 0
    assert "collected under other limits" in capsys.readouterr().err
    manifest = read_bundle(tmp_path).manifest
    assert manifest.max_hold_s == manifest.transforms.balance_cap_s == 300
    assert manifest.transforms.cutoff_fraction > 1


def test_the_published_presets_refuse_other_limits(folder, tmp_path, capsys):
    assert train(folder, tmp_path, "--preset=quick", "--limits=street") == 1
    assert "for --limits street, use per-trip" in capsys.readouterr().err
    collect(folder, tmp_path / "street", "--limits=street", "--blocks=1")
    assert train(folder, tmp_path, "--preset=quick", "--dataset", tmp_path / "street") == 1
    assert "the dataset has other --limits" in capsys.readouterr().err


def test_limits_that_allow_no_hold_are_refused(folder, tmp_path, capsys):
    (tmp_path / "limits.toml").write_text("[defaults]\nmax_hold_s = 0")
    assert train(folder, tmp_path, "--online-only", "--limits", tmp_path / "limits.toml") == 1
    assert "may be held at any stop" in capsys.readouterr().err


def test_a_diverged_run_exports_nothing(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(PRESETS, "quick", replace(toy.TINY, learning_rate=1e30))
    assert train(folder, tmp_path, "--preset=quick") == 1
    assert "diverged" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_dataset_of_another_network_is_refused(folder, tmp_path, capsys):
    save_network(line_network(name="other"), tmp_path / "other.json")
    assert train(folder, tmp_path / "out", network=tmp_path / "other.json") == 1
    assert "collected on 'test', and the network 'other' differs" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("campus-a", "1432d5cb91db8675d748b2a2e7a080e1c0adb245327232ab628aaa34fb6a8e29"),
        ("city", "b25cfdea714ee72caade58ecc0027f139610d43bc9e9e898aadbd72abcb0126c"),
    ],
)
def test_a_dataset_that_the_release_collected_as_published_trains_as_published(
    folder, name, stored
):
    plan = replace(read_manifest(folder / "data").plan, limits_sha256=stored)
    hashed = hash_as_published(load_network(name))
    _check_limits(plan, hashed, H2oPreset.PAPER)
    with pytest.raises(TrainingError, match="other --limits"):
        _check_limits(replace(plan, limits_sha256="0"), hashed, H2oPreset.PAPER)
