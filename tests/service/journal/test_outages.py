"""Stores that lose, damage or refuse what they were given, with the app in process."""

import asyncio
import csv
import socket
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from redis import Redis

from service import fleet_store, recovery, snapshots
from service.journal.entries import CommandEntry, Damaged, pack, read_entry
from service.journal.opening import open_journal
from service.journal.redis import DAMAGED, ENTRIES, SNAPSHOT, check_settings
from service.journal.store import rows_after
from service.maintenance import maintain_once
from tests.service import processes
from tests.service.calls import command, metric, post
from tests.service.line import bunched_pair, event
from unbunch import Command
from unbunch.errors import JournalError


@pytest.fixture(autouse=True)
def no_rest_after_a_failure(monkeypatch):
    monkeypatch.setattr(fleet_store, "RETRY_S", 0.0)


class SqliteFaults:
    def __init__(self, path):
        self.path = path

    def run(self, statement, *values):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as file:
            return file.execute(statement, values).fetchall()

    def delete_entries(self, first, last):
        self.run("DELETE FROM entries WHERE number BETWEEN ? AND ?", first, last)

    def damage_entry(self, number):
        self.run("UPDATE entries SET body = 'junk' WHERE number = ?", number)

    def damage_snapshot(self):
        ((body,),) = self.run("SELECT body FROM snapshot")
        self.run("UPDATE snapshot SET body = ?", flipped(body))

    def empty(self):
        Path(self.path).unlink()

    def kept_aside(self):
        return dict(self.run("SELECT name, body FROM damaged"))


class RedisFaults:
    def __init__(self, client):
        self.client = client

    def delete_entries(self, first, last):
        self.client.xdel(ENTRIES, *(id_ for id_, _ in self.client.xrange(ENTRIES, first, last)))

    def damage_entry(self, number):
        rows = self.client.xrange(ENTRIES)
        self.client.delete(ENTRIES)
        for at, (id_, fields) in enumerate(rows, 1):
            self.client.xadd(ENTRIES, {"body": "junk"} if at == number else fields, id_)

    def damage_snapshot(self):
        self.client.hset(SNAPSHOT, "body", flipped(self.client.hget(SNAPSHOT, "body")))

    def empty(self):
        self.client.flushall()

    def kept_aside(self):
        return {name.decode(): body for name, body in self.client.hgetall(DAMAGED).items()}


def flipped(body):
    middle = len(body) // 2
    return body[:middle] + bytes([body[middle] ^ 1]) + body[middle + 1 :]


@pytest.fixture
def faults(state):
    if not state.startswith("redis"):
        yield SqliteFaults(state)
        return
    with Redis.from_url(state) as client:
        yield RedisFaults(client)


@pytest.fixture
def client(redis):
    with Redis.from_url(redis.url) as client:
        yield client


def said(http):
    found = http.get("/readyz").json()["warnings"]
    return " ".join(each for each in found if "journal" in each)


def standing(http):
    commands = http.get("/v1/commands").json()["standing"]
    return {(each["type"], each["route_id"] or each["vehicle_id"]) for each in commands}


def waits(http):
    """Whether a bus gets no advice, for a reason that the metrics and /readyz give."""
    paused = post(http, [event(9)])[0]["reason"] == "paused"
    assert metric(http, "unbunch_awaiting_dispatcher") == paused
    assert ("until a dispatcher" in said(http)) == paused
    return paused


def exported(unbunch, state, folder):
    code, printed = unbunch("journal", "decisions", "--state", state, "--out", folder / "out.csv")
    assert code == 0, printed
    return list(csv.DictReader((folder / "out.csv").read_text().splitlines())), printed


@given(st.data())
def test_no_change_to_one_byte_of_an_entry_goes_unnoticed(data):
    body = bytearray(pack(CommandEntry(None, Command("pause", "R"), "Desk 1", 1e9)))
    body[data.draw(st.integers(0, len(body) - 1))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(Damaged):
        read_entry(bytes(body))


@pytest.mark.parametrize("fault", ["emptied", "older"])
def test_a_store_that_goes_back_gets_its_commands_again_and_waits_for_a_dispatcher(
    start, reopen, faults, fault, real_time
):
    http = start(journal=reopen())
    post(http, [event(0)])
    command(http, "pause", route_id="R")
    command(http, "remove_vehicle", vehicle_id="broken")
    faults.empty() if fault == "emptied" else faults.delete_entries(2, 3)
    asyncio.run(maintain_once(http.service, 30))

    for service in http, (http := start(journal=reopen())):
        assert service.service.fleet_store.losses.last_s == real_time.now
    assert standing(http) == {("pause", None), ("pause", "R"), ("remove_vehicle", "broken")}
    assert waits(http)
    assert "no longer has entry 3" in said(http)
    command(http, "resume")
    http = start(journal=reopen())
    assert post(http, [event(1)])[0]["status"] == "advised"
    assert said(http).startswith("the journal was damaged")
    real_time.now += 86_400
    assert said(http) == ""


def test_a_pause_outlasts_a_loss_though_a_replica_that_never_saw_it_writes_first(
    start, redis, client, real_time
):
    knowing = start(journal=open_journal(redis.url))
    command(knowing, "pause", route_id="R")
    client.flushall()
    real_time.now += 1
    fresh = start(journal=open_journal(redis.url))
    post(fresh, [event(0)])
    for http in knowing, fresh:
        asyncio.run(maintain_once(http.service, 30))
        assert ("pause", "R") in standing(http)
        assert waits(http)


def test_a_replica_whose_last_entry_was_pruned_has_lost_nothing(start, redis, real_time):
    writer, idle = (start(journal=open_journal(redis.url)) for _ in range(2))
    post(idle, [event(0)])
    real_time.now += 1000
    post(writer, [event(1)])
    asyncio.run(snapshots.save(writer.service.fleet_store))
    asyncio.run(snapshots.compact(writer.service.fleet_store, real_time.now))
    assert not waits(idle)
    assert said(idle) == ""


@pytest.mark.parametrize("folded_whole_bytes", [0, 10**6])
def test_a_damaged_snapshot_is_rebuilt_from_the_entries_and_kept_aside(
    start, reopen, faults, folded_whole_bytes, monkeypatch
):
    monkeypatch.setattr(recovery, "FOLDED_WHOLE_BYTES", folded_whole_bytes)
    http, (leader, follower) = start(journal=reopen()), bunched_pair()
    command(http, "remove_vehicle", vehicle_id="broken")
    post(http, [leader])
    asyncio.run(snapshots.save(http.service.fleet_store))
    faults.damage_snapshot()
    damaged = reopen().snapshot()

    http = start(journal=reopen())
    assert post(http, [follower]) == post(start(), [leader, follower])[1:]
    assert standing(http) == {("remove_vehicle", "broken")}
    assert said(http) == "the journal was damaged: its snapshot could not be read"
    assert metric(http, "unbunch_journal_damage_timestamp_seconds") > 0
    assert list(faults.kept_aside().values()) == [damaged]


def test_a_damaged_snapshot_whose_entries_were_pruned_waits_for_a_dispatcher(
    start, reopen, faults, real_time
):
    http = start(journal=reopen())
    command(http, "pause", route_id="R")
    post(http, [event(0)])
    asyncio.run(snapshots.save(http.service.fleet_store))
    asyncio.run(snapshots.compact(http.service.fleet_store, real_time.now + 1))
    faults.damage_snapshot()
    http = start(journal=reopen())
    assert waits(http)
    assert "entry 1 is missing" in said(http)
    assert "bus0" in http.service.live.state.registry.buses


@pytest.mark.parametrize("fault", ["damaged", "missing"])
@pytest.mark.parametrize(("number", "in_doubt"), [(2, True), (3, False)])
def test_a_lost_entry_costs_only_itself_unless_it_may_be_a_command(
    start, reopen, faults, state, fault, number, in_doubt, unbunch, tmp_path
):
    http = start(journal=reopen())
    post(http, [event(0)])
    command(http, "start_shadow", route_id="R")
    for run in 1, 2:
        post(http, [event(run)])
    faults.damage_entry(number) if fault == "damaged" else faults.delete_entries(number, number)
    left = ["bus0", "bus1", "bus2"] if in_doubt else ["bus0", "bus2"]

    rows, printed = exported(unbunch, state, tmp_path)
    assert sorted(row["vehicle_id"] for row in rows) == left
    assert f"entry {number} is {fault}" in printed
    http = start(journal=reopen())
    assert list(http.service.live.state.registry.buses) == left
    assert waits(http) == in_doubt
    assert f"entry {number} is {fault}" in said(http)
    assert faults.kept_aside() == ({f"entry {number}": b"junk"} if fault == "damaged" else {})
    command(http, "resume")
    assert ("pause", None) not in standing(start(journal=reopen()))


@pytest.mark.parametrize("command_after_snapshot", [False, True])
def test_evicted_entries_leave_the_snapshot_to_start_from(
    start, reopen, faults, command_after_snapshot
):
    http = start(journal=reopen())
    (answer,) = post(http, [event(0)])
    asyncio.run(snapshots.save(http.service.fleet_store))
    if command_after_snapshot:
        command(http, "pause", route_id="R")
    faults.delete_entries(1, 2)
    http = start(journal=reopen())
    assert post(http, [event(0)]) == [answer]
    assert waits(http) == command_after_snapshot
    assert "cut short" in said(http)


@pytest.mark.parametrize("fault", ["a page", "cut short", "first page", "emptied", "deleted"])
def test_a_damaged_file_is_kept_aside_and_its_whole_entries_are_served(
    start, tmp_path, fault, unbunch
):
    path = tmp_path / "journal.sqlite"
    with closing(open_journal(str(path))) as journal:
        http = start(journal=journal)
        for number in range(200):
            post(http, [event(number % 5, event_id=str(number))])
    content = path.read_bytes()
    damaged = {
        "a page": content[:-20480] + bytes(4096) + content[-16384:],
        "cut short": content[:-4096],
        "first page": bytes(4096) + content[4096:],
    }.get(fault, b"")
    path.unlink() if fault == "deleted" else path.write_bytes(damaged)
    whole = 0
    if fault in ("a page", "cut short"):
        whole = len(exported(unbunch, path, tmp_path)[0])
        assert 175 < whole < 200

    http = start(journal=open_journal(str(path)))
    assert len(http.service.live.state.answers) == whole
    assert waits(http)
    aside = [each.stat().st_size for each in tmp_path.glob("*.damaged-*[0-9]")]
    assert aside == ([len(damaged)] if damaged else [])


@pytest.mark.parametrize("restarted", [False, True])
def test_a_full_redis_is_pruned_and_serves_again(start, redis, client, real_time, restarted):
    http = start(journal=open_journal(redis.url))
    command(http, "remove_vehicle", vehicle_id="broken")
    for batch in range(30):
        post(http, [event(0, trip_id="x" * 250, stop_id=f"{batch}-{n}") for n in range(200)])
    client.config_set("maxmemory", client.info()["used_memory"] - 700_000)
    if restarted:
        http = start(journal=open_journal(redis.url))
    for _ in range(2):
        asyncio.run(maintain_once(http.service, 1))  # Nothing is a day old yet.
        assert http.post("/v1/events", json={"events": [event(0)]}).status_code == 503
    assert len(list(rows_after(http.service.fleet_store.journal, 0))) == 31

    real_time.now += 2 * 86_400
    asyncio.run(maintain_once(http.service, 1))
    assert not waits(http)
    assert standing(start(journal=open_journal(redis.url))) == {("remove_vehicle", "broken")}


class Forwarder:
    """An address that leads new connections to `port`, as a managed Redis's name does."""

    def __init__(self, port):
        self.port, self.listener = port, socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self.listener.accept()[0], socket.create_connection(("127.0.0.1", self.port))
                for pair in ends, ends[::-1]:
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, sink):
        with source, suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


def test_after_a_failover_the_service_finds_the_new_primary(start, redis, client, tmp_path):
    (tmp_path / "standby").mkdir()
    with (
        processes.Redis(tmp_path / "standby", redis.program) as standby,
        Redis.from_url(standby.url) as promoted,
        closing(Forwarder(redis.port)) as address,
    ):
        client.config_set("repl-diskless-sync-delay", 0)
        promoted.replicaof("127.0.0.1", redis.port)
        http, (leader, follower) = start(journal=open_journal(address.url)), bunched_pair()
        post(http, [leader])
        processes.eventually(lambda: promoted.info().get("db0") and promoted.xlen(ENTRIES))
        promoted.replicaof("no", "one")
        client.replicaof("127.0.0.1", standby.port)
        address.port = standby.port

        assert http.post("/v1/events", json={"events": [follower]}).status_code == 503
        assert post(http, [follower]) == post(start(), [leader, follower])[1:]
        assert (promoted.xlen(ENTRIES), said(http)) == (2, "")


def test_settings_that_can_lose_the_journal_are_warnings(start, redis, client):
    assert "Redis" not in start(journal=open_journal(redis.url)).get("/readyz").text
    client.config_set("appendfsync", "everysec")
    assert "power cut" in start(journal=open_journal(redis.url)).get("/readyz").text
    client.config_set("maxmemory-policy", "allkeys-lru")
    client.config_set("appendonly", "no")
    warnings = start(journal=open_journal(redis.url)).get("/readyz").text
    assert "maxmemory-policy allkeys-lru" in warnings
    assert "appendonly off" in warnings


def test_a_cluster_or_an_old_redis_is_refused_by_name(start, program, tmp_path):
    with (
        processes.Redis(tmp_path, program("redis-server"), cluster=True) as node,
        closing(open_journal(node.url)) as journal,
        pytest.raises(JournalError, match="runs in cluster mode"),
    ):
        start(journal=journal)
    with pytest.raises(JournalError, match=r"is Redis 6\.0\.16, and the journal needs 6\.2"):
        check_settings({"redis_version": "6.0.16"}, "it")
    assert check_settings({"redis_version": "10.0.0", "appendfsync": "always"}, "it") == []
