"""Restarts, a failing store, and retention, with the app in process."""

import asyncio
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from service import fleet_store, snapshots
from service.journal.opening import open_journal
from service.journal.store import rows_after
from tests import networks
from tests.networks import DAY
from tests.reports import STEADY, report
from tests.service.calls import command, metric, post
from tests.service.line import bunched_pair, event
from unbunch import Command, Controller
from unbunch.errors import JournalError
from unbunch.policies import RulePolicy

COMMANDS = [
    Command("cancel_trip", trip_id="T7", service_date=DAY),
    Command("remove_vehicle", vehicle_id="bus2"),
]


@pytest.mark.parametrize("simulation_id", [None, "replay"])
@pytest.mark.parametrize("saved_at", [None, 100, 300])
def test_a_restart_restores_fleet_commands_and_answers_without_the_model(
    start, reopen, network, events, saved_at, simulation_id, monkeypatch
):
    unbroken, service = (
        Controller(network, "welfare"),
        start(network=network, journal=reopen()).service,
    )
    for given in COMMANDS:
        unbroken.command(given)
        service.command(given, simulation_id, None)
    for first in range(0, 300, 10):
        batch = events[first : first + 10]
        assert service.handle(batch, simulation_id) == unbroken.handle(batch)
        if first + 10 == saved_at:
            asyncio.run(snapshots.save(service.fleet_store))

    with monkeypatch.context() as patch:
        patch.delattr(RulePolicy, "answer")
        service = start(network=network, journal=reopen()).service
    assert service.view(simulation_id).state.commands.standing() == COMMANDS
    answers = service.handle(events[290:], simulation_id)
    assert answers == unbroken.handle(events[290:])
    assert [answer.repeat for answer in answers[9:11]] == [True, False]


def test_a_restart_on_the_wall_clock_judges_old_events_by_when_they_came(start, reopen, real_time):
    real_time.now += 330
    first, second = bunched_pair()
    http = start(STEADY, "wall", journal=reopen())
    (answer,) = post(http, [first])
    real_time.now += 100
    http = start(STEADY, "wall", journal=reopen())
    assert post(http, [first]) == [answer]
    assert post(http, [second])[0]["forward_headway_s"] == 0  # The leader is still being held.


def test_a_restart_with_another_timetable_keeps_buses_commands_and_answers(start, reopen):
    service = start(STEADY, network=networks.line_network(), journal=reopen()).service
    service.command(Command("remove_vehicle", vehicle_id="b8"), None, None)
    (given,) = service.handle([report(0, 5)], None)
    asyncio.run(snapshots.save(service.fleet_store))
    service.command(Command("remove_vehicle", vehicle_id="b9"), None, None)

    service = start(STEADY, network=networks.corridor_network(stops=9), journal=reopen()).service
    assert service.live.commands.vehicles_out.keys() == {"b8", "b9"}
    assert service.handle([report(0, 5)], None) == [replace(given, repeat=True)]
    assert service.handle([report(1, 5)], None)[0].forward_headway_s == 260


def test_a_locked_store_acknowledges_nothing_and_recovers_by_itself(start, tmp_path, monkeypatch):
    monkeypatch.setattr(fleet_store, "RETRY_S", 0.0)
    http, unbroken = start(journal=open_journal(str(tmp_path / "j"))), start()
    late, behind = bunched_pair()
    post(http, [event(0, 0)])
    with closing(sqlite3.connect(tmp_path / "j")) as intruder:
        intruder.execute("BEGIN EXCLUSIVE")
        for path, body in ("events", {"events": [late]}), ("commands", {"type": "pause"}):
            refused = http.post(f"/v1/{path}", json=body)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert [http.get(path).status_code for path in ("/readyz", "/healthz")] == [503, 200]
        assert metric(http, "unbunch_journal_up") == 0
    assert post(http, [behind]) == post(unbroken, [event(0, 0), behind])[1:]
    assert metric(http, "unbunch_journal_up") == 1
    assert metric(http, "unbunch_decisions_total") == 2


def test_old_entries_are_pruned_but_not_the_orders_that_they_gave(start, reopen, real_time):
    http = start(journal=reopen())
    command(http, "pause")
    for run in range(4):
        real_time.now += 1000
        post(http, [event(run)])

    def kept(from_s):
        asyncio.run(snapshots.compact(http.service.fleet_store, from_s))
        return [mark.number for mark, _ in rows_after(http.service.fleet_store.journal, 0)]

    assert kept(real_time.now) == [1, 2, 3, 4, 5]  # No snapshot holds them yet.
    asyncio.run(snapshots.save(http.service.fleet_store))
    assert kept(real_time.now - 1500) == [4, 5]
    assert kept(real_time.now + 1) == [5]
    assert post(start(journal=reopen()), [event(4)])[0]["reason"] == "paused"


def test_a_snapshot_is_saved_once_enough_has_happened(start, network, events, monkeypatch):
    monkeypatch.setattr(snapshots, "SNAPSHOT_EVENTS", 200)
    service, saved = start(network=network).service, []
    for batch in events[:150], events[150:300]:
        service.handle(batch, None)
        asyncio.run(snapshots.compact(service.fleet_store, 0))
        saved.append(service.fleet_store.journal.snapshot() is not None)
    assert saved == [False, True]


def test_a_journal_keeps_to_its_clock_and_format(start, reopen):
    start(journal=reopen())
    with pytest.raises(JournalError, match="written with --clock events"):
        start(clock="wall", journal=reopen())
    reopen().write_header({"format_version": "2"})
    with pytest.raises(JournalError, match="format version 2"):
        start(journal=reopen())


def test_a_file_that_is_no_journal_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("Not a database. " * 20)
    with closing(sqlite3.connect(tmp_path / "fares")) as other:
        other.execute("CREATE TABLE fares (cents)")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for name, cause in ("notes", "not a database"), ("fares", "not an Unbunch journal"):
        with pytest.raises(JournalError, match=cause):
            open_journal(str(tmp_path / name))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_two_services_cannot_share_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr("service.journal.sqlite.LOCK_WAIT_S", 0.0)
    path = str(tmp_path / "j")
    with closing(open_journal(path)), pytest.raises(JournalError, match="another service"):
        open_journal(path)
