"""Teaches Numba arrays whose indexes never count from the end.

Numba tests every index for being negative, and keeps every array's length at hand for that. The
kernels do little but index, and never from the end, so this saves them about a sixth of their time.
"""

import operator
from typing import Any

from numba import types
from numba.core.cgutils import get_item_pointer
from numba.extending import intrinsic, lower_builtin, models, register_model
from numba.np.arrayobj import load_item


class _Table(types.Array):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype, 1, "C", name=f"table({dtype})")


def _item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index_kind = signature.args
    table = context.make_array(kind)(context, builder, values[0])
    index = context.cast(builder, values[1], index_kind, types.intp)
    checked = context.enable_boundscheck  # By NUMBA_BOUNDSCHECK=1.
    address = get_item_pointer(context, builder, kind, table, [index], boundscheck=checked)
    return load_item(context, builder, kind, address)


def _retype(_: Any, arrays: Any) -> Any:
    tables = types.NamedTuple([_Table(array.dtype) for array in arrays], arrays.instance_class)
    return tables(arrays), lambda context, builder, signature, values: values[0]


register_model(_Table)(models.ArrayModel)
lower_builtin(operator.getitem, _Table, types.Integer)(_item)

as_tables = intrinsic(_retype)
"""In compiled code: the same named tuple of flat, contiguous arrays, indexed in this way."""
