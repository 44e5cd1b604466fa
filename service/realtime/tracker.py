"""Turns each snapshot of a feed into the stop events that are new in it. It does no I/O."""

from collections import Counter
from dataclasses import replace

from service.realtime.courses import Courses
from service.realtime.following import Bus, follow
from service.realtime.reports import MAX_ID_LENGTH, Outcome, Report
from unbunch.control.clocks import TOO_NEW_S, TOO_OLD_S
from unbunch.control.events import StopEvent
from unbunch.control.schedule import Schedule
from unbunch.control.state import MAX_VEHICLES

FORGET_S = 900.0
"""Nothing is interpolated across a longer silence."""


class Tracker:
    def __init__(self) -> None:
        self._buses: dict[str, Bus] = {}
        self._courses: Courses | None = None

    def __len__(self) -> int:
        return len(self._buses)

    def derive(
        self, schedule: Schedule, reports: list[Report], now_s: float
    ) -> tuple[list[StopEvent], Counter[Outcome]]:
        """The events in order of time, and what became of the reports."""
        if self._courses is None or self._courses.schedule is not schedule:
            self._courses = Courses(schedule)
        # A lagging mirror of the feed must not make the buses that are ahead of it new again.
        self._buses = {
            name: bus
            for name, bus in self._buses.items()
            if -TOO_OLD_S <= now_s - bus.report.time_s <= FORGET_S
        }
        events: list[StopEvent] = []
        outcomes = Counter(
            self._hear(self._courses, report, now_s, events)
            for report in sorted(reports, key=lambda report: report.time_s)
        )
        return sorted(events, key=lambda event: event.time), outcomes

    def _hear(
        self, courses: Courses, report: Report, now_s: float, events: list[StopEvent]
    ) -> Outcome:
        if not _is_recent(report.time_s, now_s):
            return "bad_time"
        if (found := courses.of(report)) is None:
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
        bus, new = follow(bus, report, run, options)
        self._buses[report.vehicle_id] = bus
        events += new
        return "used" if bus.track and bus.track.time_s == report.time_s else "unplaced"


def _is_recent(time_s: float, now_s: float) -> bool:
    return now_s - FORGET_S <= time_s <= now_s + TOO_NEW_S
