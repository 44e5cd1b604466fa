"""deploy/live.yml at work: keys, the wall clock and a polled feed, alone and as two replicas."""

import math
import re
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx2
import pytest
import redis
from google.transit.gtfs_realtime_pb2 import FeedMessage

from tests.deploy.monitoring import QUERIES, RULES, Prometheus, selectors
from tests.deploy.stack import LIVE, LOOPBACK, REDIS, Stack
from tests.networks import DAILY, line_network
from tests.service.processes import eventually
from tests.service.receiver import SECRET, Receiver
from unbunch.network.store import save_network

KEYS = {role: f"the-{role}-key-of-this-test" for role in ("feed", "dispatcher", "viewer")}
REPLICAS = ("replica-1", "replica-2")
EXPRESSIONS = QUERIES | {name: rule["expr"] for name, rule in RULES.items()}


class EmptyFeed(BaseHTTPRequestHandler):
    def do_GET(self):
        header = {"gtfs_realtime_version": "2.0", "timestamp": int(time.time())}
        sent = self.headers["X-Token"], self.headers["X-App"]
        self.send_response(200 if sent == ("feed-token", "a name with spaces") else 401)
        self.end_headers()
        self.wfile.write(FeedMessage(header=header).SerializeToString())


@pytest.fixture(scope="module")
def feed_url():
    with ThreadingHTTPServer((LOOPBACK, 0), EmptyFeed) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://{LOOPBACK}:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Whenever the test runs, buses are under way and the timetable has a month left."""
    folder = tmp_path_factory.mktemp("files")
    began = datetime.now(UTC) - timedelta(minutes=30)
    calendar = replace(DAILY, start=began.date(), end=began.date() + timedelta(days=30))
    start_s = began.hour * 3600 + began.minute * 60
    network = line_network(stops=40, trips=12, start_s=start_s, calendars=(calendar,))
    save_network(network, folder / "NETWORK_FILE")
    tables = (f'[[keys]]\nname = "{r}"\nrole = "{r}"\nkey = "{key}"\n' for r, key in KEYS.items())
    (folder / "KEYS_FILE").write_text("".join(tables))
    (folder / "VIEWER_KEY_FILE").write_text(KEYS["viewer"] + "\n")
    return {path.name: str(path) for path in folder.iterdir()}


def call(stack, name, role, path, body=None):
    headers = {"Authorization": f"Bearer {KEYS[role]}"} if role else {}
    method = "POST" if body else "GET"
    url = stack.url(name) + path
    return httpx2.request(method, url, json=body, headers=headers, trust_env=False)


def report_starts(stack):
    """The three buses set out 10 to 20 minutes ago, and the other trips are cancelled.

    So the route has a reporting share, and no unheard trip shortens a hold.
    """
    for trip in (0, 1, 5, 6):
        cancel = {"type": "cancel_trip", "trip_id": f"T{trip}"}
        assert call(stack, REPLICAS[0], "dispatcher", "/v1/commands", cancel).is_success
    for bus, ago_s in enumerate((1320, 1020, 720)):
        visit = {"vehicle_id": f"V{bus}", "trip_id": f"T{bus + 2}", "stop_id": "S0"}
        event = visit | {"type": "arrival", "time": time.time() - ago_s}
        assert call(stack, REPLICAS[0], "feed", "/v1/events", {"events": [event]}).is_success


def report_bunch(stack, stop):
    """Three buses reach a stop within seconds and do not wait. The replicas take turns."""
    now_s = time.time()
    for bus, ago_s in enumerate((9, 3, 1)):
        visit = {"vehicle_id": f"V{bus}", "trip_id": f"T{bus + 2}", "stop_id": f"S{stop}"}
        events = [visit | {"type": kind, "time": now_s - ago_s} for kind in ("ready", "departure")]
        answer = call(stack, REPLICAS[bus % 2], "feed", "/v1/events", {"events": events})
        assert answer.status_code == 200, answer.text


@pytest.fixture(scope="module")
def live(compose, program, files, feed_url, tmp_path_factory):
    """The replicas after two rounds of reports, since a rate needs a scrape on each side."""
    polling = {"UNBUNCH_GTFS_RT": feed_url, "UNBUNCH_GTFS_RT_HEADER": "X-Token: feed-token"}
    polling["UNBUNCH_GTFS_RT_TRIPS"] = feed_url
    polling["UNBUNCH_GTFS_RT_HEADER"] += "\nX-App: a name with spaces"
    pushing = {"UNBUNCH_WEBHOOK": (receiver := Receiver()).url, "UNBUNCH_WEBHOOK_SECRET": SECRET}
    containers = compose(LIVE, REDIS, **files, **polling, **pushing, UNBUNCH_GTFS_RT_INTERVAL="1")
    with receiver, Stack(containers, tmp_path_factory.mktemp("stack")) as stack:
        stack.start_prometheus("prometheus-replicas", program)
        stack.start_redis(program)
        stack.start_services(*REPLICAS)
        with Prometheus(stack.url("prometheus-replicas")) as prometheus:
            report_starts(stack)
            for stop in (10, 11):
                report_bunch(stack, stop)
                if stop == 11:
                    call(stack, "replica-1", "dispatcher", "/v1/commands", {"type": "pause"})
                prometheus.await_scrape(targets=2)
            yield SimpleNamespace(
                stack=stack,
                prometheus=prometheus,
                query=prometheus.values,
                pushed=receiver.messages,
            )


@pytest.mark.parametrize("title", QUERIES)
def test_a_dashboard_query_gives_numbers_and_draws_no_line_twice(live, title):
    found = live.prometheus.series(QUERIES[title])
    assert found
    assert all(0 <= float(series["value"][1]) < math.inf for series in found)
    legends = {
        tuple(value for label, value in series["metric"].items() if f"{{{{{label}}}}}" in title)
        for series in found
    }
    assert len(legends) == len(found)


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_the_service_exports_every_series_that_is_named_by(live, name):
    # Nothing is rejected here, and a reason's series begins with its first decision.
    named = {text.replace('status="rejected"', "") for text in selectors(EXPRESSIONS[name])}
    assert [text for text in named if not live.query(text)] == []


def test_every_metric_of_the_service_is_on_the_dashboard(live):
    text = call(live.stack, REPLICAS[0], "viewer", "/metrics").text
    exported = set(re.findall(r"^# TYPE (unbunch_\w+)", text, re.MULTILINE))
    shown = re.findall(r"unbunch_\w+", " ".join(QUERIES.values()))
    assert exported == {re.sub("_(bucket|sum|count)$", "", name) for name in shown}


def test_the_dashboard_counts_the_shared_fleet_once(live):
    assert live.query(QUERIES["Service: {{instance}}"]) == [1, 1]
    assert live.query("unbunch_buses_tracked") == [3, 3]
    assert live.query(QUERIES["Buses in service: {{fleet}}"]) == [3]
    (paused,) = live.prometheus.series(QUERIES["Paused routes: {{route}}"])
    assert paused["metric"] == {"route": "R"}
    assert live.query("sum(unbunch_decisions_total)") == [3 + 2 * 3 * 2]
    assert live.query("sum(unbunch_commands_total)") == [4 + 1]


def test_the_replicas_push_each_command_once(live):
    delivered = 'sum(unbunch_webhook_messages_total{outcome="delivered"})'
    eventually(lambda: live.query(delivered) == [len(live.pushed)])
    commands = (each["data"]["type"] for each in live.pushed if each["event"] == "command")
    assert list(commands) == ["cancel_trip"] * 4 + ["pause"]


def test_no_alert_has_cause_to_fire(live):
    assert live.prometheus.alerts_with_cause() == []


@pytest.mark.parametrize("polls", ["unbunch_feed_polls_total", "unbunch_feed_trip_polls_total"])
def test_a_poller_sends_the_headers_that_the_environment_gives(live, polls):
    assert live.query(f'sum({polls}{{outcome="failed"}})') == [0]
    assert live.query(f"sum({polls})")[0] > 0


def test_redis_syncs_each_write_and_evicts_nothing(live):
    with redis.Redis(LOOPBACK, live.stack.ports["redis"], decode_responses=True) as store:
        settings = store.config_get("appendonly", "appendfsync", "maxmemory-policy")
    assert settings == {
        "appendonly": "yes",
        "appendfsync": "always",
        "maxmemory-policy": "noeviction",
    }
    assert not list((live.stack.folder / "root").iterdir())


def test_stopping_redis_and_the_replicas_gives_their_alerts_cause(live):
    """Last of those that use `live`, which it leaves with no service."""
    stack, resume = live.stack, {"type": "resume"}
    stack.stop("redis")
    stack.stop("replica-2")
    assert call(stack, "replica-1", "dispatcher", "/v1/commands", resume).status_code == 503
    for name in ("JournalFailing", "ReplicaDown"):
        eventually(lambda name=name: live.query(RULES[name]["expr"]), name)
    assert not live.query(RULES["ServiceDown"]["expr"])
    stack.stop("replica-1")
    eventually(lambda: live.query(RULES["ServiceDown"]["expr"]), "ServiceDown")


def test_one_live_service_asks_for_keys_and_keeps_a_pause_over_a_restart(compose, files, tmp_path):
    with Stack(compose(LIVE, **files), tmp_path) as stack:
        stack.start_services("service")
        assert call(stack, "service", None, "/metrics").status_code == 401
        served = call(stack, "service", "viewer", "/v1/model").json()
        assert (served["network"], served["clock"]) == ("test", "wall")
        call(stack, "service", "dispatcher", "/v1/commands", {"type": "pause"})
        stack.stop("service")
        stack.start_services("service")
        (standing,) = call(stack, "service", "viewer", "/v1/commands").json()["standing"]
    assert standing["type"] == "pause"
