"""Restarts, a failing store, and retention, with the app in process."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from service.fleets import keeper
from service.journal.opening import open_journal
from service.journal.store import rows_after
from tests import networks
from tests.networks import DAY, EIGHT
from tests.reports import STEADY, report
from tests.service.calls import command, metric, post
from tests.service.line import bunched_pair, event
from unbunch import Command, Controller
from unbunch.errors import JournalError
from unbunch.policies import RulePolicy

ORDERS = [
    Command("cancel_trip", trip_id="T7", service_date=DAY),
    Command("remove_vehicle", vehicle_id="bus2"),
]


@pytest.mark.parametrize("simulation_id", [None, "replay"])
@pytest.mark.parametrize("saved_at", [None, 100, 300])
def test_a_restart_restores_fleet_commands_and_answers_without_the_model(
    start, reopen, network, events, saved_at, simulation_id, monkeypatch
):
    unbroken, desk = Controller(network, "welfare"), start(network=network, journal=reopen()).desk
    for order in ORDERS:
        unbroken.command(order)
        desk.command(order, simulation_id, None)
    for first in range(0, 300, 10):
        batch = events[first : first + 10]
        assert desk.handle(batch, simulation_id) == unbroken.handle(batch)
        if first + 10 == saved_at:
            desk.keeper.save()

    with monkeypatch.context() as patch:
        patch.delattr(RulePolicy, "advise")
        desk = start(network=network, journal=reopen()).desk
    assert desk.view(simulation_id).state.commands.standing() == ORDERS
    answers = desk.handle(events[290:], simulation_id)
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
    desk = start(STEADY, network=networks.line_network(), journal=reopen()).desk
    desk.command(Command("remove_vehicle", vehicle_id="b8"), None, None)
    (given,) = desk.handle([report(0, 5)], None)
    desk.keeper.save()
    desk.command(Command("remove_vehicle", vehicle_id="b9"), None, None)

    desk = start(STEADY, network=networks.corridor_network(stops=9), journal=reopen()).desk
    assert desk.live.state.commands.vehicles_out == {"b8", "b9"}
    assert desk.handle([report(0, 5)], None) == [replace(given, repeat=True)]
    assert desk.handle([report(1, 5)], None)[0].forward_headway_s == 260


def test_a_locked_store_acknowledges_nothing_and_recovers_by_itself(start, tmp_path, monkeypatch):
    monkeypatch.setattr(keeper, "RETRY_S", 0.0)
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
        http.desk.keeper.tidy(from_s)
        return [mark.number for mark, _ in rows_after(http.desk.keeper.journal, 0)]

    assert kept(real_time.now) == [1, 2, 3, 4, 5]  # No snapshot holds them yet.
    http.desk.keeper.save()
    assert kept(real_time.now - 1500) == [4, 5]
    assert kept(real_time.now + 1) == [5]
    assert post(start(journal=reopen()), [event(4)])[0]["reason"] == "paused"


def test_a_snapshot_is_saved_once_enough_has_happened(start, network, events, monkeypatch):
    monkeypatch.setattr(keeper, "SNAPSHOT_EVENTS", 200)
    desk, saved = start(network=network).desk, []
    for batch in events[:150], events[150:300]:
        desk.handle(batch, None)
        desk.keeper.tidy(0)
        saved.append(desk.keeper.journal.snapshot() is not None)
    assert saved == [False, True]


def test_a_journal_keeps_to_its_clock_and_format(start, reopen):
    start(journal=reopen())
    with pytest.raises(JournalError, match="written with --clock events"):
        start(clock="wall", journal=reopen())
    reopen().write_heading({"format_version": "2"})
    with pytest.raises(JournalError, match="format version 2"):
        start(journal=reopen())


def test_a_damaged_entry_stops_the_start(start, tmp_path):
    journal = open_journal(str(tmp_path / "j"))
    journal.append((1, int(EIGHT)), b"junk")
    with closing(journal), pytest.raises(JournalError, match="damaged"):
        start(journal=journal)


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
