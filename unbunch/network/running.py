"""How long a bus takes at a stop, and between stops where that was observed."""

from typing import Any, Protocol

import numpy as np

from unbunch.arrays import Floats, Ints
from unbunch.network.model import Running


class Doors(Protocol):
    @property
    def door_s(self) -> float: ...
    @property
    def board_s(self) -> float: ...
    @property
    def alight_s(self) -> float: ...
    @property
    def min_dwell_s(self) -> float: ...


def dwell_s(doors: Doors, boarding: Any, alighting: Any) -> Any:
    """For counts of riders, or arrays of them: the doors' time and the riders', or the least."""
    open_s = doors.door_s + doors.board_s * boarding + doors.alight_s * alighting
    return open_s + (doors.min_dwell_s - open_s) * (open_s < doors.min_dwell_s)


def observed_run_s(running: Running, position: Ints, arrival_s: Floats) -> Floats:
    """The mean time to drive to each position, for a bus that is due there at that time of day."""
    last = len(running.run_s) - 1
    hours = np.clip(arrival_s / 3600 - 0.5 - running.first_hour, 0, last)
    before = hours.astype(int)
    first = before.min(initial=last)
    table = np.array(
        [running.run_s[min(row, last)] for row in range(first, before.max(initial=first) + 2)]
    )
    from_s, to_s = table[before - first, position], table[before - first + 1, position]
    run_s: Floats = np.maximum(from_s + (hours - before) * (to_s - from_s), 1.0)
    return run_s
