"""Finds a bus as people name it, and describes it for its panel and its driver's page."""

import heapq
import re

from typing_extensions import TypedDict

from service.console.facts import BusFacts, Describer, TripFacts
from service.errors import ApiError, Problem
from service.holding import Clock
from unbunch.control.decisions import WHY_SKIPPED, Reason
from unbunch.control.view.records import BusView

MOST_FOUND = 8
_BEFORE_A_NUMBER = re.compile(r"(?:(?:bus|coach|vehicle|number|no|nr)(?![^\W\d])|[\s#№.:_-])*0*")


class StopAhead(TypedDict):
    stop_id: str
    name: str


class Vehicle(BusFacts, TripFacts):
    """A bus and its trip. Its advice is `stale` when it is too old to act on.

    `scheduled_at` is the timetable's time for the departure from a terminal that the bus is
    waiting for, or that its advice is about. It could turn short at `stops_ahead`.
    """

    now: str
    clock: Clock
    stale: bool
    route_id: str
    route_name: str
    stop_name: str
    reported_at: str
    out_of_service: bool
    scheduled_at: str | None
    next_trip: TripFacts | None
    stops_ahead: list[StopAhead]


class FoundVehicle(TypedDict):
    vehicle_id: str
    label: str | None
    route_id: str | None
    out_of_service: bool


class FoundVehicles(TypedDict):
    """The closest matches, out of `count`."""

    vehicles: list[FoundVehicle]
    count: int


def vehicle(describe: Describer, name: str, clock: Clock) -> Vehicle:
    """Raises a 404, which tells a bus that is out of service from one that is not known."""
    out = describe.fleet.commands.vehicles_out
    vehicle_id = name if name in out or describe.view.route_of(name) else _meant(describe, name)
    if (bus := describe.view.bus(vehicle_id)) is None:
        kind, message = "unknown_vehicle", "this vehicle has not reported lately"
        if vehicle_id in out:
            kind, message = Reason.VEHICLE_OUT, WHY_SKIPPED[Reason.VEHICLE_OUT]
        raise ApiError(404, Problem(loc=["query", "vehicle_id"], msg=message, type=kind))
    return {
        **describe.bus(bus),
        **describe.trip(bus.run, over=_has_ended(describe, bus)),
        "now": describe.time(describe.view.now_s),
        "clock": clock,
        "stale": bus.stale,
        "route_id": bus.run.route_id,
        "route_name": describe.route_name(bus.run.trip),
        "stop_name": describe.stop_name(bus.run.trip, bus.position),
        "reported_at": describe.time(bus.reported_s),
        "out_of_service": bus.state == "out_of_service",
        "scheduled_at": describe.time_or_none(_timetabled_start_s(bus)),
        "next_trip": describe.trip(bus.next_run) if bus.next_run else None,
        "stops_ahead": _stops_ahead(describe, bus),
    }


def find_vehicles(describe: Describer, text: str) -> FoundVehicles:
    """Those whose id or label holds the text. Exact matches are first, and then the shortest."""
    sought, out = _bare(text), describe.fleet.commands.vehicles_out
    matches = [
        (sought not in names, len(id_), id_)
        for id_, names in _names(describe).items()
        if any(sought in name for name in names) or text.strip().casefold() in id_.casefold()
    ]
    found: list[FoundVehicle] = [
        {
            "vehicle_id": id_,
            "label": describe.labels.get(id_),
            "route_id": describe.view.route_of(id_),
            "out_of_service": id_ in out,
        }
        for *_, id_ in heapq.nsmallest(MOST_FOUND, matches)
    ]
    return {"vehicles": found, "count": len(matches)}


def _bare(name: str) -> str:
    """Such as 1234, of "Bus #01234"."""
    name = name.strip().casefold()
    return _BEFORE_A_NUMBER.sub("", name, count=1) or name[-1:] * name.endswith("0") or name


def _names(describe: Describer) -> dict[str, tuple[str, ...]]:
    """By `vehicle_id`: that and any label, both bare."""
    known = {*describe.view.vehicle_ids(), *describe.fleet.commands.vehicles_out}
    labels = describe.labels
    return {
        id_: (_bare(id_), _bare(labels[id_])) if id_ in labels else (_bare(id_),)
        for id_ in known
        if id_
    }


def _meant(describe: Describer, name: str) -> str:
    """The one bus that goes by a name. If there is none, or several, the name as it is."""
    sought = _bare(name)
    found = [id_ for id_, names in _names(describe).items() if sought in names]
    return found[0] if len(found) == 1 else name


def _stops_ahead(describe: Describer, bus: BusView) -> list[StopAhead]:
    network, run = describe.fleet.network, bus.run
    first = max(bus.position + (not bus.standing), run.joins_at + 1)
    return [
        {"stop_id": network.stops[stop].id, "name": network.stops[stop].name}
        for at, stop in enumerate(network.patterns[run.trip.pattern].stops[:-1])
        if at >= first and at not in run.skipped
    ]


def _has_ended(describe: Describer, bus: BusView) -> bool:
    stops = describe.fleet.network.patterns[bus.run.trip.pattern].stops
    return bus.state == "ended" or bus.position == len(stops) - 1


def _timetabled_start_s(bus: BusView) -> float | None:
    if bus.next_run and bus.advice and bus.advice.next_trip_id:
        return bus.next_run.start_s
    return bus.run.start_s if bus.wait and bus.position == 0 and bus.run.timetabled else None
