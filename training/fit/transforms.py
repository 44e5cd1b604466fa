"""Chooses the constants of an actor's calibration and completion reserve, on tuning days."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

from unbunch.core.transforms import Transforms

FLOOR_SHARES = (0.5, 0.75, 1.0)
RESERVE_SHARES = (1 / 3, 1.0)
"""Of the longest hold."""
RESERVE_LOAD_SHARES = (0.05, 0.1, 0.15, 0.25)
PAST_THE_END = 2.0
"""As a share of the day."""


def choose_transforms(
    start: Transforms, max_hold_s: float, y_s: Callable[[Transforms], float]
) -> Transforms:
    """First the floor, then the reserve, which must lower `y_s` to be used at all.

    The reserve's window runs to the end of the day: where a scheduled follower counts as present,
    only a last bus meets the guard, and the published window has closed by the time that it starts.
    """
    bare = replace(
        start,
        balance_cap_s=max_hold_s,
        reserve_s=0.0,
        parent_reserve_s=0.0,
        reserve_until=PAST_THE_END,
    )
    floored = min((replace(bare, floor_share=share) for share in FLOOR_SHARES), key=y_s)
    reserved = (
        replace(floored, reserve_s=share * max_hold_s, reserve_load_share=load_share)
        for share, load_share in product(RESERVE_SHARES, RESERVE_LOAD_SHARES)
    )
    return min(floored, *reserved, key=y_s)
