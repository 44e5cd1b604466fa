"""Real processes, killed without warning while a client keeps sending."""

import random
import threading
import time
from contextlib import ExitStack, closing

import httpx2
import pytest

from service.journal.opening import batches, open_journal
from tests.service.processes import Service, eventually
from unbunch import Controller, ServiceError
from unbunch.client import ServiceClient

KILLS = 8
"""`benchmarks/serving/faults.py` makes hundreds."""
MODEL = "welfare"


def essence(decisions):
    """What the wire carries exactly."""
    return [(d.reason, d.stop_id, d.hold_s, d.forward_headway_s) for d in decisions]


def journalled(state):
    with closing(open_journal(state, writing=False)) as journal:
        return [event for _, batch in batches(journal) for event in batch.unpack()[0]]


@pytest.fixture
def options(network_file):
    return f"--network={network_file}", f"--model={MODEL}", "--clock=events"


def test_kills_lose_no_event_and_change_no_decision(tmp_path, options, network, events):
    draw, answers = random.Random(0), []
    with (
        Service(tmp_path, *options) as service,
        ServiceClient(service.url, "replay", patience_s=120) as client,
    ):

        def strike(after_s):
            time.sleep(after_s)
            service.restart()

        share = len(events) // KILLS
        for first in range(0, share * KILLS, share):
            # About the time of a few requests, so that a kill may land anywhere in one.
            killer = threading.Thread(target=strike, args=[draw.uniform(0, 0.008)])
            killer.start()
            for at in range(first, first + share, 3):
                answers += client.handle(events[at : min(at + 3, first + share)])
            killer.join()
    sent = events[: share * KILLS]
    assert essence(answers) == essence(Controller(network, MODEL).handle(sent))
    assert journalled(str(tmp_path / f"unbunch-{service.port}-events.sqlite")) == sent


def test_two_replicas_decide_as_one_through_a_kill_and_a_restart_of_redis(
    tmp_path, options, network, events, redis
):
    answers = []
    with ExitStack() as stack:
        options += (f"--state={redis.url}",)
        replicas = [stack.enter_context(Service(tmp_path, *options)) for _ in range(2)]
        clients = [stack.enter_context(ServiceClient(r.url, patience_s=60)) for r in replicas]

        def send(first, until, to=clients):
            for turn, event in enumerate(events[first:until]):
                answers.extend(to[turn % len(to)].handle([event]))

        send(0, 150)
        assert essence(clients[0].handle([events[149]])) == essence(answers[-1:])
        replicas[1].kill()
        send(150, 250, clients[:1])
        replicas[1].start()
        send(250, 400)
        redis.kill()
        with ServiceClient(replicas[0].url) as impatient, pytest.raises(ServiceError, match="503"):
            impatient.handle([events[400]])
        redis.start()
        send(400, None)

        first, second = (stack.enter_context(httpx2.Client(base_url=r.url)) for r in replicas)
        first.post("/v1/commands", json={"type": "pause"}).raise_for_status()
        assert second.get("/v1/commands").json()["standing"][0]["type"] == "pause"
        first.post("/v1/reload").raise_for_status()
        eventually(lambda: "another replica" in replicas[1].log.read_text())
    assert essence(answers) == essence(Controller(network, MODEL).handle(events))
    assert journalled(redis.url) == events
