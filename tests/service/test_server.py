"""The real process, reached through the command line."""

import json
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from tests.service.line import STOPS, line
from tests.service.processes import free_port
from unbunch.cli import main
from unbunch.client import ServiceClient
from unbunch.errors import ServiceError
from unbunch.launch import running_service
from unbunch.network.store import save_network


@pytest.fixture(scope="module")
def network_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("service") / "network.json"
    save_network(line(), path)
    return path


@pytest.fixture(scope="module")
def url(network_file):
    with running_service(network_file, "welfare") as url:
        yield url


@pytest.fixture
def visits_file(tmp_path):
    """Every other bus is 250 s late. Times are local, with no offset."""
    rows = ["service_date,trip_id_performed,stop_id,actual_arrival_time,actual_departure_time"]
    for run in range(6):
        for stop in range(STOPS):
            minute, second = divmod(300 * run + 60 * stop + 250 * (run % 2), 60)
            time = f"2019-09-03 07:{minute:02}:{second:02}"
            rows.append(f"2019-09-03,T{run},S{stop},{time},{time}")
    (tmp_path / "visits.csv").write_text("\n".join(rows))
    return tmp_path / "visits.csv"


def test_a_busy_port_stops_start_up(url, network_file):
    port = urlsplit(url).port
    options = [f"--network={network_file}", "--model=none", f"--port={port}"]
    ended = subprocess.run(
        [sys.executable, "-m", "unbunch", "serve", *options], capture_output=True, text=True
    )
    assert ended.returncode == 1
    assert ended.stderr.startswith(f"Error: cannot listen on 127.0.0.1 port {port}")


def test_a_users_own_service_py_is_not_taken_for_ours(network_file, tmp_path, monkeypatch):
    (tmp_path / "service.py").write_text("raise SystemExit('the wrong module')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", ".")
    with running_service(network_file, "none") as url, ServiceClient(url) as client:
        assert client.model()["model"] == "none"


def test_a_corrupt_bundle_stops_start_up(network_file, tmp_path):
    (tmp_path / "manifest.json").write_text("{")
    (tmp_path / "actor.onnx").write_text("junk")
    with pytest.raises(ServiceError, match=r"did not start: Error: .*manifest"):
        running_service(network_file, tmp_path).__enter__()


def test_a_live_service_logs_json_and_refuses_a_replay_that_waited_for_it_to_start(
    network_file, visits_file, capsys
):
    port = free_port()
    options = [f"--network={network_file}", "--model=none", f"--port={port}"]
    command = [sys.executable, "-m", "unbunch", "serve", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            with pytest.raises(SystemExit, match="1"):
                main(["replay", str(visits_file), "--url", f"http://127.0.0.1:{port}"])
            expired, serving = (json.loads(process.stderr.readline()) for _ in range(2))
        finally:
            process.terminate()
        assert process.stderr.read() == ""
    assert expired["level"] == "warning"
    assert "calendar expired on 2019-09-03" in expired["message"]
    assert (serving["clock"], serving["model"]) == ("wall", "none")
    assert "start one with --clock events" in capsys.readouterr().err


def test_a_replay_of_another_feeds_visits_fails_with_both_spellings(url, visits_file, capsys):
    visits_file.write_text(visits_file.read_text().replace(",T", ",trip-"))
    with pytest.raises(SystemExit, match="1"):
        main(["replay", str(visits_file), "--url", url])
    assert "like 'trip-0', and the feed's like 'T0'" in capsys.readouterr().err


def test_a_replay_is_summarised_and_does_not_disturb_the_next(url, visits_file, capsys):
    def replay():
        with pytest.raises(SystemExit, match="0"):
            main(["replay", str(visits_file), "--url", url, "--events", "ready"])
        return capsys.readouterr().out

    shown = replay()
    assert "36 visits as 36 events" in shown
    assert "Mid-route events advised: 100.0% (24 of 24)" in shown
    assert "advice, not benefit" in shown
    assert replay() == shown
