"""Notices a stop sequence that sticks while the bus's coordinates move on, and sets it aside.

Coordinates can freeze too, so a sequence that changes is believed, and so is one that the
coordinates merely disagree with. They must be seen to move along the trip.
"""

from dataclasses import replace
from typing import NamedTuple

from unbunch.positions.matching import (
    SAME_TERMINAL_M,
    UNDER_WAY_M,
    CandidateTrip,
    Place,
    Sighting,
    advance,
    apart_m,
    is_near_link,
    is_too_early,
    places,
    stated_position,
)
from unbunch.positions.reports import PositionReport


class Doubt(NamedTuple):
    """A stop sequence that the bus's coordinates do not bear out."""

    stop_sequence: int
    since: PositionReport
    """Where the bus was, for a later report to be compared with."""
    stuck: bool = False


def believed(
    seen: Sighting, previous: PositionReport | None, doubt: Doubt | None, position: int | None
) -> tuple[PositionReport, Doubt | None]:
    """The report, less its stop if that is not to be believed, and the doubt that remains.

    `position` is the stop that the bus is at or heading for, if it has a place on this run.
    """
    report, sequence = seen.report, seen.report.stop_sequence
    if sequence is None:
        return report, None
    stated = [
        (candidate, at)
        for candidate in seen.candidates
        if (at := stated_position(candidate, report)) is not None
    ]
    if doubt and doubt.stuck and stated and position is not None:
        lags = all(at < position for _, at in stated)
        if lags or sequence == doubt.stop_sequence:
            return _without_stop(report), doubt._replace(stop_sequence=sequence)
    point = report.point
    if point is None or not stated or any(is_near_link(c.pattern, at, point) for c, at in stated):
        return report, None

    bare, since = _without_stop(report), None
    if doubt and doubt.stop_sequence == sequence:
        since = doubt.since
    elif previous and previous.stop_sequence == sequence and previous.point:
        since = _without_stop(previous)
    waiting = stated[0][1] == 0 and is_too_early(seen.run, report)
    if since and not waiting and any(_moves_on(*each, since, bare) for each in stated):
        return bare, Doubt(sequence, bare, stuck=True)
    unplaced = position is None and (since is not None or previous is None)
    under_way = {
        _is_under_way(candidate, at, place, SAME_TERMINAL_M)
        for candidate, at in (stated if unplaced else ())
        for place in places(candidate, bare)
    }
    elsewhere = under_way == {True}
    still = since and since.point and apart_m(since.point, point) < UNDER_WAY_M
    return bare if elsewhere else report, Doubt(sequence, since if since and still else bare)


def _without_stop(report: PositionReport) -> PositionReport:
    return replace(report, stop_id=None, stop_sequence=None, stopped=False)


def _moves_on(
    candidate: CandidateTrip, stated: int, since: PositionReport, report: PositionReport
) -> bool:
    return any(
        (place := advance(candidate, start, report, report.time_s - since.time_s))
        and place.along_m - start.along_m >= UNDER_WAY_M
        and _is_under_way(candidate, stated, place, 0.0)
        for start in places(candidate, since)
    )


def _is_under_way(candidate: CandidateTrip, stated: int, place: Place, beyond_m: float) -> bool:
    """A bus that names its first stop may be laying over near it, or coming round a loop to it."""
    pattern = candidate.pattern
    circular = apart_m(pattern.points[0], pattern.points[-1]) < SAME_TERMINAL_M
    coming_round = circular and place.along_m > pattern.distance_m[-1] / 2
    return stated > 0 or (place.along_m > beyond_m and not coming_round)
