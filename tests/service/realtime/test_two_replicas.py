"""Two replicas on a real Redis poll one feed, and never get the same message."""

from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import pytest

from service.holding import HoldingService
from service.journal.entries import BatchEntry, CommandEntry, read_entry
from service.journal.opening import open_journal
from service.journal.store import rows_after
from service.realtime.poller import Poller, TripsPoller
from tests.networks import EIGHT, separate_network
from tests.service.processes import Redis
from tests.service.realtime.feed import bus, cancel, feed_server, message
from tests.service.realtime.test_poller import poll, poll_in_turn
from unbunch.policies import load_policy

NETWORK = separate_network(routes=3, stops=8)


@pytest.fixture
def pair(program, tmp_path):
    with (
        Redis(tmp_path, program("redis-server")) as redis,
        feed_server() as feed,
        closing(open_journal(redis.url)) as one,
        closing(open_journal(redis.url)) as other,
    ):
        pair, policy = SimpleNamespace(feed=feed, now_s=EIGHT), load_policy("welfare", NETWORK)
        pair.services = [
            HoldingService(NETWORK, policy, "events", lambda: pair.now_s, journal=journal)
            for journal in (one, other)
        ]
        pair.entries = lambda: [read_entry(body) for _, body in rows_after(one, 0)]
        yield pair


def positions(now_s):
    """Two buses a route: R0's name their trips, R1's only the route, and R2's share a label."""
    for trip in (0, 1):
        if 0 <= (x := (now_s - 300 * trip) / 60) <= 7:
            yield bus(now_s, f"a{trip}", f"R0-{trip}", x=x)
            yield bus(now_s, f"b{trip}", {"route_id": "R1"}, x=8 + x)
            yield bus(now_s, trip=f"R2-{trip}", x=16 + x, vehicle={"label": "2"})


def test_each_passage_is_journalled_once_and_both_replicas_give_the_same_advice(pair):
    pair.feed.queue = [message(now_s, *positions(now_s)) for now_s in range(0, 730, 13)]
    poll_in_turn([Poller(service, pair.feed.url) for service in pair.services], 29)
    batches = [entry.unpack()[0] for entry in pair.entries() if isinstance(entry, BatchEntry)]
    left = Counter(e.stop_id for events in batches for e in events if e.type == "departure")
    between = [f"S{8 * route + at}" for route in range(3) for at in range(1, 7)]
    assert [left[stop] for stop in between] == [2] * 18
    assert max(left.values()) == 2
    one, other = (service.view(None) for service in pair.services)
    assert len(buses := one.state.registry.buses) == 6
    assert list(map(one.advice, buses)) == list(map(other.advice, buses))


def test_a_replica_with_an_older_message_does_not_undo_the_others_cancellation(pair):
    def commands():
        return [entry.command.type for entry in pair.entries() if isinstance(entry, CommandEntry)]

    with feed_server() as mirror:
        urls = pair.feed.url, mirror.url
        pollers = [TripsPoller(*each) for each in zip(pair.services, urls, strict=True)]
        pair.feed.body = mirror.body = message(0)
        poll_in_turn(pollers)
        pair.feed.body = message(10, cancel(trip_id="R0-1"))
        poll_in_turn(pollers, 3)
        mirror.body = pair.feed.body
        poll_in_turn(pollers)
        assert commands() == ["cancel_trip"]

        # A difference that lasts is put right, as when the replica that made it has stopped.
        pair.feed.body = message(20)
        poll_in_turn(pollers)
        assert commands() == ["cancel_trip", "reinstate_trip"]
        pair.now_s += 90
        poll(pollers[1])
        assert commands() == ["cancel_trip", "reinstate_trip", "cancel_trip"]
