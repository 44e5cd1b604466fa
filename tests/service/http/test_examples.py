"""The examples of `/openapi.json`, and the dry runs that they ask for."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.networks import line_network, loop_network
from tests.service.calls import command, post
from tests.service.line import bunched_pair, event, line
from unbunch.dispatch.limits_file import STREET
from unbunch.network.model import Route
from unbunch.policies import load_policy

DAY_S = 86_400


def examples(http, path):
    operation = http.get("/openapi.json").json()["paths"][path]["post"]
    content = operation["requestBody"]["content"]["application/json"]
    return [example["value"] for example in content["examples"].values()]


def answers(http):
    return [http.post("/v1/events", json=body).json() for body in examples(http, "/v1/events")]


@pytest.mark.parametrize("clock", ["wall", "events"])
@pytest.mark.parametrize("later_s", [0, 400 * DAY_S], ids=["in service", "calendar expired"])
def test_the_examples_get_a_hold_and_leave_the_live_fleet_alone(start, real_time, clock, later_s):
    real_time.now += later_s
    http = start(clock=clock)
    command(http, "start_shadow", route_id="R")
    reads = "/v1/routes", "/v1/commands", "/v1/advice?vehicle_id=example-2"
    before = [http.get(path).json() for path in reads]

    for answer in answers(http):
        assert [each["status"] for each in answer["decisions"]] == ["advised", "advised"]
        assert answer["decisions"][-1]["hold_s"] > 0
    standing = [http.post("/v1/commands", json=c).json() for c in examples(http, "/v1/commands")]
    assert [[each["type"] for each in body["standing"]] for body in standing] == [
        ["pause"],
        [],
        ["cancel_trip"],
        ["remove_vehicle"],
    ]
    assert [http.get(path).json() for path in reads] == before


@pytest.mark.parametrize(
    "network",
    [line_network(stops=2, trips=1), loop_network(frequencies=True), line_network(stops=20)],
    ids=["one short trip", "a loop by frequency", "few control stops"],
)
def test_the_examples_are_advised_on_any_network_under_street_rules(start, network):
    http = start(network=network, clock="wall", limits=STREET)
    assert [answer["decisions"][-1]["status"] for answer in answers(http)] == ["advised"] * 2
    for body in examples(http, "/v1/commands"):
        assert http.post("/v1/commands", json=body).status_code == 200


def test_the_examples_follow_the_date_and_the_network_that_is_served(start, real_time):
    http = start(network=line_network(), clock="wall")
    real_time.now = datetime(2026, 3, 2, 15, tzinfo=UTC).timestamp()
    for day in ("2026-03-02", "2026-03-03"):
        assert examples(http, "/v1/events")[0]["events"][0]["time"].startswith(day)
        real_time.now += DAY_S
    network, service = replace(line(), routes=(Route("new", "New"),)), http.service
    reloaded = service.controller_for(network, load_policy("welfare", network), None)
    service.fleet_store.fleets.live = reloaded
    assert examples(http, "/v1/commands")[0]["route_id"] == "new"


def test_the_example_answer_is_the_answer_to_the_example(http):
    operation = http.get("/openapi.json").json()["paths"]["/v1/events"]["post"]
    shown = operation["responses"]["200"]["content"]["application/json"]["example"]
    assert shown == answers(http)[0]


def test_a_dry_run_answers_as_a_real_request_would_and_is_not_remembered(http):
    tried = post(http, bunched_pair(), dry_run=True)
    assert http.get("/v1/advice", params={"vehicle_id": "bus1"}).status_code == 404
    assert post(http, bunched_pair()) == tried
    assert post(http, [], dry_run=True) == []
    assert post(http, [event(1, 2)], dry_run=True)[0]["leader_assumed"]


def test_a_dry_run_refuses_a_command_that_would_be_refused(http):
    body = {"type": "pause", "route_id": "none such"}
    tried, sent = (http.post("/v1/commands", json=body | {"dry_run": dry}) for dry in (True, False))
    assert (tried.status_code, tried.json()) == (422, sent.json())


@pytest.mark.parametrize(
    ("path", "body"), [("/v1/events", {"events": [event()]}), ("/v1/commands", {"type": "pause"})]
)
def test_a_dry_runs_answer_cannot_pass_for_a_real_one(http, path, body):
    assert http.post(path, json=body | {"dry_run": True}).json()["dry_run"]
    assert "dry_run" not in http.post(path, json=body).json()
