"""One kind of day's timetable, indexed for look-ups and kept in little memory."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from unbunch.arrays import Floats, Ints
from unbunch.core.network_index import NetworkIndex
from unbunch.network.model import Calendar
from unbunch.network.timetable import Timetable, build_timetable


@dataclass(frozen=True)
class DayPlan:
    """The timetable of all dates on which the same calendars run."""

    timetable: Timetable
    start_s: Sequence[float]
    by_line: Mapping[int, Sequence[int]]
    """Runs in order of start, as in the next two."""
    by_pattern: Mapping[int, Sequence[int]]
    by_trip: "_RunsByTrip"


def build_plan(tables: NetworkIndex, running: frozenset[int]) -> DayPlan:
    # Any date will do, given calendars that run on it exactly when they are in `running`.
    day = date(2001, 1, 1)
    calendars = tuple(
        Calendar(calendar.id, added=(day,) if index in running else ())
        for index, calendar in enumerate(tables.network.calendars)
    )
    network = replace(tables.network, calendars=calendars)
    timetable = build_timetable(network, tables.layout, day, tables.turnarounds, _CodedColumn)
    return DayPlan(
        timetable,
        array("d", timetable.start_s.tobytes()),
        by_line=_runs_by(tables.layout.line[timetable.pattern]),
        by_pattern=_runs_by(timetable.pattern),
        by_trip=_RunsByTrip(timetable.trip),
    )


def _runs_by(keys: Ints) -> Mapping[int, Sequence[int]]:
    runs = defaultdict[int, "array[int]"](lambda: array("i"))
    for run, key in enumerate(keys.tolist()):
        runs[key].append(run)
    return dict(runs)


class _RunsByTrip(Mapping[int, list[int]]):
    """In arrays, since most trips have one run, and a list for each would outweigh the day."""

    def __init__(self, trips: Ints) -> None:
        self._runs = np.argsort(trips, kind="stable")
        self._first = np.concatenate([[0], np.bincount(trips).cumsum()])

    def __getitem__(self, trip: int) -> list[int]:
        if 0 <= trip < len(self._first) - 1:
            runs: list[int] = self._runs[self._first[trip] : self._first[trip + 1]].tolist()
            if runs:
                return runs
        raise KeyError(trip)

    def __iter__(self) -> Iterator[int]:
        return iter(np.flatnonzero(np.diff(self._first)).tolist())

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _CodedColumn:
    """A timetable's column that is read a run at a time, in a quarter of the memory or less.

    A large network has millions of visits in a day, and few distinct headways. For 10,000 buses,
    plain arrays would take 180 MB more for each timetable that is kept.
    """

    def __init__(self, length: int, value: float) -> None:
        self._codes = np.zeros(length, np.uint8)
        self._code_of, self._values = {value: 0}, array("d", [value])
        self._last: tuple[Floats, Ints] | None = None

    def __setitem__(self, visits: Ints, values: Floats) -> None:
        if self._last is None or self._last[0] is not values:
            code_of, listed = self._code_of, values.tolist()
            for value in set(listed).difference(code_of):
                code_of[value] = len(self._values)
                self._values.append(value)
            self._codes = self._codes.astype(np.min_scalar_type(len(self._values)), copy=False)
            self._last = values, np.array([code_of[value] for value in listed])
        self._codes[visits] = self._last[1]

    def __getitem__(self, visits: slice) -> Floats:
        return np.frombuffer(self._values).take(self._codes[visits])
