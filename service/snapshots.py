"""Saves the fleets in their journal from time to time, and prunes the entries before that.

Each function raises JournalError while the journal is failing.
"""

import logging
import time
from contextlib import aclosing, suppress

from service.fleet_store import FleetStore
from service.fleets import Fleets
from service.forking import CAN_FORK, made_in_a_copy
from service.journal.entries import pack, pack_in_pieces
from service.journal.store import Full

SNAPSHOT_EVENTS = 20_000
RECORDS_PER_EVENT = 30
"""Larger fleets are saved less often, so that snapshots cost each event the same."""
SNAPSHOT_S = 3600.0
"""A quiet fleet is saved too, since only entries before the snapshot can be pruned."""
SAVED_AT_ONCE = 30_000
"""Records: some 30 ms of work. A larger fleet is saved while requests are answered."""

log = logging.getLogger(__name__)


async def compact(store: FleetStore, retain_from_s: float) -> None:
    """Prune, and save a snapshot if one is due and no request would wait long for it."""
    async with store.settled:
        with suppress(Full):  # Then it needs both.
            store.current()
        with store.noting_failure():
            await store.wait_for(store.journal.prune, round(retain_from_s * 1e6))
            if store.failure or (_is_due(store.fleets) and not _is_large(store.fleets)):
                await _save_whole(store)


async def save(store: FleetStore) -> None:
    async with store.settled:
        await _save_whole(store)


async def save_if_large(store: FleetStore) -> None:
    """The snapshots that `compact` leaves."""
    async with store.busy:
        async with store.settled:  # The copy must not be made while an entry is being stored.
            fleets = store.current()
        if not (_is_due(fleets) and _is_large(fleets)):
            return
        with store.noting_failure():
            try:
                await _save_in_parts(store, fleets)
            except OSError as error:
                log.warning("answers wait for this snapshot", extra={"cause": str(error)})
                await save(store)


def _is_due(fleets: Fleets) -> bool:
    if fleets.unsaved and time.monotonic() - fleets.saved_at >= SNAPSHOT_S:
        return True
    return fleets.unsaved >= max(SNAPSHOT_EVENTS, fleets.records() // RECORDS_PER_EVENT)


def _is_large(fleets: Fleets) -> bool:
    return CAN_FORK and fleets.records() > SAVED_AT_ONCE


async def _save_whole(store: FleetStore) -> None:
    fleets = store.fleets
    if fleets.unsaved and not store.invalid:
        await store.wait_for(store.journal.save_snapshot, fleets.entry_id, pack(fleets.snapshot()))
    fleets.unsaved, fleets.saved_at = 0, time.monotonic()


async def _save_in_parts(store: FleetStore, fleets: Fleets) -> None:
    """The first part is stored last, since that is what replaces the snapshot before."""
    entry_id, unsaved, first, place = fleets.entry_id, fleets.unsaved, b"", 0

    def has_moved_on() -> bool:
        """The fleets have been thrown away or saved since."""
        return store.invalid or fleets is not store.fleets or fleets.unsaved < unsaved

    async with aclosing(made_in_a_copy(lambda: pack_in_pieces(fleets.snapshot()))) as parts:
        async for part in parts:
            if has_moved_on():
                return
            if first:
                await store.wait_for(store.journal.save_part, entry_id, place := place + 1, part)
            first = first or part
    if not has_moved_on():
        await store.wait_for(store.journal.save_snapshot, entry_id, first, place)
        fleets.unsaved, fleets.saved_at = max(fleets.unsaved - unsaved, 0), time.monotonic()
