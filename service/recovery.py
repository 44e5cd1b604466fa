"""Rebuilds fleets from whatever is whole in a journal, and finds out what is not."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate

from service.fleets import Fleets, replay_revisions
from service.journal.entries import (
    BatchEntry,
    CommandEntry,
    Damaged,
    EntryId,
    ReloadEntry,
    read_snapshot,
)
from service.journal.store import (
    LAST_COMMAND,
    PRUNED_TO,
    REPAIRED,
    Diverged,
    Journal,
    LostEntries,
    entries_after,
    entries_backwards,
    rows_after,
)
from service.journal.trip_holds import restore_trip_holds
from service.slices import Steps, at_once
from unbunch.control.keeping import KEEP_S, restore_commands
from unbunch.dispatch.commands import Command, Origin

FOLDED_WHOLE_BYTES = 64_000_000
"""About 250,000 events. Of a longer journal with no snapshot, only recent events are folded."""


@dataclass
class JournalFindings:
    faults: list[str] = field(default_factory=list)
    """In words."""
    command_in_doubt: bool = False
    gaps: LostEntries = field(default_factory=LostEntries)
    damaged_snapshot: bytes | None = None
    refolded: bool = False
    """Only the recent events were folded, so the fleets are worth saving."""
    tail: EntryId = field(default_factory=EntryId)
    """The last of the entries that the store has, whole or not."""
    last_number: int = 0
    """The highest that any entry is known to have had."""

    def add(self, fault: str, command_in_doubt: bool) -> None:
        self.faults.append(fault)
        self.command_in_doubt |= command_in_doubt


def restore(fleets: Fleets, journal: Journal, known: EntryId) -> JournalFindings:
    """Bring empty fleets up to the journal's end. The model is never asked.

    `known` is the last entry that this service had read or written, if it has been running.
    """
    # Read first, since other replicas may go on writing.
    header, found = journal.header(), JournalFindings()
    last_command = int(text) if (text := header.get(LAST_COMMAND, "")).isdecimal() else None
    last_number = max(journal.last_number(), last_command or 0)
    saved = _fold(fleets, journal, header.get("first_fingerprint"), found)

    gaps = found.gaps
    read = max([fleets.entry_id, *(entry_id for entry_id, _ in gaps.damaged)])
    found.tail = next((id_ for id_, _ in journal.read_back(read.number + 1)), EntryId())
    found.last_number = max(last_number, read.number, known.number)
    if last_number > read.number:
        gaps.missing.append(range(read.number + 1, last_number + 1))
    pruned_to = journal.header().get(PRUNED_TO, "")
    pruned = int(pruned_to) if pruned_to.isdecimal() else 0

    if repaired := header.get(REPAIRED):
        found.add(repaired, True)
    if found.damaged_snapshot is not None:
        found.add("its snapshot could not be read", False)
    if (first := gaps.first_number()) is not None:
        if saved.number and first <= pruned and _snapshot_id(journal) != saved:
            raise Diverged(f"another replica pruned {journal.name} while this one read it")
        # With no snapshot and no first entry, nothing shows how the commands stood.
        in_doubt = last_command is None or first <= last_command or first == 1
        found.add("; ".join(gaps.describe()), in_doubt)
    if found.tail.number < saved.number:  # Pruning always leaves the snapshot's own entry.
        found.add(f"its entries up to number {saved.number} are cut short", last_command is None)
    if known.number > pruned and not _has(journal, known):
        found.add(f"it no longer has entry {known.number}, which this service had read", True)
    return found


def refold(
    fleets: Fleets,
    journal: Journal,
    standing: Mapping[Command, Origin],
    as_of: int,
    gaps: LostEntries,
) -> Steps[None]:
    """Rebuild the live fleet from the events that can still matter, as for another timetable.

    `standing` are the commands as of an entry's number. `gaps` gets those that follow it.
    """
    restore_commands(fleets.live, standing)
    recent, latest_s = as_of, None
    for entry_id, entry in entries_backwards(journal):
        if (
            isinstance(entry, BatchEntry)
            and entry.simulation_id is None
            and entry.now_s is not None
        ):
            latest_s = latest_s or entry.now_s
            if entry.now_s < latest_s - KEEP_S:
                recent = entry_id.number + 1
                break
            recent = entry_id.number
        yield
    everywhere = LostEntries()
    for entry_id, entry in entries_after(journal, max(min(recent, as_of) - 1, 0), everywhere):
        if not isinstance(entry, ReloadEntry) and entry.simulation_id is None:
            if entry_id.number >= (as_of + 1 if isinstance(entry, CommandEntry) else recent):
                yield from fleets.fold_in_steps(entry_id, entry)
            elif isinstance(entry, CommandEntry):  # `standing` allows for the command itself.
                replay_revisions(fleets.live, entry, entry.revisions())
        fleets.entry_id = entry_id
        yield
    later = (range(max(gap.start, as_of + 1), gap.stop) for gap in everywhere.missing)
    gaps.missing += filter(None, later)
    gaps.damaged += [row for row in everywhere.damaged if row[0].number > as_of]
    yield from restore_trip_holds(fleets.live, journal, fleets.entry_id.number)


def _fold(
    fleets: Fleets, journal: Journal, first_fingerprint: str | None, found: JournalFindings
) -> EntryId:
    """From the snapshot, if there is a whole one, and the entries after it. Gives its entry."""
    body, snapshot = journal.snapshot(), None
    try:
        snapshot = None if body is None else read_snapshot(body)
    except Damaged:
        found.damaged_snapshot = body
    del body
    saved = snapshot.entry_id if snapshot else EntryId()
    found.refolded = snapshot.fingerprint != fleets.fingerprint if snapshot else _is_long(journal)
    if found.refolded:
        standing = snapshot.fleets[0].commands() if snapshot else {}
        del snapshot
        at_once(refold(fleets, journal, standing, saved.number, found.gaps))
        fleets.entry_id = max(fleets.entry_id, saved)
        return saved
    if snapshot:
        fleets.restore(snapshot)
    del snapshot
    for entry_id, entry in entries_after(journal, saved.number, found.gaps):
        fleets.fold(entry_id, entry)
    if not saved.number and first_fingerprint != fleets.fingerprint:
        at_once(restore_trip_holds(fleets.live, journal, fleets.entry_id.number))
    return saved


def _is_long(journal: Journal) -> bool:
    sizes = accumulate(len(body) for _, body in rows_after(journal, 0))
    return any(size > FOLDED_WHOLE_BYTES for size in sizes)


def _has(journal: Journal, entry_id: EntryId) -> bool:
    return any(id_ == entry_id for id_, _ in journal.read(entry_id.number - 1)[:1])


def _snapshot_id(journal: Journal) -> EntryId | None:
    body = journal.snapshot()
    return None if body is None else read_snapshot(body).entry_id
