"""The demo, with real simulators and a real service, on a tiny network."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import contextmanager
from queue import Queue

import httpx2
import pytest
import typer

from tests.networks import line_network
from training import demo
from unbunch.cli import main
from unbunch.errors import ModelError, ServiceError
from unbunch.launch import running_service
from unbunch.network.store import save_network
from unbunch.scenarios.day import TUNING_SEEDS
from unbunch.scenarios.watching import paced

MODEL = "daganzo:slack_s=20"


@pytest.fixture
def network(tmp_path):
    path = tmp_path / "my line.json"
    save_network(line_network(stops=6, trips=6), path)
    return str(path)


@pytest.mark.usefixtures("sumo")
def test_the_demo_holds_buses_through_the_service_with_only_the_sumo_extra(network, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "unbunch", "demo"]
    command += ["--scenario", network, "--model", MODEL, "--seed", str(TUNING_SEEDS)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "libsumo" in imported
    assert not imported & {"torch", "numba", "scipy", "service"}

    results = json.loads((tmp_path / "runs/demo/results.json").read_text())
    unheld, held, today = results["episodes"]
    assert today == unheld | {"model": "today"}
    assert (unheld["model"], unheld["mean_hold_s"], held["model"]) == ("none", 0, MODEL)
    assert held["mean_hold_s"] > 5
    assert held["riders"] == unheld["riders"] > 0
    assert "illustration" in done.stdout
    partial = results["partial_compliance"]
    assert 0 < partial["means"][MODEL]["mean_hold_s"] < held["mean_hold_s"]
    assert done.stdout.index("A trip takes") < done.stdout.index("Y is weighted time")
    assert (tmp_path / "runs/demo/report.html").as_uri() in done.stdout
    assert shlex.split(done.stdout.splitlines()[-1])[2:5] == ["unbunch", "evaluate", network]


def test_without_sumos_libraries_the_demo_uses_the_fast_simulator_and_says_what_to_install(
    network, tmp_path
):
    (tmp_path / "libGL.so.1").touch()  # The system's loader finds it first, and cannot load it.

    def run(*options):
        command = [sys.executable, "-m", "unbunch", "demo", "--scenario", network, "--model", MODEL]
        broken = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
        done = subprocess.run(
            [*command, *options], cwd=tmp_path, env=broken, capture_output=True, text=True
        )
        assert "SUMO lacks a system library" in done.stderr
        assert "apt-get install libx11-6" in done.stderr
        return done

    assert run("--simulator", "sumo").returncode == 1
    done = run("--seed", str(TUNING_SEEDS))
    assert done.returncode == 0
    assert "--simulator fast" in done.stdout.splitlines()[-1]
    results = json.loads((tmp_path / "runs/demo/results.json").read_text())
    unheld, held, _ = results["episodes"]
    assert (results["simulator"], unheld["mean_hold_s"]) == ("fast", 0)
    assert 0 < results["partial_compliance"]["means"][MODEL]["mean_hold_s"] < held["mean_hold_s"]


def test_the_demo_gives_its_limits_to_the_service(network, tmp_path, capsys):
    (limits := tmp_path / "limits.toml").write_text("[defaults]\nmax_stop_hold_s = 3")
    demo.run_demo(network, MODEL, TUNING_SEEDS, tmp_path, limits=str(limits))
    held = json.loads((tmp_path / "results.json").read_text())["episodes"][1]
    assert 0 < held["mean_hold_s"] <= 3
    assert f"--limits {limits}" in capsys.readouterr().out.splitlines()[-1]


def test_the_command_for_evidence_runs(network, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = shlex.split(demo.evidence_command(network, MODEL, None, "fast"))
    with pytest.raises(SystemExit) as stop:
        main([*words[3:], "--blocks", "1"])
    assert stop.value.code == 0
    assert len(json.loads((tmp_path / "runs/evidence/results.json").read_text())["episodes"]) == 9


def test_a_service_that_dies_fails_the_demo_and_no_report_is_written(
    network, tmp_path, monkeypatch
):
    @contextmanager
    def dying_service(*options, limits):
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


def test_watching_shows_the_buses_in_the_console_and_changes_no_result(
    network, tmp_path, monkeypatch, capsys
):
    opened, places = Queue(), []
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr("webbrowser.open", opened.put)
    with httpx2.Client(trust_env=False) as http:

        def paced_by_looking(advise, speed):
            http.base_url = opened.get(timeout=30).removesuffix("console")
            assert "<title>Unbunch</title>" in http.get("console").text

            def look(_):
                [direction] = http.get("v1/ladder?route_id=R").json()["directions"]
                places.extend(bus["place"] for bus in direction["buses"])

            return paced(advise, speed, sleep=look)

        monkeypatch.setattr(demo, "paced", paced_by_looking)
        demo.run_demo(network, MODEL, TUNING_SEEDS, tmp_path / "watched", watch=True)
    assert f"Console: {http.base_url}console" in capsys.readouterr().out
    assert set(range(5)) < set(places)

    demo.run_demo(network, MODEL, TUNING_SEEDS, tmp_path / "plain")
    watched, plain = (
        json.loads((tmp_path / name / "results.json").read_text())["episodes"]
        for name in ("watched", "plain")
    )
    assert watched == plain


def test_a_speed_without_watching_is_refused():
    with pytest.raises(typer.BadParameter, match="--watch"):
        demo.run_demo(speed=10)
