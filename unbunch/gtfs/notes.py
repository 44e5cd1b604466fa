"""Keeps count of what an import repaired or left out, for the user to see."""

from collections.abc import Iterator
from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True)
class Note:
    what: str
    count: int
    file: str
    row: int
    """Of the first case met."""


class Notes:
    """One note for each kind of fault in each file, however often it occurs."""

    def __init__(self) -> None:
        self._notes: dict[tuple[str, str], Note] = {}

    def add(self, what: str, file: str, row: int, count: int = 1) -> None:
        note = self._notes.get((file, what), Note(what, 0, file, row))
        self._notes[file, what] = replace(note, count=note.count + count)

    def __iter__(self) -> Iterator[Note]:
        return iter(self._notes.values())
