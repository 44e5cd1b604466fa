"""Follows each bus from report to report, and gives the stop events in between. It does no I/O."""

from collections import Counter
from dataclasses import dataclass, replace
from hashlib import blake2b

from unbunch.control.clocks import TOO_NEW_S, TOO_OLD_S
from unbunch.control.events import EventType, FeedHints, StopEvent
from unbunch.control.schedule import Schedule
from unbunch.control.state import LATEST_S, MAX_VEHICLES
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
    TripMatcher,
    advance,
    apart_m,
    is_too_early,
    places,
)
from unbunch.positions.naming import VehicleNames
from unbunch.positions.reports import Outcome, Report, outcomes_of
from unbunch.positions.stuck import Doubt, believed

STANDING_MPS = 0.5
LOST_S = 300.0
"""When no report has followed from a bus's place for this long, the place was wrong."""
SAME_PASSAGE_S = 90.0
"""On a run with no name, a bus's events at one stop within this time are one event."""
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
class Bus:
    run: ReportedRun
    report: Report
    """Its latest."""
    track: Track | None
    anchor: Report
    """Where it last was under way, to be compared with a later report if it has no place."""
    used_up: int = NONE
    doubt: Doubt | None = None


class Tracker:
    def __init__(self) -> None:
        self._buses: dict[str, Bus] = {}
        self._matcher: TripMatcher | None = None
        self._names = VehicleNames()
        self.dropped = Counter[str]()
        """By cause, the reports that the latest `derive` dropped."""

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
        sightings, counts = [], Counter[str]()
        for report in sorted(reports, key=lambda report: report.time_s):
            if not 0 < report.time_s < LATEST_S:
                counts["no_time"] += 1
            elif (seen := self._matcher.of(report)) is None:
                counts["not_in_network"] += 1
            elif _is_recent(report.time_s, now_s):
                sightings.append(seen)
            else:
                counts["too_new" if report.time_s > now_s else "too_old"] += 1
        events: list[StopEvent] = []
        counts.update(self._track(seen, events) for seen in self._names.assign(sightings, now_s))
        kept: tuple[Outcome, ...] = ("used", "repeated")
        outcomes = Counter({outcome: counts.pop(outcome, 0) for outcome in kept})
        self.dropped = counts
        return sorted(events, key=lambda event: event.time), outcomes + outcomes_of(counts)

    def _track(self, seen: Sighting, events: list[StopEvent]) -> str:
        """Gives "used", "repeated", or the cause for which the report is dropped."""
        report, run, candidates = seen
        if report.vehicle_id not in self._buses and report.former_id in self._buses:
            self._buses[report.vehicle_id] = self._buses.pop(report.former_id)
        bus = self._buses.get(report.vehicle_id)
        if bus is None and len(self._buses) >= MAX_VEHICLES:
            return "vehicle_limit"
        if bus and report.time_s <= bus.report.time_s:
            return "repeated" if report.time_s == bus.report.time_s else "out_of_order"
        if bus and bus.track and not _is_recent(bus.track.time_s, report.time_s):
            bus = replace(bus, track=None)
        position = bus.track.place.position if bus and bus.track and bus.run == run else None
        previous, doubt = (bus.report, bus.doubt) if bus else (None, None)
        report, doubt = believed(seen, previous, doubt, position)
        bus, new = _follow(bus, report, run, candidates)
        self._buses[report.vehicle_id] = bus if bus.doubt is doubt else replace(bus, doubt=doubt)
        events += new
        if bus.track and bus.track.time_s == report.time_s:
            return "used"
        if report.point is None and _stop(report) == (None, None):
            return "no_position"
        if not any(places(candidate, report) for candidate in candidates):
            return "off_route"
        return "impossible_move" if bus.track else "not_under_way"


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

    if candidate is not track.candidate:
        track = replace(track, candidate=candidate)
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
    found, events = _pick_up(lost, report, others)
    if found.track:
        return found, events
    return replace(found, track=track, used_up=bus.used_up), []


def _moved(bus: Bus, track: Track, place: Place, report: Report) -> tuple[Bus, list[StopEvent]]:
    track, events = _move(track, place, report.time_s, report)
    return Bus(bus.run, report, track, report, track.used_up), events


def _pick_up(
    bus: Bus, report: Report, candidates: list[CandidateTrip]
) -> tuple[Bus, list[StopEvent]]:
    """Place a bus at once if the report leaves no doubt, or else once it is seen to move on."""
    for candidate in candidates:
        if place := _certain_place(bus.run, candidate, report, alone=len(candidates) == 1):
            since = place._replace(at_stop=False)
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
    standing = still and place.at_stop
    return Track(track.run, track.candidate, place, time_s, standing, track.used_up), events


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

    def event_id(vehicle_id: str, occasion: float) -> str:
        name = repr((vehicle_id, run.trip_id, occasion, stop_id, sequence, kind))
        return f"rt-{blake2b(name.encode(), digest_size=12).hexdigest()}"

    if run.start_s is not None and position > track.used_up:
        # A named run passes a stop once, so replicas agree even if they saw different reports.
        own_id = event_id(report.vehicle_id, run.start_s)
        other_id = report.former_id and event_id(report.former_id, run.start_s)
    else:
        # Their times differ a little: they fall in one span, or either side of its nearer end.
        span, into_s = divmod(time_s, 2 * SAME_PASSAGE_S)
        own_id = event_id(report.vehicle_id, span)
        other_id = event_id(report.vehicle_id, span + (-1 if into_s < SAME_PASSAGE_S else 1))
    share = report.load_share
    hints = FeedHints(run.extra, (share or 0.0) >= 1, report.former_id, other_id)
    return StopEvent(
        kind,
        time_s,
        report.vehicle_id,
        trip_id=None if run.extra else run.trip_id,
        route_id=run.route_id,
        direction_id=pattern.direction_id,
        start_time=run.start_time,
        stop_id=stop_id,
        stop_sequence=sequence,
        load=None if share is None else round(share * pattern.capacity, 1),
        service_date=run.service_date,
        event_id=own_id,
        interpolated_over_s=report.time_s - track.time_s if kind == "departure" else None,
        hints=hints if any(hints) else None,
    )
