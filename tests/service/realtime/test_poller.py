"""Polling a real local server that misbehaves in the ways that feeds do."""

import asyncio
import gzip
import logging
import math
import socket
from contextlib import closing

import pytest
from google.transit import gtfs_realtime_pb2 as pb

from service.errors import ApiError, Problem
from service.holding import HoldingService
from service.journal.sqlite import SqliteJournal
from service.realtime import poller, source
from service.realtime.poller import Poller
from service.realtime.source import MAX_FEED_BYTES, open_client
from tests.networks import EIGHT, line_network
from tests.service.realtime.feed import bus, feed_server, message
from unbunch.errors import ServiceError
from unbunch.policies import load_policy

GOOD = message(60, bus(60, at=1))


class WatchedService(HoldingService):
    """Keeps the events that it counted, and raises `fault` while there is one."""

    def __init__(self, clock="events", journal=None):
        network = line_network()
        self.now_s, self.fault, self.counted = EIGHT + 60, None, []
        policy = load_policy("welfare", network)
        super().__init__(network, policy, clock, lambda: self.now_s, journal=journal)

    def handle(self, events, simulation_id):
        if self.fault:
            raise self.fault
        decisions = super().handle(events, simulation_id)
        answers = zip(events, decisions, strict=True)
        self.counted += [(e.type, e.stop_id) for e, decision in answers if not decision.repeat]
        return decisions

    def metric(self, name, **labels):
        return self.metrics.registry.get_sample_value(f"unbunch_feed_{name}", labels)

    def polls(self):
        names = "ok", "unchanged", "stale", "empty", "throttled", "failed"
        return {name: n for name in names if (n := self.metric("polls_total", outcome=name))}


@pytest.fixture
def feed():
    with feed_server() as server:
        server.body = GOOD
        yield server


@pytest.fixture
def service():
    return WatchedService()


def poll(feed_poller, times=1):
    """The seconds that it would wait after each poll."""
    return poll_in_turn([feed_poller], times)


def poll_in_turn(pollers, times=1):
    async def polls():
        async with open_client() as client:
            return [await each.poll(client) for _ in range(times) for each in pollers]

    return asyncio.run(polls())


@pytest.mark.parametrize(
    "url",
    [
        "",
        "h/?k=SECRET",
        "ftp://u:SECRET@h/",
        "http://?SECRET",
        "http://u:SECRET@h:x/",
        "http://a b",
    ],
)
def test_a_bad_url_is_refused_without_being_echoed(service, url):
    with pytest.raises(ServiceError, match="URL must be like") as refused:
        Poller(service, url)
    assert "SECRET" not in str(refused.value)


@pytest.mark.parametrize(
    "header", ["SECRET", "a b: SECRET", "k: SECRET\r\nx: y", "k: SECRETé", "k:"]
)
def test_a_bad_header_is_refused_without_being_echoed(service, feed, header):
    with pytest.raises(ServiceError, match="Name: value") as refused:
        Poller(service, feed.url, header)
    assert "SECRET" not in str(refused.value)


@pytest.mark.parametrize("interval_s", [0, -1, math.nan, math.inf])
def test_a_bad_interval_is_refused(service, feed, interval_s):
    with pytest.raises(ServiceError, match="interval"):
        Poller(service, feed.url, interval_s=interval_s)


def test_credentials_are_sent_and_never_logged(service, feed, caplog):
    caplog.set_level(logging.DEBUG)
    feed.status = 401
    feed_poller = Poller(
        service, feed.url.replace("//", "//u:SECRET@") + "?k=SECRET", "api_key: SECRET"
    )
    poll(feed_poller, 3)
    request = feed.requests[0]
    assert (request.path, request.headers["api_key"]) == ("/vehicles.pb?k=SECRET", "SECRET")
    assert request.headers["Authorization"] == "Basic dTpTRUNSRVQ="
    assert "401: check the key" in feed_poller.warnings()[0]
    assert len([each for each in caplog.records if each.levelname == "WARNING"]) == 1
    assert "SECRET" not in str([vars(each) for each in caplog.records] + feed_poller.warnings())


def test_every_header_is_sent_and_protobuf_is_asked_for(service, feed):
    poll(Poller(service, feed.url, ["app_id: 1", "app_key: a b", "Cookie: x=1", "cookie: y=2"]))
    sent = feed.requests[0].headers
    assert (sent["app_id"], sent["app_key"], sent.get_all("cookie")) == ("1", "a b", ["x=1", "y=2"])
    assert sent["Accept"].startswith("application/x-protobuf,")


def test_a_header_replaces_one_of_the_services_own(service, feed):
    headers = ["Accept: application/x-google-protobuf", "Authorization: Bearer k"]
    poll(Poller(service, feed.url.replace("//", "//u:p@"), headers))
    sent = feed.requests[0].headers
    assert sent.get_all("accept") == ["application/x-google-protobuf"]
    assert sent.get_all("authorization") == ["Bearer k"]


def test_a_redirect_to_another_origin_carries_no_credentials(service, feed):
    with feed_server() as other:
        other.body = GOOD
        feed.status, feed.headers = 302, {"Location": other.url}
        poll(Poller(service, feed.url.replace("//", "//u:SECRET@"), "api_key: SECRET"))
    assert service.polls() == {"ok": 1}
    assert not {"api_key", "authorization"} & set(map(str.lower, other.requests[0].headers))


def test_redirects_within_the_origin_keep_the_header_and_are_limited(service, feed):
    feed.status, feed.headers = 307, {"Location": "/again"}
    feed_poller = Poller(service, feed.url, "api_key: k")
    poll(feed_poller)
    assert [request.headers["api_key"] for request in feed.requests] == ["k"] * 6
    assert "redirects more than 5 times" in feed_poller.warnings()[0]


@pytest.mark.parametrize(
    ("validator", "condition"),
    [
        ({"ETag": '"1"'}, "If-None-Match"),
        ({"Last-Modified": "Tue"}, "If-Modified-Since"),
        ({}, "x"),
    ],
)
def test_an_unchanged_feed_is_read_once(service, feed, validator, condition):
    feed.headers = validator
    poll(Poller(service, feed.url), 3)
    assert feed.requests[2].headers[condition] == next(iter(validator.values()), None)
    assert service.polls() == {"ok": 1, "unchanged": 2}
    assert service.metric("reports_total", outcome="repeated") == 0
    assert service.metric("timestamp_seconds") == EIGHT + 60


def test_a_frozen_feed_goes_stale_on_the_wall_clock_and_recovers(feed):
    service = WatchedService("wall")
    feed_poller, feed.headers = Poller(service, feed.url), {"ETag": '"1"'}
    poll(feed_poller)
    service.now_s += 91
    poll(feed_poller)
    assert "more than 90 s old" in feed_poller.warnings()[0]
    feed.body, feed.headers = message(150, bus(150, at=2)), {}
    poll(feed_poller)
    assert (service.polls(), feed_poller.warnings()) == ({"ok": 2, "stale": 1}, [])


def test_on_the_events_clock_staleness_goes_by_the_feeds_own_times(service, feed):
    service.now_s += 1e6
    fresh_header_only = message(400, bus(300, at=5))
    feed.queue = [message(300, bus(300, at=5)), fresh_header_only, GOOD]
    poll(Poller(service, feed.url), 3)
    assert service.polls() == {"ok": 1, "stale": 2}


@pytest.mark.parametrize(
    ("body", "outcome", "warning"),
    [
        (b"", "empty", "no vehicle positions"),
        (message(60), "empty", "no vehicle positions"),
        (message(60, bus(60, trip="X")), "ok", "none of its vehicles"),
        (message(60, bus(9000, at=1)), "ok", "120 s ahead"),
        (b"<html>Sign in</html>", "failed", "looks like HTML"),
        (gzip.compress(GOOD)[:-9], "failed", "gzip data is broken"),
        (bytes(MAX_FEED_BYTES + 1), "failed", "limit of 16 MiB"),
        (gzip.compress(bytes(MAX_FEED_BYTES + 9)), "failed", "limit of 16 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_useless_feed_is_a_warning_until_it_is_good(service, feed, body, outcome, warning):
    feed_poller, feed.body, feed.headers = Poller(service, feed.url), body, {"ETag": '"1"'}
    poll(feed_poller)
    assert service.polls() == {outcome: 1}
    poll(feed_poller)
    assert warning in feed_poller.warnings()[0]
    feed.body, feed.headers = gzip.compress(GOOD), {"Content-Encoding": "gzip"}
    poll(feed_poller)
    assert (service.counted, feed_poller.warnings()) == ([("arrival", "S1")], [])


def test_a_server_that_drips_is_given_up_on(service, feed, monkeypatch):
    monkeypatch.setattr(source, "TIMEOUT_S", 0.2)
    feed_poller, feed.hang = Poller(service, feed.url), True
    poll(feed_poller)
    assert "more than 0.2 s" in feed_poller.warnings()[0]


def test_a_cut_off_answer_is_a_failure(service, feed):
    feed_poller, feed.headers = Poller(service, feed.url), {"Content-Length": "9999"}
    poll(feed_poller)
    assert (service.polls(), service.counted) == ({"failed": 1}, [])


def test_failures_back_off_to_a_cap_and_success_resets_it(service, feed):
    feed_poller, feed.status = Poller(service, feed.url), 500
    assert poll(feed_poller, 4) == [20, 40, 60, 60]
    feed.status = 200
    assert poll(feed_poller)[0] <= 10
    feed.status = 503
    assert poll(feed_poller) == [20]


@pytest.mark.parametrize(
    ("status", "retry_after", "wait_s"),
    [
        (429, "120", 120),
        (503, "120", 120),
        (429, "Tue, 02 Jun 2026 08:03:00 GMT", 180),
        (429, "Tue, 02 Jun 2026 07:00:00 GMT", 20),
        (429, "9" * 400, 900),
        (429, "nan", 20),
        (429, "-5", 20),
    ],
)
def test_retry_after_is_heeded_within_limits(service, feed, status, retry_after, wait_s):
    feed.status = status
    feed.headers = {"Retry-After": retry_after, "Date": "Tue, 02 Jun 2026 08:00:00 GMT"}
    assert poll(Poller(service, feed.url)) == [wait_s]
    assert service.polls() == {"throttled": 1}


def test_nothing_is_lost_while_the_store_is_down(service, feed, monkeypatch):
    monkeypatch.setattr(poller, "BATCH", 2)
    feed_poller, feed.queue = Poller(service, feed.url), [GOOD, message(120, bus(120, at=2))]
    service.fault = ApiError(503, Problem(loc=[], msg="the store is down", type="store"))
    poll(feed_poller, 3)
    assert feed_poller.warnings() == ["3 events from the feed are waiting for the store"]
    service.fault, feed.status = None, 500
    poll(feed_poller)
    assert service.counted == [("arrival", "S1"), ("departure", "S1"), ("arrival", "S2")]


def test_what_is_dropped_is_counted_by_cause(service, feed, monkeypatch):
    monkeypatch.setattr(poller, "MAX_BACKLOG", 1)
    nameless = pb.FeedEntity(id="", vehicle=bus(120, vehicle={}))
    feed.queue = [GOOD, message(120, bus(120, at=2), bus(120, "b", "X"), nameless)]
    feed_poller, service.fault = Poller(service, feed.url), RuntimeError("a bug")
    poll(feed_poller, 2)
    dropped = {
        (sample.labels["item"], sample.labels["cause"]): sample.value
        for family in service.metrics.registry.collect()
        for sample in family.samples
        if sample.name == "unbunch_feed_dropped_total" and sample.value
    }
    assert dropped == {
        ("report", "not_in_network"): 1,
        ("report", "no_name"): 1,
        ("event", "backlog_full"): 1,
        ("event", "error"): 2,
    }


def test_after_a_restart_nothing_is_counted_twice(feed, tmp_path):
    feed.queue = [GOOD, message(120, bus(120, at=2))]
    feed.queue += [message(125, bus(125, at=2)), message(150, bus(150, to=3))]
    for _ in range(2):
        with closing(SqliteJournal(tmp_path / "state.db")) as journal:
            service = WatchedService(journal=journal)
            poll(Poller(service, feed.url), 2)
    assert service.counted == [("departure", "S2")]


def test_a_refused_connection_names_its_cause(service):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        feed_poller = Poller(service, f"http://127.0.0.1:{deaf.getsockname()[1]}/")
        poll(feed_poller)
    assert "Connection refused" in feed_poller.warnings()[0]


def test_the_job_outlives_any_fault(service, feed):
    feed.queue = [b"junk", GOOD]
    service.fault = RuntimeError("a bug")

    async def run():
        job = asyncio.create_task(Poller(service, feed.url, interval_s=0.01).run())
        async with asyncio.timeout(30):
            while "ok" not in service.polls():
                await asyncio.sleep(0.01)
            service.fault, feed.body = None, message(120, bus(120, at=2))
            while not service.counted:
                await asyncio.sleep(0.01)
        job.cancel()

    asyncio.run(run())
    assert service.counted == [("departure", "S1"), ("arrival", "S2")]
