"""Tells a hold that a driver followed from a dwell that the bus would have had anyway.

A bus passes the check if it leaves at least half of its hold after it was ready. Some buses that
were told nothing would pass too, so compliance is the share that passes beyond that chance.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from unbunch.core.compliance import CHECKED_HOLD_S as CHECKED_HOLD_S
from unbunch.core.compliance import has_followed

FEWEST_COMPARED = 20
MAX_CHANCE = 0.5
"""Where more unheld buses than this would pass, passing says too little."""
MINUTE_S = 60.0
RECENT_HOLDS = 50
RECENT_UNHELD = 100
"""A hold is compared with this many of its route's latest visits that had none."""
RECENT_S = 3 * 3600.0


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
        return has_followed(self.hold_s, self.waited_s)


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
    chance = sum(has_followed(stay.hold_s, waited_s) for waited_s in unheld_s) / len(unheld_s)
    return chance if chance <= MAX_CHANCE else None


class RecentCompliance(NamedTuple):
    holds: int
    checked: int
    """Those of the holds that the feed is fine enough to check."""
    share: float | None
    """Followed, beyond chance. None if no hold could be checked."""


class HoldCheck(NamedTuple):
    left_s: float
    passed: bool
    chance: float | None
    """Of passing anyway. None: the feed is too coarse to check the hold."""


@dataclass
class RecentHolds:
    """How each route's latest holds ended."""

    checks: dict[str, list[HoldCheck]] = field(default_factory=dict)
    unheld_s: dict[tuple[str, bool], list[float]] = field(default_factory=dict)

    def count(self, route_id: str, time_s: float, stay: Stay) -> HoldCheck | None:
        """None for a visit with no hold that is long enough to check."""
        unheld_s = self.unheld_s.setdefault((route_id, stay.ready_reported), [])
        if stay.hold_s == 0:
            unheld_s.append(stay.waited_s)
            del unheld_s[:-RECENT_UNHELD]
        if stay.hold_s < CHECKED_HOLD_S:
            return None
        checks = self.checks.setdefault(route_id, [])
        checks.append(HoldCheck(time_s, stay.passed, chance_of_passing(stay, unheld_s)))
        del checks[:-RECENT_HOLDS]
        return checks[-1]

    def compliance(self, route_id: str, now_s: float) -> RecentCompliance:
        checks = self.checks.get(route_id, ())
        recent = [each for each in checks if abs(now_s - each.left_s) < RECENT_S]
        checked = [(passed, chance) for _, passed, chance in recent if chance is not None]
        if not checked:
            return RecentCompliance(len(recent), 0, None)
        followed, by_chance = map(sum, zip(*checked, strict=True))
        share = max(followed - by_chance, 0.0) / (len(checked) - by_chance)
        return RecentCompliance(len(recent), len(checked), share)
