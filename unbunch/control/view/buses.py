"""Says where a bus is, what state it is in, and when it is to leave."""

from collections.abc import Callable
from dataclasses import replace

from unbunch.control.clocks import STALE_S
from unbunch.control.decisions import Decision, Reason, Status
from unbunch.control.matching import Unusable, match_event
from unbunch.control.runs import TRACKED_S, RunRegistry, TrackedRun
from unbunch.control.state import FleetState
from unbunch.control.view.connections import awaited_by, waits_for
from unbunch.control.view.gaps import gaps_of
from unbunch.control.view.records import BusState, BusView
from unbunch.control.view.runs import call_at, coming_relief, next_run, run_view, scheduled_view
from unbunch.core.forecast import (
    driving_s,
    due_s,
    end_position,
    ends_s,
    is_silent,
    left_s,
    next_served,
    reports_its_end,
)
from unbunch.core.tables import DEPARTURE, NONE, WAITS, Fleet, Run

FURTHEST = 0.9
"""Of the way to its next stop. Only a report puts a bus at a stop."""

AdviceOf = Callable[[str], Decision | None]


def has_ended(fleet: Fleet, run: Run, now_s: float) -> bool:
    """Where the feed never reports the last stop, a bus is taken to be there once it is due."""
    if run.position != end_position(run) - 1:
        return run.position >= end_position(run)
    return not reports_its_end(fleet, run) and now_s > ends_s(fleet, run, now_s)


def trip_in_hand(registry: RunRegistry, reported: TrackedRun, now_s: float) -> TrackedRun:
    """Many buses name their next trip only as they leave on it."""
    ended = has_ended(registry.fleet, reported.run, now_s)
    return (next_run(registry, reported) if ended else None) or reported


def state_of(registry: RunRegistry, reported: TrackedRun, now_s: float) -> BusState:
    """Of the bus that last reported on a run."""
    fleet, tracked = registry.fleet, trip_in_hand(registry, reported, now_s)
    if reported.vehicle_id in registry.commands.vehicles_out:
        return "out_of_service"
    if registry.is_withdrawn(tracked):
        return "reassigned" if registry.is_uncovered(tracked) else "cancelled"
    if tracked is not reported:  # It has nothing to report until its next trip is due.
        silent_s = due_s(fleet, tracked.run, now_s) + fleet.limits[tracked.run.line].silent_after_s
        return "silent" if now_s > silent_s else "running"
    if has_ended(fleet, tracked.run, now_s):
        return "ended"
    return "silent" if is_silent(fleet, tracked.run, now_s) else "running"


def is_on_the_road(registry: RunRegistry, reported: TrackedRun, now_s: float) -> bool:
    fleet, run, tracked = registry.fleet, reported.run, trip_in_hand(registry, reported, now_s)
    if tracked is not reported:
        return now_s - due_s(fleet, tracked.run, now_s) <= TRACKED_S
    if has_ended(fleet, run, now_s):
        return now_s - ends_s(fleet, run, now_s) <= STALE_S
    return now_s - max(run.reported_s, run.ready_s) <= TRACKED_S


def progress_of(fleet: Fleet, run: Run, now_s: float) -> float:
    if not 0 <= run.position < end_position(run):
        return 0.0
    gone_s, coming = left_s(fleet, run, now_s), min(next_served(fleet, run), run.last_position)
    link_s = max(driving_s(fleet, run, run.position, coming), 1.0)
    return min(max(now_s - gone_s, 0.0) / link_s, FURTHEST)


def bus_view(
    state: FleetState, vehicle_id: str, advice_of: AdviceOf, now_s: float
) -> BusView | None:
    """None for a bus that has not reported lately."""
    registry = state.registry
    if vehicle_id in state.set_aside:
        return _set_aside(state, vehicle_id, advice_of(vehicle_id), now_s)
    bus = registry.buses.get(vehicle_id)
    if bus is None or bus.current.index not in registry.tracked_runs:
        return None
    reported, tracked = bus.current, trip_in_hand(registry, bus.current, now_s)
    condition, advice = state_of(registry, reported, now_s), advice_of(vehicle_id)
    if condition == "silent" or (tracked is not reported and advice and not advice.next_trip_id):
        advice = None
    onward = next_run(registry, tracked) if tracked is reported else None
    view = BusView(
        vehicle_id=vehicle_id,
        state=condition,
        run=run_view(registry, tracked),
        position=tracked.run.joins_at if tracked.run.position == NONE else tracked.run.position,
        reported_s=bus.time_s,
        advice=advice,
        on_the_road=is_on_the_road(registry, reported, now_s),
        stale=now_s > bus.time_s + STALE_S,
        next_run=run_view(registry, onward) if onward else None,
        awaited_by=awaited_by(registry, reported, now_s),
    )
    if condition == "silent":
        return replace(view, progress=progress_of(registry.fleet, tracked.run, now_s))
    return _running(registry, view, tracked, onward, now_s) if condition == "running" else view


def _running(
    registry: RunRegistry,
    view: BusView,
    tracked: TrackedRun,
    onward: TrackedRun | None,
    now_s: float,
) -> BusView:
    fleet, run, advice = registry.fleet, tracked.run, view.advice
    told_s = advice.depart_at if advice else None
    standing = run.position == NONE or (
        run.kind != DEPARTURE and not (advice and advice.provisional)
    )
    wait = _wait(run, advice) if standing else None
    if standing and told_s is None and wait:
        told_s = due_s(fleet, run, now_s) if run.position == NONE else run.ready_s
    due_at_s = told_s
    if advice and told_s is not None and not standing:
        about = onward if advice.next_trip_id else tracked
        due_at_s = _forecast_s(registry, about, advice, now_s) if about else None
    issued = (
        advice is not None
        and advice.reason is Reason.SHADOW
        and _was_issued(registry, view, tracked)
    )
    return replace(
        view,
        # A bus that stands until it was told to, as at a terminal, has nothing new to report.
        stale=now_s > max(view.reported_s, told_s or 0.0) + STALE_S,
        progress=progress_of(fleet, run, now_s),
        standing=standing,
        wait=wait,
        leaves_s=due_at_s,
        hold_withdrawn=issued,
        gaps=gaps_of(registry, tracked, now_s),
        relief=coming_relief(registry, tracked, now_s),
        waits_for=waits_for(registry, (tracked, onward), now_s),
    )


def _forecast_s(registry: RunRegistry, about: TrackedRun, advice: Decision, now_s: float) -> float:
    """Advice for a later stop is as old as the bus's last report. This is of now."""
    found = registry.schedule.positions(about.trip, None, advice.stop_sequence)
    return call_at(registry.fleet, about.run, min(found, default=0), now_s).shown_departure_s


def _wait(run: Run, advice: Decision | None) -> str | None:
    """For a bus that is standing."""
    named = advice.wait.name if advice and advice.wait else WAITS[run.wait]
    return named or ("layover" if run.position <= run.joins_at and run.timetabled else None)


def _was_issued(registry: RunRegistry, view: BusView, tracked: TrackedRun) -> bool:
    bus = registry.buses[view.vehicle_id]
    held_s = registry.fleet.visits.held_s[tracked.run.first_visit + view.position]
    advised = bus.advice is not None and bus.advice.status is Status.ADVISED
    return advised or (held_s > 0 and view.position not in tracked.unissued)


def _set_aside(
    state: FleetState, vehicle_id: str, advice: Decision | None, now_s: float
) -> BusView | None:
    """A command keeps its reports from being tracked, but it is shown where it last was."""
    registry, event = state.registry, state.set_aside[vehicle_id]
    try:
        match = match_event(registry, event)
    except Unusable:
        return None
    run = scheduled_view(registry, match.scheduled)
    if match.extra_start_s is not None:
        run = replace(run, start_s=match.extra_start_s, extra=True, cancelled=False)
    return BusView(
        vehicle_id=vehicle_id,
        state="out_of_service" if vehicle_id in registry.commands.vehicles_out else "cancelled",
        run=run,
        position=match.position,
        reported_s=event.time,
        advice=advice,
        on_the_road=now_s - event.time <= TRACKED_S,
        stale=now_s > event.time + STALE_S,
    )
