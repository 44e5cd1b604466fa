"""An agency's limits on holding, by route. Each is named for the reason that it gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from math import inf
from zoneinfo import ZoneInfo

from unbunch.control.decisions import Reason
from unbunch.core.observation import Observation


@dataclass(frozen=True, slots=True)
class RouteLimits:
    control_stops: frozenset[str] | None = None
    """In place of the network's."""
    max_stop_hold_s: float = inf
    max_trip_hold_s: float = inf
    max_lateness_s: float = inf
    min_layover_s: float = -inf
    hours: tuple[tuple[int, int], ...] | None = None
    """From and until, in seconds on the local clock. One that ends first runs past midnight."""

    def in_hours(self, time_s: float, zone: ZoneInfo) -> bool:
        if self.hours is None:
            return True
        local = datetime.fromtimestamp(time_s, zone)
        at_s = 3600 * local.hour + 60 * local.minute + local.second
        return any(
            from_s <= at_s < until_s if from_s < until_s else not until_s <= at_s < from_s
            for from_s, until_s in self.hours
        )


Limits = Mapping[str, RouteLimits]
"""By `route_id`."""


@dataclass(frozen=True, slots=True)
class TripSoFar:
    """What the limits need to know beyond the observation. The defaults limit nothing."""

    held_s: float = 0.0
    lateness_s: float | None = None
    """None without a timetable."""
    spare_s: float | None = None
    """The layover that the bus would have with no hold. None where none is planned."""


def tightest(
    limits: RouteLimits, observation: Observation, trip: TripSoFar
) -> tuple[float, Reason]:
    """The longest hold that all the limits allow, and the limit that sets it."""
    waited_s = observation.max_hold_s - observation.allowance_s
    room_s = {
        Reason.MAX_STOP_HOLD: limits.max_stop_hold_s - waited_s,
        Reason.MAX_TRIP_HOLD: limits.max_trip_hold_s - trip.held_s,
    }
    if trip.lateness_s is not None:
        room_s[Reason.MAX_LATENESS] = limits.max_lateness_s - trip.lateness_s
    if trip.spare_s is not None:
        room_s[Reason.MIN_LAYOVER] = trip.spare_s - limits.min_layover_s
    reason = min(room_s, key=room_s.__getitem__)
    return max(room_s[reason], 0.0), reason
