"""Advice that is pushed to a real receiver, which may fail."""

import asyncio
import random
import stat
import threading
import time
from contextlib import ExitStack

import pytest

from service.journal.opening import open_journal
from service.realtime.source import open_client
from service.webhook import Webhook, secret_kept_in
from tests.service.calls import command, metric, post
from tests.service.line import bunched_pair, event
from tests.service.processes import PATIENCE_S, Service, eventually
from tests.service.receiver import SECRET, Receiver
from unbunch import ServiceError, StopEvent
from unbunch.client import ServiceClient


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def push():
    with asyncio.Runner() as loop:
        client = open_client()
        yield lambda hook: loop.run(hook.push(client))
        loop.run(client.aclose())


def told(receiver):
    return [each["data"]["vehicle_id"] or each["data"]["type"] for each in receiver.messages]


def test_the_live_fleets_advice_and_commands_go_from_the_first_start_on(
    start, reopen, receiver, push
):
    post(http := start(journal=reopen()), [event(0, 0)])
    Webhook(http.service, receiver.url, SECRET)
    (answer,) = post(http, [event(1, 0)])
    post(http, [event(2, 0)], simulation_id="replay")
    post(http, [event(3, trip_id="unknown"), event(0, 5, -10)])
    command(http, "pause")
    for _ in range(2):
        push(Webhook(start(journal=reopen()).service, receiver.url, SECRET))
    assert told(receiver) == ["bus1", "pause"]
    assert receiver.messages[0]["data"] == answer


def test_a_refused_request_is_repeated_as_it_was_until_its_advice_expires(
    start, receiver, push, real_time
):
    http, receiver.fault = start(clock="wall"), lambda: "refuse"
    hook = Webhook(http.service, receiver.url, SECRET)
    post(http, [event(0, 0)])
    command(http, "remove_vehicle", vehicle_id="spare")
    push(hook)
    real_time.now += 60
    push(hook)
    assert len(receiver.request_ids) == 2 * len(set(receiver.request_ids))
    assert hook.warnings() == ["the webhook is failing: it answered 500"]
    assert metric(http, "unbunch_webhook_lag_seconds") == 60

    real_time.now += 600
    receiver.fault = lambda: None
    push(hook)
    assert told(receiver) == ["spare"]
    assert metric(http, "unbunch_webhook_messages_total", outcome="expired") == 1
    assert (metric(http, "unbunch_webhook_lag_seconds"), hook.warnings()) == (0, [])


def test_late_advice_still_ends_a_wait_that_the_receiver_is_counting_down(
    start, receiver, push, real_time
):
    http = start(clock="wall")
    hook = Webhook(http.service, receiver.url, SECRET)
    post(http, [event(2, 0, -600)])  # It is at the terminal ten minutes before its time.
    push(hook)
    post(http, [event(2, 0, -599, type="departure")])
    real_time.now += 400
    push(hook)
    assert told(receiver) == ["bus2", "bus2"]


def test_one_replica_pushes_at_a_time_and_the_next_goes_on_from_there(start, redis, receiver, push):
    one, other = (start(journal=open_journal(redis.url)) for _ in range(2))
    hooks = [Webhook(http.service, receiver.url, SECRET) for http in (one, other)]
    post(one, [event(0, 0)])
    push(hooks[0])
    post(other, [event(1, 0)])
    push(hooks[1])
    assert told(receiver) == ["bus0"]
    one.service.fleet_store.journal.lease_webhook(0)
    push(hooks[1])
    one.get("/readyz")
    push(hooks[0])
    assert told(receiver) == ["bus0", "bus1"]


@pytest.mark.parametrize(
    ("url", "secret", "cause"),
    [("example.org", SECRET, "a URL like"), ("http://127.0.0.1", "hunter2", "random bytes")],
)
def test_a_bad_address_or_a_weak_secret_is_refused(http, url, secret, cause):
    with pytest.raises(ServiceError, match=cause):
        Webhook(http.service, url, secret)


def test_a_secret_is_made_once_and_is_private(tmp_path):
    assert secret_kept_in(tmp_path / "a") == secret_kept_in(tmp_path / "a")
    assert secret_kept_in(tmp_path / "a") != secret_kept_in(tmp_path / "b")
    assert stat.S_IMODE((tmp_path / "a").stat().st_mode) == 0o600


def test_kills_and_a_failing_receiver_lose_no_advice_and_keep_its_order(tmp_path, network_file):
    """The buses report within a minute by the events' clock, so that no advice expires."""
    draw, stalled, expected = random.Random(0), threading.Event(), []
    first = bunched_pair()[0]["time"]

    def fault():
        stalled.wait(PATIENCE_S)
        return draw.choice(["refuse", "drop", None, None])

    with ExitStack() as stack:
        receiver = stack.enter_context(Receiver(fault))
        options = f"--network={network_file}", "--model=welfare", "--clock=events", "--state=j"
        service = stack.enter_context(Service(tmp_path, *options, f"--webhook={receiver.url}"))
        client = stack.enter_context(ServiceClient(service.url, patience_s=PATIENCE_S))
        receiver.secret = (tmp_path / "j.webhook-secret").read_text().strip()
        for number in range(120):
            if number == 10:  # Answers have come while the receiver gave none.
                assert not receiver.messages
                stalled.set()
            if number % 40 == 39:
                service.restart()
            report = StopEvent("ready", first + number / 2, f"b{number}", "T0", stop_sequence=2)
            (answer,) = client.handle([report])
            expected += [
                (each.vehicle_id, each.hold_s) for each in (answer, *(answer.revised or ()))
            ]
            time.sleep(0.015)
        eventually(lambda: len(receiver.distinct()) >= len(expected))
    got = [(each["data"]["vehicle_id"], each["data"]["hold_s"]) for each in receiver.distinct()]
    assert got == expected
    assert len(receiver.messages) > len(expected)
