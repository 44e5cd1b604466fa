"""What a place that keeps a journal must do. Every method raises JournalError when it cannot."""

from collections.abc import Iterator, Mapping
from typing import Protocol

from service.journal.entries import FORMAT_VERSION, EntryId, Row
from unbunch.errors import JournalError
from unbunch.versioned import check_version

PAGE = 256
"""Entries in one read."""
PRUNED_AT_ONCE = 5000


class Diverged(JournalError):
    """An entry is gone, so what was folded from it no longer holds."""


class Journal(Protocol):
    name: str
    """Fit for a log: it has no password."""
    shared: bool
    """Whether other processes write to it too."""

    def header(self) -> Mapping[str, str]:
        """`format_version`, `clock`, `timezone` and `first_fingerprint`. Empty if it is new."""

    def write_header(self, header: Mapping[str, str]) -> None: ...

    def read(self, after: int) -> list[Row]:
        """A page of the entries that follow a number."""

    def read_back(self, before: int | None) -> list[Row]:
        """A page of those that precede a number, or the end, newest first."""

    def new_entries(self, entry_id: EntryId, turn: bool) -> list[Row]:
        """A page of what others wrote after an entry. With `turn`, they then wait for us."""

    def append(self, entry_id: EntryId, body: bytes) -> None:
        """Store an entry unless another has its number, and end the turn."""

    def end_turn(self) -> None: ...

    def snapshot(self) -> bytes | None: ...

    def save_snapshot(self, entry_id: EntryId, body: bytes) -> None:
        """Keep it, unless a later one is kept."""

    def prune(self, before_us: int) -> None:
        """Delete some of the entries that are older than both a time and the snapshot."""

    def close(self) -> None: ...


def rows_after(journal: Journal, number: int) -> Iterator[Row]:
    while page := journal.read(number):
        yield from page
        number = page[-1][0].number


def rows_backwards(journal: Journal) -> Iterator[Row]:
    number = None
    while page := journal.read_back(number):
        yield from page
        number = page[-1][0].number


def checked_header(journal: Journal) -> Mapping[str, str]:
    header = journal.header()
    try:
        check_version(int(header.get("format_version", FORMAT_VERSION)), FORMAT_VERSION)
    except ValueError as error:
        raise JournalError(f"cannot read the journal {journal.name}: {error}") from None
    return header


def start_writing(journal: Journal, clock: str, timezone: str, fingerprint: str) -> None:
    """Write a service's header, which also shows that it can be written to."""
    before = checked_header(journal)
    if (kept := before.get("clock", clock)) != clock:
        raise JournalError(
            f"the journal {journal.name} was written with --clock {kept}: "
            "keep to that clock, or give another --state"
        )
    header = {"format_version": str(FORMAT_VERSION), "clock": clock, "timezone": timezone}
    first = before.get("first_fingerprint", "") if before else fingerprint
    journal.write_header(header | {"first_fingerprint": first})
