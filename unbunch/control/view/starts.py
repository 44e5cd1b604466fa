"""Lists a line's trips with the bus that is to make each, its driver's break and its departure."""

from collections.abc import Iterator
from dataclasses import replace

from unbunch.control.runs import RunRegistry, TrackedRun
from unbunch.control.schedule import ScheduledRun
from unbunch.control.view.buses import AdviceOf, state_of
from unbunch.control.view.records import Start
from unbunch.control.view.runs import (
    call_at,
    coming_relief,
    has_its_bus,
    next_run,
    run_view,
    scheduled_view,
)
from unbunch.core.forecast import break_s, end_position, ends_s, left_s, turnaround_s
from unbunch.core.tables import DEPARTURE, GHOST_S, LOOKAHEAD_S, NONE, READY, Fleet, Run
from unbunch.network.timetable import NO_RUN

LONGEST_TRIP_S = 4 * 3600.0
"""A trip that was due to start longer ago than this is not listed."""


def unfinished_runs(registry: RunRegistry, line: int, now_s: float) -> Iterator[ScheduledRun]:
    """In order of start. Tomorrow's timetable is left unbuilt, since buses would wait for it."""
    schedule, from_s = registry.schedule, now_s - LONGEST_TRIP_S
    dates = {*schedule.dates_starting(from_s, now_s + LOOKAHEAD_S), schedule.service_date_at(now_s)}
    for date in sorted(dates):
        day = registry.line_day(line, date)
        for scheduled in day.starting(day.plan.by_line.get(line, []), from_s, float("inf")):
            if tracked := _with_bus(registry, scheduled):
                if tracked.run.position < end_position(tracked.run):
                    yield scheduled
            elif scheduled.end_s > now_s:
                yield scheduled


def next_starts(
    registry: RunRegistry, line: int, count: int, advice_of: AdviceOf, now_s: float
) -> list[Start]:
    """The next to leave, in that order, and then those that are overdue with no bus in sight."""
    coming: list[tuple[float, Start]] = []
    overdue: list[Start] = []
    early_s = registry.fleet.limits[line].max_early_departure_s
    for scheduled in unfinished_runs(registry, line, now_s):
        if sum(at_s < scheduled.start_s - early_s for at_s, _ in coming) >= count:
            break
        start = start_of(registry, scheduled, advice_of, now_s)
        at_s = start.leaves_s or scheduled.start_s
        if start.state == "under_way":
            continue
        if start.leaves_s or at_s >= now_s:
            coming.append((at_s, start))
        elif at_s > now_s - GHOST_S:
            overdue.append(start)
    coming.sort(key=lambda pair: pair[0])
    return [start for _, start in coming[:count]] + overdue


def start_of(
    registry: RunRegistry, scheduled: ScheduledRun, advice_of: AdviceOf, now_s: float
) -> Start:
    own, start = (
        _with_bus(registry, scheduled),
        Start(scheduled_view(registry, scheduled), "no_bus"),
    )
    blocks, listed = registry.blocks, registry.at(scheduled)
    if listed:
        start = replace(start, run=run_view(registry, own or listed[0]))
    if former := blocks.uncovered.get(scheduled):
        out = former in registry.commands.vehicles_out
        return replace(start, state="bus_out" if out else "bus_reassigned", vehicle_id=former)
    on, assigned = (
        own or _with_bus(registry, blocks.before(scheduled)),
        blocks.assigned.get(scheduled),
    )
    if assigned and assigned not in (each.vehicle_id for each in (on, *listed) if each):
        return replace(start, state="assigned", vehicle_id=assigned)
    if not own and any(each.run.position != NONE for each in listed):
        return replace(start, state="under_way")  # Its bus has left it.
    if on is None:
        return start
    vehicle_id, state = on.vehicle_id or "", state_of(registry, on, now_s)
    if state == "out_of_service":
        return replace(start, state="bus_out", vehicle_id=vehicle_id)
    if own and _has_left(registry.fleet, own.run, now_s):
        return replace(start, state="under_way", vehicle_id=vehicle_id)
    if state == "cancelled" or start.run.cancelled:
        return start
    if state == "silent":
        return replace(start, state="silent", vehicle_id=vehicle_id)
    start = replace(start, vehicle_id=vehicle_id, advice=advice_of(vehicle_id))
    return _at_stand(registry, start, own, now_s) if own else _coming(registry, start, on, now_s)


def _at_stand(registry: RunRegistry, start: Start, own: TrackedRun, now_s: float) -> Start:
    """A bus may report the end of its last trip well before it names this one."""
    before = registry.buses[own.vehicle_id or ""].previous
    ended = before is not None and before.run.position == before.run.last_position
    return replace(
        start,
        state="at_terminal",
        arrives_s=before.run.arrived_s if before and ended else own.run.first_report_s,
        rested_s=own.run.rested_s if own.run.rested_s > 0 else None,
        leaves_s=max(call_at(registry.fleet, own.run, 0, now_s).shown_departure_s, now_s),
        relief=coming_relief(registry, own, now_s),
    )


def _coming(registry: RunRegistry, start: Start, before: TrackedRun, now_s: float) -> Start:
    """For a bus that still names the trip before."""
    fleet, run, onward = registry.fleet, before.run, next_run(registry, before)
    arrived = run.position >= end_position(run)
    arrives_s = ends_s(fleet, run, now_s)
    # A trip that is over half an hour off is not listed yet, and so has no forecast.
    unlisted_s = max(arrives_s + turnaround_s(fleet, run), start.run.start_s)
    about_it = start.advice is not None and start.advice.next_trip_id == start.run.trip.id
    return replace(
        start,
        state="at_terminal" if arrived else "inbound",
        arrives_s=arrives_s,
        rested_s=arrives_s + rest_s if (rest_s := break_s(fleet, run)) else None,
        leaves_s=call_at(fleet, onward.run, 0, now_s).shown_departure_s if onward else unlisted_s,
        advice=start.advice if about_it else None,
        relief=coming_relief(registry, onward, now_s) if onward else None,
    )


def _with_bus(registry: RunRegistry, scheduled: ScheduledRun) -> TrackedRun | None:
    """The run, if a bus is on it now."""
    listed = registry.at(scheduled) if scheduled.run != NO_RUN else ()
    with_bus = (tracked for tracked in listed if has_its_bus(registry, tracked))
    return min(with_bus, key=lambda tracked: tracked.run.withdrawn, default=None)


def _has_left(fleet: Fleet, run: Run, now_s: float) -> bool:
    """A feed that reports a bus as ready may never report its departure."""
    due = run.kind == READY and now_s > left_s(fleet, run, now_s)
    return run.position > 0 or run.kind == DEPARTURE or due
