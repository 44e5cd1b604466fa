"""Reads a fleet's entries out of a journal, and gathers its events run by run."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from service.journal.entries import Batch, Mark, read_entry
from service.journal.store import Journal, rows_after
from unbunch.control.decisions import Decision
from unbunch.control.events import StopEvent
from unbunch.errors import JournalError

ENDED_S = 3 * 3600.0
"""A run is written out once its fleet's clock is this far past its last event."""
NAMED = 5


class Answered(NamedTuple):
    mark: Mark
    event: StopEvent
    decision: Decision


def batches(journal: Journal) -> Iterator[tuple[Mark, Batch]]:
    for mark, body in rows_after(journal, 0):
        if isinstance(entry := read_entry(body), Batch):
            yield mark, entry


def chosen_fleet(journal: Journal, simulation_id: str | None) -> str | None:
    """The one that was asked for, else the live one, else the only simulation."""
    found: dict[str | None, None] = {}
    for _, batch in batches(journal):
        if batch.simulation_id == simulation_id:
            return simulation_id
        found[batch.simulation_id] = None
    if simulation_id is None and len(found) == 1:
        return next(iter(found))
    message = f"the journal {journal.name} has no events"
    if found:
        latest = ", ".join([repr(id_) for id_ in found if id_][-NAMED:]) or "none"
        whose = f"simulation {simulation_id!r}" if simulation_id else "the live fleet"
        message += f" of {whose}. The latest that --simulation could name: {latest}"
    raise JournalError(message)


def runs_in(batches: Iterable[tuple[Mark, Batch]]) -> Iterator[list[Answered]]:
    """Each bus's events on one run, in the order that they came. A rejected one is alone."""
    open_runs: OrderedDict[object, list[Answered]] = OrderedDict()
    for mark, batch in batches:
        for event, decision in zip(*batch.unpack(), strict=True):
            answered = Answered(mark, event, decision)
            if (at := decision.reported) is None:
                yield [answered]
                continue
            key = event.vehicle_id, at.service_date, at.trip_id, at.start_s
            open_runs.setdefault(key, []).append(answered)
            open_runs.move_to_end(key)
        while open_runs and batch.now_s is not None:
            if abs(batch.now_s - next(iter(open_runs.values()))[-1].event.time) < ENDED_S:
                break
            yield open_runs.popitem(last=False)[1]
    yield from open_runs.values()
