"""What a journal holds: entries, and a snapshot of the fleets that they led to."""

import zlib
from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple, TypeVar

import msgspec

from unbunch.control.decisions import Decision
from unbunch.control.events import StopEvent
from unbunch.control.packing import DECISIONS, EVENTS, encode
from unbunch.dispatch.commands import Command, Origin
from unbunch.errors import JournalError

FORMAT_VERSION = 1
CHECKSUM_BYTES = 4
"""Every record ends with the CRC-32 of what precedes it. Older ones have none."""
NO_EVENTS = EVENTS.pack_all([])


class Damaged(JournalError):
    """A record cannot be read."""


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
    checksum: bytes = b""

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
    checksum: bytes = b""

    def revisions(self) -> list[Decision]:
        try:
            return DECISIONS.unpack_all(self.revised)
        except ValueError as error:
            raise _damaged(error) from None


class ReloadEntry(msgspec.Struct, array_like=True, tag=2):
    by: str | None
    checksum: bytes = b""


class AcknowledgementEntry(msgspec.Struct, array_like=True, tag=3):
    """A driver has seen their advice."""

    simulation_id: str | None
    vehicle_id: str
    by: str | None
    now_s: float | None
    advice: bytes
    checksum: bytes = b""

    def seen(self) -> Decision:
        return DECISIONS.unpack(self.advice)


Entry = BatchEntry | CommandEntry | ReloadEntry | AcknowledgementEntry


class SavedFleet(msgspec.Struct):
    simulation_id: str | None
    used_s: float
    standing: list[Command]
    state: bytes
    origins: list[Origin] = []
    """Of `standing`, in its order. An older snapshot has none."""

    def commands(self) -> dict[Command, Origin]:
        return dict(zip(self.standing, self.origins or repeat(Origin()), strict=False))


class Snapshot(msgspec.Struct):
    entry_id: EntryId = msgspec.field(name="mark")
    fingerprint: str
    """Of all that the fleets' `state` depends on. `standing` is good whatever this is."""
    last_event_s: float | None
    fleets: list[SavedFleet]
    """The live one comes first."""
    acknowledgements: list[AcknowledgementEntry] = []
    checksum: bytes = b""


_ENTRY: msgspec.msgpack.Decoder[Entry] = msgspec.msgpack.Decoder(Entry)
_SNAPSHOT = msgspec.msgpack.Decoder(Snapshot)

Stored = TypeVar("Stored", bound=Entry | Snapshot)


def pack(record: Entry | Snapshot) -> bytes:
    return b"".join(pack_in_pieces(record))


def pack_in_pieces(record: Entry | Snapshot) -> tuple[memoryview, bytes]:
    """For a writer that need not join them, since a snapshot may be large."""
    record.checksum = bytes(CHECKSUM_BYTES)
    body = encode(record)
    return memoryview(body)[:-CHECKSUM_BYTES], _checksum(body)


def read_entry(body: bytes) -> Entry:
    entry = _read(_ENTRY, body)
    if not entry.checksum:  # Then only reading all of it can show that it is whole.
        if isinstance(entry, BatchEntry):
            entry.unpack()
        elif isinstance(entry, CommandEntry):
            entry.revisions()
    return entry


def read_snapshot(body: bytes) -> Snapshot:
    return _read(_SNAPSHOT, body)


def _read(decoder: msgspec.msgpack.Decoder[Stored], body: bytes) -> Stored:
    try:
        record = decoder.decode(body)
        if record.checksum and record.checksum != _checksum(body):
            raise ValueError("its checksum is wrong")
    except (ValueError, RecursionError) as error:
        raise _damaged(error) from None
    return record


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(memoryview(body)[:-CHECKSUM_BYTES]).to_bytes(CHECKSUM_BYTES)


def _damaged(error: Exception) -> Damaged:
    return Damaged(f"a record of the journal is damaged: {error}")
