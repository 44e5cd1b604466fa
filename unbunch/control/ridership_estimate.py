"""Estimates the riders waiting and aboard in the whole system, which few feeds report."""

import numpy as np

from unbunch.bundle.batch import SystemCounts
from unbunch.control.runs import RunRegistry
from unbunch.core.tables import LOST_S, NONE, Run

LONGEST_GAP = 3.0
"""In headways. Riders are taken to stop coming to a platform left unserved for longer."""


class RidershipEstimate:
    """At each platform, riders gather at their usual rate from when the last bus left."""

    def __init__(self, registry: RunRegistry) -> None:
        self._registry = registry
        platforms = registry.schedule.network_index.layout.platforms
        self.platforms = np.zeros((4, platforms))
        self._served_s, self._gather_s, self._rate, self._left = self.platforms

    def note_passage(self, run: Run, since: int) -> None:
        """A run has served the stops from position `since` to where it now is."""
        fleet = self._registry.fleet
        riders = run.riders * fleet.lines[run.line].demand
        for position in range(since, run.position + 1):
            pattern_stop = fleet.pattern_stops[run.first_pattern_stop + position]
            visits, visit = fleet.visits, run.first_visit + position
            if (platform := pattern_stop.platform) == NONE:
                continue
            self._served_s[platform] = visits.left_s[visit]
            headway_s = visits.mean_headway_s[visit]
            self._gather_s[platform] = headway_s * (1 if visits.last_bus[visit] else LONGEST_GAP)
            # Where lines compete, the others' buses take their share of this line's riders.
            self._rate[platform] = (
                riders * pattern_stop.boarding / headway_s / pattern_stop.competition
            )
            self._left[platform] = run.waiting if position == run.position else 0.0

    def count(self, now_s: float) -> SystemCounts:
        gathered_s = np.minimum(np.maximum(now_s - self._served_s, 0.0), self._gather_s)
        runs = (bus.current.run for bus in self._registry.buses.values())
        aboard = sum(
            run.load
            for run in runs
            if run.position < run.last_position and run.reported_s > now_s - LOST_S
        )
        return SystemCounts(float(self._rate @ gathered_s + self._left.sum()), aboard)
