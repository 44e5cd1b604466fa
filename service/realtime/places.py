"""Places a report along a course: by the stop that it names, or else by its coordinates.

The network has no shapes, so a course is the straight lines between its stops.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from service.realtime.courses import Course, Path, offset_m
from service.realtime.reports import Report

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


class Place(NamedTuple):
    position: int
    """The stop that the bus is at, or on its way to."""
    at_stop: bool
    along_m: float
    misfit_m: float = 0.0
    stated: bool = False
    """The report gave this stop's sequence."""


START = Place(0, False, 0.0)


def places(
    course: Course, report: Report, from_m: float = 0.0, until_m: float = math.inf
) -> list[Place]:
    """Everywhere between two distances along the course that the report could have come from."""
    path, sequences = course.path, course.timing.stop_sequence
    found = []
    if report.stop_sequence is not None:
        at = bisect_left(sequences, report.stop_sequence)
        known = at < len(sequences) and sequences[at] == report.stop_sequence
        if known and report.stop_id in (None, path.stop_ids[at]):
            found = [_heading_for(path, at, report)._replace(at_stop=report.stopped, stated=True)]
    if not found:
        found = list(_near(path, report, from_m, until_m))
    if not found and report.stop_id is not None:
        calls = (at for at, stop_id in enumerate(path.stop_ids) if stop_id == report.stop_id)
        found = [_heading_for(path, at, report)._replace(misfit_m=OFF_ROUTE_M) for at in calls]
    return [place for place in found if place.along_m <= until_m]


def advance(course: Course, since: Place, report: Report, elapsed_s: float) -> Place | None:
    """Where a bus has got to, never behind `since`. None if the report does not follow from it."""
    from_m, until_m = since.along_m - JITTER_M, since.along_m + TOP_SPEED_MPS * elapsed_s + LEAP_M
    options = []
    for place in places(course, report, from_m, until_m):
        gain_m = place.along_m - since.along_m
        if place.position < since.position and place.stated:
            continue
        if place.position < since.position:
            if place.along_m >= from_m:
                options.append(since._replace(misfit_m=place.misfit_m + abs(gain_m)))
        elif place.position > since.position or place.stated or place.along_m >= from_m:
            at_stop = place.at_stop or (since.at_stop and place.position == since.position)
            misfit_m = place.misfit_m + max(ADVANCE_COST * gain_m, -gain_m)
            along_m = max(place.along_m, since.along_m)
            options.append(Place(place.position, at_stop, along_m, misfit_m, place.stated))
    return min(options, key=lambda place: place.misfit_m, default=None)


def _heading_for(path: Path, position: int, report: Report) -> Place:
    """Coordinates say how far along the link it is. Buses are called stopped well before a stop."""
    if position == 0:
        return START
    share = 1.0 if report.stopped else 0.5
    if report.point is not None:
        ends = (offset_m(report.point, point) for point in path.points[position - 1 : position + 1])
        nearest, off_m, length_m = _project(*ends)
        share = nearest if off_m <= max(OFF_ROUTE_M, length_m / 2) else share
    return Place(position, False, _along_m(path, position, share))


def _near(path: Path, report: Report, from_m: float, until_m: float) -> Iterator[Place]:
    if report.point is None:
        return
    first = max(bisect_left(path.distance_m, from_m), 1)
    start = offset_m(report.point, path.points[first - 1])
    for position in range(first, len(path.points)):
        if path.distance_m[position - 1] > until_m:
            return
        end = offset_m(report.point, path.points[position])
        share, off_m, length_m = _project(start, end)
        if off_m <= (max(OFF_ROUTE_M, length_m / 2) if 0 < share < 1 else OFF_ROUTE_M):
            heading = math.atan2(end[0] - start[0], end[1] - start[1])
            if report.bearing and math.cos(math.radians(report.bearing) - heading) < -0.5:
                off_m += WRONG_WAY_COST_M
            yield _on_link(path, position, _along_m(path, position, share), off_m)
        start = end


def _on_link(path: Path, position: int, along_m: float, misfit_m: float) -> Place:
    from_m, to_m = path.distance_m[position - 1 : position + 1]
    reach_m = min(AT_TERMINAL_M if position == 1 else AT_STOP_M, (to_m - from_m) / 2)
    if along_m - from_m < reach_m:
        return Place(position - 1, True, along_m, misfit_m)
    return Place(position, to_m - along_m <= AT_STOP_M, along_m, misfit_m)


def _project(start: tuple[float, float], end: tuple[float, float]) -> tuple[float, float, float]:
    """How far along a link the origin is (0 to 1), how far off it, and the link's length."""
    east, north = end[0] - start[0], end[1] - start[1]
    length_m = math.hypot(east, north)
    share = -(start[0] * east + start[1] * north) / length_m**2 if length_m > 1 else 1.0
    share = min(max(share, 0.0), 1.0)
    return share, math.hypot(start[0] + share * east, start[1] + share * north), length_m


def _along_m(path: Path, position: int, share: float) -> float:
    return (1 - share) * path.distance_m[position - 1] + share * path.distance_m[position]
