"""Commands, current advice, its stream, and reloads, over HTTP."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from tests import bundles, networks
from tests.reports import STEADY, report, timetable_events
from tests.service.calls import command, metric, post
from tests.service.line import event, line
from tests.service.processes import Service, eventually
from unbunch import Command, Controller
from unbunch.client import ServiceClient
from unbunch.network.store import save_network

KEY = "0123456789abcdef"


def test_a_vehicles_advice_follows_commands_and_grows_stale(start, real_time):
    http = start(STEADY, "wall")
    real_time.now += 60
    (given,) = post(http, [event()])

    def advice():
        return http.get("/v1/advice", params={"vehicle_id": "bus0"}).json()

    assert advice() == {
        "now": "2019-09-03T07:01:00-05:00",
        "clock": "wall",
        "reported_at": "2019-09-03T07:01:00-05:00",
        "stale": False,
        "stop_name": "Stop 1",
        "acknowledged_at": None,
        "decision": given,
    }
    real_time.now += 131
    assert advice()["stale"]
    command(http, "pause", route_id="R")
    assert (advice()["decision"]["reason"], advice()["decision"]["hold_s"]) == ("paused", 0)
    assert metric(http, "unbunch_paused", route="R") == 1
    assert http.get("/v1/advice", params={"vehicle_id": "bus1"}).status_code == 404


def test_a_refused_command_says_why(http):
    command(http, "pause")
    for body, code, field in [
        ({"type": "resume", "route_id": "R"}, 409, "route_id"),
        ({"type": "pause", "route_id": ""}, 422, "route_id"),
        ({"type": "cancel_trip", "trip_id": "junk"}, 422, "trip_id"),
        ({"type": "stop"}, 422, "type"),
    ]:
        refused = http.post("/v1/commands", json=body)
        assert (refused.status_code, refused.json()["detail"][0]["loc"]) == (code, ["body", field])


def test_compliance_is_counted(start):
    http = start(STEADY)
    for run, left_s in enumerate([40, 5, 38]):
        post(http, [event(run), event(run, late_s=left_s, type="departure")])
    assert metric(http, "unbunch_holds_checked_total", outcome="followed") == 2
    assert metric(http, "unbunch_holds_checked_total", outcome="left_early") == 1


def test_holds_that_an_ordinary_dwell_would_pass_are_counted_as_chance(start):
    """One unheld bus in four stands 25 s, which is over half of a 40 s hold."""
    http = start(STEADY)
    command(http, "start_shadow")
    for run in range(5):
        for stop, left_s in enumerate([25, 2, 2, 2], 1):
            post(http, [event(run, stop), event(run, stop, left_s, type="departure")])
    assert metric(http, "unbunch_holds_checked_total") == 0
    command(http, "end_shadow")
    post(http, [event(5), event(5, late_s=41, type="departure")])
    assert metric(http, "unbunch_holds_checked_total", outcome="followed") == 1
    assert metric(http, "unbunch_holds_followed_by_chance_total") == 0.25


@pytest.mark.parametrize(
    ("came", "left"),
    [
        ({}, {"late_s": 5, "interpolated_over_s": 45}),
        ({}, {"late_s": 0}),
        ({"type": "arrival"}, {"late_s": 5}),
    ],
    ids=["sparse positions", "times on the minute", "no dwell to compare with"],
)
def test_a_hold_that_the_feed_cannot_show_is_unknown_and_not_a_failure(start, came, left):
    http = start(STEADY)
    post(http, [event(**came), event(**left, type="departure")])
    assert metric(http, "unbunch_holds_checked_total") == 0
    assert metric(http, "unbunch_holds_unknown_total") == 1


@pytest.fixture
def service(tmp_path):
    save_network(networks.line_network(), tmp_path / "network.json")
    bundles.constant_bundle(tmp_path / "model", 40.0)
    (tmp_path / "limits.toml").write_text("[defaults]")
    options = "--network=network.json", "--model=model:raw", "--limits=limits.toml"
    with (
        Service(tmp_path, *options, "--clock=events") as service,
        httpx2.Client(base_url=service.url, timeout=60) as service.http,
        ServiceClient(service.url) as service.client,
    ):
        yield service


def test_the_stream_carries_a_vehicles_decisions_and_every_command(service):
    with service.http.stream("GET", "/v1/advice/stream?vehicle_id=b1") as stream:
        lines = (text for text in stream.iter_lines() if text and not text.startswith("id:"))
        assert next(lines) == ": alive"
        service.client.handle([report(0, 1), report(1, 1)])
        command(service.http, "pause")
        heard = [next(lines) for _ in range(6)]
        service.process.terminate()
        assert list(lines) == []
    assert heard[::2] == ["event: decision", "event: command", "event: decision"]
    decision, order, revised = (json.loads(text.removeprefix("data: ")) for text in heard[1::2])
    assert (decision["vehicle_id"], decision["hold_s"], order["type"]) == ("b1", 40, "pause")
    assert (revised["vehicle_id"], revised["reason"]) == ("b1", "paused")


def test_a_reload_takes_all_the_new_files_or_none(service, tmp_path):
    def hold_s(position):
        return service.client.handle([report(0, position, 40 * position)])[0].hold_s

    bundles.constant_bundle(tmp_path / "model", 30.0)
    (tmp_path / "network.json").write_text("{")
    refused = service.http.post("/v1/reload")
    assert refused.status_code == 422
    assert "network.json is not valid JSON" in refused.text
    assert "reload failed" in service.http.get("/readyz").text
    assert hold_s(1) == 40

    save_network(networks.line_network(), tmp_path / "network.json")
    assert service.http.post("/v1/reload").status_code == 200
    assert "reload failed" not in service.http.get("/readyz").text
    assert hold_s(2) == 30

    (tmp_path / "limits.toml").write_text("defaults.max_stop_hold_s = 7")
    service.process.send_signal(signal.SIGHUP)
    eventually(lambda: "SIGHUP" in service.log.read_text())
    assert hold_s(3) == 7


def test_timetables_are_reloaded_under_load_without_losing_a_request_or_a_bus(service, tmp_path):
    events = timetable_events(networks.line_network(), noise_s=20)
    command(service.http, "remove_vehicle", vehicle_id="bus3")
    answers = []
    with ThreadPoolExecutor() as pool:
        for part, stops in enumerate([21, 22, 23]):
            save_network(networks.line_network(name=str(stops)), tmp_path / "network.json")
            reloaded = pool.submit(service.http.post, "/v1/reload")
            answers += [service.client.handle([e])[0] for e in events[80 * part : 80 * part + 80]]
            assert reloaded.result().json()["network"] == str(stops)
    unbroken = Controller(networks.line_network(), f"{tmp_path / 'model'}:raw")
    unbroken.command(Command("remove_vehicle", vehicle_id="bus3"))
    expected = unbroken.handle(events)
    assert [(d.reason, d.forward_headway_s, d.backward_headway_s) for d in answers] == [
        (d.reason, d.forward_headway_s, d.backward_headway_s) for d in expected
    ]


def test_a_key_is_never_logged_and_a_reload_withdraws_it(tmp_path):
    def write(key):
        (tmp_path / "keys").write_text(f'[[keys]]\nname="Desk 2"\nrole="dispatcher"\nkey="{key}"')

    write(KEY)
    options = "--network=campus-a", "--model=none", "--keys=keys", "--access-log"
    headers = {"Authorization": f"Bearer {KEY}"}
    with (
        Service(tmp_path, *options) as service,
        httpx2.Client(base_url=service.url, headers=headers, timeout=60) as http,
    ):
        command(http, "pause")
        write(KEY[::-1])
        assert http.post("/v1/reload").status_code == 200
        assert http.get("/v1/commands").status_code == 401
    assert '"by": "Desk 2"' in service.log.read_text()
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.iterdir())


def test_schemathesis_finds_no_server_error(tmp_path):
    save_network(line(), tmp_path / "network.json")
    with Service(tmp_path, "--network=network.json", "--clock=events") as service:
        words = "run", f"{service.url}/openapi.json", "--checks=not_a_server_error", "--seed=1"
        words += "--max-examples=15", "--exclude-path=/v1/advice/stream", "--no-color"
        words += ("--phases=examples,coverage,fuzzing",)
        program = Path(sys.executable).with_name("schemathesis")
        done = subprocess.run([program, *words], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert '"level": "error"' not in service.log.read_text()
