"""A journal keeps the timetables that it ran under, and a new one waits for its date."""

import asyncio
import csv
from dataclasses import replace
from datetime import timedelta
from threading import get_ident

import pytest

from service import snapshots
from service.http.middleware import Access
from service.journal.timetables import continued, journal_network, served_in
from service.maintenance import Files, Reloader, maintain_once, record_timetable
from tests.networks import DAILY, DAY, corridor_network, line_network
from tests.reports import report
from unbunch import Command
from unbunch.network.calendar import calendars_on
from unbunch.network.store import save_network

OLD = line_network(trips=4)


def renumbered(from_day=None):
    calendar = DAILY if from_day is None else replace(DAILY, start=DAY + timedelta(from_day))
    trips = tuple(replace(trip, id=f"N{trip.id}") for trip in OLD.trips)
    return replace(OLD, trips=trips, calendars=(calendar,))


@pytest.fixture
def service(start, reopen):
    service = start(network=OLD, journal=reopen()).service
    asyncio.run(record_timetable(service))
    return service


@pytest.fixture
def reload(service, tmp_path, monkeypatch):
    monkeypatch.setattr("service.memory.RELEASE_WAITS", 0)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def reload(network):
        save_network(network, path := tmp_path / "network.json")
        asyncio.run(Reloader(service, Files(str(path), "welfare"), Access()).reload(None))

    return reload


def drive(service, day, prefix="", trips=range(3)):
    """Gives the statuses."""
    events = [
        replace(each, time=each.time + 86_400 * day, trip_id=prefix + each.trip_id)
        for trip in trips
        for each in (report(trip, stop) for stop in range(3))
    ]
    return {decision.status for decision in service.handle(events, None)}


def first_trips(network, days):
    """The id of each day's first trip."""
    running = (calendars_on(network, DAY + timedelta(day)) for day in range(days))
    return [min(trip.id for trip in network.trips if trip.calendar in on) for on in running]


@pytest.mark.parametrize(("before", "changeover"), [(1, "NT0"), (3, "T0")])
def test_each_date_has_the_timetable_that_most_of_its_events_came_under(
    service, reload, before, changeover
):
    drive(service, 0)
    drive(service, 1, trips=range(before))
    reload(renumbered())
    drive(service, 1, "N", trips=range(before, 4))
    drive(service, 2, "N")
    for given in None, OLD, renumbered():
        network = journal_network(service.fleet_store.journal, given, None)
        assert first_trips(network, 4) == ["T0", changeover, "NT0", "NT0"]


def test_a_journal_with_no_timetables_takes_the_one_that_is_given(start):
    drive(service := start(network=OLD).service, 0)
    assert journal_network(service.fleet_store.journal, OLD, None) is OLD


def test_next_weeks_timetable_waits_for_its_date_through_a_reload_or_a_restart(service, reload):
    drive(service, 0)
    whole = continued(service.fleet_store.journal, renumbered(from_day=2), None)
    assert first_trips(whole, 3) == ["T0", "T0", "NT0"]
    reload(renumbered(from_day=2))
    assert drive(service, 1) == drive(service, 2, "N") == {"advised"}


def test_a_timetable_goes_once_its_entries_have_been_pruned(service, reload, real_time):
    journal = service.fleet_store.journal
    drive(service, 0)
    (old,) = served_in(journal.header())
    reload(renumbered())
    real_time.now += 2 * 86_400
    drive(service, 2, "N")
    asyncio.run(snapshots.save(service.fleet_store))
    asyncio.run(maintain_once(service, 1))
    assert journal.timetable(old.fingerprint)
    reload(replace(renumbered(), name="third"))
    assert (len(served_in(journal.header())), journal.timetable(old.fingerprint)) == (2, b"")


@pytest.mark.parametrize("given", [OLD, renumbered(from_day=1)], ids=["old", "new"])
def test_commands_read_each_day_under_its_own_timetable(
    service, reload, state, unbunch, tmp_path, given
):
    drive(service, 0)
    reload(renumbered())
    drive(service, 1, "N")
    save_network(given, path := tmp_path / "given.json")
    for command in "visits", "diagnose":
        code, printed = unbunch(command, path, state, "--out", tmp_path / command)
        assert (code, "used 18 on 2 service dates" in printed) == (0, True), printed


def test_the_network_that_is_given_chooses_the_routes(start, reopen):
    service = start(network=corridor_network(trips=4), journal=reopen()).service
    asyncio.run(record_timetable(service))
    drive(service, 0)
    assert journal_network(service.fleet_store.journal, OLD, None) is OLD
    network = journal_network(service.fleet_store.journal, renumbered(), None)
    assert (network.routes, network.trips) == (OLD.routes, OLD.trips)


def test_a_package_spans_timetables_and_says_what_was_cancelled(
    service, reload, state, unbunch, tmp_path
):
    drive(service, 0, trips=[0])
    for type_, trip_id in ("cancel_trip", "T1"), ("cancel_trip", "T2"), ("reinstate_trip", "T2"):
        service.command(Command(type_, trip_id=trip_id, service_date=DAY), None, None)
    reload(renumbered())
    drive(service, 1, "N", trips=[0])
    for _ in range(2):
        code, printed = unbunch("journal", "visits", "--state", state, "--out", tmp_path / "tides")
        assert code == 0, printed
    rows = csv.DictReader((tmp_path / "tides/trips_performed.csv").read_text().splitlines())
    assert {row["trip_id_scheduled"]: row["schedule_relationship"] for row in rows} == {
        "T0": "Scheduled",
        "NT0": "Scheduled",
        "T1": "Canceled",
    }


@pytest.mark.parametrize("state", ["redis"], indirect=True)
def test_a_reload_leaves_the_event_loop_free_while_it_reads_redis(service, reload, monkeypatch):
    drive(service, 0)
    journal, threads = service.fleet_store.journal, set()
    call = journal._call
    monkeypatch.setattr(journal, "_call", lambda *given: threads.add(get_ident()) or call(*given))
    reload(renumbered())
    assert threads
    assert get_ident() not in threads


def test_a_new_service_with_only_next_weeks_timetable_says_so(start):
    service = start(network=renumbered(from_day=7), clock="wall").service
    assert any("begins only on 2026-06-09" in each for each in service.warnings())
