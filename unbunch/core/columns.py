"""Runs a kernel on many observations at once, with a NumPy array in each field.

Such a kernel must not branch on an observation: it chooses with `where`, `min`, `max` and `clip`.
"""

from collections.abc import Callable
from dis import get_instructions
from types import FunctionType
from typing import Any

import numpy as np

from unbunch.core.kernel import KERNELS

_ELEMENTWISE: dict[str, Any] = {
    "clip": lambda value, low, high: np.minimum(np.maximum(value, low), high),
    "where": np.where,
    "min": np.minimum,
    "max": np.maximum,
    "math": np,
}


def over_columns(function: Callable[..., Any], **replaced: Any) -> Callable[..., Any]:
    """The function's own code, in which it and the kernels that it calls see NumPy's operations."""
    names = function.__globals__ | _ELEMENTWISE | replaced
    for name in {
        step.argval for step in get_instructions(function) if step.opname == "LOAD_GLOBAL"
    }:
        if any(names.get(name) is kernel for kernel in KERNELS):
            names[name] = over_columns(names[name], **replaced)
    return FunctionType(function.__code__, names)
