"""What a place that keeps a journal must do. Every method raises JournalError when it cannot."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from service.journal.entries import FORMAT_VERSION, Damaged, Entry, EntryId, Row, read_entry
from unbunch.errors import JournalError
from unbunch.versioned import check_version

PAGE = 32
"""Entries in one read. Each may hold a whole batch, and answers wait while a page is read."""
PRUNED_AT_ONCE = 5000

# In the header
LAST_COMMAND = "last_command"
"""The number of the latest command of a dispatcher's. Absent where that is not known."""
PRUNED_TO = "pruned_to"
"""In a shared journal, the number of the last entry that was pruned."""
REPAIRED = "repaired"
"""What the store has done about its own damage, until a service has recorded that."""


class Diverged(JournalError):
    """An entry is gone, so what was folded from it no longer holds."""


class Full(JournalError):
    """The store takes no more entries until some are pruned."""


class Journal(Protocol):
    name: str
    """Fit for a log: it has no password."""
    shared: bool
    """Whether other processes write to it too."""

    def check(self) -> list[str]:
        """Make the store fit for use, at start and after a failure. Gives what may go wrong."""

    def ping(self) -> None:
        """Wait for a sign that its server answers."""

    def header(self) -> Mapping[str, str]:
        """`format_version`, `clock`, `timezone` and `first_fingerprint`. Empty if it is new."""

    def write_header(self, header: Mapping[str, str]) -> None: ...

    def read(self, after: int, count: int = PAGE) -> list[Row]:
        """A page of the entries that follow a number."""

    def read_back(self, before: int | None) -> list[Row]:
        """A page of those that precede a number, or the end, newest first."""

    def last_number(self) -> int:
        """The highest that an entry is known to have had."""

    def new_entries(self, entry_id: EntryId, turn: bool) -> list[Row]:
        """A page of what others wrote after an entry. With `turn`, they then wait for us.

        Raises Diverged if that entry is gone.
        """

    def append(self, rows: Sequence[Row], header: Mapping[str, str]) -> None:
        """Store entries unless others have their numbers, and end the turn.

        `header` is written with them, all or nothing. They share one sync, which ends first.
        """

    def end_turn(self) -> None: ...

    def lease_webhook(self, seconds: float) -> bool:
        """Be the only one to push for this long, unless another is. 0 gives that up."""

    def snapshot(self) -> bytes | None: ...

    def save_part(self, entry_id: EntryId, place: int, body: bytes) -> None:
        """Of a large snapshot, from place 1 on. It counts once `save_snapshot` has followed."""

    def save_snapshot(self, entry_id: EntryId, body: bytes, parts: int = 0) -> None:
        """Keep it, unless a later one is kept. `parts` that were saved follow `body`."""

    def drop_snapshot(self) -> None: ...

    def timetable(self, name: str) -> bytes:
        """Empty if there is none."""

    def save_timetable(self, name: str, body: bytes) -> None: ...

    def drop_timetable(self, name: str) -> None: ...

    def set_aside(self, name: str, body: bytes) -> None:
        """Keep a damaged record where nothing reads or prunes it."""

    def prune(self, before_us: int) -> None:
        """Delete some of the entries that are older than both a time and the snapshot."""

    def close(self) -> None: ...


def rows_after(journal: Journal, number: int) -> Iterator[Row]:
    while page := journal.read(number):
        yield from page
        number = page[-1][0].number


@dataclass
class LostEntries:
    """The entries that a reader has had to do without."""

    missing: list[range] = field(default_factory=list)
    damaged: list[Row] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.missing or self.damaged)

    def first_number(self) -> int | None:
        starts = [gap.start for gap in self.missing] + [id_.number for id_, _ in self.damaged]
        return min(starts, default=None)

    def describe(self) -> list[str]:
        found = {
            "damaged": (len(self.damaged), [id_.number for id_, _ in self.damaged]),
            "missing": (sum(map(len, self.missing)), [gap.start for gap in self.missing]),
        }
        return [
            f"entry {starts[0]} is {fault}"
            if count == 1
            else f"{count:,} entries are {fault}, from number {min(starts)} on"
            for fault, (count, starts) in found.items()
            if count
        ]


def entries_after(
    journal: Journal, number: int | None = None, gaps: LostEntries | None = None
) -> Iterator[tuple[EntryId, Entry]]:
    """Those that are whole; `gaps` gets the rest. With no number, from the first that is kept."""
    gaps = LostEntries() if gaps is None else gaps
    for entry_id, body in rows_after(journal, number or 0):
        if number is not None and entry_id.number > number + 1:
            gaps.missing.append(range(number + 1, entry_id.number))
        number = entry_id.number
        try:
            yield entry_id, read_entry(body)
        except Damaged:
            gaps.damaged.append((entry_id, body))


def entries_backwards(journal: Journal) -> Iterator[tuple[EntryId, Entry]]:
    """Those that are whole."""
    number = None
    while page := journal.read_back(number):
        for entry_id, body in page:
            with suppress(Damaged):
                yield entry_id, read_entry(body)
        number = page[-1][0].number


def checked_header(journal: Journal) -> Mapping[str, str]:
    header = journal.header()
    try:
        check_version(int(header.get("format_version", FORMAT_VERSION)), FORMAT_VERSION)
    except ValueError as error:
        raise JournalError(f"cannot read the journal {journal.name}: {error}") from None
    return header


def check_clock(journal: Journal, clock: str) -> None:
    if (kept := checked_header(journal).get("clock", clock)) != clock:
        raise JournalError(
            f"the journal {journal.name} was written with --clock {kept}: "
            "keep to that clock, or give another --state"
        )


def start_writing(journal: Journal, clock: str, timezone: str, fingerprint: str) -> None:
    """Write a service's header, which also shows that it can be written to."""
    header = {"format_version": str(FORMAT_VERSION), "clock": clock, "timezone": timezone}
    if "clock" not in journal.header() and not journal.last_number() and not journal.snapshot():
        header |= {"first_fingerprint": fingerprint, LAST_COMMAND: "0"}
    journal.write_header(header)
