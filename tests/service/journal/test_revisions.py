"""Advice that is revised while a bus waits, through the stream, retries, restarts and replicas."""

import asyncio

import pytest

from service import snapshots
from service.journal.opening import open_journal
from tests import networks
from tests.reports import report
from tests.service.calls import command, metric, post, server_events
from tests.service.line import bunched_pair, event
from unbunch import Command
from unbunch.policies import RulePolicy

CLOSE_BEHIND = event(2, 0, -235, type="departure")
"""The third bus sets out a minute behind the second, which is being held at stop 1."""


def advice(http):
    return http.get("/v1/advice?vehicle_id=bus1").json()["decision"]


def heard(http, action, **filters):
    """The decisions that a subscriber is sent."""

    async def listen():
        stream = http.service.subscriptions.stream(None, filters.get("route"), filters.get("bus"))
        await anext(stream)
        action()
        command(http, "return_vehicle", vehicle_id="none")
        return (await anext(stream)).decode()

    return [data for _, kind, data in server_events(asyncio.run(listen())) if kind == "decision"]


def test_an_events_revision_is_streamed_to_its_own_bus_and_is_no_event(http):
    first = post(http, bunched_pair())[1]
    (revised,) = heard(http, lambda: post(http, [CLOSE_BEHIND]), bus="bus1")
    assert revised == advice(http)
    assert revised["hold_s"] < first["hold_s"]
    assert metric(http, "unbunch_decisions_total") == 3
    assert metric(http, "unbunch_hold_seconds_count") == 3
    assert metric(http, "unbunch_revisions_total", cause="event") >= 1


def test_a_retry_gets_its_first_body_after_a_revision_and_a_restart(start, reopen):
    http, body = start(journal=reopen()), {"events": [*bunched_pair(), CLOSE_BEHIND]}
    first = http.post("/v1/events", json=body)
    assert first.json()["decisions"][2]["revised"]
    cause = http.get("/v1/advice?vehicle_id=bus2").json()
    assert http.post("/v1/events", json=body).content == first.content
    http = start(journal=reopen())
    assert http.post("/v1/events", json=body).content == first.content
    assert http.get("/v1/advice?vehicle_id=bus2").json() == cause


@pytest.mark.parametrize("stops", [20, 21])
@pytest.mark.parametrize("saved", [False, True])
def test_a_commands_revision_outlasts_a_restart(start, reopen, monkeypatch, stops, saved):
    service = start(network=networks.line_network(20), journal=reopen()).service
    first = service.handle([report(0, 1, 260, "departure"), report(1, 1)], None)[1]
    service.command(Command("remove_vehicle", vehicle_id="b0"), None, None)
    revised = service.live.advice("b1")
    assert revised.hold_s < first.hold_s
    if saved:
        asyncio.run(snapshots.save(service.fleet_store))
    monkeypatch.delattr(RulePolicy, "answer")
    service = start(network=networks.line_network(stops), journal=reopen()).service
    assert service.live.advice("b1") == revised


def test_another_replica_shows_and_streams_a_commands_revision(start, redis):
    one, other = (start(journal=open_journal(redis.url)) for _ in range(2))
    first = post(one, bunched_pair())[1]
    assert advice(other) == first
    command(one, "remove_vehicle", vehicle_id="bus0")
    assert heard(other, lambda: advice(other), route="R") == [advice(one)]
    assert advice(other) == advice(one) != first
    assert other.service.live.state.registry.fleet == one.service.live.state.registry.fleet
    assert metric(one, "unbunch_revisions_total", cause="command") == 1


def test_a_bus_that_leaves_as_its_revised_advice_says_has_not_left_early(http):
    post(http, bunched_pair())
    command(http, "remove_vehicle", vehicle_id="bus0")
    post(http, [event(1, 1, 2, type="departure")])
    assert metric(http, "unbunch_holds_checked_total", outcome="left_early") == 0
