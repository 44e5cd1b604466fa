"""What happened on a simulated day, as both simulators give it: buses' and riders' times."""

from dataclasses import dataclass

import numpy as np

from unbunch.arrays import Flags, Floats


@dataclass(frozen=True)
class Ledger:
    """By leg of a journey. A time that never came is infinite. Walks between stops are free."""

    start_s: Floats
    board_s: Floats
    alight_s: Floats
    first: Flags
    """The leg begins a journey."""
    last: Flags
    """It ends one."""

    def of(self, legs: Flags) -> "Ledger":
        return Ledger(*(column[legs] for column in vars(self).values()))

    def waiting_s(self, until_s: float) -> float:
        """The time integral of the riders waiting."""
        return float((np.minimum(self.board_s, until_s) - np.minimum(self.start_s, until_s)).sum())

    def riding_s(self, until_s: float) -> float:
        return float((np.minimum(self.alight_s, until_s) - np.minimum(self.board_s, until_s)).sum())

    def cost_s(self, until_s: float, wait_weight: float) -> float:
        return wait_weight * self.waiting_s(until_s) + self.riding_s(until_s)

    def cost_curve_s(self, times_s: Floats, wait_weight: float) -> Floats:
        """`cost_s` at each of many times."""
        started, boarded, alighted = (
            _time_since(moments_s, times_s)
            for moments_s in (self.start_s, self.board_s, self.alight_s)
        )
        return wait_weight * (started - boarded) + boarded - alighted

    def started(self, until_s: float) -> int:
        return int(np.count_nonzero(self.first & (self.start_s <= until_s)))

    def finished(self, until_s: float) -> int:
        return int(np.count_nonzero(self.last & (self.alight_s <= until_s)))

    def y_s(self, until_s: float, wait_weight: float) -> float:
        """Y: the cost for each rider who started, finished or not."""
        return self.cost_s(until_s, wait_weight) / max(self.started(until_s), 1)


def _time_since(moments_s: Floats, times_s: Floats) -> Floats:
    """At each time, the total time since all the moments before it."""
    moments_s = np.sort(moments_s[np.isfinite(moments_s)])
    passed = np.searchsorted(moments_s, times_s)
    total_s: Floats = passed * times_s - np.concatenate([[0.0], moments_s.cumsum()])[passed]
    return total_s


@dataclass(frozen=True)
class Trace:
    """By the timetable's visits, in seconds of the service day. NaN where no bus came."""

    arrival_s: Floats
    departure_s: Floats
    hold_s: Floats
    """The hold that the driver made, or below 0 an advised early departure from a terminal.

    A wait for the scheduled start is not one.
    """
    load: Floats
    """On leaving."""
    ledger: Ledger
