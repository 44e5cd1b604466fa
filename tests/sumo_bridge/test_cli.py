"""`unbunch sumo`, with real SUMO and a real service."""

import json
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import sumolib

from tests.networks import line_network
from tests.sumo_bridge.street import write_street
from unbunch.cli import main
from unbunch.client import ServiceClient
from unbunch.launch import running_service
from unbunch.network.model import Operations
from unbunch.network.store import load_network, save_network

pytestmark = pytest.mark.usefixtures("sumo")

SEED = "--seed=500000000"
ODD_NAME = 'Fish & <Chips> "é"\x01'


def unbunch(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["sumo", *map(str, arguments)])
    return ended.value.code


def result_of(scenario, out, *arguments):
    assert unbunch("run", scenario, SEED, "--out", out, *arguments) == 0
    return json.loads(out.read_text())


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    line = line_network(stops=8, trips=6, operations=Operations(missed_trip_share=0.0))
    stops = (replace(line.stops[0], id="a b;|", name=ODD_NAME), *line.stops[1:])
    path = tmp_path_factory.mktemp("network") / "line.json"
    save_network(replace(line, stops=stops), path)
    return path


@pytest.fixture(scope="module")
def url(network):
    with running_service(network, "daganzo") as address:
        yield address


@contextmanager
def listening_sumo(config):
    port = sumolib.miscutils.getFreeSocketPort()
    command = [sumolib.checkBinary("sumo"), "-c", config, f"--remote-port={port}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as sumo:
        try:
            yield f"127.0.0.1:{port}"
        finally:
            sumo.kill()


@pytest.mark.parametrize("feed", [[], ["--events=departure", "--event-delay=5", "--no-loads"]])
def test_url_and_model_give_the_same_result(network, url, tmp_path, feed):
    live = result_of(network, tmp_path / "a.json", "--url", url, *feed)
    assert live == result_of(network, tmp_path / "b.json", "--model=daganzo", *feed)
    assert live["holds"] > 0


def test_limits_bind_a_model_in_this_process_but_not_a_service(network, url, tmp_path):
    (limits := tmp_path / "limits.toml").write_text("[defaults]\nmax_stop_hold_s = 0")
    out = tmp_path / "result.json"
    assert result_of(network, out, "--model=daganzo", "--limits", limits)["holds"] == 0
    assert result_of(network, out, "--url", url, "--limits", limits)["holds"] > 0


def test_a_day_runs_against_a_service_with_the_shipped_h2o_actor(network, tmp_path):
    with running_service(str(network), "h2o-city") as address:
        result = result_of(network, tmp_path / "out.json", "--url", address, "--events=arrival")
    assert result["model"].startswith("h2o-city@")
    assert result["unanswered"] == 0
    assert 0 < result["holds"] < result["decisions"]


def test_a_built_scenario_runs_alone_and_imports_again(network, tmp_path):
    assert unbunch("build", network, SEED, "--cars=20", "--out", tmp_path) == 0
    config, trips = tmp_path / "scenario.sumocfg", tmp_path / "trips.xml"
    command = [sumolib.checkBinary("sumo"), "-c", config, f"--tripinfo-output={trips}"]
    subprocess.run(command, check=True, capture_output=True)
    finished = ElementTree.parse(trips)
    assert len(finished.findall("tripinfo")) == 6 + 20
    assert len(finished.findall("personinfo")) > 100
    assert unbunch("import", config, "--out", tmp_path / "again.json") == 0
    again = load_network(tmp_path / "again.json")
    assert (len(again.trips), again.stops[0].name) == (6, 'Fish & <Chips> "é" ')


def test_a_remote_sumo_gives_the_same_result_and_must_have_the_same_day(network, tmp_path, capsys):
    assert unbunch("build", network, SEED, "--out", tmp_path) == 0
    out, config = tmp_path / "out.json", tmp_path / "driven.sumocfg"
    with listening_sumo(config) as address:
        remote = result_of(network, out, "--model=daganzo", "--traci", address)
    assert remote == result_of(network, out, "--model=daganzo")
    with listening_sumo(config) as address:
        assert unbunch("run", network, "--model=none", "--traci", address, "--out", out) == 1
    assert "SUMO has loaded another day" in capsys.readouterr().err


def test_a_sumocfg_runs(tmp_path):
    result = result_of(write_street(tmp_path), tmp_path / "out.json", "--model=none")
    assert (result["decisions"], result["holds"], result["teleports"]) == (18, 0, 0)


def test_a_service_that_never_answers_is_given_up(network, tmp_path, capsys):
    out = tmp_path / "out.json"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        limits = "--wait=0", "--timeout=0.1"
        assert unbunch("run", network, "--url", address, *limits, "--out", out) == 1
    assert "not ready after 0 s" in capsys.readouterr().err
    assert not out.exists()


def test_a_service_that_dies_fails_the_run_and_is_counted(network, tmp_path, capsys, monkeypatch):
    service = running_service(network, "daganzo")
    address, handle, sent = service.__enter__(), ServiceClient.handle, []

    def stop_it_midway(client, events):
        if len(sent) >= 50:
            service.__exit__(None, None, None)
        decisions = handle(client, events)
        sent.extend(events)
        return decisions

    monkeypatch.setattr(ServiceClient, "handle", stop_it_midway)
    try:
        assert unbunch("run", network, "--url", address, "--out", tmp_path / "out.json") == 1
    finally:
        service.__exit__(None, None, None)
    assert "buses went unheld" in capsys.readouterr().err
    assert json.loads((tmp_path / "out.json").read_text())["unanswered"] == 6 * 22 - len(sent)


def test_a_service_of_another_network_is_refused(url, tmp_path, capsys):
    assert unbunch("run", "city", SEED, "--url", url, "--out", tmp_path / "out.json") == 1
    assert "serves the network 'test', not 'city'" in capsys.readouterr().err


def test_a_service_on_the_wall_clock_is_refused(network, tmp_path, capsys):
    with running_service(network, "none", clock="wall") as address:
        assert unbunch("run", network, "--url", address, "--out", tmp_path / "out.json") == 1
    assert "--clock events" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["city"], "either --url or --model"),
        (["city", "--model=none", "--traci=8813"], "not of the form"),
        (["city", "--model=none", "--timeout=nan"], "--timeout above 0"),
        (["x.sumocfg", "--model=none", "--demand=2"], "do not apply to a .sumocfg"),
        (["x.sumocfg", "--model=none"], "x.sumocfg is not a file"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(tmp_path, capsys, arguments, cause):
    assert unbunch("run", *arguments, "--out", tmp_path / "out.json") == 1
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
