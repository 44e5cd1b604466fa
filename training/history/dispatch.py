"""Fits how trips start: the least layover, and how late buses leave when they need not be."""

from collections.abc import Sequence

import numpy as np

from training.history.recording import RecordedDay
from unbunch.arrays import Floats
from unbunch.network.timetable import NO_RUN

CLASSES = 20
FEWEST_STARTS = 10


def fit_min_layover_s(days: Sequence[RecordedDay], default_s: float) -> float:
    """The median turnaround of buses that came in too late for their next trip."""
    turned_s = []
    for day in days:
        timetable, (free_s, left_s) = day.scenario.timetable, _turnarounds(day)
        hurried = (free_s > timetable.start_s) & ~timetable.through[timetable.previous]
        turned_s += (left_s - free_s)[hurried & (left_s >= free_s)].tolist()
    return round(float(np.median(turned_s))) if len(turned_s) >= FEWEST_STARTS else default_s


def fit_dispatch_s(days: Sequence[RecordedDay], min_layover_s: float) -> list[tuple[float, ...]]:
    """By line: delays that are equally likely, or none. A line with few starts takes all lines'.

    Buses that their previous trip may have held up are left out, since the simulator adds that.
    """
    delays_s, lines = [], []
    for day in days:
        timetable, (free_s, left_s) = day.scenario.timetable, _turnarounds(day)
        free = (timetable.previous == NO_RUN) | (free_s + min_layover_s <= timetable.start_s)
        free &= timetable.timetabled & ~np.isnan(left_s)
        delays_s.append(np.maximum(left_s - timetable.start_s, 0.0)[free])
        lines.append(day.scenario.network_index.layout.line[timetable.pattern[free]])
    delay_s, line = np.concatenate(delays_s), np.concatenate(lines)
    return [
        _classes(delay_s[line == each]) or _classes(delay_s)
        for each in range(len(days[0].scenario.network_index.layout.lines))
    ]


def _turnarounds(day: RecordedDay) -> tuple[Floats, Floats]:
    """By run: when its bus ended the trip before, and when it left. NaN where unknown."""
    timetable = day.scenario.timetable
    ended_s = day.time_s[timetable.first_visit[1:] - 1]
    free_s = np.where(timetable.previous == NO_RUN, np.nan, ended_s[timetable.previous])
    return free_s, day.time_s[timetable.first_visit[:-1]]


def _classes(delay_s: Floats) -> tuple[float, ...]:
    if len(delay_s) < FEWEST_STARTS:
        return ()
    classes = np.sort(delay_s).repeat(CLASSES).reshape(CLASSES, -1)
    return tuple(classes.mean(axis=1).round().tolist())
