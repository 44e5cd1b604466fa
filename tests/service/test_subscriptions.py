"""The stream's ids, and what a reader gets who comes back or falls behind."""

import asyncio

import pytest

from service import snapshots, subscriptions
from service.journal.opening import open_journal
from service.messages import Position
from tests.service.calls import command, post, server_events
from tests.service.line import bunched_pair, event
from tests.service.processes import Redis


@pytest.fixture(autouse=True)
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr(subscriptions, "HEARTBEAT_S", 0.01)


def text_of(http, after=None, meanwhile=lambda: None, vehicle_id=None):
    """What a stream gives until it has nothing more."""

    async def listen():
        stream = http.service.subscriptions.stream(
            None, None, vehicle_id, after and Position.parse(after)
        )
        text = await anext(stream)
        meanwhile()
        while not (more := await anext(stream)).startswith(b": alive"):
            text += more
        return (text + more).decode()

    return asyncio.run(listen())


def heard(*given, **named):
    return server_events(text_of(*given, **named))


def a_morning(http):
    post(http, [*bunched_pair(), event(2, 0, -235, type="departure")])
    post(http, [event(7)], simulation_id="other")
    command(http, "pause")
    post(http, [event(3), event(4)])


def test_a_reader_who_comes_back_after_any_message_gets_exactly_the_rest(start, tmp_path):
    http = start(journal=(journal := open_journal(str(tmp_path / "journal"))))
    live = heard(http, meanwhile=lambda: a_morning(http))
    buses = [data["vehicle_id"] for _, _, data in live]
    assert buses[:4] + buses[-2:] == ["bus0", "bus1", "bus2", "bus1", "bus3", "bus4"]
    assert [kind for _, kind, _ in live].count("command") == 1
    journal.close()

    http = start(journal=open_journal(str(tmp_path / "journal")))
    for place, (last_id, _, _) in enumerate(live, 1):
        assert heard(http, last_id) == live[place:]


def test_a_reader_who_falls_behind_loses_nothing(http, start, monkeypatch):
    keeping_up = heard(other := start(), meanwhile=lambda: a_morning(other))
    monkeypatch.setattr(subscriptions, "MAX_BACKLOG", 2)
    monkeypatch.setattr(subscriptions, "SENT_AT_ONCE", 2)
    assert heard(http, meanwhile=lambda: a_morning(http)) == keeping_up


def test_an_id_from_one_replica_is_good_at_another(start, program, tmp_path):
    with Redis(tmp_path, program("redis-server")) as redis:
        one, other = (start(journal=open_journal(redis.url)) for _ in range(2))
        live = heard(one, meanwhile=lambda: a_morning(one))
        asyncio.run(other.service.catch_up())
        assert heard(other, live[1][0]) == live[2:]


def test_a_heartbeat_moves_a_reader_past_what_was_for_others(http):
    text = text_of(http, meanwhile=lambda: post(http, [event(0)]), vehicle_id="bus1")
    post(http, [event(1)])
    assert server_events(text) == []
    assert [data["vehicle_id"] for _, _, data in heard(http, text.split()[-1])] == ["bus1"]


@pytest.mark.parametrize("fault", ["pruned", "replaced"])
def test_a_reader_is_told_when_the_journal_lacks_what_it_missed(http, start, real_time, fault):
    ((last_id, _, _),) = heard(http, meanwhile=lambda: post(http, [event(0)]))
    if fault == "replaced":
        http = start()
    for run in 1, 2:
        real_time.now += 10
        post(http, [event(run)])
    asyncio.run(snapshots.save(http.service.fleet_store))
    if fault == "pruned":
        asyncio.run(snapshots.compact(http.service.fleet_store, real_time.now - 15))
    told = [(kind, data.get("vehicle_id")) for _, kind, data in heard(http, last_id)]
    assert told == [("gap", None), ("decision", "bus1"), ("decision", "bus2")]


@pytest.mark.parametrize("last_id", ["7", "a-b", "1-2-3-4", "9" * 30 + "-1"])
def test_an_id_that_the_stream_never_gives_is_refused(http, last_id):
    assert http.get("/v1/advice/stream", headers={"Last-Event-ID": last_id}).status_code == 422
