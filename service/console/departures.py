"""Describes a route's trips, each with the bus that is to make it."""

from typing_extensions import TypedDict

from service.console.facts import AdviceFacts, Describer, ReliefFacts, RunId, run_id
from unbunch.control.view.records import Start, StartState


class Departure(AdviceFacts):
    """One run. `expected_at` is when it will leave, with any advice.

    `silent` is for a bus that should make it but has stopped reporting, `bus_out` for one that a
    dispatcher has taken out of service, and `bus_reassigned` for one given another trip. The bus
    of an `assigned` run is not yet on its way. After a short turn, a run `begins_at` a later stop.
    """

    run: RunId
    route_id: str
    origin: str
    destination: str
    begins_at: str | None
    scheduled_at: str
    timetabled: bool
    cancelled: bool
    state: StartState
    vehicle_id: str | None
    arrives_at: str | None
    break_until: str | None
    expected_at: str | None
    relief: ReliefFacts | None


class Trips(TypedDict):
    """A route's trips that are not over, to the end of the service day, in order of start."""

    trips: list[Departure]


def route_trips(describe: Describer, route_id: str) -> Trips:
    return {"trips": [departure(describe, start) for start in describe.view.unfinished(route_id)]}


def departure(describe: Describer, start: Start) -> Departure:
    run = start.run
    return {
        **describe.advice(start.advice),
        "run": run_id(run),
        "route_id": run.route_id,
        "origin": describe.stop_name(run.trip, 0),
        "destination": describe.stop_name(run.trip, run.turns_at or -1),
        "begins_at": describe.stop_name(run.trip, run.joins_at) if run.joins_at else None,
        "scheduled_at": describe.time(run.start_s),
        "timetabled": run.timetabled,
        "cancelled": run.cancelled,
        "state": start.state,
        "vehicle_id": start.vehicle_id,
        "arrives_at": describe.time_or_none(start.arrives_s),
        "break_until": describe.time_or_none(start.rested_s),
        "expected_at": describe.time_or_none(start.leaves_s),
        "relief": describe.relief(start.relief),
    }
