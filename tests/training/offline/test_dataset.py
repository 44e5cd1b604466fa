import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from tests.formats.samples import V1
from tests.networks import line_network
from training.offline.collection import check_integrity
from training.offline.dataset import (
    load_dataset,
    read_episode,
    read_manifest,
    write_episode,
)
from training.offline.dataset import write_manifest as write
from unbunch.cli import main
from unbunch.errors import TrainingError
from unbunch.network.store import save_network


def collect(network, out, *more):
    options = ["--simulator=fast", "--blocks=1", "--demand=1", "--workers=1", f"--out={out}"]
    with pytest.raises(SystemExit) as ending:
        main(["collect", str(network), *options, *more])
    return ending.value.code


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    path = tmp_path_factory.mktemp("collect") / "network.json"
    save_network(line_network(stops=6, trips=5), path)
    assert collect(path, path.parent / "dataset") == 0
    return path


@pytest.fixture
def folder(network, tmp_path):
    return shutil.copytree(network.parent / "dataset", tmp_path / "dataset")


def test_a_dataset_has_an_episode_for_each_behaviour_and_passes_its_checks(folder):
    report = json.loads((folder / "integrity.json").read_text())
    assert (report["episodes"], report["terminal_rows"], report["non_finite_rows"]) == (8, 8, 0)
    dataset = load_dataset(folder, read_manifest(folder))
    assert report["rows"] == len(dataset.trajectory())
    arrivals = [np.count_nonzero(episode.context[:, 0] >= 0) for episode in dataset.episodes()]
    assert arrivals == [5 * 5] * 8  # The other rows are revisions.
    assert 0.5 < report["zero_hold_share"] < 1
    assert 0 < report["scheduled_guard_share"] < report["guard_share"] < 1


def test_an_unfinished_dataset_is_refused_and_then_finished_to_the_same_content(network, folder):
    whole = read_manifest(folder)
    write(folder, replace(whole, episodes=whole.episodes[2:]))
    with pytest.raises(TrainingError, match="has 6 of its 8 episodes"):
        load_dataset(folder, read_manifest(folder)).trajectory()
    assert collect(network, folder) == 0
    assert read_manifest(folder) == whole


def test_a_dataset_of_version_1_is_not_added_to(network, tmp_path, capsys):
    assert collect(network, shutil.copytree(V1 / "dataset", tmp_path / "old")) == 1
    assert "format 1, which can be trained on" in capsys.readouterr().err


def test_a_dataset_is_not_finished_under_other_limits(network, folder, capsys):
    assert collect(network, folder, "--limits=street") == 1
    assert "whose limits_sha256 is" in capsys.readouterr().err


def test_a_dataset_is_never_changed(network, folder, capsys):
    before = read_manifest(folder)
    assert collect(network, folder, "--demand=2") == 1
    assert "whose demands is (1.0,), not (1.0, 2.0)" in capsys.readouterr().err
    assert read_manifest(folder) == before


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format_version": 2', '"format_version": 3', "format version 3"),
        ('"rows": 25', '"rows": 24', "damaged or was edited"),
        ('"plan"', '"other"', "not the manifest of a dataset"),
        ("{", "", "is damaged"),
    ],
)
def test_a_changed_manifest_is_refused_with_its_cause(folder, old, new, cause):
    path = folder / "manifest.json"
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(TrainingError, match=cause):
        read_manifest(folder)


def test_a_missing_or_damaged_episode_is_refused_by_name(folder):
    manifest = read_manifest(folder)
    path = folder / manifest.episodes[3].file
    content = path.read_bytes()
    path.unlink()
    with pytest.raises(TrainingError, match=f"{path.name}: No such file"):
        load_dataset(folder, manifest).trajectory()
    path.write_bytes(content[:-1])
    with pytest.raises(TrainingError, match=f"{path.name} is damaged"):
        load_dataset(folder, manifest).trajectory()


@pytest.mark.parametrize(
    ("column", "value", "fault"),
    [
        ("rows", np.nan, "non_finite_rows"),
        ("terminal", True, "misplaced_terminals"),
        ("cost_s", 1e6, "ledger_error_s"),
    ],
)
def test_the_integrity_report_finds_a_spoilt_row(folder, column, value, fault):
    manifest = read_manifest(folder)
    entry = manifest.episodes[0]
    episode = read_episode(folder, entry)
    spoilt = getattr(episode, column).copy()
    spoilt[(4, 8) if column == "rows" else 4] = value
    entry = write_episode(folder, 0, 1.0, "", replace(episode, **{column: spoilt}), entry.account)
    assert check_integrity(folder, replace(manifest, episodes=(entry,))).faults == [fault]
