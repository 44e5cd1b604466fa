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


# Compiled code has neither slices nor lists, so the simulator has its own form of these three.


def total(column: Sequence[float], first: int, end: int) -> float:
    return sum(column[first:end])


def append(lists: list[list[int]], row: int, value: int) -> None:
    lists[row].append(value)


def remove(lists: list[list[int]], row: int, value: int) -> None:
    lists[row].remove(value)
