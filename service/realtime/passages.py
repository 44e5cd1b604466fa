"""The stop events that lie between two places of one bus on one run."""

from dataclasses import dataclass, replace
from hashlib import blake2b

from service.realtime.courses import Course, Run
from service.realtime.places import Place
from service.realtime.reports import Report
from unbunch.control.events import EventType, StopEvent

STANDING_MPS = 0.5


@dataclass(frozen=True, slots=True)
class Track:
    """A bus that has been placed on a course."""

    run: Run
    course: Course
    place: Place
    time_s: float
    standing: bool = False
    """It was seen to stand at its stop, which STOPPED_AT alone does not show."""
    again: bool = False
    """It has started this run over, so the run's event ids are used up."""


def move(
    track: Track, place: Place, time_s: float, report: Report
) -> tuple[Track, list[StopEvent]]:
    """A departure for each stop left behind, and an arrival if the bus has reached another."""
    since = track.place
    events = [
        _event(track, "departure", position, _left_s(track, position, place, time_s), report)
        for position in range(since.position, place.position)
    ]
    stayed = since.at_stop and place.position == since.position
    if place.at_stop and not stayed:
        events.append(_event(track, "arrival", place.position, time_s, report))
    if report.speed_mps is None:
        still = stayed and place.along_m - since.along_m < STANDING_MPS * (time_s - track.time_s)
    else:
        still = report.speed_mps < STANDING_MPS
    return replace(track, place=place, time_s=time_s, standing=still and place.at_stop), events


def _left_s(track: Track, position: int, place: Place, time_s: float) -> float:
    """By distance, at an even speed. Only a bus that was seen standing is taken to have waited."""
    course, from_m, from_s = track.course, track.place.along_m, track.time_s
    if track.standing or track.place.position == 0:
        from_s = max(from_s, time_s - course.planned_s(place.along_m) + course.planned_s(from_m))
    if place.along_m <= from_m:
        return from_s
    share = (course.path.distance_m[position] - from_m) / (place.along_m - from_m)
    return min(max(round(from_s + share * (time_s - from_s), 1), from_s), time_s)


def _event(
    track: Track, kind: EventType, position: int, time_s: float, report: Report
) -> StopEvent:
    run, path = track.run, track.course.path
    stop_id, sequence = path.stop_ids[position], track.course.timing.stop_sequence[position]
    # A named run passes a stop once, so replicas agree even if they saw different reports.
    occasion = report.time_s if run.start_s is None or track.again else run.start_s
    name = repr((report.vehicle_id, run.trip_id, occasion, stop_id, sequence, kind))
    return StopEvent(
        kind,
        time_s,
        report.vehicle_id,
        trip_id=run.trip_id,
        route_id=run.route_id,
        direction_id=path.direction_id,
        start_time=run.start_time,
        stop_id=stop_id,
        stop_sequence=sequence,
        service_date=run.service_date,
        event_id=f"rt-{blake2b(name.encode(), digest_size=12).hexdigest()}",
    )
