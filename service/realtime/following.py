"""Follows one bus from report to report: picks it up, moves it on, and turns it at terminals."""

from dataclasses import dataclass, replace

from service.realtime.courses import Course, Run, apart_m
from service.realtime.passages import Track, move
from service.realtime.places import AT_TERMINAL_M, START, Place, advance, places
from service.realtime.reports import Report
from unbunch.control.events import StopEvent

LOST_S = 300.0
"""When no report has followed from a bus's place for this long, the place was wrong."""
UNDER_WAY_M = 50.0
"""A bus must come this far along a course to show which way it is going."""
SAME_TERMINAL_M = 400.0
EARLY_S = 240.0
"""A bus that drives along its route sooner than this before its start is going to lay over."""
SPARE_S = 60.0
"""A bus may have finished its trip unseen if half the scheduled time, less this, has passed."""


@dataclass(frozen=True, slots=True)
class Bus:
    run: Run
    report: Report
    """Its latest."""
    track: Track | None
    anchor: Report
    """Where it last was under way, to be compared with a later report if it has no place."""
    again: bool = False


def follow(
    bus: Bus | None, report: Report, run: Run, courses: list[Course]
) -> tuple[Bus, list[StopEvent]]:
    if bus is None:
        return _pick_up(Bus(run, report, None, report), report, courses)
    track = bus.track
    if run != bus.run:
        changed = Bus(run, report, None, report)
        turned = _turn(changed, track, report, courses) if track else None
        return turned or _pick_up(changed, report, courses)
    course = next((each for each in courses if track and each.path == track.course.path), None)
    if track is None or course is None:
        return _pick_up(replace(bus, track=None), report, courses)

    track, elapsed_s = replace(track, course=course), report.time_s - track.time_s
    place = advance(course, track.place, report, elapsed_s)
    leaving = track.place.position == 0 and not (place and (place.stated or place.position == 0))
    if leaving and _too_early(run, report):
        return replace(bus, report=report, track=None, anchor=report), []
    if place:
        return _moved(bus, track, place, report)
    if run.start_s is None and (turned := _turn(bus, track, report, courses)):
        return turned
    # With no trip to go by, it may be on another branch, or going the other way.
    others = [] if run.trip_id else [each for each in courses if each is not course]
    if elapsed_s > LOST_S:
        others = courses
    found, events = _pick_up(replace(bus, track=None, again=True), report, others)
    return (found, events) if found.track else (replace(found, track=track, again=bus.again), [])


def _moved(bus: Bus, track: Track, place: Place, report: Report) -> tuple[Bus, list[StopEvent]]:
    track, events = move(track, place, report.time_s, report)
    return Bus(bus.run, report, track, report, track.again), events


def _pick_up(bus: Bus, report: Report, courses: list[Course]) -> tuple[Bus, list[StopEvent]]:
    """Place a bus at once if the report leaves no doubt, or else once it is seen to move on."""
    for course in courses:
        if place := _certain_place(bus.run, course, report, alone=len(courses) == 1):
            since = place._replace(at_stop=False)
            track = Track(bus.run, course, since, report.time_s, again=bus.again)
            return _moved(bus, track, place, report)

    if _too_early(bus.run, report):
        return replace(bus, report=report, anchor=report), []
    anchor, options = bus.anchor, []
    here, there = report.point, anchor.point
    if here and there:
        still = apart_m(here, there) < UNDER_WAY_M
    else:
        still = here == there and _stop(report) == _stop(anchor)
    if still:
        return replace(bus, report=report, anchor=replace(anchor, time_s=report.time_s)), []
    for course in courses:
        for since in places(course, anchor):
            place = advance(course, since, report, report.time_s - anchor.time_s)
            if place and place.along_m - since.along_m >= UNDER_WAY_M:
                track = Track(bus.run, course, since, anchor.time_s, again=bus.again)
                options.append((round(since.misfit_m + place.misfit_m), track, place))
    if not options:
        return replace(bus, report=report, anchor=report), []
    _, track, place = min(options, key=lambda option: option[0])
    return _moved(bus, track, place, report)


def _too_early(run: Run, report: Report) -> bool:
    return run.start_s is not None and report.time_s < run.start_s - EARLY_S


def _stop(report: Report) -> tuple[str | None, int | None]:
    return report.stop_id, report.stop_sequence


def _certain_place(run: Run, course: Course, report: Report, alone: bool) -> Place | None:
    path = course.path
    if report.stop_sequence is not None and (alone or report.stop_id is not None):
        for place in places(course, report):
            if place.stated:
                return place
    if run.trip_id is None or report.point is None:
        return None
    # Where a trip ends at its first stop, a bus there may as well be finishing.
    half_way_s = course.timing.departure_s[-1] / 2
    late = run.start_s is not None and report.time_s > run.start_s + half_way_s
    if late and apart_m(path.points[0], path.points[-1]) < SAME_TERMINAL_M:
        return None
    at_first = apart_m(report.point, path.points[0]) < AT_TERMINAL_M
    return START._replace(at_stop=True) if at_first else None


def _turn(
    bus: Bus, old: Track, report: Report, courses: list[Course]
) -> tuple[Bus, list[StopEvent]] | None:
    """Finish the old run and start the next, if the bus has had time to pass the terminal."""
    ended, elapsed_s = old.course, report.time_s - old.time_s
    end = Place(ended.last, True, ended.path.distance_m[-1])
    left_s = ended.planned_s(end.along_m) - ended.planned_s(old.place.along_m)
    if old.place.along_m < end.along_m / 2:
        return None
    for course in courses:
        if apart_m(ended.path.points[-1], course.path.points[0]) > SAME_TERMINAL_M:
            continue
        place = advance(course, START, report, elapsed_s)
        if place is None:
            continue
        needed_s = left_s + course.planned_s(place.along_m)
        if needed_s / 2 - SPARE_S > elapsed_s:
            continue
        share = left_s / max(needed_s, elapsed_s)
        ended_s = min(round(old.time_s + share * elapsed_s, 1), report.time_s)
        _, finishing = move(old, end, ended_s, report)
        if place.stated or bus.run == old.run or course.path == ended.path:
            bus, events = _moved(bus, Track(bus.run, course, START, ended_s), place, report)
        else:
            # Drivers log on early, so coordinates alone may be those of a bus still coming in.
            bus, events = _pick_up(Bus(bus.run, report, None, report), report, courses)
        return bus, finishing + events
    return None
