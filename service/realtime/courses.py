"""Finds the run that a report names, and the stops that its bus may be following."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from service.realtime.reports import Report
from unbunch.control.schedule import DAY_S, Schedule
from unbunch.network.calendar import day_start_s
from unbunch.network.model import Timing, Trip

DEGREE_M = 111_195.0

Point = tuple[float, float]
"""Latitude and longitude."""


@dataclass(frozen=True, slots=True)
class Path:
    """A pattern's stops. Compared by value, so that it outlives a reload of the timetable."""

    route_id: str
    direction_id: int | None
    stop_ids: tuple[str, ...]
    points: tuple[Point, ...]
    distance_m: tuple[float, ...]


class Course(NamedTuple):
    path: Path
    timing: Timing

    @property
    def last(self) -> int:
        return len(self.path.stop_ids) - 1

    def planned_s(self, along_m: float) -> float:
        """The scheduled time from the first stop to a point."""
        distance_m, times_s = self.path.distance_m, self.timing.departure_s
        at = max(bisect_right(distance_m, along_m) - 1, 0)
        if at == self.last:
            return times_s[at]
        share = (along_m - distance_m[at]) / (distance_m[at + 1] - distance_m[at])
        return times_s[at] + share * (times_s[at + 1] - times_s[at])


class Run(NamedTuple):
    """What a bus says it is doing. With no `trip_id`, it is followed by route."""

    route_id: str
    direction_id: int | None = None
    trip_id: str | None = None
    start_time: str | None = None
    """Only for a `frequencies.txt` trip."""
    service_date: date | None = None
    start_s: float | None = None
    """POSIX seconds. None where nothing tells this run from the bus's next."""


class Courses:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self._paths: dict[int, Path] = {}

    def of(self, report: Report) -> tuple[Run, list[Course]] | None:
        """The courses come most frequent first. None: the bus is on no route of the network."""
        schedule = self.schedule
        if (index := schedule.trip_index.get(report.trip_id or "")) is not None:
            trip = schedule.network.trips[index]
            return self._run(report, trip), [self._course(trip)]
        if report.route_id is None:
            return None
        groups = [
            schedule.pattern_trips[pattern]
            for pattern in schedule.route_patterns.get(report.route_id, ())
            if report.direction_id is None
            or schedule.network.patterns[pattern].direction_id in (None, report.direction_id)
        ]
        courses = [self._course(trips[0]) for trips in sorted(groups, key=len, reverse=True)]
        return (Run(report.route_id, report.direction_id), courses) if courses else None

    def _run(self, report: Report, trip: Trip) -> Run:
        schedule = self.schedule
        route_id = schedule.route_of[trip.pattern]
        start_s = report.start_s if trip.frequencies else trip.start_s
        if start_s is None:
            return Run(route_id, trip_id=trip.id)
        start_time = None
        if trip.frequencies:
            start_time = f"{start_s // 3600:02.0f}:{start_s // 60 % 60:02.0f}:{start_s % 60:02.0f}"
        # As in the controller, a start_date is believed only for a bus that is very late.
        day = schedule.nearest_date(report.time_s - DAY_S / 4, start_s)
        if day != report.start_date:
            day = schedule.nearest_date(report.time_s, start_s)
        origin_s = day_start_s(day, schedule.network.timezone)
        return Run(route_id, None, trip.id, start_time, day, origin_s + start_s)

    def _course(self, trip: Trip) -> Course:
        network = self.schedule.network
        if trip.pattern not in self._paths:
            pattern = network.patterns[trip.pattern]
            stops = [network.stops[stop] for stop in pattern.stops]
            self._paths[trip.pattern] = Path(
                self.schedule.route_of[trip.pattern],
                pattern.direction_id,
                tuple(stop.id for stop in stops),
                tuple((stop.lat, stop.lon) for stop in stops),
                pattern.distance_m,
            )
        return Course(self._paths[trip.pattern], network.timings[trip.timing])


def offset_m(origin: Point, point: Point) -> tuple[float, float]:
    """East and north of the origin, on a flat earth."""
    east = (point[1] - origin[1] + 180) % 360 - 180
    return east * DEGREE_M * math.cos(math.radians(origin[0])), (point[0] - origin[0]) * DEGREE_M


def apart_m(a: Point, b: Point) -> float:
    return math.hypot(*offset_m(a, b))
