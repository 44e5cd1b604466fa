"""Measures the share of each route's scheduled trips that have reported."""

from collections.abc import Iterator

from unbunch.control.runs import RunRegistry
from unbunch.core.tables import FORGET_S, GHOST_S

FEWEST_TRIPS = 3
"""A share of fewer trips says nothing about a route's feed."""


def reporting_shares(registry: RunRegistry, now_s: float) -> Iterator[tuple[str, float | None]]:
    """For each `route_id` in turn: of the trips due to start in the last hour, those that reported.

    Trips that were due before the fleet's first report had no chance to be heard. Events may be
    handled between two routes.
    """
    schedule, from_s, until_s = registry.schedule, now_s, now_s - GHOST_S
    for tracked in registry.tracked_runs.values():
        if (from_s := min(from_s, tracked.run.first_report_s)) <= now_s - FORGET_S:
            from_s = now_s - FORGET_S
            break
    dates = list(schedule.dates_starting(from_s, until_s))
    for route_id, patterns in schedule.route_patterns.items():
        lines = {schedule.line_of[pattern] for pattern in patterns}
        seen = (each.scheduled for each in registry.reported_runs(lines) if not each.extra)
        reported = {(each.day.date, each.run) for each in seen}
        heard = [
            (date, each.run) in reported
            for line in lines
            for date in dates
            for day in [registry.line_day(line, date)]
            for each in day.starting(day.plan.by_line.get(line, []), from_s, until_s)
            if not registry.is_cancelled(each) and each not in registry.blocks.uncovered
        ]
        yield route_id, sum(heard) / len(heard) if len(heard) >= FEWEST_TRIPS else None
