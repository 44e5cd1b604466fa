"""What keeps a large fleet's answers prompt changes none of them. The fleet here is small."""

import asyncio
import gc
import weakref
from datetime import timedelta

import numpy as np
import pytest

from service import forking, snapshots
from service.fleets import Fleets
from service.journal.entries import BatchEntry, EntryId, read_snapshot
from service.maintenance import build_days_ahead
from tests.networks import DAY
from unbunch import Controller
from unbunch.control import day_plan, runs, schedule


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(snapshots, "SAVED_AT_ONCE", 0)
    monkeypatch.setattr(snapshots, "SNAPSHOT_EVENTS", 50)
    monkeypatch.setattr(forking, "PART_BYTES", 4096)


def saved_number(service):
    return read_snapshot(service.fleet_store.journal.snapshot()).entry_id.number


def test_a_snapshot_saved_while_events_come_is_of_the_moment_that_it_began(
    start, reopen, network, events, large
):
    service = start(network=network, journal=reopen()).service

    async def save_during(sent):
        saving = asyncio.create_task(snapshots.save_if_large(service.fleet_store))
        for event in sent:
            await asyncio.sleep(0)
            service.handle([event], None)
        await saving

    service.handle(events[:100], None)
    asyncio.run(save_during(events[100:160]))
    assert (saved_number(service), service.fleet_store.fleets.unsaved) == (1, 60)
    asyncio.run(save_during(events[160:200]))
    assert saved_number(service) == 61

    unbroken, service = (
        Controller(network, "welfare"),
        start(network=network, journal=reopen()).service,
    )
    unbroken.handle(events[:200])
    assert service.fleet_store.losses.last == ""
    assert service.handle(events[190:], None) == unbroken.handle(events[190:])


def test_a_snapshot_that_is_left_unfinished_leaves_the_one_before(start, reopen, network, events):
    service = start(network=network, journal=reopen()).service
    service.handle(events[:50], None)
    asyncio.run(snapshots.save(service.fleet_store))
    service.handle(events[50:60], None)
    service.fleet_store.journal.save_part(service.fleet_store.fleets.entry_id, 1, b"a part")
    assert saved_number(service) == 1
    asyncio.run(snapshots.save(service.fleet_store))
    assert saved_number(service) == 2


def test_a_snapshot_is_still_saved_if_the_copy_fails(start, network, events, large, monkeypatch):
    service, snapshot, pid = start(network=network).service, Fleets.snapshot, forking.os.getpid()
    monkeypatch.setattr(
        Fleets, "snapshot", lambda self: snapshot(self if forking.os.getpid() == pid else None)
    )
    service.handle(events[:100], None)
    asyncio.run(snapshots.save_if_large(service.fleet_store))
    assert saved_number(service) == 1


def test_a_large_batch_is_folded_in_steps_to_the_same_fleet(network, events):
    live, batch = Controller(network, "welfare"), events[:160]
    entry, fleets = BatchEntry.of(None, None, batch, live.handle(batch)), Fleets(live, "")
    assert len(list(fleets.fold_in_steps(EntryId(1), entry))) == 160
    assert (fleets.entry_id, fleets.unsaved) == (EntryId(1), len(batch))
    assert fleets.live.handle(events) == live.handle(events)


def test_tomorrows_timetable_is_built_before_an_event_needs_it(start, network, events, monkeypatch):
    service, asked = start(network=network).service, []
    service.handle(events[:10], None)
    monkeypatch.setattr(schedule.Schedule, "service_day", lambda _, day: asked.append(day))

    async def run_until_asked():
        job = asyncio.create_task(build_days_ahead(service))
        while len(asked) < 3 and not job.done():
            await asyncio.sleep(0.01)
        job.cancel()

    asyncio.run(run_until_asked())
    assert sorted(asked) == [DAY + timedelta(days) for days in (-1, 0, 1)]


def test_a_replaced_timetable_is_freed_without_the_garbage_collector(network, events):
    """The service freezes timetables, so one that a cycle held would never be freed."""
    gc.disable()
    try:
        fleet = Controller(network, "welfare")
        fleet.handle(events[:100])
        held = fleet.schedule, fleet.state.registry, fleet.schedule.service_day(DAY).plan
        references = list(map(weakref.ref, held))
        del fleet, held
        assert [reference() for reference in references] == [None, None, None]
    finally:
        gc.enable()


def test_old_runs_that_are_removed_a_few_at_a_time_all_go(network, events, monkeypatch):
    monkeypatch.setattr(runs, "EXPIRED_AT_ONCE", 3)
    fleet = Controller(network, "welfare")
    fleet.handle(events)
    registry, counts = fleet.state.registry, []
    before = len(registry.tracked_runs)
    while not registry.expire(fleet.now() + 86_400):
        counts.append(len(registry.tracked_runs))
    assert counts == list(range(before - 3, 0, -3))
    assert counts
    assert (registry.tracked_runs, registry.buses) == ({}, {})


def test_a_coded_column_gives_back_more_distinct_values_than_two_bytes_can_name():
    values = np.arange(70_000) / 7
    column = day_plan._CodedColumn(70_001, 600.0)
    for visits in np.array_split(np.arange(70_000), 10):
        column[visits] = values[visits]
    assert column[:].tolist() == [*values.tolist(), 600.0]
