"""Takes layovers out of the time to a trip's last stop, where the records have put them there.

Some systems log the last stop only when the bus moves on. A bus with time to spare then seems to
crawl to its terminal. Left in, that would slow every simulated bus, and tie the running times to
the slack of the recorded timetable.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from training.visit_calibration.matching import RecordedDay
from unbunch.arrays import Floats
from unbunch.network.timetable import NO_RUN

HURRIED_S = 120.0
"""A bus that is heading for a shorter layover than this has no time to spare."""
FEWEST_TRIPS = 10
"""Of each kind, to compare them."""
STANDARD_ERRORS = 2.0


def without_layovers(days: Sequence[RecordedDay]) -> list[RecordedDay]:
    """Where buses with time to spare take longer than hurried ones, they take the same time."""
    place, taken_s, spare_s = np.concatenate([_last_spans(day) for day in days], axis=1)
    excess_s = np.full(len(place), np.nan)
    for each in np.unique(place):
        timed = (place == each) & ~np.isnan(taken_s)
        hurried, idle = timed & (spare_s < HURRIED_S), timed & (spare_s >= HURRIED_S)
        if min(hurried.sum(), idle.sum()) < FEWEST_TRIPS:
            continue
        doubt_s = np.sqrt(sum(taken_s[kind].var() / kind.sum() for kind in (hurried, idle)))
        if taken_s[idle].mean() - taken_s[hurried].mean() > STANDARD_ERRORS * doubt_s:
            excess_s[idle] = taken_s[idle] - taken_s[hurried].mean()
    ends = np.cumsum([len(day.has_record) for day in days])[:-1]
    return list(map(_mended, days, np.split(excess_s, ends)))


def _last_spans(day: RecordedDay) -> Floats:
    """By run: a number for its last span's ends, its time, and the layover that was in prospect."""
    timetable, tables = day.scenario.timetable, day.scenario.network_index
    last, stop = timetable.first_visit[1:] - 1, tables.layout.stop[timetable.pattern_stop]
    before = np.flatnonzero(~day.between)[day.span[last] - 1]
    due_s = day.time_s[before] + timetable.arrival_s[last] - timetable.departure_s[before]
    spare_s = np.where(timetable.next == NO_RUN, np.nan, timetable.start_s[timetable.next] - due_s)
    place = stop[before] * len(tables.network.stops) + stop[last]
    return np.array([place, day.span_s[last], spare_s])


def _mended(day: RecordedDay, excess_s: Floats) -> RecordedDay:
    last = (day.scenario.timetable.first_visit[1:] - 1)[~np.isnan(excess_s)]
    time_s, laid_over = day.time_s.copy(), day.laid_over.copy()
    time_s[last] -= excess_s[~np.isnan(excess_s)]
    laid_over[last] = True
    return replace(day, time_s=time_s, laid_over=laid_over)
