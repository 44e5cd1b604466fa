"""Finds the runs that meet at timed transfers, and has their waits worked out."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date

from unbunch.control.runs import RunRegistry, TrackedRun
from unbunch.control.schedule import ScheduledRun
from unbunch.core.connections import plan_waits
from unbunch.core.tables import NONE
from unbunch.network.connections import Feeder

IsShadowed = Callable[[str, date], bool]
"""Whether a `route_id` is in shadow mode on a service date."""


def feeders_of(registry: RunRegistry, tracked: TrackedRun) -> list[Feeder]:
    """Each names its run by its index in the fleet's tables: NONE if it is not coming."""
    day, found = tracked.scheduled.day, list[Feeder]()
    for feeder in day.plan.timetable.meetings.feeders.get(tracked.scheduled.run, ()):
        runs = (
            each
            for each in registry.at(ScheduledRun(day, feeder.run))
            if each.run.position >= feeder.position or not registry.is_withdrawn(each)
        )
        # Of several buses that have named the trip, the one that is still on it.
        bringing = min(runs, key=lambda each: each.run.closed, default=None)
        found.append(replace(feeder, run=bringing.index if bringing else NONE))
    return [] if tracked.extra else found


def onward_runs(registry: RunRegistry, tracked: TrackedRun) -> list[TrackedRun]:
    """Those that may wait for a run, or for the one that its bus has just made."""
    day = tracked.scheduled.day
    runs = day.plan.timetable.meetings.onward.get(tracked.scheduled.run, ())
    return [onward for run in runs for onward in registry.at(ScheduledRun(day, run))]


def list_met_runs(registry: RunRegistry, tracked: TrackedRun, now_s: float) -> None:
    """Add the scheduled runs that a run's report may bear on."""
    for line in registry.schedule.met_lines.get(tracked.run.line, ()):
        registry.list_scheduled(line, now_s)


def review_waits(
    registry: RunRegistry, tracked: TrackedRun, now_s: float, is_shadowed: IsShadowed
) -> TrackedRun | None:
    """If the run's bus needs new advice, gives the run that it last reported on.

    A wait is advice, so none is made by a bus whose advice is paused or in shadow mode.
    """
    if not (feeders := feeders_of(registry, tracked)):
        return None
    schedule, commands = registry.schedule, registry.commands
    route_id, before = schedule.route_of[tracked.run.pattern], tracked.run.previous
    on = registry.tracked_runs.get(before, tracked) if tracked.run.position == NONE else tracked
    withheld = (
        is_shadowed(route_id, tracked.scheduled.day.date)
        or commands.is_paused(route_id, schedule.direction_of(tracked.trip))
        or commands.is_vehicle_paused(on.vehicle_id)
    )
    index = plan_waits(registry.fleet, tracked.index, feeders, 0, len(feeders), now_s, not withheld)
    return registry.tracked_runs.get(index)
