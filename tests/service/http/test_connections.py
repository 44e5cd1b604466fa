"""Raw clients against a real uvicorn, whose patience is cut to a second."""

import re
import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest
import uvicorn
from fastapi import Response

from service.app import create_app
from service.holding import HoldingService
from service.http import connections
from service.http.connections import LOOP, over_connections
from tests.service.line import event, line
from tests.service.processes import eventually
from unbunch.policies import load_policy

POST = b"POST /v1/events HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: x\r\n"
JSON = {"Content-Type": "application/json"}
LONG_BYTES = 32 << 20
PADDED = b'{"events": []}'.ljust(600_000)


def posted(body):
    return POST + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


@pytest.fixture(scope="module")
def server():
    service = create_app(HoldingService(line(), load_policy("none", line()), "events"))

    async def app(scope, receive, send):
        long = scope.get("path") == "/long"
        await (Response(bytes(LONG_BYTES)) if long else service)(scope, receive, send)

    config = uvicorn.Config(
        over_connections(app), loop=LOOP, interface="asgi3", log_config=None, ws="none"
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server.address = listener.getsockname()
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        eventually(lambda: server.started)
        yield server
        server.should_exit = True
        thread.join()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "SILENT_S", 1)


def sent(server, data):
    client = socket.create_connection(server.address, 60)
    with suppress(ConnectionError):
        client.sendall(data)
    return client


def read_until_closed(client):
    received = b""
    with client, suppress(ConnectionResetError):
        while more := client.recv(1 << 20):
            received += more
    return received


@pytest.mark.parametrize(
    ("request_", "codes"),
    [
        (HEALTH + b"Connection: close\r\nX: " + b"a" * 32_000 + b"\r\n\r\n", [b"200"]),
        (HEALTH + b"X: " + b"a" * 33_000 + b"\r\n\r\n", [b"431"]),
        (HEALTH + b"X: " + b"a" * 33_000, [b"431"]),
        (HEALTH + b"X: a\r\n" * 6000, [b"431"]),
        (b"GET /healthz?" + b"a" * 33_000, [b"431"]),
        # A client that is still sending may see the reset before the answer.
        (HEALTH + b"X: " + b"a" * LONG_BYTES + b"\r\n\r\n", [b"431", b""]),
        (POST + b"Transfer-Encoding: chunked\r\n\r\n0\r\nX: " + b"a" * LONG_BYTES, [b"431", b""]),
    ],
    ids=["under", "over", "unfinished", "many", "address", "huge", "trailer"],
)
def test_a_head_has_a_size_limit(server, request_, codes):
    assert read_until_closed(sent(server, request_))[9:12] in codes


def test_large_bodies_do_not_count_as_heads_even_if_refused_unread(server):
    body, codes = b'{"events": []}'.ljust(2 << 20), []
    with closing(HTTPConnection(*server.address)) as client:
        for content, headers in (body, JSON), (body, {}), (iter([body]), JSON), (body, JSON):
            client.request("POST", "/v1/events", content, headers)
            codes.append((answer := client.getresponse()).status)
            answer.read()
    assert codes == [200, 415, 200, 200]


def test_silent_connections_are_closed_and_a_stream_is_not(server, impatient):
    with sent(server, b"GET /v1/advice/stream HTTP/1.1\r\nHost: x\r\n\r\n") as stream:
        assert b"200" in stream.recv(1000)
        starts = [b"", POST, POST + b"Content-Length: 9\r\n\r\n{", HEALTH + b"\r\n" + HEALTH]
        clients = [sent(server, start) for start in starts]
        answers = [read_until_closed(client)[9:12] for client in clients]
        assert answers == [b"", b"", b"", b"200"]

        body = str({"events": [event()]}).replace("'", '"').encode()
        with sent(server, posted(body)):
            assert any(b"bus0" in part for part in iter(lambda: stream.recv(10_000), b""))


def test_a_client_that_reads_nothing_is_cut_off(server, impatient):
    client = sent(server, b"GET /long HTTP/1.1\r\nHost: x\r\n\r\n")
    assert client.recv(12).endswith(b"200")
    eventually(lambda: not server.server_state.connections)
    assert len(read_until_closed(client)) < LONG_BYTES


@pytest.mark.parametrize("first", [HEALTH + b"\r\n", posted(b"{}"), posted(PADDED)], ids=len)
def test_pipelined_requests_are_each_answered_however_large_their_bodies(server, first):
    last = HEALTH + b"Connection: close\r\n\r\n"
    with socket.create_connection(server.address, 60) as client:
        client.sendall(first + posted(PADDED) + (HEALTH + b"\r\n") * 1200 + last)
        codes = re.findall(rb"HTTP/1.1 (\d+)", read_until_closed(client))
    assert codes[1:] == [b"200"] * 1202
