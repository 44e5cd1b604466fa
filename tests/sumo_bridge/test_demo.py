"""The demo, with real SUMO and a real service, on a tiny network."""

import json
import shlex
import subprocess
import sys
from contextlib import contextmanager

import pytest

from sumo_bridge import demo
from tests.networks import line_network
from unbunch.cli import main
from unbunch.errors import ModelError, ServiceError
from unbunch.launch import running_service
from unbunch.network.store import save_network
from unbunch.scenarios.seeds import TUNING_SEEDS

MODEL = "daganzo:slack_s=20"


@pytest.fixture
def network(tmp_path):
    path = tmp_path / "my line.json"
    save_network(line_network(stops=6, trips=6), path)
    return str(path)


def test_the_demo_holds_buses_through_the_service_with_only_the_sumo_extra(network, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "unbunch", "demo"]
    command += ["--scenario", network, "--model", MODEL, "--seed", str(TUNING_SEEDS)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "libsumo" in imported
    assert not imported & {"torch", "numba", "scipy", "training", "service"}

    unheld, held = json.loads((tmp_path / "runs/demo/results.json").read_text())["episodes"]
    assert (unheld["model"], unheld["mean_hold_s"], held["model"]) == ("none", 0, MODEL)
    assert held["mean_hold_s"] > 5
    assert held["riders"] == unheld["riders"] > 0
    assert "illustration" in done.stdout
    assert (tmp_path / "runs/demo/report.html").as_uri() in done.stdout
    assert shlex.split(done.stdout.splitlines()[-1])[2:5] == ["unbunch", "evaluate", network]


def test_the_command_for_evidence_runs(network, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = shlex.split(demo.evidence_command(network, MODEL))
    with pytest.raises(SystemExit) as stop:
        main([*words[3:], "--blocks", "1"])
    assert stop.value.code == 0
    assert len(json.loads((tmp_path / "runs/evidence/results.json").read_text())["episodes"]) == 6


def test_a_service_that_dies_fails_the_demo_and_no_report_is_written(
    network, tmp_path, monkeypatch
):
    @contextmanager
    def dying_service(*options):
        with running_service(*options) as url:
            pass
        yield url

    monkeypatch.setattr(demo, "running_service", dying_service)
    with pytest.raises(ServiceError, match=r"left \d+ events unanswered"):
        demo.run_demo(network, MODEL, TUNING_SEEDS, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_no_control_is_not_compared_with_itself():
    with pytest.raises(ModelError, match="name another"):
        demo.run_demo(model="none")
