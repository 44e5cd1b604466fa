"""Decides what time it is for a fleet, and which events' times to believe."""

from collections.abc import Callable
from dataclasses import dataclass, field

from unbunch.control.events import StopEvent
from unbunch.core.tables import DAY_S

STALE_S = 90.0
"""As in GTFS-Realtime's best practices."""
TOO_OLD_S = 3600.0
TOO_NEW_S = 120.0
"""Ahead of the wall clock."""
JUMP_S = 1800.0
"""On the events clock, a longer step forward must be borne out."""
LONG_JUMP_S = 35 * DAY_S
"""Nothing but other buses can bear out a longer one, and it takes more than a FEW."""
FEW = 4
MAX_QUORUM = 32
UNOPPOSED_REPORTS = 100
"""After this many in a row from ahead, the buses that sent them may be the only ones left."""
IN_SERVICE_S = 600.0
"""A bus counts toward a quorum's size for this long after its last report."""

BusCount = Callable[[float, float], int]
"""How many buses were last heard between two times. It may stop at twice MAX_QUORUM."""


@dataclass
class WallClock:
    now_s: float | None = None
    """Set by the caller before each event."""

    def objection(self, event: StopEvent) -> str | None:
        return _objection(event.time - (self.now_s or 0.0), TOO_NEW_S)

    def is_stale(self, time_s: float) -> bool:
        return time_s < (self.now_s or 0.0) - STALE_S


@dataclass
class EventsClock:
    """Stands at the newest time that enough buses have reached, so that a few cannot move it.

    Two are enough for a step too short to make a report stale. A longer step takes most of the
    buses in service, and a jump as many as there are.
    """

    now_s: float | None = None
    agreed: bool = False
    """Until then, `now_s` is one bus's word, and makes nothing stale."""
    ahead: dict[str, float] = field(default_factory=dict)
    """The latest times given by buses that are ahead of the clock, believed or not."""
    unopposed: int = 0
    """How many reports in a row have come from well ahead."""
    behind: set[str] = field(default_factory=set)
    """The buses whose reports, in a row, have been a long jump behind."""

    def objection(self, event: StopEvent, vouched: bool, count_buses: BusCount) -> str | None:
        """Hear an event's time. `vouched`: something other than more buses bears it out."""
        time_s, vehicle_id = event.time, event.vehicle_id
        now_s = time_s if self.now_s is None else self.now_s
        if time_s >= now_s - LONG_JUMP_S:
            self.behind.clear()
        elif self.agreed and self._was_set_wrongly(vehicle_id, now_s, count_buses):
            self.agreed = False
        if time_s > now_s + STALE_S:
            self.unopposed += 1
        elif self.unopposed:
            self.unopposed = 0
            if self.agreed:  # The fleet is still here, so those who said otherwise were wrong.
                self.ahead = {id_: s for id_, s in self.ahead.items() if s <= now_s + JUMP_S}

        self.ahead.pop(vehicle_id, None)
        if self.agreed and time_s <= now_s:
            return _objection(time_s - now_s, JUMP_S)
        near_s = [other_s for other_s in self.ahead.values() if abs(other_s - time_s) <= JUMP_S]
        self.ahead[vehicle_id] = time_s
        far_ahead = time_s > now_s + JUMP_S
        step_s = min(time_s, max(near_s, default=time_s)) - now_s
        others = self._quorum(step_s, now_s, count_buses) - 1
        if near_s and len(near_s) >= others:
            self.now_s = agreed_s = min(time_s, sorted(near_s)[-max(others, 1)])
            self.agreed, self.unopposed = True, 0
            self.ahead = {id_: at_s for id_, at_s in self.ahead.items() if at_s > agreed_s}
            return None
        if len(self.ahead) > 2 * MAX_QUORUM:
            del self.ahead[next(iter(self.ahead))]
        if far_ahead and not others:
            self.agreed, self.unopposed = False, 0
        elif far_ahead and not vouched:
            return _objection(time_s - now_s, JUMP_S)
        if not self.agreed:
            self.now_s = time_s if time_s < now_s - TOO_OLD_S else max(time_s, now_s)
        return None

    def _quorum(self, step_s: float, now_s: float, count_buses: BusCount) -> int:
        """How many buses must agree on a step forward."""
        unopposed = self.unopposed > UNOPPOSED_REPORTS
        if step_s <= STALE_S or not self.agreed:
            return 1 if unopposed else 2
        in_service = min(count_buses(now_s - IN_SERVICE_S, now_s + JUMP_S), 2 * MAX_QUORUM - 1)
        if step_s > LONG_JUMP_S:
            usual = max(min(in_service, MAX_QUORUM), FEW + 1)
            return max(min(in_service, FEW + 1), 1) if unopposed else usual
        if unopposed:
            return 1
        return max(min(in_service, MAX_QUORUM) if step_s > JUMP_S else in_service // 2 + 1, 2)

    def _was_set_wrongly(self, vehicle_id: str, now_s: float, count_buses: BusCount) -> bool:
        """Whether only a few buses are at the clock, and more are a long jump behind it."""
        if (at_clock := count_buses(now_s - TOO_OLD_S, now_s + JUMP_S)) > FEW:
            return False
        self.behind.add(vehicle_id)
        return len(self.behind) > at_clock

    def is_stale(self, time_s: float) -> bool:
        return self.agreed and time_s < (self.now_s or 0.0) - STALE_S


def _objection(ahead_s: float, most_s: float) -> str | None:
    if ahead_s > most_s:
        return f"its time is {ahead_s:.0f} s ahead of the clock"
    if ahead_s < -TOO_OLD_S:
        return f"its time is {-ahead_s:.0f} s behind the clock"
    return None
