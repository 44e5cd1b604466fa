"""Follows each bus from report to report, and gives the stop events in between. It does no I/O."""

from collections import Counter
from dataclasses import dataclass, replace
from hashlib import blake2b

from unbunch.control.clocks import TOO_NEW_S, TOO_OLD_S
from unbunch.control.events import EventType, StopEvent
from unbunch.control.schedule import Schedule
from unbunch.control.state import MAX_VEHICLES
from unbunch.positions.matching import (
    AT_TERMINAL_M,
    START,
    CandidateTrip,
    Place,
    ReportedRun,
    TripMatcher,
    advance,
    apart_m,
    places,
)
from unbunch.positions.reports import MAX_ID_LENGTH, Outcome, Report

STANDING_MPS = 0.5
LOST_S = 300.0
"""When no report has followed from a bus's place for this long, the place was wrong."""
UNDER_WAY_M = 50.0
"""A bus must come this far along a trip to show which way it is going."""
SAME_TERMINAL_M = 400.0
EARLY_S = 240.0
"""A bus that drives along its route sooner than this before its start is going to lay over."""
SPARE_S = 60.0
"""A bus may have finished its trip unseen if half the scheduled time, less this, has passed."""
FORGET_S = 900.0
"""Nothing is interpolated across a longer silence."""


@dataclass(frozen=True, slots=True)
class Track:
    """A bus that has been placed on a trip."""

    run: ReportedRun
    candidate: CandidateTrip
    place: Place
    time_s: float
    standing: bool = False
    """It was seen to stand at its stop, which STOPPED_AT alone does not show."""
    again: bool = False
    """It has started this run over, so the run's event ids are used up."""


@dataclass(frozen=True, slots=True)
class Bus:
    run: ReportedRun
    report: Report
    """Its latest."""
    track: Track | None
    anchor: Report
    """Where it last was under way, to be compared with a later report if it has no place."""
    again: bool = False


class Tracker:
    def __init__(self) -> None:
        self._buses: dict[str, Bus] = {}
        self._matcher: TripMatcher | None = None

    def __len__(self) -> int:
        return len(self._buses)

    def derive(
        self, schedule: Schedule, reports: list[Report], now_s: float
    ) -> tuple[list[StopEvent], Counter[Outcome]]:
        """The events in order of time, and what became of the reports."""
        if self._matcher is None or self._matcher.schedule is not schedule:
            self._matcher = TripMatcher(schedule)
        # A lagging mirror of the feed must not make the buses that are ahead of it new again.
        self._buses = {
            name: bus
            for name, bus in self._buses.items()
            if -TOO_OLD_S <= now_s - bus.report.time_s <= FORGET_S
        }
        events: list[StopEvent] = []
        outcomes = Counter(
            self._track(self._matcher, report, now_s, events)
            for report in sorted(reports, key=lambda report: report.time_s)
        )
        return sorted(events, key=lambda event: event.time), outcomes

    def _track(
        self, candidates: TripMatcher, report: Report, now_s: float, events: list[StopEvent]
    ) -> Outcome:
        if not _is_recent(report.time_s, now_s):
            return "bad_time"
        if (found := candidates.of(report)) is None:
            return "not_in_network"
        run, options = found
        if report.anonymous and run.start_s is not None:
            name = " ".join(filter(None, ("trip", run.start_time, run.trip_id)))
            report = replace(report, vehicle_id=name[:MAX_ID_LENGTH])
        bus = self._buses.get(report.vehicle_id)
        if bus is None and len(self._buses) >= MAX_VEHICLES:
            return "unusable"
        if bus and report.time_s <= bus.report.time_s:
            return "repeated"
        if bus and bus.track and not _is_recent(bus.track.time_s, report.time_s):
            bus = replace(bus, track=None)
        bus, new = _follow(bus, report, run, options)
        self._buses[report.vehicle_id] = bus
        events += new
        return "used" if bus.track and bus.track.time_s == report.time_s else "unplaced"


def _is_recent(time_s: float, now_s: float) -> bool:
    return now_s - FORGET_S <= time_s <= now_s + TOO_NEW_S


def _follow(
    bus: Bus | None, report: Report, run: ReportedRun, candidates: list[CandidateTrip]
) -> tuple[Bus, list[StopEvent]]:
    """Pick a bus up, move it on, or turn it at a terminal."""
    if bus is None:
        return _pick_up(Bus(run, report, None, report), report, candidates)
    track = bus.track
    if run != bus.run:
        changed = Bus(run, report, None, report)
        turned = _turn(changed, track, report, candidates) if track else None
        return turned or _pick_up(changed, report, candidates)
    candidate = next(
        (each for each in candidates if track and each.pattern == track.candidate.pattern), None
    )
    if track is None or candidate is None:
        return _pick_up(replace(bus, track=None), report, candidates)

    track, elapsed_s = replace(track, candidate=candidate), report.time_s - track.time_s
    place = advance(candidate, track.place, report, elapsed_s)
    leaving = track.place.position == 0 and not (place and (place.stated or place.position == 0))
    if leaving and _too_early(run, report):
        return replace(bus, report=report, track=None, anchor=report), []
    if place:
        return _moved(bus, track, place, report)
    if run.start_s is None and (turned := _turn(bus, track, report, candidates)):
        return turned
    # With no trip to go by, it may be on another branch, or going the other way.
    others = [] if run.trip_id else [each for each in candidates if each is not candidate]
    if elapsed_s > LOST_S:
        others = candidates
    found, events = _pick_up(replace(bus, track=None, again=True), report, others)
    return (found, events) if found.track else (replace(found, track=track, again=bus.again), [])


def _moved(bus: Bus, track: Track, place: Place, report: Report) -> tuple[Bus, list[StopEvent]]:
    track, events = _move(track, place, report.time_s, report)
    return Bus(bus.run, report, track, report, track.again), events


def _pick_up(
    bus: Bus, report: Report, candidates: list[CandidateTrip]
) -> tuple[Bus, list[StopEvent]]:
    """Place a bus at once if the report leaves no doubt, or else once it is seen to move on."""
    for candidate in candidates:
        if place := _certain_place(bus.run, candidate, report, alone=len(candidates) == 1):
            since = place._replace(at_stop=False)
            track = Track(bus.run, candidate, since, report.time_s, again=bus.again)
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
    for candidate in candidates:
        for since in places(candidate, anchor):
            place = advance(candidate, since, report, report.time_s - anchor.time_s)
            if place and place.along_m - since.along_m >= UNDER_WAY_M:
                track = Track(bus.run, candidate, since, anchor.time_s, again=bus.again)
                options.append((round(since.misfit_m + place.misfit_m), track, place))
    if not options:
        return replace(bus, report=report, anchor=report), []
    _, track, place = min(options, key=lambda option: option[0])
    return _moved(bus, track, place, report)


def _too_early(run: ReportedRun, report: Report) -> bool:
    return run.start_s is not None and report.time_s < run.start_s - EARLY_S


def _stop(report: Report) -> tuple[str | None, int | None]:
    return report.stop_id, report.stop_sequence


def _certain_place(
    run: ReportedRun, candidate: CandidateTrip, report: Report, alone: bool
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
    return START._replace(at_stop=True) if at_first else None


def _turn(
    bus: Bus, old: Track, report: Report, candidates: list[CandidateTrip]
) -> tuple[Bus, list[StopEvent]] | None:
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
            bus, events = _moved(bus, Track(bus.run, candidate, START, ended_s), place, report)
        else:
            # Drivers log on early, so coordinates alone may be those of a bus still coming in.
            bus, events = _pick_up(Bus(bus.run, report, None, report), report, candidates)
        return bus, finishing + events
    return None


def _move(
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
    candidate, from_m, from_s = track.candidate, track.place.along_m, track.time_s
    if track.standing or track.place.position == 0:
        from_s = max(
            from_s, time_s - candidate.planned_s(place.along_m) + candidate.planned_s(from_m)
        )
    if place.along_m <= from_m:
        return from_s
    share = (candidate.pattern.distance_m[position] - from_m) / (place.along_m - from_m)
    return min(max(round(from_s + share * (time_s - from_s), 1), from_s), time_s)


def _event(
    track: Track, kind: EventType, position: int, time_s: float, report: Report
) -> StopEvent:
    run, pattern = track.run, track.candidate.pattern
    stop_id, sequence = pattern.stop_ids[position], track.candidate.timing.stop_sequence[position]
    # A named run passes a stop once, so replicas agree even if they saw different reports.
    occasion = report.time_s if run.start_s is None or track.again else run.start_s
    name = repr((report.vehicle_id, run.trip_id, occasion, stop_id, sequence, kind))
    return StopEvent(
        kind,
        time_s,
        report.vehicle_id,
        trip_id=run.trip_id,
        route_id=run.route_id,
        direction_id=pattern.direction_id,
        start_time=run.start_time,
        stop_id=stop_id,
        stop_sequence=sequence,
        service_date=run.service_date,
        event_id=f"rt-{blake2b(name.encode(), digest_size=12).hexdigest()}",
        interpolated_over_s=report.time_s - track.time_s if kind == "departure" else None,
    )
