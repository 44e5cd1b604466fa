"""Opens the journal that `--state` names, and finds the fleet that `--simulation` names."""

from collections.abc import Iterator
from pathlib import Path

from service.journal.entries import NO_EVENTS, BatchEntry, EntryId
from service.journal.sqlite import SqliteJournal
from service.journal.store import Journal, entries_after
from unbunch.errors import JournalError

SIMULATIONS_NAMED = 5


def open_journal(state: str, writing: bool = True) -> Journal:
    scheme, is_url, _ = state.partition("://")
    if not is_url:
        return SqliteJournal(Path(state), writing)
    if scheme not in ("redis", "rediss"):
        raise JournalError("--state takes a file's path, or a URL that starts with redis://")
    from service.journal.redis import RedisJournal  # The `redis` extra.

    return RedisJournal(state)


def batches(journal: Journal) -> Iterator[tuple[EntryId, BatchEntry]]:
    for entry_id, entry in entries_after(journal):
        if isinstance(entry, BatchEntry) and entry.events != NO_EVENTS:
            yield entry_id, entry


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
        latest = ", ".join([repr(id_) for id_ in found if id_][-SIMULATIONS_NAMED:]) or "none"
        whose = f"simulation {simulation_id!r}" if simulation_id else "the live fleet"
        message += f" of {whose}. The latest that --simulation could name: {latest}"
    raise JournalError(message)
