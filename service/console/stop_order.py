"""Puts the stops of a line's branches and short turns in one order: the rungs of its ladder."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache


@dataclass(frozen=True, slots=True)
class StopOrder:
    stops: tuple[int, ...]
    """A stop that is passed twice, as on a loop, has a rung for each pass."""
    rungs: tuple[tuple[int, ...], ...]
    """By pattern and position. They only rise, so no bus is drawn going backwards."""


@lru_cache(1024)
def merge_stop_order(patterns: tuple[tuple[int, ...], ...]) -> StopOrder:
    """Give the longest pattern first: the others share its rungs where they can."""
    order: list[tuple[int, set[int]]] = []
    for index, stops in enumerate(patterns):
        matcher = SequenceMatcher(None, [stop for stop, _ in order], stops, autojunk=False)
        merged: list[tuple[int, set[int]]] = []
        for change, old_from, old_until, new_from, new_until in matcher.get_opcodes():
            merged += order[old_from:old_until]
            if change == "equal":
                for _, callers in order[old_from:old_until]:
                    callers.add(index)
            else:
                merged += [(stop, {index}) for stop in stops[new_from:new_until]]
        order = merged
    return StopOrder(
        tuple(stop for stop, _ in order),
        tuple(
            tuple(rung for rung, (_, callers) in enumerate(order) if index in callers)
            for index in range(len(patterns))
        ),
    )


def place_between(rungs: Sequence[int], position: int, progress: float) -> float:
    """For a bus that has come a share of the way from one of its stops to the next."""
    rung, next_rung = rungs[position], rungs[min(position + 1, len(rungs) - 1)]
    return round(rung + progress * (next_rung - rung), 2)
