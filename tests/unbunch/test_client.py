"""The client, against a real service."""

import socket
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import numpy as np
import pytest

from tests.service.line import SEVEN, STOPS, event, line
from unbunch.client import ServiceClient
from unbunch.control.controller import Controller
from unbunch.control.events import StopEvent
from unbunch.errors import ServiceError
from unbunch.launch import running_service
from unbunch.network.store import save_network


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    path = tmp_path_factory.mktemp("client") / "network.json"
    save_network(line(), path)
    with running_service(path, "welfare") as url:
        yield url


def test_the_client_acknowledges_advice_until_it_is_replaced(url):
    with ServiceClient(url, "acknowledging") as client:
        (advice,) = client.handle([StopEvent(**event(0, 1))])
        client.acknowledge(advice)
        client.handle([StopEvent(**event(0, 2))])
        with pytest.raises(ServiceError, match="409: stop_id"):
            client.acknowledge(advice)


def test_the_client_gets_what_a_controller_gives(url):
    bodies = [
        event(run, stop, 250.25 * (run % 2), type=kind)
        for run in range(6)
        for stop in range(STOPS)
        for kind in ("arrival", "ready", "departure")
    ]
    events = sorted((StopEvent(**body) for body in bodies), key=lambda each: each.time)
    expected = Controller(line(), "welfare").handle(events)
    with ServiceClient(url, "same") as client:
        answered = [decision for each in events for decision in client.handle([each])]

    assert any(decision.hold_s for decision in expected)
    for got, wanted in zip(answered, expected, strict=True):
        assert abs((got.depart_at or 0) - (wanted.depart_at or 0)) < 0.00051
        assert replace(got, depart_at=None) == replace(wanted, depart_at=None)


def test_the_client_splits_a_large_batch_and_takes_numpy_numbers(url):
    counted = StopEvent(**event(load=np.int32(5), stop_sequence=np.int64(2)))
    with ServiceClient(url, "large") as client:
        assert [d.stop_sequence for d in client.handle([counted] * 2100)] == [2] * 2100


def test_the_client_passes_on_why_it_was_refused(url):
    with ServiceClient(url) as client, pytest.raises(ServiceError, match=r"0\.time: .*millisec"):
        client.handle([StopEvent(**event(time=SEVEN * 1000))])


@pytest.fixture
def unreliable():
    """A server that hangs up on its first `drops` requests, and answers the rest."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            if len(server.paths) > server.drops:
                self.send_response(200)
                self.end_headers()
                self.wfile.write(b'{"clock": "wall"}')

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                b'{"decisions": [{"status": "queued", "reason": "bridge_up", "model": "next", '
                b'"depart_at": null, "tide": "high"}]}'
            )

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_dropped_request_is_sent_once_more_and_under_the_urls_prefix(unreliable):
    unreliable.drops = 1
    with ServiceClient(f"{unreliable.url}/buses/") as client:
        assert client.model() == {"clock": "wall"}
    assert unreliable.paths == ["/buses/v1/model"] * 2


def test_the_client_accepts_values_and_fields_that_only_a_later_service_knows(unreliable):
    with ServiceClient(unreliable.url) as client:
        (decision,) = client.handle([StopEvent("ready", 0.0, "bus")])
    assert (decision.status, decision.reason) == ("queued", "bridge_up")


def test_a_request_that_is_dropped_twice_is_an_error(unreliable):
    unreliable.drops = 2
    with ServiceClient(unreliable.url) as client, pytest.raises(ServiceError, match="cannot reach"):
        client.model()


def test_a_closed_client_connects_again(url):
    with ServiceClient(url) as client:
        served = client.model()
        client.close()
        assert client.model() == served


def test_the_client_says_when_nothing_listens():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        client = ServiceClient(f"http://127.0.0.1:{reserved.getsockname()[1]}")
        with pytest.raises(ServiceError, match=r"not ready after 0\.1 s: cannot reach"):
            client.wait_until_ready(0.1)


@pytest.mark.parametrize("typed", ["localhost:8000", "http://127.0.0.1:port", "http://", ""])
def test_the_client_refuses_what_is_not_a_url(typed):
    with pytest.raises(ServiceError, match="is not a URL"):
        ServiceClient(typed)
