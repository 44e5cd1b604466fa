"""Keeps what an import repaired, left out or doubted, and refuses a fault if it is strict."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from unbunch.errors import FeedError

MAX_NAMES = 12
"""Printed on one line."""
MAX_FAULTS = 100
"""Printed for one note."""


class Fault(NamedTuple):
    file: str
    row: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}, row {self.row}: {self.cause}"


@dataclass(slots=True)
class Note:
    what: str
    count: int
    file: str
    row: int | None
    """Of the first case met. None if it is about the whole file."""
    names: list[str] = field(default_factory=list)
    """The ids of what it is about."""
    faults: dict[Fault, list[str]] = field(default_factory=dict)
    """The bad rows behind it, each with the ids of the trips that it cost."""

    def __str__(self) -> str:
        if self.faults:
            return f"{self.what}: {self.count:,}"
        example = f": {self.count:,} (such as {self.file}, row {self.row})" if self.row else ""
        return f"{self.what}{example}" + (f": {_listed(self.names)}" if self.names else "")

    def details(self) -> Iterator[str]:
        for fault, trip_ids in islice(self.faults.items(), MAX_FAULTS):
            yield f"{_listed(trip_ids)}: {fault}" if trip_ids else str(fault)
        if (more := len(self.faults) - MAX_FAULTS) > 0:
            yield f"and {more:,} more faults, not listed (import with --route to see them)"


def _listed(names: list[str]) -> str:
    more = len(names) - MAX_NAMES
    return ", ".join(names[:MAX_NAMES]) + (f" and {more:,} more" if more > 0 else "")


class FeedNotes:
    """One note for each kind of fault in each file, however often it occurs."""

    def __init__(self, strict: bool) -> None:
        self.strict = strict
        self._notes: dict[tuple[str, str], Note] = {}

    def add(
        self,
        what: str,
        file: str,
        row: int | None = None,
        count: int = 1,
        names: Iterable[str] = (),
    ) -> Note:
        if (note := self._notes.get((file, what))) is None:
            note = self._notes[file, what] = Note(what, 0, file, row)
        note.count += count
        note.names.extend(names)
        return note

    def add_faults(self, what: str, faults: Collection[Fault]) -> None:
        """Bad rows that cost no trip."""
        self.refuse_if_strict(faults)
        for fault in faults:
            self.add(what, fault.file, fault.row).faults[fault] = []

    def add_bad_trips(self, faults: Mapping[str | None, Fault], file: str, row: int) -> None:
        self.refuse_if_strict(faults.values())
        for trip_id, fault in faults.items():
            names = [trip_id] if trip_id else []
            note = self.add("bad trips left out", file, row, names=names)
            note.faults.setdefault(fault, []).extend(names)

    def refuse_if_strict(self, faults: Collection[Fault]) -> None:
        if self.strict and faults:
            raise FeedError(str(next(iter(faults))))

    def __iter__(self) -> Iterator[Note]:
        return iter(self._notes.values())
