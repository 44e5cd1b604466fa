"""Turns a live feed's reports into stop events, poll by poll. It does no I/O."""

from collections import Counter
from hashlib import blake2b

from unbunch.control.clocks import TOO_NEW_S, TOO_OLD_S
from unbunch.control.events import FeedHints, StopEvent
from unbunch.control.schedule import Schedule
from unbunch.control.state import LATEST_S, MAX_VEHICLES
from unbunch.positions.following import FORGET_S, FollowedBus, StopCrossing, follow
from unbunch.positions.matching import Sighting, TripMatcher
from unbunch.positions.naming import VehicleNames
from unbunch.positions.reports import Outcome, PositionReport, outcomes_of

SAME_PASSAGE_S = 90.0
"""On a run with no name, a bus's events at one stop within this time are one event."""


class Tracker:
    def __init__(self) -> None:
        self._buses: dict[str, FollowedBus] = {}
        self._matcher: TripMatcher | None = None
        self._names = VehicleNames()
        self.dropped = Counter[str]()
        """By cause, the reports that the latest `derive` dropped."""

    def __len__(self) -> int:
        return len(self._buses)

    def derive(
        self, schedule: Schedule, reports: list[PositionReport], now_s: float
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
            elif now_s - FORGET_S <= report.time_s <= now_s + TOO_NEW_S:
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
        report = seen.report
        if report.vehicle_id not in self._buses and report.former_id in self._buses:
            self._buses[report.vehicle_id] = self._buses.pop(report.former_id)
        bus = self._buses.get(report.vehicle_id)
        if bus is None and len(self._buses) >= MAX_VEHICLES:
            return "vehicle_limit"
        self._buses[report.vehicle_id], passages, outcome = follow(bus, seen)
        events += map(_event, passages)
        return outcome


def _event(passage: StopCrossing) -> StopEvent:
    track, kind, position, time_s, report = passage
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
