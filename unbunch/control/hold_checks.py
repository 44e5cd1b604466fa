"""Tells a hold that a driver followed from a dwell that the bus would have had anyway.

A bus passes the check if it leaves at least half of its hold after it was ready. Some buses that
were told nothing would pass too, so compliance is the share that passes beyond that chance.
"""

from collections.abc import Collection
from typing import NamedTuple

CHECKED_HOLD_S = 10.0
"""A shorter hold cannot be told from the time that it takes to close the doors."""
FOLLOWED_SHARE = 0.5
FEWEST_COMPARED = 20
MAX_CHANCE = 0.5
"""Where more unheld buses than this would pass, passing says too little."""
MINUTE_S = 60.0


class Stay(NamedTuple):
    """How a visit ended, for which the model was asked."""

    hold_s: float
    """As issued: 0 in shadow mode."""
    waited_s: float
    """From when the bus was ready, or was expected to be, until it left."""
    error_s: float
    """The most by which the time of its departure may be wrong."""
    ready_reported: bool

    @property
    def passed(self) -> bool:
        return self.waited_s >= FOLLOWED_SHARE * self.hold_s


def departure_error_s(time_s: float, interpolated_over_s: float | None) -> float:
    """A time on the minute may have been rounded to it."""
    return max(interpolated_over_s or 0.0, MINUTE_S if time_s % MINUTE_S == 0 else 0.0)


def chance_of_passing(stay: Stay, unheld_s: Collection[float]) -> float | None:
    """For a driver who ignores the hold. None: the feed is too coarse to check it.

    `unheld_s` is the `waited_s` of like visits at which no hold was issued.
    """
    if stay.hold_s < max(CHECKED_HOLD_S, stay.error_s):
        return None
    if len(unheld_s) < FEWEST_COMPARED:
        return 0.0 if stay.ready_reported else None
    least_s = FOLLOWED_SHARE * stay.hold_s
    chance = sum(waited_s >= least_s for waited_s in unheld_s) / len(unheld_s)
    return chance if chance <= MAX_CHANCE else None
