"""Marks the functions that the fast simulator compiles, without importing a compiler."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: list[Callable[..., Any]] = []


def kernel(function: Function) -> Function:
    KERNELS.append(function)
    return function


@kernel
def clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def total(column: Sequence[float], first: int, end: int) -> float:
    """Compiled code has no slices, so the simulator has a loop for this."""
    return sum(column[first:end])
