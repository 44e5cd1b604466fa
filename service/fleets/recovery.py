"""Brings empty fleets up to the end of a journal. The model is never asked."""

from collections.abc import Iterator, Sequence

from service.fleets.fold import Fleets, obey
from service.journal.entries import Batch, Order, read_entry, read_snapshot
from service.journal.store import Journal, rows_after, rows_backwards
from unbunch.control.runs import KEEP_S
from unbunch.dispatch.commands import Command


def recover(fleets: Fleets, journal: Journal) -> bool:
    """From the snapshot and the entries after it. False if only its orders could be used."""
    body = journal.snapshot()
    snapshot = None if body is None else read_snapshot(body)
    if snapshot is None or snapshot.fingerprint == fleets.fingerprint:
        if snapshot:
            fleets.restore(snapshot)
        for mark, body in rows_after(journal, fleets.mark.number):
            fleets.fold(mark, read_entry(body))
        return True
    for _ in refold(fleets, journal, snapshot.fleets[0].standing, snapshot.mark.number):
        pass
    return False


def refold(
    fleets: Fleets, journal: Journal, standing: Sequence[Command], as_of: int
) -> Iterator[None]:
    """Rebuild the live fleet for another timetable, from the events that can still matter.

    `standing` are the orders as of an entry's number. It yields after each entry, so that a
    running service can answer requests in between.
    """
    obey(fleets.live, standing)
    recent, latest_s = as_of, None
    for mark, body in rows_backwards(journal):
        entry = read_entry(body)
        if isinstance(entry, Batch) and entry.simulation_id is None and entry.now_s is not None:
            latest_s = latest_s or entry.now_s
            if entry.now_s < latest_s - KEEP_S:
                recent = mark.number + 1
                break
            recent = mark.number
        yield
    for mark, body in rows_after(journal, min(recent, as_of) - 1):
        entry = read_entry(body)
        wanted = mark.number >= recent if isinstance(entry, Batch) else mark.number > as_of
        if wanted and isinstance(entry, Batch | Order) and entry.simulation_id is None:
            fleets.fold(mark, entry)
        fleets.mark = mark
        yield
