"""Inputs have relative paths, which lead nowhere from the nodes' folder: no disk is shared."""

import json
import os
import shutil
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.caches import cache_file, embedding_bundle
from tests.networks import line_network
from tests.training.h2o import toy
from tests.training.pool import accidents
from tests.unbunch.visits.test_archive import on_days
from training.evaluation.episodes import block_specs, plan_jobs
from training.evaluation.jobs import run_episode
from training.evaluation.specs import Simulator, hash_network
from training.h2o.settings import PRESETS
from unbunch.bundle.store import SHIPPED
from unbunch.embeddings.cache import BUILT_IN_CACHES
from unbunch.errors import UnbunchError
from unbunch.network.store import save_network
from unbunch.pool import Pool, run_jobs
from unbunch.scenarios.scenario import Conditions

ROOT = Path(__file__).parents[3]
LINE = line_network(stops=6, trips=5)


@pytest.fixture(scope="module")
def overlay(tmp_path_factory):
    """The nodes look here first for a package."""
    return tmp_path_factory.mktemp("overlay")


@pytest.fixture(scope="module")
def address(overlay):
    command = [sys.executable, "-m", "tests.training.pool.loopback"]
    env = os.environ | {"PYTHONPATH": f"{overlay}{os.pathsep}{ROOT}"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(command, env=env, **pipes) as nodes,
        pytest.MonkeyPatch.context() as patch,
    ):
        variables = dict(word.split("=") for word in nodes.stdout.readline().split()[1:])
        head = variables.pop("UNBUNCH_RAY")
        for name, value in variables.items():
            patch.setenv(name, value)
        yield head


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_network(LINE, Path("line.json"))


@pytest.fixture
def both_ways(unbunch, address):
    """Runs a command here and on the cluster, and requires the same bytes in `files`."""

    def run(*command, files, out="."):
        for place, option in [("local", "--workers=1"), ("ray", f"--ray={address}")]:
            code, said = unbunch(*command, option, "--out", Path(place, out))
            assert code == 0, said
        for name in files:
            assert Path("ray", name).read_bytes() == Path("local", name).read_bytes(), name

    return run


def test_the_nodes_cannot_see_the_drivers_files(address):
    assert dict(run_jobs(os.listdir, ["."], "Jobs", Pool(ray=address))) == {".": []}


@pytest.mark.usefixtures("sumo")
def test_sumo_episodes_of_a_bundle_and_its_embeddings_equal_the_local_ones(both_ways):
    embedding_bundle(Path("model"))
    cache_file(Path("stops.json"), {stop.id: 1.0 for stop in LINE.stops})
    options = "--model=model", "--embeddings=stops.json", "--blocks=2", "--demand=1"
    options += "--simulator=sumo", "--limits=published"
    both_ways("evaluate", "line.json", *options, files=["results.json"])
    episodes = json.loads(Path("ray/results.json").read_text())["episodes"]
    assert episodes[1]["mean_hold_s"] > 25  # With no embeddings it would hold 20 s.
    assert len(list(Path("ray/cache").iterdir())) == 2 * len(("today", "none", "model"))


def test_visits_from_positions_equal_the_local_ones(both_ways, monkeypatch):
    monkeypatch.setattr("unbunch.visits.archive.FEW_POSITIONS", 0)
    on_days(3).write_csv("positions.csv")
    both_ways("visits", "line.json", "positions.csv", out="visits.csv", files=["visits.csv"])


def test_tuned_rules_equal_the_local_ones(both_ways):
    options = "--rule=daganzo", "--blocks=1", "--demand=1"
    both_ways("tune", "line.json", *options, out="tuned.json", files=["tuned.json"])


def test_a_dataset_and_the_seeds_trained_on_it_equal_the_local_ones(
    both_ways, unbunch, address, monkeypatch
):
    options = "--simulator=fast", "--blocks=2", "--demand=1"
    both_ways("collect", "line.json", *options, out="data", files=["data/manifest.json"])

    monkeypatch.setitem(PRESETS, "per-trip", toy.TINY_TRIPS)
    train = "train", "h2o", "line.json", "--dataset=ray/data"
    assert unbunch(*train, "--seeds=2", "--workers=1", "--out=seeds")[0] == 0
    assert unbunch(*train, "--seed=1", "--ray", address, "--out=alone")[0] == 0
    for name in ("actor.onnx", "manifest.json", "iql/actor.onnx", "curves.csv", "ratio.json"):
        assert Path("seeds/seed-1", name).read_bytes() == Path("alone", name).read_bytes()
    assert Path("seeds/seed-0/actor.onnx").read_bytes() != Path("alone/actor.onnx").read_bytes()


def test_a_dqn_gets_its_warm_start_embeddings_and_checkpoint(unbunch, address):
    shutil.copytree(SHIPPED / "dqn-campus", "start")
    shutil.copy(BUILT_IN_CACHES["campus-b"], "stops.json")
    Path("dqn").mkdir()
    Path("dqn/checkpoint.npz").write_text("spoilt")
    options = "--warm-start=start", "--embeddings=stops.json", "--out=dqn", "--ray", address
    assert (
        "checkpoint dqn/checkpoint.npz is damaged"
        in unbunch("train", "dqn", "campus-b", *options)[1]
    )


def test_a_killed_workers_job_goes_on_from_its_last_checkpoint(address, tmp_path):
    Path("checkpoint.npz").write_text("1")
    count = partial(accidents.count_to_three, tmp_path)
    ((_, counted),) = run_jobs(count, [accidents.Count(Path())], "Jobs", Pool(ray=address))
    assert counted == "1 2 3"


def test_a_job_that_kills_every_worker_is_an_error_and_not_a_hang(address):
    with pytest.raises(UnbunchError, match="one job lost 4 workers"):
        list(run_jobs(os._exit, [3], "Jobs", Pool(ray=address)))


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        (
            "unbunch/__init__.py",
            "raise ModuleNotFoundError('none')",
            "install Unbunch .* on every",
        ),
        ("unbunch-0.0.1.dist-info/METADATA", "Name: unbunch\nVersion: 0.0.1", "has Unbunch 0.0.1"),
    ],
)
def test_a_node_without_this_unbunch_is_named(address, overlay, file, content, cause):
    (overlay / file).parent.mkdir()
    (overlay / file).write_text(content)
    try:
        with pytest.raises(UnbunchError, match=f"the Ray node .*{cause}"):
            list(run_jobs(abs, [1], "Jobs", Pool(ray=address)))
    finally:
        shutil.rmtree((overlay / file).parent)


@pytest.mark.usefixtures("sumo")
def test_killing_a_whole_node_loses_no_episode(address, tmp_path, capsys):
    """It leaves the cluster with one node, so it comes after the tests that want two."""
    cells = block_specs(1, 4, [Conditions()])
    jobs = plan_jobs(hash_network(LINE), Simulator.SUMO, ["welfare"], cells)
    work = partial(accidents.play_and_lose_the_second_node, tmp_path / "killed")
    results = [(job, done.result) for job, done in run_jobs(work, jobs, "Jobs", Pool(ray=address))]
    results.sort(key=lambda pair: pair[0].spec.seed)
    assert results == [(job, run_episode(job).result) for job in jobs]
    assert "a job lost its worker" in capsys.readouterr().err


def test_a_wrong_address_is_named(address, unbunch):
    command = "evaluate", "line.json", "--out=out", "--ray"
    for malformed in ("auto", "ray://127.0.0.1:10001", "127.0.0.1:port", ""):
        assert "--ray takes the HOST:PORT" in unbunch(*command, malformed)[1]
    with socket.socket() as other:
        other.bind(("127.0.0.1", 0))
        wrong = f"127.0.0.1:{other.getsockname()[1]}"
        assert f"cannot reach a Ray cluster at {wrong}" in unbunch(*command, wrong)[1]


def test_a_missing_extra_is_named(unbunch, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    _, said = unbunch("evaluate", "line.json", "--out=out", "--ray=127.0.0.1:1")
    assert "pip install 'unbunch[ray]'" in said
