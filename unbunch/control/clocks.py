"""Decides what time it is for a fleet, and which events' times to believe."""

from dataclasses import dataclass, field

from unbunch.control.events import StopEvent

STALE_S = 90.0
"""As in GTFS-Realtime's best practices."""
TOO_OLD_S = 3600.0
TOO_NEW_S = 120.0
"""Ahead of the wall clock."""
JUMP_S = 1800.0
"""On the events clock, a longer step forward must be borne out."""
ALONE_REPORTS = 100
"""After this many in a row from far ahead, a bus is the only one left and sets the clock."""
MAX_AHEAD = 16


@dataclass
class WallClock:
    now_s: float | None = None
    """Set by the caller before each event."""

    def objection(self, event: StopEvent, vouched: bool) -> str | None:
        return _objection(event.time - (self.now_s or 0.0), TOO_NEW_S)

    def is_stale(self, time_s: float) -> bool:
        return time_s < (self.now_s or 0.0) - STALE_S


@dataclass
class EventsClock:
    """Stands at the newest time that two different buses have reached, so one cannot move it."""

    now_s: float | None = None
    agreed: bool = False
    """Until then, `now_s` is one bus's word, and makes nothing stale."""
    ahead: dict[str, float] = field(default_factory=dict)
    """The latest times given by buses that are ahead of the clock, believed or not."""
    alone: str = ""
    alone_reports: int = 0

    def objection(self, event: StopEvent, vouched: bool) -> str | None:
        """Hear an event's time. `vouched`: something other than a second bus bears it out."""
        time_s, now_s = event.time, event.time if self.now_s is None else self.now_s
        far_ahead = time_s > now_s + JUMP_S
        again = far_ahead and event.vehicle_id == self.alone
        self.alone, self.alone_reports = event.vehicle_id, self.alone_reports + 1 if again else 0
        if self.alone_reports >= ALONE_REPORTS:
            self.agreed, vouched = False, True

        self.ahead.pop(event.vehicle_id, None)
        if self.agreed and time_s <= now_s:
            return _objection(time_s - now_s, JUMP_S)
        near_s = [other_s for other_s in self.ahead.values() if abs(other_s - time_s) <= JUMP_S]
        self.ahead[event.vehicle_id] = time_s
        if near_s:
            self.now_s = agreed_s = min(time_s, max(near_s))
            self.agreed = True
            self.ahead = {id_: at_s for id_, at_s in self.ahead.items() if at_s > agreed_s}
        elif len(self.ahead) > MAX_AHEAD:
            del self.ahead[next(iter(self.ahead))]
        if far_ahead and not (near_s or vouched):
            return _objection(time_s - now_s, JUMP_S)
        if not self.agreed:
            self.now_s = time_s if time_s < now_s - TOO_OLD_S else max(time_s, now_s)
        return None

    def is_stale(self, time_s: float) -> bool:
        return self.agreed and time_s < (self.now_s or 0.0) - STALE_S


def _objection(ahead_s: float, most_s: float) -> str | None:
    if ahead_s > most_s:
        return f"its time is {ahead_s:.0f} s ahead of the clock"
    if ahead_s < -TOO_OLD_S:
        return f"its time is {-ahead_s:.0f} s behind the clock"
    return None
