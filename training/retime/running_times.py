"""Gives a trip its scheduled times: what buses really take at that hour, and a plan's allowance."""

import numpy as np

from training.retime.plan import STEP_S, TimetablePlan
from training.retime.service import Service
from unbunch.arrays import Floats
from unbunch.network.model import Timing
from unbunch.scenarios.day import mean_run_s, timetabled_waits, usual_dwell_s


class RunningTimes:
    """Each trip of a new timetable is a copy of one of today's runs, at another time."""

    def __init__(self, service: Service) -> None:
        self._service, scenario = service, service.scenario
        timetable = scenario.timetable
        self._wait_s = timetabled_waits(timetable) * (timetable.departure_s - timetable.arrival_s)
        link_s = mean_run_s(scenario) + usual_dwell_s(scenario) * (self._wait_s == 0)
        link_s[timetable.first_visit[:-1]] = 0.0
        self._by_pattern: dict[int, tuple[Floats, Floats]] = {}
        for pattern in np.unique(timetable.pattern).tolist():
            runs = np.flatnonzero(timetable.pattern == pattern)
            positions = np.arange(len(scenario.network.patterns[pattern].stops))
            taken_s = link_s[timetable.first_visit[runs, None] + positions].cumsum(axis=1)
            self._by_pattern[pattern] = timetable.start_s[runs], taken_s

    def timing(self, run: int, start_s: float, plan: TimetablePlan) -> Timing:
        """Timepoints get whole steps. The stops between share that time as they share the mean."""
        scenario = self._service.scenario
        timetable, pattern = scenario.timetable, int(scenario.timetable.pattern[run])
        mean_s, wait_s = self._mean_s(pattern, start_s), self._waits_s(run)
        marks = [*scenario.network_index.timepoints[pattern], len(mean_s) - 1]
        allowed_s = mean_s[marks] * (1.0 + plan.allowance_at(start_s))
        allowed_s[1:-1] += max(plan.head_start_s, -allowed_s[1] / 2)
        allowed_s = np.round(np.minimum(allowed_s, allowed_s[-1]) / STEP_S) * STEP_S
        if allowed_s[-1] > (longest_s := self._service.longest_s[run] - wait_s.sum()):
            allowed_s *= longest_s / allowed_s[-1]
        departure_s = np.interp(mean_s, mean_s[marks], allowed_s).round() + wait_s.cumsum()
        return Timing(
            arrival_s=tuple((departure_s - wait_s).tolist()),
            departure_s=tuple(departure_s.tolist()),
            stop_sequence=timetable.timing[run].stop_sequence,
        )

    def _mean_s(self, pattern: int, start_s: float) -> Floats:
        """From the first stop to each, between those of today's trips on either side."""
        starts_s, taken_s = self._by_pattern[pattern]
        part, before = np.modf(np.interp(start_s, starts_s, np.arange(len(starts_s))))
        after = min(int(before) + 1, len(starts_s) - 1)
        mean_s: Floats = (1.0 - part) * taken_s[int(before)] + part * taken_s[after]
        return mean_s

    def _waits_s(self, run: int) -> Floats:
        return self._wait_s[slice(*self._service.scenario.timetable.first_visit[run : run + 2])]
