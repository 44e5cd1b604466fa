"""Describes one bus for the pages: its trip, its advice and where it last reported from."""

import heapq
from datetime import date
from typing import NamedTuple

from typing_extensions import TypedDict

from service.answers import Answer, answer_of, local_time
from service.console.vehicle_positions import has_timetabled_wait, is_laying_over
from service.errors import ApiError, Problem
from unbunch.control.controller import Controller
from unbunch.control.decisions import WHY_SKIPPED, Decision, Reason
from unbunch.control.matching import Unusable, match_event
from unbunch.control.runs import TrackedRun
from unbunch.control.schedule import Schedule, ScheduledRun
from unbunch.network.model import Network, Trip

MOST_FOUND = 8


class RunId(TypedDict):
    """The fields by which a command names one run of a trip."""

    trip_id: str | None
    service_date: date | None
    start_time: str | None


class Advice(TypedDict):
    """A decision, the name of its stop, and the limit that left no hold during a wait."""

    decision: Answer | None
    shadow_hold_s: float | None
    limited_by: str | None
    advice_stop: str | None


class Vehicle(TypedDict):
    """The trip that a bus is on. On a layover or a timetabled wait, it must not leave early.

    `run` is null for a trip that is not in the timetable. `scheduled_at` is the timetable's time
    for the departure from a terminal that the bus's advice is about.
    """

    trip_id: str
    run: RunId | None
    route_id: str
    route_name: str
    destination: str
    stop_name: str
    reported_at: str
    laying_over: bool
    timetabled_wait: bool
    out_of_service: bool
    cancelled: bool
    limited_by: str | None
    scheduled_at: str | None


class FoundVehicle(TypedDict):
    vehicle_id: str
    route_id: str | None
    out_of_service: bool


class FoundVehicles(TypedDict):
    """The closest matches, out of `count`."""

    vehicles: list[FoundVehicle]
    count: int


class LastReport(NamedTuple):
    trip: Trip
    position: int
    time_s: float
    scheduled: ScheduledRun | None
    """None: the run is not in the timetable."""


def last_report(controller: Controller, vehicle_id: str) -> LastReport | None:
    """Also of a bus that is not tracked, because it is out of service or its trip is cancelled."""
    registry = controller.state.registry
    if event := controller.state.set_aside.get(vehicle_id):
        try:
            match = match_event(registry, event)
        except Unusable:
            return None
        scheduled = match.scheduled if match.extra_start_s is None else None
        return LastReport(match.trip, match.position, event.time, scheduled)
    if bus := registry.buses.get(vehicle_id):
        on = bus.current
        return LastReport(on.trip, on.run.position, bus.time_s, None if on.extra else on.scheduled)
    return None


def stop_name(network: Network, trip: Trip, position: int) -> str:
    return network.stops[network.patterns[trip.pattern].stops[position]].name


def run_id(schedule: Schedule, scheduled: ScheduledRun) -> RunId:
    trip_id, service_date, start_time = schedule.run_name(scheduled)
    return {"trip_id": trip_id, "service_date": service_date, "start_time": start_time}


def advice_of(schedule: Schedule, decision: Decision | None) -> Advice:
    if decision is None:
        return {"decision": None, "shadow_hold_s": None, "limited_by": None, "advice_stop": None}
    stop = schedule.stop_index.get(decision.stop_id or "")
    return {
        "decision": answer_of(decision, schedule.zone),
        "shadow_hold_s": decision.shadow_hold_s,
        "limited_by": decision.limited_by,
        "advice_stop": None if stop is None else schedule.network.stops[stop].name,
    }


def vehicle(controller: Controller, vehicle_id: str) -> Vehicle:
    """Raises a 404, which tells a bus that is out of service from one that is not known."""
    network, schedule, registry = controller.network, controller.schedule, controller.state.registry
    out = vehicle_id in registry.commands.vehicles_out
    if (report := last_report(controller, vehicle_id)) is None:
        kind = Reason.VEHICLE_OUT if out else "unknown_vehicle"
        message = WHY_SKIPPED[Reason.VEHICLE_OUT] if out else "this vehicle has not reported lately"
        raise ApiError(404, Problem(loc=["query", "vehicle_id"], msg=message, type=kind))
    bus = None if vehicle_id in controller.state.set_aside else registry.buses[vehicle_id]
    decision, scheduled = controller.advice(vehicle_id), report.scheduled
    scheduled_s = _timetabled_start_s(bus.current, decision) if bus else None
    route = network.routes[network.patterns[report.trip.pattern].route]
    return {
        "trip_id": report.trip.id,
        "run": None if scheduled is None else run_id(schedule, scheduled),
        "route_id": route.id,
        "route_name": route.name,
        "destination": stop_name(network, report.trip, -1),
        "stop_name": stop_name(network, report.trip, report.position),
        "reported_at": local_time(report.time_s, schedule.zone),
        "laying_over": bus is not None and is_laying_over(bus.current.run),
        "timetabled_wait": bus is not None and has_timetabled_wait(bus.current.run),
        "out_of_service": out,
        "cancelled": scheduled is not None and registry.is_cancelled(scheduled),
        "limited_by": decision.limited_by if decision else None,
        "scheduled_at": None if scheduled_s is None else local_time(scheduled_s, schedule.zone),
    }


def find_vehicles(controller: Controller, text: str) -> FoundVehicles:
    """Those whose id holds the text, whatever its case and its leading zeros."""
    state, sought = controller.state, text.strip().casefold().lstrip("0") or "0"
    known = {*state.registry.buses, *state.set_aside, *state.commands.vehicles_out}
    matches = [id_ for id_ in known if id_ and sought in id_.casefold()]
    found: list[FoundVehicle] = []
    for id_ in heapq.nsmallest(MOST_FOUND, matches, key=lambda id_: (len(id_), id_)):
        report = last_report(controller, id_)
        route_id = controller.schedule.route_of[report.trip.pattern] if report else None
        out = id_ in state.commands.vehicles_out
        found.append({"vehicle_id": id_, "route_id": route_id, "out_of_service": out})
    return {"vehicles": found, "count": len(matches)}


def _timetabled_start_s(on: TrackedRun, decision: Decision | None) -> float | None:
    if decision and decision.next_trip_id:
        return on.scheduled.after.start_s
    return on.run.start_s if is_laying_over(on.run) else None
