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


@cache
def _blank(kind: Any) -> Records:
    dtype = np.dtype([(field.name, _TYPES[field.type]) for field in fields(kind)], align=True)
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
    """Numba reads a field of all the records as a column, too."""
    dtype = np.dtype([(name, column.typecode) for name, column in columns.items()], align=True)
    return np.asarray(np.rec.fromarrays(list(columns.values()), dtype)).view(dtype)


def unpack(kind: type[Record], records: Records, index: int = 0) -> Record:
    return kind(*records[index].item())


def clone(records: Records) -> Records:
    """A copy. By bytes, since numpy copies structured arrays one field at a time."""
    return records.view(np.uint8).copy().view(records.dtype)
