"""Describes a run, and finds the one that a bus is really on."""

from dataclasses import replace

from unbunch.control.runs import RunRegistry, TrackedRun
from unbunch.control.schedule import ScheduledRun
from unbunch.control.view.records import Relief, RunView
from unbunch.core.forecast import Call, end_position, walk
from unbunch.core.tables import DEPARTURE, NONE, Fleet, Run


def scheduled_view(registry: RunRegistry, scheduled: ScheduledRun) -> RunView:
    return _view(registry, scheduled, scheduled.start_s, extra=False)


def run_view(registry: RunRegistry, tracked: TrackedRun) -> RunView:
    run, skipped = tracked.run, registry.fleet.visits.skipped
    view = _view(registry, tracked.scheduled, run.start_s, tracked.extra, tracked.start_time)
    if not run.diverted:
        return view
    return replace(
        view,
        skipped=tuple(at for at in range(run.last_position + 1) if skipped[run.first_visit + at]),
        joins_at=run.joins_at,
        turns_at=end_position(run) if run.cut_stops else None,
    )


def _view(
    registry: RunRegistry,
    scheduled: ScheduledRun,
    start_s: float,
    extra: bool,
    start_time: str | None = None,
) -> RunView:
    schedule, day = registry.schedule, scheduled.day
    trip = schedule.network.trips[scheduled.trip]
    return RunView(
        trip=trip,
        route_id=schedule.route_of[trip.pattern],
        name=schedule.run_name(scheduled),
        service_date=day.date,
        origin_s=day.origin_s,
        start_s=start_s,
        timetabled=bool(day.plan.timetable.timetabled[scheduled.run]),
        extra=extra,
        cancelled=not extra and registry.is_cancelled(scheduled),
        start_time=start_time,
    )


def has_its_bus(registry: RunRegistry, tracked: TrackedRun) -> bool:
    """Whether it is the run that a bus last reported on."""
    bus = registry.buses.get(tracked.vehicle_id or "")
    return bus is not None and bus.current is tracked


def next_run(registry: RunRegistry, tracked: TrackedRun) -> TrackedRun | None:
    """The one that its bus is to make next, if that is listed and no other bus has taken it."""
    onward = registry.tracked_runs.get(tracked.run.next)
    awaited = onward and onward.run.position == NONE and onward.run.previous == tracked.index
    return onward if awaited and tracked.run.timetabled else None


def call_at(fleet: Fleet, run: Run, position: int, now_s: float) -> Call:
    """The forecast for a stop that the run has not left behind."""
    return next(call for call in walk(fleet, run, now_s) if call.position >= position)


def coming_relief(registry: RunRegistry, tracked: TrackedRun, now_s: float) -> Relief | None:
    """The first that the run has not left behind."""
    fleet, run, timetable = registry.fleet, tracked.run, tracked.scheduled.day.plan.timetable
    first = timetable.first_visit[tracked.scheduled.run]
    for position in timetable.relief[first : first + run.last_position + 1].nonzero()[0].tolist():
        if not tracked.extra and position >= run.position + (run.kind == DEPARTURE):
            stop = fleet.pattern_stops[run.first_pattern_stop + position].stop
            scheduled_s = fleet.visits.scheduled_s[run.first_visit + position]
            expected_s = call_at(fleet, run, position, now_s).arrival_s
            return Relief(stop, scheduled_s, expected_s, run.has_duty)
    return None
