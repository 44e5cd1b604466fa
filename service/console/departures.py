"""Lists a line's trips with the bus that is to make each, its advice and its driver's break."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

from typing_extensions import TypedDict

from service.answers import local_time
from service.console.vehicle_positions import is_silent
from service.console.vehicles import Advice, RunId, advice_of, run_id, stop_name
from unbunch.control.controller import Controller
from unbunch.control.runs import RunRegistry, TrackedRun
from unbunch.control.schedule import ScheduledRun
from unbunch.core.forecast import break_s, ends_s, is_finished, turnaround_s
from unbunch.core.tables import DEPARTURE, GHOST_S, LOOKAHEAD_S, NONE, READY, Fleet, Run
from unbunch.network.timetable import NO_RUN

NEXT_DEPARTURES = 5
LONGEST_TRIP_S = 4 * 3600.0
"""A trip that was due to start longer ago than this is not listed."""

TripState = Literal["no_bus", "inbound", "silent", "at_terminal", "under_way"]


class Departure(Advice):
    """One run. `expected_at` is when its bus could leave with no advice.

    `silent` is for a bus that should make it, but has stopped reporting on its trip before.
    """

    run: RunId
    origin: str
    destination: str
    scheduled_at: str
    timetabled: bool
    cancelled: bool
    state: TripState
    vehicle_id: str | None
    arrives_at: str | None
    break_until: str | None
    expected_at: str | None


class Trips(TypedDict):
    """A route's trips that are not over, to the end of the service day, in order of start."""

    trips: list[Departure]


def route_trips(controller: Controller, route_id: str) -> Trips:
    schedule, registry = controller.schedule, controller.state.registry
    if (now_s := controller.now()) is None:
        return {"trips": []}
    lines = {schedule.line_of[pattern] for pattern in schedule.route_patterns[route_id]}
    runs = [run for line in lines for run in unfinished_runs(registry, line, now_s)]
    runs.sort(key=lambda scheduled: scheduled.start_s)
    return {"trips": [_departure(controller, scheduled, now_s) for scheduled in runs]}


def next_departures(controller: Controller, line: int) -> list[Departure]:
    """A trip that is overdue stays among them only while a bus is known to be coming for it."""
    registry = controller.state.registry
    if (now_s := controller.now()) is None:
        return []
    waiting = (
        departure
        for scheduled in unfinished_runs(registry, line, now_s)
        for departure in [_departure(controller, scheduled, now_s)]
        if departure["state"] in ("inbound", "at_terminal")
        or (departure["state"] != "under_way" and scheduled.start_s > now_s - GHOST_S)
    )
    return list(islice(waiting, NEXT_DEPARTURES))


def unfinished_runs(registry: RunRegistry, line: int, now_s: float) -> Iterator[ScheduledRun]:
    """In order of start. Tomorrow's timetable is left unbuilt, since buses would wait for it."""
    schedule, from_s = registry.schedule, now_s - LONGEST_TRIP_S
    dates = {*schedule.dates_starting(from_s, now_s + LOOKAHEAD_S), schedule.service_date_at(now_s)}
    for date in sorted(dates):
        day = registry.line_day(line, date)
        for scheduled in day.starting(day.plan.by_line.get(line, []), from_s, float("inf")):
            if tracked := _with_bus(registry, scheduled):
                if tracked.run.position < tracked.run.last_position:
                    yield scheduled
            elif day.origin_s + day.plan.timetable.end_s[scheduled.run] > now_s:
                yield scheduled


def _with_bus(registry: RunRegistry, scheduled: ScheduledRun) -> TrackedRun | None:
    """The run, if a bus is on it now."""
    for tracked in registry.at(scheduled) if scheduled.run != NO_RUN else ():
        bus = registry.buses.get(tracked.vehicle_id or "")
        if bus and bus.current is tracked:
            return tracked
    return None


def _arrival_s(registry: RunRegistry, own: TrackedRun) -> float:
    """At a terminal, a bus may report the end of its last trip well before it names this one."""
    before = registry.buses[own.vehicle_id or ""].previous
    if before and before.run.position == before.run.last_position:
        return before.run.turn_s
    return own.run.first_report_s


def _has_left(fleet: Fleet, run: Run, now_s: float) -> bool:
    """A feed that reports a bus as ready may never report its departure."""
    due = run.kind == READY and now_s > fleet.visits.left_s[run.first_visit]
    return run.position > 0 or run.kind == DEPARTURE or due


def _has_gone_quiet(fleet: Fleet, run: Run, scheduled: ScheduledRun, now_s: float) -> bool:
    """A bus that has ended its trip has nothing to report until the next is due."""
    if is_finished(run) and run.position > 0:
        return now_s > max(run.reported_s + turnaround_s(fleet, run), scheduled.start_s) + GHOST_S
    return is_silent(fleet, run, now_s)


def _departure(controller: Controller, scheduled: ScheduledRun, now_s: float) -> Departure:
    schedule, registry = controller.schedule, controller.state.registry
    network, trip = controller.network, controller.network.trips[scheduled.trip]
    cancelled, own = registry.is_cancelled(scheduled), _with_bus(registry, scheduled)
    on = own or _with_bus(registry, scheduled.before)
    state: TripState = "no_bus"
    arrives_s = break_until_s = expected_s = decision = None
    if own and _has_left(registry.fleet, own.run, now_s):
        state = "under_way"
    elif not own and any(each.run.position != NONE for each in registry.at(scheduled)):
        state, on = "under_way", None  # Its bus has left it.
    elif on is None or cancelled or registry.is_withdrawn(on):
        on = None
    elif _has_gone_quiet(registry.fleet, on.run, scheduled, now_s):
        state = "silent"
    elif own:
        state, arrives_s = "at_terminal", _arrival_s(registry, own)
        break_until_s, expected_s = own.run.rested_s, own.run.ready_s
        decision = controller.advice(own.vehicle_id or "")
    else:
        arrived, fleet = on.run.position == on.run.last_position, registry.fleet
        state = "at_terminal" if arrived else "inbound"
        arrives_s = ends_s(fleet, on.run, now_s)
        break_until_s = arrives_s + rest_s if (rest_s := break_s(fleet, on.run)) else None
        expected_s = max(arrives_s + turnaround_s(fleet, on.run), scheduled.start_s)
        decision = controller.advice(on.vehicle_id or "")
        if decision and decision.next_trip_id != trip.id:
            decision = None

    def local(time_s: float | None) -> str | None:
        return None if time_s is None or time_s < 0 else local_time(time_s, schedule.zone)

    return {
        **advice_of(schedule, decision),
        "run": run_id(schedule, scheduled),
        "origin": stop_name(network, trip, 0),
        "destination": stop_name(network, trip, -1),
        "scheduled_at": local_time(scheduled.start_s, schedule.zone),
        "timetabled": bool(scheduled.day.plan.timetable.timetabled[scheduled.run]),
        "cancelled": cancelled,
        "state": state,
        "vehicle_id": on.vehicle_id if on else None,
        "arrives_at": local(arrives_s),
        "break_until": local(break_until_s),
        "expected_at": local(expected_s),
    }
