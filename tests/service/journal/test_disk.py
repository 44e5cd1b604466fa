"""What reaches the disk and when, a disk that is full or read-only, and a Redis that hangs."""

import asyncio
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import asdict

import httpx2
import pytest

from service import snapshots
from service.journal.opening import open_journal
from service.maintenance import Files, maintain_once
from tests.service.calls import command, post
from tests.service.line import event
from tests.service.processes import PATIENCE_S, Service, eventually
from tests.service.test_batching import together
from unbunch import ServiceError


def client(service):
    return httpx2.Client(base_url=service.url, trust_env=False, timeout=PATIENCE_S)


@contextmanager
def traced(program, pid, calls):
    """Writes a process's writes and syncs to a file, each with the name of what it was to."""
    options = "-f", "-y", "-s", "8192", "-e", "write,writev,pwrite64,sendto,fsync,fdatasync"
    words = program("strace"), *options, "-o", calls, "-p", str(pid)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as tracer:
        if "attached" not in (said := tracer.stderr.readline()):
            pytest.skip(said)
        try:
            yield
        finally:
            tracer.terminate()


def test_no_answer_or_message_leaves_before_its_entry_is_synced(program, network_file, tmp_path):
    options = f"--network={network_file}", "--model=none", "--clock=events", "--state=journal"
    names = [f"marked{number:03}" for number in range(60)]

    def send(name):
        if name.endswith("0"):
            command(http, "remove_vehicle", vehicle_id=name)
        else:
            post(http, [event(vehicle_id=name)])

    with (
        Service(tmp_path, *options) as service,
        client(service) as http,
        http.stream("GET", "/v1/advice/stream"),
        traced(program, service.process.pid, tmp_path / "calls"),
        ThreadPoolExecutor(8) as pool,
    ):
        list(pool.map(send, names))

    written, synced, sent = set(), set(), set()
    for call in (tmp_path / "calls").read_text().splitlines():
        named = set(re.findall(r"marked\d{3}", call))
        if re.search(r"sync\(\d+<[^>]*journal-wal>", call):
            synced |= written
        elif "journal-wal>" in call:
            written |= named
        elif "<socket:" in call:
            assert named <= synced
            sent |= named
    assert sent == set(names)


def test_requests_that_wait_together_share_a_sync_whatever_their_fleets(start, reopen, monkeypatch):
    http, appends = start(journal=(journal := reopen())), []
    append = journal.append
    monkeypatch.setattr(journal, "append", lambda *given: appends.append(append(*given)))
    bodies = [{"events": [event(run)], "simulation_id": run % 3} for run in range(9)]
    assert [each.status_code for each in together(http, *bodies)[0]] == [200] * 9
    assert (len(appends), journal.last_number()) == (1, 9)
    assert start(journal=reopen()).service.view("2").buses_tracked() == 3


def test_health_is_answered_while_redis_hangs(redis, network_file, tmp_path):
    options = f"--network={network_file}", "--model=none", "--clock=events", f"--state={redis.url}"
    with Service(tmp_path, *options) as service, client(service) as http:
        redis.process.send_signal(signal.SIGSTOP)
        with ThreadPoolExecutor() as pool:
            waiting = [
                pool.submit(http.post, "/v1/events", json={"events": [event()]}),
                pool.submit(http.post, "/v1/commands", json={"type": "pause"}),
                pool.submit(http.get, "/readyz"),
            ]
            time.sleep(0.2)
            for path in ["/healthz", "/metrics"] * 3:
                assert http.get(path).status_code == 200
            assert not any(each.done() for each in waiting)
        assert [each.result().status_code for each in waiting] == [503] * 3
        redis.process.send_signal(signal.SIGCONT)
        eventually(lambda: http.get("/readyz").status_code == 200)


def test_a_stalled_stream_does_not_delay_a_shutdown(network_file, tmp_path):
    options = f"--network={network_file}", "--model=none", "--clock=events"
    with (
        Service(tmp_path, *options) as service,
        client(service) as http,
        socket.socket() as stalled,
    ):
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stalled.connect(("127.0.0.1", service.port))
        stalled.sendall(b"GET /v1/advice/stream HTTP/1.1\r\nHost: x\r\n\r\n")
        stalled.recv(12)
        for batch in range(3):
            long = {"vehicle_id": "x" * 250, "stop_id": "y" * 250}
            post(http, [event(event_id=f"{batch} {n}", **long) for n in range(2000)])
        time.sleep(0.5)
        service.process.terminate()
        service.process.wait()
    assert "timeout graceful shutdown exceeded" not in service.log.read_text()


@pytest.fixture
def disk(tmp_path):
    """A file system of 8 MB."""
    (folder := tmp_path / "disk").mkdir()
    if sys.platform != "linux" or mount("-t", "tmpfs", "-o", "size=8m", "tmpfs", folder):
        pytest.skip("this user cannot mount a file system")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def mount(*words):
    return subprocess.run(["mount", *words], capture_output=True).returncode


def fill(disk):
    with pytest.raises(OSError, match="No space"), (disk / "other").open("ab", 0) as other:  # noqa: PT012
        while True:
            other.write(bytes(4096))


@pytest.mark.parametrize("restarted", [False, True])
def test_a_full_disk_is_pruned_and_serves_again(
    start, disk, network, events, real_time, restarted, monkeypatch
):
    monkeypatch.setattr("service.fleet_store.RETRY_S", 0.0)

    def send(batch):
        bodies = [asdict(each) | {"event_id": f"{batch} {n}"} for n, each in enumerate(events[:20])]
        return http.post("/v1/events", json={"events": bodies}).status_code

    http = start(network=network, journal=(journal := open_journal(str(disk / "journal"))))
    assert {send(batch) for batch in range(100)} == {200}
    asyncio.run(snapshots.save(http.service.fleet_store))
    asyncio.run(maintain_once(http.service, 1))
    journal.close()
    if restarted:
        fill(disk)
    http = start(network=network, journal=open_journal(str(disk / "journal")))
    asyncio.run(maintain_once(http.service, 1))
    fill(disk)
    assert send("refused") == 503

    real_time.now += 2 * 86_400
    asyncio.run(maintain_once(http.service, 1))
    assert {send(batch) for batch in range(100, 110)} == {200}


@pytest.mark.parametrize("left", ["", "-wal", "-wal -shm"])
def test_a_journal_on_read_only_storage_is_exported_whole(start, disk, tmp_path, unbunch, left):
    """A service that was killed leaves its latest entries in the log beside the file."""
    with closing(open_journal(str(tmp_path / "journal"))) as journal:
        http = start(journal=journal)
        for run in range(5):
            post(http, [event(run)])
        if not left:
            with closing(sqlite3.connect(tmp_path / "journal")) as other:
                other.execute("PRAGMA wal_checkpoint")
        for suffix in "", *left.split():
            shutil.copy(tmp_path / f"journal{suffix}", disk)
    mount("-o", "remount,ro", disk)
    out = tmp_path / "out.csv"
    _, printed = unbunch("journal", "decisions", "--state", disk / "journal", "--out", out)
    assert "Wrote 5 rows" in printed


def test_a_reload_does_not_take_a_mounted_file_that_was_replaced_for_the_new_one(disk):
    outside, inside = disk / "keys.toml", disk / "mounted.toml"
    for path in outside, inside, disk / "new":
        path.touch()
    mount("--bind", outside, inside)
    (files := Files("city", "none", keys=inside)).refuse_stale_mounts()
    (disk / "new").replace(outside)
    with pytest.raises(ServiceError, match="replaced outside the container"):
        files.refuse_stale_mounts()
