"""Two services on one real Redis, in the races that processes reach only by chance."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from service import fleet_store
from service.errors import ApiError
from service.journal import redis as redis_journal
from service.journal.opening import batches, open_journal
from tests.reports import report
from unbunch import Controller
from unbunch.errors import JournalError


@pytest.fixture
def replicas(start, redis, network, monkeypatch):
    monkeypatch.setattr(fleet_store, "RETRY_S", 0.0)
    return [start(network=network, journal=open_journal(redis.url)).service for _ in range(2)]


def test_replicas_that_write_at_once_agree_with_one_process_given_the_journals_order(
    replicas, network, events
):
    def work(which):
        return [replicas[which].handle([event], None) for event in events[which:300:2]]

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, range(2)))
    stored = [batch.unpack() for _, batch in batches(replicas[0].fleet_store.journal)]
    alone = Controller(network, "welfare")
    assert len(stored) == 300
    assert all(alone.handle(sent) == decision for sent, decision in stored)
    for service in replicas:
        asyncio.run(service.catch_up())
    assert all(
        service.view(None).state.registry.fleet == alone.state.registry.fleet
        for service in replicas
    )


def test_a_replica_that_stalls_in_its_turn_is_passed_and_then_refused(replicas, monkeypatch):
    stalled, other = replicas
    handle = stalled.live.handle

    def stall(*batch):
        other.handle([report(0, 1)], None)  # It waits for the lease to run out.
        return handle(*batch)

    monkeypatch.setattr(redis_journal, "TIMEOUT_S", 30.0)
    stalled.live.handle = stall
    with pytest.raises(ApiError) as refusal:
        stalled.handle([report(1, 1)], None)
    del stalled.live.handle
    assert refusal.value.status == 503
    (retried,) = stalled.handle([report(1, 1)], None)
    assert not retried.repeat
    assert retried.forward_headway_s is not None


def test_a_password_is_in_no_message(redis):
    journal = open_journal(redis.url.replace("//", "//nobody:hunter2hunter2@"))
    with pytest.raises(JournalError, match=f"journal {redis.url}") as failure:
        journal.header()
    journal.close()
    assert "hunter2" not in str(failure.value)
