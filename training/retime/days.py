"""Plays one of today's simulated days on another timetable: the same riders, the same traffic."""

from dataclasses import replace

import numpy as np

from unbunch.arrays import Floats, Ints
from unbunch.scenarios.day import Day, Disturbances, day_with, mean_run_s
from unbunch.scenarios.riders import NO_VISIT, Riders
from unbunch.scenarios.scenario import Scenario


class ReplayedDays:
    """A new trip meets the luck of the one that it copies, on the mean times of its own hour."""

    def __init__(self, today: Scenario, retimed: Scenario, copied: Ints) -> None:
        """`copied` is by the new network's trips."""
        old, new = today.timetable, retimed.timetable
        self._retimed, self._runs = retimed, copied[new.trip]
        position = np.arange(len(new.run)) - new.first_visit[new.run]
        self._visits = old.first_visit[self._runs][new.run] + position
        self._scale = mean_run_s(retimed) / np.maximum(mean_run_s(today)[self._visits], 1e-9)
        self._again = np.ones(len(self._runs), np.bool_)
        self._again[np.unique(self._runs, return_index=True)[1]] = False
        self._last = np.bincount(new.run, new.last_bus) > 0
        self._moved_s = np.round(_nearest_departures_s(today, retimed) - old.departure_s)

    def of(self, day: Day, other: Day) -> Day:
        """A second copy of one trip takes its luck from the `other` day, or both would match."""
        runs, again, own, spare = self._runs, self._again, day.disturbances, other.disturbances
        twice = again[self._retimed.timetable.run]
        disturbances = Disturbances(
            run_s=self._scale * np.where(twice, spare.run_s[self._visits], own.run_s[self._visits]),
            dispatch_s=np.where(again, spare.dispatch_s[runs], own.dispatch_s[runs]),
            missed=np.where(again, spare.missed[runs], own.missed[runs]) & ~self._last,
        )
        riders = self._riders(day.riders)
        return day_with(self._retimed, day.seed, day.conditions, riders, disturbances)

    def _riders(self, riders: Riders) -> Riders:
        """Those who go by the timetable come as long before the nearest bus of the new one."""
        timed = np.flatnonzero(riders.timed_for != NO_VISIT)
        visits, start_s = riders.timed_for[timed], riders.start_s.copy()
        start_s[timed] += self._moved_s[visits]
        return replace(riders, start_s=start_s)


def _nearest_departures_s(today: Scenario, retimed: Scenario) -> Floats:
    """By today's visits: the nearest new departure of the same pattern from the same stop."""
    old, new = today.timetable, retimed.timetable
    nearest_s = np.empty(len(old.run))
    for pattern in np.unique(old.pattern):
        positions = np.arange(len(today.network.patterns[pattern].stops))
        before = old.first_visit[np.flatnonzero(old.pattern == pattern), None] + positions
        after_s = new.departure_s[
            new.first_visit[np.flatnonzero(new.pattern == pattern), None] + positions
        ]
        nearest = np.abs(old.departure_s[before[:, :1]] - after_s[:, 0]).argmin(axis=1)
        nearest_s[before] = after_s[nearest]
    return nearest_s
