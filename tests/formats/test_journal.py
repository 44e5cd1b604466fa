"""A stored journal gives a later version its commands, its answers, its buses and its exports.

The samples were served by `schedule:gain=1,slack_s=30`, which holds a bus for 30 s less its
lateness. Entry 1 paused route L and has been pruned. The snapshot follows entry 8 of 12.
"""

import csv
import shutil
import sqlite3
from contextlib import closing

import httpx2
import msgspec
import pytest

from tests.formats.samples import NETWORK, V1, fill_redis
from tests.service.calls import post
from tests.service.processes import Redis
from unbunch.cli import main
from unbunch.launch import running_service

MODEL = "schedule:gain=1,slack_s=30"


def as_stored(snapshot):
    return snapshot


def of_another_version(snapshot):
    """Its fingerprint is not this program's, and this program cannot read its fleets."""
    fields = msgspec.msgpack.decode(snapshot)
    fleets = [fleet | {"state": b"another layout"} for fleet in fields["fleets"]]
    return msgspec.msgpack.encode(fields | {"fingerprint": "0" * 64, "fleets": fleets})


@pytest.fixture
def store(tmp_path, program):
    """Puts a sample in SQLite or Redis, and gives its `--state`."""
    servers = []

    def store(kind, change=as_stored):
        if kind == "sqlite":
            return fill_sqlite(tmp_path / "journal.sqlite", change)
        servers.append(Redis(tmp_path, program("redis-server")))
        servers[-1].start()
        return fill_redis(servers[-1].url, V1 / "redis.json", change)

    yield store
    for server in servers:
        server.kill()


def fill_sqlite(path, change):
    shutil.copyfile(V1 / "journal.sqlite", path)
    with closing(sqlite3.connect(path, isolation_level=None)) as file:
        ((snapshot,),) = file.execute("SELECT body FROM snapshot")
        file.execute("UPDATE snapshot SET body = ?", [change(snapshot)])
    return str(path)


def local(time):
    return f"2026-06-02T{time}-05:00"


def ready(trip, time, **more):
    run = {"vehicle_id": f"bus{trip}", "trip_id": f"T{trip}"}
    return {"type": "ready", "time": local(time), "stop_id": "B", **run, **more}


@pytest.mark.parametrize(
    ("kind", "change"),
    [("sqlite", as_stored), ("sqlite", of_another_version), ("redis", of_another_version)],
)
def test_a_service_carries_on_from_it(store, kind, change):
    options = f"--state={store(kind, change)}", "--retain-days=36500"
    with (
        running_service(NETWORK, "none", options=options) as url,
        httpx2.Client(base_url=url) as http,
    ):
        standing = http.get("/v1/commands").json()["standing"]
        advice = http.get("/v1/advice?vehicle_id=bus1").text
        retries = post(http, [ready(0, "08:01:10", event_id="first"), ready(1, "08:06:05")])
        new, cancelled = post(http, [ready(2, "08:11:00"), ready(3, "08:16:00")])

    assert sorted(tuple(filter(None, command.values())) for command in standing) == [
        ("cancel_trip", "T3", "2026-06-02"),
        ("pause", "L"),
        ("remove_vehicle", "broken"),
        ("start_shadow", "L"),
    ]
    # The model that is now served holds no bus, so these can only be the stored answers.
    assert [(told["model"], told["hold_s"], told["depart_at"]) for told in retries] == [
        (MODEL, 20, local("08:01:30")),
        (MODEL, 25, local("08:06:30")),
    ]
    assert local("08:06:30") in advice
    assert (new["model"], new["forward_headway_s"]) == ("none", 270)
    assert cancelled["reason"] == "trip_cancelled"


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_it_can_be_exported(store, kind, tmp_path):
    state = store(kind)

    def export(table, columns, *options):
        out = tmp_path / f"{table}.csv"
        with pytest.raises(SystemExit, match="0"):
            main(["journal", table, f"--state={state}", f"--out={out}", *options])
        rows = csv.DictReader(out.read_text().splitlines())
        return sorted(tuple(row[column] for column in columns.split()) for row in rows)

    columns = "trip_id_scheduled stop_id actual_arrival_time actual_departure_time departure_load"
    assert export("visits", columns) == [
        ("T0", "B", local("08:00:55"), local("08:01:32"), "9"),
        ("T1", "B", local("08:06:05"), "", "12"),
    ]
    columns = "event_time vehicle_id stop_id reason depart_at"
    assert export("decisions", columns) == [
        (local("08:00:55"), "bus0", "B", "policy", local("08:01:30")),
        (local("08:01:10"), "bus0", "B", "policy", local("08:01:30")),
        (local("08:01:32"), "bus0", "C", "policy", local("08:02:32")),
        (local("08:01:40"), "bus9", "B", "unknown_trip", ""),
        (local("08:06:05"), "bus1", "B", "policy", local("08:06:30")),
    ]
    assert export("decisions", "stop_id advised_hold_s", "--simulation=drill") == [("C", "5.0")]
    assert export("commands", "type by simulation_id route_id trip_id vehicle_id") == [
        ("cancel_trip", "Desk 1", "", "", "T3", ""),
        ("pause", "Desk 1", "drill", "", "", ""),
        ("reload", "Desk 1", "", "", "", ""),
        ("remove_vehicle", "Desk 1", "", "", "", "broken"),
        ("remove_vehicle", "Desk 1", "", "", "", "spare"),
        ("return_vehicle", "Desk 1", "", "", "", "spare"),
        ("start_shadow", "Desk 1", "", "L", "", ""),
    ]
