"""Follows one bus from report to report, and finds the stops that it passed in between.

The live feed and an archive both come through `follow`, which keeps no state of its own.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from unbunch.control.events import EventType
from unbunch.core.tables import NONE
from unbunch.positions.matching import (
    AT_TERMINAL_M,
    SAME_TERMINAL_M,
    START,
    UNDER_WAY_M,
    CandidateTrip,
    Place,
    ReportedRun,
    Sighting,
    advance,
    apart_m,
    is_too_early,
    places,
)
from unbunch.positions.reports import PositionReport
from unbunch.positions.stuck import Doubt, believed

STANDING_MPS = 0.5
LOST_S = 300.0
"""When no report has followed from a bus's place for this long, the place was wrong."""
REVISED_S = 60.0
"""Before a run has begun, a `start_time` that changes by more than this names another run."""
SPARE_S = 60.0
"""A bus may have finished its trip unseen if half the scheduled time, less this, has passed."""
FORGET_S = 900.0
"""Nothing is interpolated across a longer silence."""


# This and Bus are read-only, but not frozen, which would take five times as long.
@dataclass(slots=True)
class Track:
    """A bus that has been placed on a trip."""

    run: ReportedRun
    candidate: CandidateTrip
    place: Place
    time_s: float
    standing: bool = False
    """It was seen to stand at its stop, which STOPPED_AT alone does not show."""
    used_up: int = NONE
    """It has started this run over, so the run's event ids are used up to this position."""


@dataclass(slots=True)
class FollowedBus:
    run: ReportedRun
    report: PositionReport
    """Its latest."""
    track: Track | None
    anchor: PositionReport
    """Where it last was under way, to be compared with a later report if it has no place."""
    used_up: int = NONE
    doubt: Doubt | None = None


class StopCrossing(NamedTuple):
    """An arrival or a departure, which `report` showed to have followed `track`."""

    track: Track
    kind: EventType
    position: int
    time_s: float
    report: PositionReport


def follow(bus: FollowedBus | None, seen: Sighting) -> tuple[FollowedBus, list[StopCrossing], str]:
    """The last is "used", "repeated", or the cause for which the report is dropped."""
    report, run, candidates = seen
    previous = doubt = position = None
    if bus:
        previous, doubt, track = bus.report, bus.doubt, bus.track
        if report.time_s <= previous.time_s:
            return bus, [], "repeated" if report.time_s == previous.time_s else "out_of_order"
        if track and report.time_s - track.time_s > FORGET_S:
            bus = replace(bus, track=None)
        elif track and (run == bus.run or _is_revised(track, run, report)):
            run, position = bus.run, track.place.position
            # Most reports name a stop that leaves nothing to doubt, and need no more than this.
            if report.stop_sequence is not None and not doubt and candidates[0] is track.candidate:
                place = advance(track.candidate, track.place, report, report.time_s - track.time_s)
                if place and place.borne_out:
                    return *_moved(bus, track, place, report), "used"
    report, doubt = believed(seen, previous, doubt, position)
    bus, passages = _follow(bus, report, run, candidates)
    if bus.doubt is not doubt:
        bus = replace(bus, doubt=doubt)
    if bus.track and bus.track.time_s == report.time_s:
        return bus, passages, "used"
    if report.point is None and _stop(report) == (None, None):
        return bus, passages, "no_position"
    if not any(places(candidate, report) for candidate in candidates):
        return bus, passages, "off_route"
    return bus, passages, "impossible_move" if bus.track else "not_under_way"


def _is_revised(track: Track, run: ReportedRun, report: PositionReport) -> bool:
    """Some feeds correct the `start_time` of a run by frequency on the way. It keeps its first."""
    own, candidate = track.run, track.candidate
    if run.trip_id != own.trip_id or run.start_s is None or own.start_s is None:
        return False
    most_s = candidate.timing.departure_s[-1] / 2 if track.place.position else REVISED_S
    return abs(run.start_s - own.start_s) <= most_s and (
        advance(candidate, track.place, report, report.time_s - track.time_s) is not None
        or not places(candidate, report)
    )


def _follow(
    bus: FollowedBus | None,
    report: PositionReport,
    run: ReportedRun,
    candidates: list[CandidateTrip],
) -> tuple[FollowedBus, list[StopCrossing]]:
    """Pick a bus up, move it on, or turn it at a terminal."""
    if bus is None:
        return _pick_up(FollowedBus(run, report, None, report), report, candidates)
    track = bus.track
    if run != bus.run:
        changed = FollowedBus(run, report, None, report)
        turned = _turn(changed, track, report, candidates) if track else None
        return turned or _pick_up(changed, report, candidates)
    if track and candidates[0] is not track.candidate:
        alike = (each for each in candidates if each.pattern == track.candidate.pattern)
        track = replace(track, candidate=same) if (same := next(alike, None)) else None
    if track is None:
        return _pick_up(replace(bus, track=None), report, candidates)

    candidate = track.candidate
    elapsed_s = report.time_s - track.time_s
    place = advance(candidate, track.place, report, elapsed_s)
    leaving = track.place.position == 0 and not (place and (place.stated or place.position == 0))
    if leaving and is_too_early(run, report):
        return replace(bus, report=report, track=None, anchor=report), []
    if place:
        return _moved(bus, track, place, report)
    if run.start_s is None and (turned := _turn(bus, track, report, candidates)):
        return turned
    # With no trip to go by, it may be on another branch, or going the other way.
    others = [] if run.trip_id else [each for each in candidates if each is not candidate]
    if elapsed_s > LOST_S:
        others = candidates
    lost = replace(bus, track=None, used_up=max(bus.used_up, track.place.position))
    found, passages = _pick_up(lost, report, others)
    if found.track:
        return found, passages
    return replace(found, track=track, used_up=bus.used_up), []


def _moved(
    bus: FollowedBus, track: Track, place: Place, report: PositionReport
) -> tuple[FollowedBus, list[StopCrossing]]:
    track, passages = _move(track, place, report.time_s, report)
    return FollowedBus(bus.run, report, track, report, track.used_up), passages


def _pick_up(
    bus: FollowedBus, report: PositionReport, candidates: list[CandidateTrip]
) -> tuple[FollowedBus, list[StopCrossing]]:
    """Place a bus at once if the report leaves no doubt, or else once it is seen to move on."""
    for candidate in candidates:
        if place := _certain_place(bus.run, candidate, report, alone=len(candidates) == 1):
            since = replace(place, at_stop=False)
            track = Track(bus.run, candidate, since, report.time_s, used_up=bus.used_up)
            return _moved(bus, track, place, report)

    if is_too_early(bus.run, report):
        return replace(bus, report=report, anchor=report), []
    anchor, options = bus.anchor, []
    here, there = report.point, anchor.point
    if here and there:
        still = apart_m(here, there) < UNDER_WAY_M
    else:
        still = here == there and _stop(report) == _stop(anchor)
    if still:
        return replace(bus, report=report, anchor=replace(anchor, time_s=report.time_s)), []
    for candidate in candidates:
        for since in places(candidate, anchor):
            place = advance(candidate, since, report, report.time_s - anchor.time_s)
            if place and place.along_m - since.along_m >= UNDER_WAY_M:
                track = Track(bus.run, candidate, since, anchor.time_s, used_up=bus.used_up)
                options.append((round(since.misfit_m + place.misfit_m), track, place))
    if not options:
        return replace(bus, report=report, anchor=report), []
    _, track, place = min(options, key=lambda option: option[0])
    return _moved(bus, track, place, report)


def _stop(report: PositionReport) -> tuple[str | None, int | None]:
    return report.stop_id, report.stop_sequence


def _certain_place(
    run: ReportedRun, candidate: CandidateTrip, report: PositionReport, alone: bool
) -> Place | None:
    pattern = candidate.pattern
    if report.stop_sequence is not None and (alone or report.stop_id is not None):
        for place in places(candidate, report):
            if place.stated:
                return place
    if run.trip_id is None or report.point is None:
        return None
    # Where a trip ends at its first stop, a bus there may as well be finishing.
    half_way_s = candidate.timing.departure_s[-1] / 2
    late = run.start_s is not None and report.time_s > run.start_s + half_way_s
    if late and apart_m(pattern.points[0], pattern.points[-1]) < SAME_TERMINAL_M:
        return None
    at_first = apart_m(report.point, pattern.points[0]) < AT_TERMINAL_M
    return replace(START, at_stop=True) if at_first else None


def _turn(
    bus: FollowedBus, old: Track, report: PositionReport, candidates: list[CandidateTrip]
) -> tuple[FollowedBus, list[StopCrossing]] | None:
    """Finish the old run and start the next, if the bus has had time to pass the terminal."""
    ended, elapsed_s = old.candidate, report.time_s - old.time_s
    end = Place(ended.last, True, ended.pattern.distance_m[-1])
    left_s = ended.planned_s(end.along_m) - ended.planned_s(old.place.along_m)
    if old.place.along_m < end.along_m / 2:
        return None
    for candidate in candidates:
        if apart_m(ended.pattern.points[-1], candidate.pattern.points[0]) > SAME_TERMINAL_M:
            continue
        place = advance(candidate, START, report, elapsed_s)
        if place is None:
            continue
        needed_s = left_s + candidate.planned_s(place.along_m)
        if needed_s / 2 - SPARE_S > elapsed_s:
            continue
        share = left_s / max(needed_s, elapsed_s)
        ended_s = min(round(old.time_s + share * elapsed_s, 1), report.time_s)
        _, finishing = _move(old, end, ended_s, report)
        if place.stated or bus.run == old.run or candidate.pattern == ended.pattern:
            bus, passages = _moved(bus, Track(bus.run, candidate, START, ended_s), place, report)
        else:
            # Drivers log on early, so coordinates alone may be those of a bus still coming in.
            bus, passages = _pick_up(FollowedBus(bus.run, report, None, report), report, candidates)
        return bus, finishing + passages
    return None


def _move(
    track: Track, place: Place, time_s: float, report: PositionReport
) -> tuple[Track, list[StopCrossing]]:
    """A departure for each stop left behind, and an arrival if the bus has reached another."""
    since = track.place
    passages = []
    for position in range(since.position, place.position):
        left_s = _left_s(track, position, place, time_s)
        passages.append(StopCrossing(track, "departure", position, left_s, report))
    stayed = since.at_stop and place.position == since.position
    if place.at_stop and not stayed:
        passages.append(StopCrossing(track, "arrival", place.position, time_s, report))
    if report.speed_mps is None:
        still = stayed and place.along_m - since.along_m < STANDING_MPS * (time_s - track.time_s)
    else:
        still = report.speed_mps < STANDING_MPS
    standing = still and place.at_stop
    return Track(track.run, track.candidate, place, time_s, standing, track.used_up), passages


def _left_s(track: Track, position: int, place: Place, time_s: float) -> float:
    """By distance, at an even speed. Only a bus that was seen standing is taken to have waited."""
    candidate, from_m, from_s = track.candidate, track.place.along_m, track.time_s
    if track.standing or track.place.position == 0:
        from_s = max(
            from_s, time_s - candidate.planned_s(place.along_m) + candidate.planned_s(from_m)
        )
    if place.along_m <= from_m:
        return from_s
    share = (candidate.pattern.distance_m[position] - from_m) / (place.along_m - from_m)
    return min(max(round(from_s + share * (time_s - from_s), 1), from_s), time_s)
