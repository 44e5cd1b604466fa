"""Lays dataclasses out as structured arrays, which Numba reads by the same field names."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from functools import cache
from operator import attrgetter
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Records: TypeAlias = NDArray[np.void]
Record = TypeVar("Record")

_TYPES: dict[Any, type] = {float: np.float64, int: np.int64, bool: np.bool_}


def _layout(types: Mapping[str, Any]) -> np.dtype[np.void]:
    """The fields keep their order, but lie from small to large, to fill few lines of the cache."""
    small_first = sorted(types.items(), key=lambda field: np.dtype(field[1]).itemsize)
    return np.dtype(small_first, align=True)[list(types)]


@cache
def _blank(kind: Any) -> Records:
    dtype = _layout({field.name: _TYPES[field.type] for field in fields(kind)})
    return np.array([tuple(0 if f.default is MISSING else f.default for f in fields(kind))], dtype)


def blank(kind: type, count: int = 1, **columns: Any) -> Records:
    """Records with their defaults, but for the columns given."""
    records = _blank(kind).repeat(count)
    for name, values in columns.items():
        records[name] = values
    return records


def pack(kind: type[Record], items: Sequence[Record]) -> Records:
    dtype = blank(kind).dtype
    row = attrgetter(*(dtype.names or ()))
    return np.array([row(item) for item in items], dtype)


def pack_columns(columns: Mapping[str, "array[Any]"]) -> Records:
    """For compiled code alone: a column lies whole, from its field's offset times the length."""
    dtype = _layout({name: column.typecode for name, column in columns.items()})
    count = len(next(iter(columns.values())))
    content = np.zeros(count * dtype.itemsize, np.uint8)
    for name, (_, offset, *_) in (dtype.fields or {}).items():
        values = np.frombuffer(columns[name], np.uint8)
        content[count * offset :][: len(values)] = values
    return content.view(dtype)


def empty_lists(count: int, longest: int) -> NDArray[np.int64]:
    """A row for each list: its length, and room for its items."""
    return np.zeros((count, 1 + longest), np.int64)


def unpack(kind: type[Record], records: Records) -> Record:
    return kind(*records[0].item())


def clone(records: Records) -> Records:
    """A copy. By bytes, since numpy copies structured arrays one field at a time."""
    return records.view(np.uint8).copy().view(records.dtype)
