"""Matches a report to the trips that its bus may be on, and to a place along each.

The place comes from the stop that the report names, or else from its coordinates. The network has
no shapes, so a trip follows the straight lines between its stops.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache, partial
from typing import NamedTuple

from unbunch.control.schedule import Schedule
from unbunch.network.calendar import day_start_s, gtfs_time
from unbunch.network.model import Timing, Trip
from unbunch.positions.reports import PositionReport

DEGREE_M = 111_195.0

Point = tuple[float, float]
"""Latitude and longitude."""
AT_STOP_M = 30.0
AT_TERMINAL_M = 120.0
"""Buses lay over some way from the first stop's pole."""
OFF_ROUTE_M = 150.0
"""Or half a link's length if that is more, since the road between two stops may turn a corner."""
JITTER_M = 100.0
"""A bus that seems to have gone back by less than this has stayed where it was."""
TOP_SPEED_MPS = 35.0
LEAP_M = 500.0
"""Allowed beyond the top speed, for late timestamps and for stops that are announced early."""
ADVANCE_COST = 0.2
"""Metres of misfit for a metre of advance: of two passes along one street, the sooner wins."""
WRONG_WAY_COST_M = 50.0
UNDER_WAY_M = 50.0
"""A bus must come this far along a trip to show which way it is going."""
SAME_TERMINAL_M = 400.0
EARLY_S = 240.0
"""A bus that drives along its route sooner than this before its start is going to lay over."""


@dataclass(frozen=True, slots=True)
class PatternPath:
    """A pattern's stops. Compared by value, so that it outlives a reload of the timetable."""

    route_id: str
    direction_id: int | None
    stop_ids: tuple[str, ...]
    points: tuple[Point, ...]
    distance_m: tuple[float, ...]
    capacity: int = field(compare=False)
    reach: tuple[Point, ...] = field(compare=False)
    """By stop: a bus near its link is within these degrees of latitude and longitude."""


class CandidateTrip(NamedTuple):
    """A trip that a bus may be on: its stops, and its scheduled times at them."""

    pattern: PatternPath
    timing: Timing

    @property
    def last(self) -> int:
        return len(self.pattern.stop_ids) - 1

    def planned_s(self, along_m: float) -> float:
        """The scheduled time from the first stop to a point."""
        distance_m, times_s = self.pattern.distance_m, self.timing.departure_s
        at = max(bisect_right(distance_m, along_m) - 1, 0)
        if at == self.last:
            return times_s[at]
        share = (along_m - distance_m[at]) / (distance_m[at + 1] - distance_m[at])
        return times_s[at] + share * (times_s[at + 1] - times_s[at])


class ReportedRun(NamedTuple):
    """What a bus says it is doing. With no `trip_id`, it is followed by route."""

    route_id: str
    direction_id: int | None = None
    trip_id: str | None = None
    start_time: str | None = None
    """Only for a `frequencies.txt` trip."""
    service_date: date | None = None
    start_s: float | None = None
    """POSIX seconds. None where nothing tells this run from the bus's next."""
    extra: bool = False
    """It is not in the timetable, and at most copies the stops of `trip_id`."""


class Sighting(NamedTuple):
    report: PositionReport
    run: ReportedRun
    candidates: list[CandidateTrip]
    """Most frequent first."""


def is_too_early(run: ReportedRun, report: PositionReport) -> bool:
    return run.start_s is not None and report.time_s < run.start_s - EARLY_S


class TripMatcher:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self._patterns: dict[int, PatternPath] = {}
        self._candidates: dict[tuple[int, int], CandidateTrip] = {}
        self._day_start_s = lru_cache(8)(partial(day_start_s, timezone=schedule.network.timezone))

    def of(self, report: PositionReport) -> Sighting | None:
        """None: the bus is on no route of the network."""
        schedule = self.schedule
        if trip := self._trip(report):
            return Sighting(report, self._run(report, trip), [self._candidate(trip)])
        if report.route_id is None:
            return None
        trips = schedule.typical_trips(report.route_id, report.direction_id, report.time_s)
        trips.sort(key=lambda trip: len(schedule.pattern_trips[trip.pattern]), reverse=True)
        candidates = list(map(self._candidate, trips))
        run = ReportedRun(report.route_id, report.direction_id, extra=report.extra)
        return Sighting(report, run, candidates) if candidates else None

    def _trip(self, report: PositionReport) -> Trip | None:
        schedule = self.schedule
        if trip := schedule.trip_at(report.trip_id, report.time_s, report.start_date):
            return trip
        if report.extra or report.route_id is None or report.start_s is None:
            return None
        day = schedule.date_of_run(report.time_s, report.start_s, report.start_date)
        return schedule.trip_starting(report.route_id, report.direction_id, report.start_s, day)

    def _run(self, report: PositionReport, trip: Trip) -> ReportedRun:
        schedule = self.schedule
        route_id = schedule.route_of[trip.pattern]
        start_s = report.start_s if trip.frequencies else trip.start_s
        if start_s is None or report.extra:
            return ReportedRun(route_id, trip_id=trip.id, extra=report.extra)
        start_time = gtfs_time(start_s) if trip.frequencies else None
        day = schedule.date_of_run(report.time_s, start_s, report.start_date)
        origin_s = self._day_start_s(day)
        return ReportedRun(route_id, None, trip.id, start_time, day, origin_s + start_s)

    def _candidate(self, trip: Trip) -> CandidateTrip:
        if known := self._candidates.get((trip.pattern, trip.timing)):
            return known
        network = self.schedule.network
        if trip.pattern not in self._patterns:
            planned = network.patterns[trip.pattern]
            stops = [network.stops[stop] for stop in planned.stops]
            points = tuple(stop.lat_lon for stop in stops)
            self._patterns[trip.pattern] = PatternPath(
                self.schedule.route_of[trip.pattern],
                planned.direction_id,
                tuple(stop.id for stop in stops),
                points,
                planned.distance_m,
                network.routes[planned.route].capacity,
                tuple(map(_reach, (points[0], *points), points)),
            )
        candidate = CandidateTrip(self._patterns[trip.pattern], network.timings[trip.timing])
        return self._candidates.setdefault((trip.pattern, trip.timing), candidate)


def _reach(start: Point, end: Point) -> Point:
    """More than `_is_near` allows, so that it only saves time."""
    degrees = (1.6 * apart_m(start, end) + OFF_ROUTE_M + AT_STOP_M) / DEGREE_M
    return degrees, degrees / math.cos(math.radians(min(abs(end[0]) + degrees, 90)))


def offset_m(origin: Point, point: Point) -> tuple[float, float]:
    """East and north of the origin, on a flat earth."""
    east = (point[1] - origin[1] + 180) % 360 - 180
    return east * DEGREE_M * math.cos(math.radians(origin[0])), (point[0] - origin[0]) * DEGREE_M


def apart_m(a: Point, b: Point) -> float:
    return math.hypot(*offset_m(a, b))


# Neither frozen nor a tuple, which take longer to make.
@dataclass(slots=True)
class Place:
    position: int
    """The stop that the bus is at, or on its way to."""
    at_stop: bool
    along_m: float
    misfit_m: float = 0.0
    stated: bool = False
    """The report gave this stop's sequence."""
    borne_out: bool = False
    """And any coordinates in it agree."""


START = Place(0, False, 0.0)


def places(
    candidate: CandidateTrip, report: PositionReport, from_m: float = 0.0, until_m: float = math.inf
) -> list[Place]:
    """Everywhere between two distances along the trip that the report could have come from."""
    pattern = candidate.pattern
    if (at := stated_position(candidate, report)) is not None:
        place = _heading_for(pattern, at, report)
        return [place] if place.along_m <= until_m else []
    found = list(_near(pattern, report, from_m, until_m))
    if not found and report.stop_id is not None:
        calls = (at for at, stop_id in enumerate(pattern.stop_ids) if stop_id == report.stop_id)
        found = [
            Place(at, False, _heading_for(pattern, at, report).along_m, OFF_ROUTE_M) for at in calls
        ]
    return [place for place in found if place.along_m <= until_m]


def _is_at_terminal(pattern: PatternPath, position: int, report: PositionReport) -> bool:
    """Many feeds never call a bus stopped while it waits to begin its trip, or has ended it."""
    if report.point is None:
        return position == 0
    reach_m = AT_STOP_M if position else AT_TERMINAL_M
    return apart_m(report.point, pattern.points[position]) < reach_m


def stated_position(candidate: CandidateTrip, report: PositionReport) -> int | None:
    """The stop that has the report's sequence, unless its `stop_id` is another's."""
    if report.stop_sequence is None:
        return None
    sequences = candidate.timing.stop_sequence
    at = bisect_left(sequences, report.stop_sequence)
    known = at < len(sequences) and sequences[at] == report.stop_sequence
    return at if known and report.stop_id in (None, candidate.pattern.stop_ids[at]) else None


def is_near_link(pattern: PatternPath, position: int, point: Point) -> bool:
    """Whether a bus there could be at a stop, or on its way from the one before."""
    return _is_near(*_onto_link(pattern, position, point))


def _onto_link(pattern: PatternPath, position: int, point: Point) -> tuple[float, float, float]:
    """How far along the link to a stop a point is (0 to 1), how far off it, and the link's length.

    Most of an archive's time is spent here, so `offset_m` is written out.
    """
    lat, lon = point
    from_lat, from_lon = pattern.points[position - 1 if position else 0]
    to_lat, to_lon = pattern.points[position]
    degree_m = DEGREE_M * math.cos(math.radians(lat))
    x, y = ((from_lon - lon + 180) % 360 - 180) * degree_m, (from_lat - lat) * DEGREE_M
    east, north = ((to_lon - from_lon + 180) % 360 - 180) * degree_m, (to_lat - from_lat) * DEGREE_M
    length_m = math.hypot(east, north)
    share = -(x * east + y * north) / (length_m * length_m) if length_m > 1 else 1.0
    share = 0.0 if share < 0 else 1.0 if share > 1 else share
    return share, math.hypot(x + share * east, y + share * north), length_m


def advance(
    candidate: CandidateTrip, since: Place, report: PositionReport, elapsed_s: float
) -> Place | None:
    """Where a bus has got to, never behind `since`. None if the report does not follow from it."""
    from_m, until_m = since.along_m - JITTER_M, since.along_m + TOP_SPEED_MPS * elapsed_s + LEAP_M
    best = None
    for place in places(candidate, report, from_m, until_m):
        gain_m = place.along_m - since.along_m
        if place.position < since.position:
            if place.stated or place.along_m < from_m:
                continue
            place = replace(since, misfit_m=place.misfit_m + abs(gain_m), borne_out=False)
        elif place.position > since.position or place.stated or place.along_m >= from_m:
            # Nothing else has this place yet.
            place.at_stop |= since.at_stop and place.position == since.position
            place.misfit_m += -gain_m if gain_m < 0 else ADVANCE_COST * gain_m
            if gain_m < 0:
                place.along_m = since.along_m
        else:
            continue
        if best is None or place.misfit_m < best.misfit_m:
            best = place
    return best


def _heading_for(pattern: PatternPath, position: int, report: PositionReport) -> Place:
    """Coordinates say how far along the link it is. Buses are called stopped well before a stop."""
    share, borne_out, at_stop = 1.0 if report.stopped else 0.5, True, report.stopped
    if report.point is not None:
        nearest, off_m, length_m = _onto_link(pattern, position, report.point)
        share = nearest if off_m <= OFF_ROUTE_M or off_m <= length_m / 2 else share
        borne_out = _is_near(nearest, off_m, length_m)
    if not at_stop and not 0 < position < len(pattern.points) - 1:
        at_stop = _is_at_terminal(pattern, position, report)
    along_m = _along_m(pattern, position, share) if position else START.along_m
    return Place(position, at_stop, along_m, 0.0, True, borne_out)


def _near(
    pattern: PatternPath, report: PositionReport, from_m: float, until_m: float
) -> Iterator[Place]:
    if report.point is None:
        return
    lat, lon = report.point
    first = bisect_left(pattern.distance_m, from_m) or 1
    for position in range(
        first, min(bisect_right(pattern.distance_m, until_m) + 1, len(pattern.points))
    ):
        (stop_lat, stop_lon), (north, east) = pattern.points[position], pattern.reach[position]
        if abs(lat - stop_lat) > north or east < abs(lon - stop_lon) < 360 - east:
            continue
        share, off_m, length_m = _onto_link(pattern, position, report.point)
        if _is_near(share, off_m, length_m):
            heading = math.atan2(*offset_m(pattern.points[position - 1], pattern.points[position]))
            if report.bearing and math.cos(math.radians(report.bearing) - heading) < -0.5:
                off_m += WRONG_WAY_COST_M
            yield _on_link(pattern, position, _along_m(pattern, position, share), off_m)


def _is_near(share: float, off_m: float, length_m: float) -> bool:
    return off_m <= OFF_ROUTE_M or (0 < share < 1 and off_m <= length_m / 2)


def _on_link(pattern: PatternPath, position: int, along_m: float, misfit_m: float) -> Place:
    from_m, to_m = pattern.distance_m[position - 1 : position + 1]
    reach_m = min(AT_TERMINAL_M if position == 1 else AT_STOP_M, (to_m - from_m) / 2)
    if along_m - from_m < reach_m:
        return Place(position - 1, True, along_m, misfit_m)
    return Place(position, to_m - along_m <= AT_STOP_M, along_m, misfit_m)


def _along_m(pattern: PatternPath, position: int, share: float) -> float:
    return (1 - share) * pattern.distance_m[position - 1] + share * pattern.distance_m[position]
