"""Events and decisions as MessagePack arrays, in the order of their fields.

Journals hold these, so a new field goes last and has a default.
"""

from collections.abc import Callable, Iterable
from dataclasses import MISSING, fields
from operator import attrgetter
from typing import Any, Generic, TypeVar, cast

import msgspec

from unbunch.control.decisions import Decision
from unbunch.control.events import StopEvent

Record = TypeVar("Record")

encode = msgspec.msgpack.Encoder(enc_hook=lambda scalar: scalar.item()).encode
"""Simulators count in NumPy scalars."""


class Packing(Generic[Record]):
    def __init__(self, record: Any, make: Callable[..., Record] | None = None) -> None:
        """`make` stands in for the dataclass when a record is unpacked."""
        self._make: Callable[..., Record] = make or record
        self.names = [field.name for field in fields(record)]
        self._values = attrgetter(*self.names)
        row: Any = untracked(record)
        self._one = msgspec.msgpack.Decoder(row).decode
        self._many = msgspec.msgpack.Decoder(list[row]).decode

    def pack(self, record: Record) -> bytes:
        return encode(self._values(record))

    def pack_all(self, records: Iterable[Record]) -> bytes:
        return encode(list(map(self._values, records)))

    def unpack(self, packed: bytes) -> Record:
        return self._make(*msgspec.structs.astuple(self._one(packed)))

    def unpack_all(self, packed: bytes) -> list[Record]:
        return [self._make(*row) for row in map(msgspec.structs.astuple, self._many(packed))]


def untracked(record: type[Record]) -> Callable[..., Record]:
    """A struct with a dataclass's fields: quicker to make, and never searched for cycles."""
    kind: Any = record
    columns = [
        (f.name, f.type) if f.default is MISSING else (f.name, f.type, f.default)
        for f in fields(kind)
    ]
    struct: Any = msgspec.defstruct(
        kind.__name__, columns, array_like=True, gc=False, module=kind.__module__
    )
    return cast(Callable[..., Record], struct)


EVENTS: Packing[StopEvent] = Packing(StopEvent)
DECISIONS: Packing[Decision] = Packing(Decision)
