"""The service through the real TLS proxy. The first replica that the proxy knows is down."""

import socket
from contextlib import suppress

import httpx2
import pytest

from tests.deploy.proxy import SETTINGS, Proxy
from tests.deploy.stack import LIVE, REDIS, on_host
from tests.deploy.test_files import FILES
from tests.service.calls import post, post_raw
from tests.service.line import event, line
from tests.service.processes import PATIENCE_S, Service
from unbunch.network.store import save_network

TLS = "--file=deploy/tls.yml"
TLS_FILES = FILES | {"TLS_CERTIFICATE_FILE": "certificate.pem", "TLS_KEY_FILE": "key.pem"}


@pytest.fixture(scope="module")
def proxy(tmp_path_factory, program):
    folder = tmp_path_factory.mktemp("proxy")
    save_network(line(), folder / "network.json")
    options = "--network=network.json", "--model=welfare", "--clock=events"
    with socket.socket() as down, Service(folder, *options) as service:
        down.bind(("127.0.0.1", 0))
        urls = f"http://127.0.0.1:{down.getsockname()[1]}", service.url
        with Proxy(folder, program, *urls, timeout_s=2) as proxy:
            yield proxy


@pytest.fixture
def http(proxy):
    settings = {"verify": proxy.trust, "trust_env": False, "timeout": PATIENCE_S}
    with httpx2.Client(base_url=proxy.url, **settings) as client:
        yield client


def test_events_reach_the_replica_that_is_up_and_their_advice_is_streamed_at_once(http):
    with http.stream("GET", "/v1/advice/stream") as stream:
        answers = [post(http, [event(run)])[0] for run in range(3)]
        first = next(line for line in stream.iter_lines() if line.startswith("data:"))
    assert [answer["status"] for answer in answers] == ["advised"] * 3
    assert '"vehicle_id":"bus0"' in first


def test_a_last_slash_never_leads_to_plain_http(http):
    assert http.post("/v1/events/", json={"events": []}).json() == {"decisions": []}
    for path in "/v1/commands/", "/readyz/", "/metrics/", "/console/", "/docs/files":
        for accept in "*/*", "text/html":
            answer = http.get(path, headers={"Accept": accept})
            assert answer.status_code == 200 or path.startswith(("/console", "/docs"))
            assert "http:" not in answer.headers.get("location", "")


def test_a_browser_may_send_commands_only_from_the_proxys_own_pages(http, proxy):
    codes = [
        http.post("/v1/commands", json={"type": "resume"}, headers={"Origin": origin}).status_code
        for origin in (proxy.url, "https://elsewhere.example")
    ]
    assert codes == [200, 403]


def test_the_largest_body_passes_and_a_larger_one_or_a_huge_header_does_not(http):
    body = b'{"events": []}'.ljust(2 * 1024 * 1024)
    assert [post_raw(http, sent).status_code for sent in (body, body + b" ")] == [200, 413]
    assert http.get("/healthz", headers={"X-Pad": "a" * 40_000}).status_code == 400


def test_connections_that_go_silent_are_closed(proxy):
    head = b"POST /v1/events HTTP/1.1\r\nHost: x\r\n"
    clients = [socket.create_connection(("127.0.0.1", proxy.port))]  # Before the handshake.
    for start in (head, head + b"Content-Length: 99\r\n\r\n{"):
        clients.append(proxy.connect())
        clients[-1].sendall(start)
    for client in clients:
        with client, suppress(ConnectionResetError):
            client.settimeout(60)
            assert client.recv(1000) == b""


@pytest.mark.parametrize("options", [[LIVE], [LIVE, REDIS], []], ids=str)
def test_only_the_proxy_is_published_and_it_leads_to_services_with_keys(compose, options):
    containers = compose(*options, TLS, **TLS_FILES)
    published = {
        (name, port["target"])
        for name, container in containers.items()
        for port in container.get("ports", [])
        if port["host_ip"] != "127.0.0.1"
    }
    assert published == {("proxy", 8443)}
    assert on_host(containers["proxy"], "/etc/nginx/nginx.conf") == SETTINGS
    for name in ("certificate.pem", "key.pem"):
        assert on_host(containers["proxy"], f"/etc/nginx/tls/{name}").name == name
    for name in ("replica-1", "replica-2") if REDIS in options else ("service",):
        assert containers[name]["environment"]["UNBUNCH_ALLOW_ANONYMOUS"] == "false"
