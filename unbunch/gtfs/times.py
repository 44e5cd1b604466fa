"""Makes one trip's times whole: none blank, and none running backwards."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

DAY_S = 86_400
MAX_MIDNIGHT_STEP_S = 3 * 3600
"""A time that falls is read as the next day's if that puts it this soon after the one before."""
ASSUMED_SPEED_M_S = 5.0
"""Used only where a trip's first or last time is blank or at fault."""

BLANK = "blank times filled in by distance"
BACKWARDS = "times that run backwards replaced by interpolation"
MIDNIGHT = "times after midnight moved past 24:00"


def repair_times(
    arrival_s: Sequence[int | None],
    departure_s: Sequence[int | None],
    distance_m: Sequence[float],
    note: Callable[[str, int], None],
) -> list[int]:
    """Arrival and departure at each stop in turn. At least one stop must have a time.

    `note` is told what was repaired, and at which position.
    """
    both_s: list[Any] = [None] * (2 * len(distance_m))
    both_s[::2], both_s[1::2] = arrival_s, departure_s
    if None not in both_s and both_s == sorted(both_s):
        return both_s
    known: dict[int, int] = {}
    previous_s = 0
    for position, pair in enumerate(zip(arrival_s, departure_s, strict=True)):
        given = [time_s for time_s in pair if time_s is not None]
        if not given:
            note(BLANK, position)
            continue
        moved = False
        for slot, time_s in enumerate((given[0], given[-1]), 2 * position):
            if abs(time_s + DAY_S - previous_s) <= MAX_MIDNIGHT_STEP_S:
                time_s, moved = time_s + DAY_S, True
            known[slot] = previous_s = time_s
        if moved:
            note(MIDNIGHT, position)
    if any(after < before for before, after in pairwise(known.values())):
        kept = _longest_in_order(known)
        for position in sorted({slot // 2 for slot in known.keys() - kept.keys()}):
            note(BACKWARDS, position)
        known = kept
    if len(known) == 2 * len(distance_m):
        return list(known.values())
    return _interpolate(known, distance_m)


def _longest_in_order(known: dict[int, int]) -> dict[int, int]:
    """The most times that can stand together, so that one typo costs one time.

    The ends count a little more, as terminal times are the likeliest to be right.
    """
    slots = list(known)
    slots = [slots[0], *slots, slots[-1]]
    last_s: list[int] = []  # The lowest time that ends a chain of each length,
    last: list[int] = []  # and its index in `slots`.
    before: list[int] = []
    for i, slot in enumerate(slots):
        length = bisect_right(last_s, known[slot])
        before.append(last[length - 1] if length else -1)
        last_s[length : length + 1], last[length : length + 1] = [known[slot]], [i]
    chain, i = [], last[-1]
    while i >= 0:
        chain.append(slots[i])
        i = before[i]
    return {slot: known[slot] for slot in reversed(chain)}


def _interpolate(known: dict[int, int], distance_m: Sequence[float]) -> list[int]:
    along_m = [d for d in distance_m for _ in range(2)]
    slots = list(known)

    def beyond(end: int, slot: int) -> int:
        return max(0, known[end] + round((along_m[slot] - along_m[end]) / ASSUMED_SPEED_M_S))

    times_s = [beyond(slots[0], slot) for slot in range(slots[0])]
    for a, b in pairwise(slots):
        span_m, span_s = along_m[b] - along_m[a], known[b] - known[a]
        for slot in range(a, b):
            if span_m:
                share = (along_m[slot] - along_m[a]) / span_m
            else:
                share = (slot // 2 - a // 2) / max(b // 2 - a // 2, 1)
            times_s.append(known[a] + round(share * span_s))
    return times_s + [beyond(slots[-1], slot) for slot in range(slots[-1], len(along_m))]
