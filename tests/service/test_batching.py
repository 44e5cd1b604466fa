"""Requests that reach the service in the same turn of the event loop."""

import asyncio
from dataclasses import asdict

import httpx2
import pytest

from service import batching
from service.journal.opening import batches
from tests.networks import line_network
from tests.reports import timetable_events
from unbunch import Controller

NETWORK = line_network()
EVENTS = timetable_events(NETWORK, noise_s=60)[:60]


def together(http, *requests):
    """Each is a body to post, or a path to get. Gives the responses, and the order they came in."""
    order = []

    async def send(client, place, request):
        if isinstance(request, str):
            response = await client.get(request)
        else:
            response = await client.post("/v1/events", json=request)
        order.append(place)
        return response

    async def send_all():
        transport = httpx2.ASGITransport(http.app)
        async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            return await asyncio.gather(*(send(client, *each) for each in enumerate(requests)))

    return http.portal.call(send_all), order


def body(*events, **envelope):
    return {"events": list(map(asdict, events)), **envelope}


def holds(responses):
    return [
        decision["hold_s"] for response in responses for decision in response.json()["decisions"]
    ]


def test_they_share_an_entry_and_get_the_answers_that_they_would_get_in_turn(start):
    http = start("general", network=NETWORK)
    responses, _ = together(http, *map(body, EVENTS))
    alone = Controller(NETWORK)
    expected = [alone.handle([event])[0].hold_s for event in EVENTS]
    assert holds(responses) == pytest.approx(expected, abs=1e-3)
    assert max(expected) > 0
    assert len(list(batches(http.service.fleet_store.journal))) == 1


def test_each_keeps_to_its_own_fleet_and_its_own_refusal(start):
    http = start(network=NETWORK)
    first = EVENTS[0]
    requests = body(first), body(first, simulation_id="a"), {"events": [{}]}, body(), body(first)
    responses, _ = together(http, *requests)
    assert [response.status_code for response in responses] == [200, 200, 422, 200, 200]
    assert responses[0].content == responses[4].content
    assert [batch.simulation_id for _, batch in batches(http.service.fleet_store.journal)] == [
        None,
        "a",
    ]


def test_an_overload_is_refused_at_once_changes_nothing_and_passes(start, monkeypatch):
    monkeypatch.setattr(batching, "MAX_WAITING", 50)
    monkeypatch.setattr(batching, "BATCH_SIZE", 1)
    http = start(network=NETWORK)
    responses, order = together(http, *map(body, EVENTS), "/healthz")
    assert [response.status_code for response in responses] == [200] * 50 + [503] * 10 + [200]
    assert responses[50].headers["Retry-After"] == "1"
    assert order.index(60) < order.index(49) > order.index(59)
    assert len(http.service.live.state.answers) == 50
    assert together(http, body(*EVENTS[50:]))[0][0].status_code == 200
