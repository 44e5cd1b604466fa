"""Lets compiled code reach an array through a bare pointer, by Numba's extension API.

Numba passes an array as seven words, counts its references in every call, and checks each index
for being negative. Kernels pass a dozen tables down many calls, so arrays would take most of the
time to compile, and much of a day's. The caller holds the arrays throughout, and no kernel counts
from the end of a table.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, overload_attribute, register_model

from unbunch.core.kernel import append, remove, total


class Rows(types.Type):  # type: ignore[misc]
    """Numbers or records that lie `stride` bytes apart."""

    def __init__(self, item: Any, stride: int) -> None:
        self.item, self.stride = item, stride
        super().__init__(f"{type(self).__name__}({item}, {stride})")


class Lists(Rows):
    """The table that `empty_lists` makes. Its `len` is the width of a row."""


@register_model(Lists)
@register_model(Rows)
class _Model(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, rows: Rows) -> None:
        super().__init__(manager, rows, [("first", types.voidptr), ("count", types.intp)])


def pointers(tables: Any) -> Any:
    """In compiled code, the tuple with each of its arrays as Rows."""
    return tuple(tables)


def allow_columns(names: Iterable[str]) -> None:
    """A field of these names is read as a column, from a table that `pack_columns` made."""
    for name in names:
        overload_attribute(Rows, name)(_column_reader(name))


@overload(pointers, strict=False)  # type: ignore[untyped-decorator]
def _pointers(tables: Any) -> Callable[[Any], Any]:
    if not len(tables):
        return lambda tables: ()
    if isinstance(tables[0], types.Array):
        return lambda tables: (_from_array(tables[0]), *pointers(tables[1:]))
    return lambda tables: (tables[0], *pointers(tables[1:]))


def _column_reader(name: str) -> Callable[[Rows], Any]:
    @intrinsic  # type: ignore[untyped-decorator]
    def column(_: Any, rows: Rows) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            first, count = (builder.extract_value(arguments[0], part) for part in (0, 1))
            offset = builder.mul(count, context.get_constant(types.intp, rows.item.offset(name)))
            return builder.insert_value(arguments[0], builder.gep(first, [offset]), 0)

        return _rows_of(rows.item.typeof(name))(rows), generate

    return lambda rows: lambda rows: column(rows)


def _rows_of(item: Any, kind: type[Rows] = Rows) -> Rows:
    return kind(item, item.size if isinstance(item, types.Record) else item.bitwidth // 8)


@intrinsic  # type: ignore[untyped-decorator]
def _from_array(_: Any, array: Any) -> Any:
    rows = _rows_of(array.dtype, Lists if array.ndim == 2 else Rows)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = context.make_array(array)(context, builder, arguments[0])
        first = builder.bitcast(given.data, cgutils.voidptr_t)
        count = builder.extract_value(given.shape, array.ndim - 1)
        return cgutils.make_anonymous_struct(builder, [first, count])

    return rows(array), generate


def _address(context: Any, builder: Any, rows: Rows, value: Any, index: Any) -> Any:
    offset = builder.mul(index, context.get_constant(types.intp, rows.stride), flags=["nsw"])
    at = builder.gep(builder.extract_value(value, 0), [offset], inbounds=True)
    return builder.bitcast(at, context.get_data_type(rows.item).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def _read(_: Any, rows: Rows, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at = _address(context, builder, rows, *arguments)
        return context.unpack_value(builder, rows.item, at)

    return rows.item(rows, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _write(_: Any, rows: Rows, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at = _address(context, builder, rows, *arguments[:2])
        context.pack_value(builder, rows.item, arguments[2], at)

    return types.void(rows, types.intp, rows.item), generate


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(_: Any, rows: Rows, index: Any) -> Any:
    signature = types.CPointer(rows.item)(rows, types.intp)
    return signature, lambda context, builder, _, given: _address(context, builder, rows, *given)


@intrinsic  # type: ignore[untyped-decorator]
def _count(_: Any, rows: Rows) -> Any:
    return types.intp(rows), lambda context, builder, _, given: builder.extract_value(given[0], 1)


@overload(operator.getitem, strict=False)  # type: ignore[untyped-decorator]
def _get(rows: Any, index: Any) -> Any:
    def listed(rows: Any, index: int) -> Any:
        first = index * len(rows)
        return carray(_pointer(rows, first + 1), (_read(rows, first),))

    if isinstance(rows, Lists):
        return listed
    return (lambda rows, index: _read(rows, index)) if isinstance(rows, Rows) else None


@overload(operator.setitem, strict=False)  # type: ignore[untyped-decorator]
def _set(rows: Any, index: Any, value: Any) -> Any:
    return (
        (lambda rows, index, value: _write(rows, index, value)) if isinstance(rows, Rows) else None
    )


@overload(len, strict=False)  # type: ignore[untyped-decorator]
def _len(rows: Any) -> Any:
    return (lambda rows: _count(rows)) if isinstance(rows, Rows) else None


@overload(total, strict=False)  # type: ignore[untyped-decorator]
def _total(column: Any, first: Any, end: Any) -> Callable[[Any, int, int], float]:
    def add_up(column: Any, first: int, end: int) -> float:
        so_far = 0.0
        for row in range(first, end):
            so_far += column[row]
        return so_far

    return add_up


@overload(append, strict=False)  # type: ignore[untyped-decorator]
def _append(lists: Any, row: Any, value: Any) -> Callable[[Any, int, int], None]:
    def add(lists: Any, row: int, value: int) -> None:
        first, length = row * len(lists), len(lists[row]) + 1
        lists[first], lists[first + length] = length, value

    return add


@overload(remove, strict=False)  # type: ignore[untyped-decorator]
def _remove(lists: Any, row: Any, value: Any) -> Callable[[Any, int, int], None]:
    def drop(lists: Any, row: int, value: int) -> None:
        first, length = row * len(lists), 0
        for item in lists[row]:
            if item != value:
                length += 1
                lists[first + length] = item
        lists[first] = length

    return drop
