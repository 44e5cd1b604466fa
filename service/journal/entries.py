"""What a journal holds: entries, and a snapshot of the fleets that they led to."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import msgspec

from unbunch.control.decisions import Decision
from unbunch.control.events import StopEvent
from unbunch.control.packing import DECISIONS, EVENTS, encode
from unbunch.dispatch.commands import Command
from unbunch.errors import JournalError

FORMAT_VERSION = 1


class EntryId(NamedTuple):
    """The time tells an entry from another that took its number after a loss."""

    number: int = 0
    stored_us: int = 0

    @property
    def stored_s(self) -> float:
        return self.stored_us / 1e6


Row = tuple[EntryId, bytes]


class BatchEntry(msgspec.Struct, array_like=True, tag=0):
    """The events that were handled together, less repeats, with their decisions."""

    simulation_id: str | None
    now_s: float | None
    """The fleet's clock, once they were handled."""
    events: bytes
    decisions: bytes

    @classmethod
    def of(
        cls,
        simulation_id: str | None,
        now_s: float | None,
        events: Sequence[StopEvent],
        decisions: Sequence[Decision],
    ) -> "BatchEntry":
        return cls(simulation_id, now_s, EVENTS.pack_all(events), DECISIONS.pack_all(decisions))

    def unpack(self) -> tuple[list[StopEvent], list[Decision]]:
        try:
            return EVENTS.unpack_all(self.events), DECISIONS.unpack_all(self.decisions)
        except ValueError as error:
            raise _damaged(error) from None


class CommandEntry(msgspec.Struct, array_like=True, tag=1):
    simulation_id: str | None
    command: Command
    by: str | None
    """The name of the key that sent it."""
    now_s: float | None = None
    """The fleet's clock."""
    revised: bytes = DECISIONS.pack_all([])
    """The new advice that it led to, for buses that were waiting."""

    def revisions(self) -> list[Decision]:
        try:
            return DECISIONS.unpack_all(self.revised)
        except ValueError as error:
            raise _damaged(error) from None


class ReloadEntry(msgspec.Struct, array_like=True, tag=2):
    by: str | None


Entry = BatchEntry | CommandEntry | ReloadEntry


class SavedFleet(msgspec.Struct):
    simulation_id: str | None
    used_s: float
    standing: list[Command]
    state: bytes


class Snapshot(msgspec.Struct):
    entry_id: EntryId = msgspec.field(name="mark")
    fingerprint: str
    """Of all that the fleets' `state` depends on. `standing` is good whatever this is."""
    last_event_s: float | None
    fleets: list[SavedFleet]
    """The live one comes first."""


_ENTRY: msgspec.msgpack.Decoder[Entry] = msgspec.msgpack.Decoder(Entry)
_SNAPSHOT = msgspec.msgpack.Decoder(Snapshot)

Stored = TypeVar("Stored")


def pack(record: Entry | Snapshot) -> bytes:
    return encode(record)


def read_entry(body: bytes) -> Entry:
    return _read(_ENTRY, body)


def read_snapshot(body: bytes) -> Snapshot:
    return _read(_SNAPSHOT, body)


def _read(decoder: msgspec.msgpack.Decoder[Stored], body: bytes) -> Stored:
    try:
        return decoder.decode(body)
    except ValueError as error:
        raise _damaged(error) from None


def _damaged(error: ValueError) -> JournalError:
    return JournalError(
        f"the journal is damaged ({error}): restore it, or start another with --state"
    )
