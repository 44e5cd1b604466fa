"""Lays out one route for the console: its stops, its buses and their last hour."""

from collections.abc import Sequence

from typing_extensions import TypedDict

from service.console.corridors import ByLine, SharedStreet, shared_streets
from service.console.departures import Departure, departure
from service.console.facts import BusFacts, Describer
from service.console.stop_order import merge_stop_order, place_between
from unbunch.control.view import records

HISTORY_S = 3600.0
NEXT_DEPARTURES = 5


class LadderStop(TypedDict):
    stop_id: str
    name: str
    closed: bool


class LadderBus(BusFacts):
    """`rung` is its last reported stop, and `place` adds an estimate of how far it has come.

    `cancelled` tells why it may be out of service.
    """

    track: int
    rung: int
    place: float
    reported_ago_s: float
    out_of_service: bool
    cancelled: bool


class Trail(TypedDict):
    """How long ago a run left each rung, its hold there, and whether that was issued."""

    vehicle_id: str | None
    current: bool
    rungs: list[int]
    ago_s: list[int]
    hold_s: list[int]
    issued: list[bool]


class Direction(TypedDict):
    """`stops` are the rungs. Each of `tracks` lists those of one branch or short turn."""

    direction_id: int | None
    loop: bool
    stops: list[LadderStop]
    tracks: list[list[int]]
    buses: list[LadderBus]
    trails: list[Trail]
    departures: list[Departure]
    corridors: list[SharedStreet]


class HoldsFollowed(TypedDict):
    """Of the latest `holds`, those `checked`, and the `share` of these followed beyond chance."""

    holds: int
    checked: int
    share: float | None


class Ladder(TypedDict):
    """One route, by direction."""

    route_id: str
    now: str | None
    directions: list[Direction]
    compliance: HoldsFollowed


def ladder(describe: Describer, route_id: str, corridors: ByLine) -> Ladder:
    view = describe.view
    directions = [
        _direction(describe, route_id, line, corridors) for line in view.lines_of(route_id)
    ]
    holds, checked, share = view.compliance(route_id)
    return {
        "route_id": route_id,
        "now": describe.time_or_none(describe.fleet.now()),
        "directions": sorted(directions, key=lambda one: one["direction_id"] or 0),
        "compliance": {"holds": holds, "checked": checked, "share": share},
    }


def _direction(describe: Describer, route_id: str, line: int, corridors: ByLine) -> Direction:
    network, schedule, view = describe.fleet.network, describe.fleet.schedule, describe.view
    buses, trails = view.buses(line), view.trails(line)
    # A real line has many rare patterns, so only those run lately get a track.
    patterns = [at for at in schedule.route_patterns[route_id] if schedule.line_of[at] == line]
    busiest = max(patterns, key=lambda index: len(schedule.pattern_trips[index]))
    run_lately = {bus.run.trip.pattern for bus in buses} | {one.run.trip.pattern for one in trails}
    shown = [index for index in patterns if index in run_lately] or [busiest]
    shown.sort(key=lambda index: -len(network.patterns[index].stops))
    order = merge_stop_order(tuple(network.patterns[index].stops for index in shown))
    tracks = [shown.index(bus.run.trip.pattern) for bus in buses]
    placed = [
        _bus(describe, bus, at, order.rungs[at]) for bus, at in zip(buses, tracks, strict=True)
    ]
    closed = _closed_stops(describe, route_id, buses)
    current = {(bus.vehicle_id, bus.run.name) for bus in buses}
    paths = (
        _trail(trail, (trail.vehicle_id, trail.run.name) in current, rungs, view.now_s)
        for trail in trails
        for rungs in [order.rungs[shown.index(trail.run.trip.pattern)]]
    )
    return {
        "direction_id": network.patterns[shown[0]].direction_id,
        "loop": network.patterns[shown[0]].loop,
        "stops": [
            {"stop_id": stop.id, "name": stop.name, "closed": stop.id in closed}
            for stop in (network.stops[index] for index in order.stops)
        ],
        "tracks": [list(rungs) for rungs in order.rungs],
        "buses": sorted(placed, key=lambda bus: (bus["place"], bus["headway_s"] or 0.0)),
        "trails": [path for path in paths if path["rungs"]],
        "departures": [departure(describe, one) for one in view.next_starts(line, NEXT_DEPARTURES)],
        "corridors": list(shared_streets(describe, route_id, corridors.get(line, ()), order.stops)),
    }


def _closed_stops(describe: Describer, route_id: str, buses: list[records.BusView]) -> set[str]:
    """By a dispatcher, or by the agency's feed for a trip that is under way."""
    commands = describe.fleet.commands
    by_feed = filter(None, (commands.skipping.get(bus.run.name) for bus in buses))
    closed = {stop_id for on, stop_id in commands.closed if on in (None, route_id)}
    return closed.union(*(each.stop_ids or () for each in by_feed))


def _bus(describe: Describer, bus: records.BusView, track: int, rungs: Sequence[int]) -> LadderBus:
    return {
        **describe.bus(bus),
        "track": track,
        "rung": rungs[bus.position],
        "place": place_between(rungs, bus.position, bus.progress),
        "reported_ago_s": round(max(describe.view.now_s - bus.reported_s, 0.0), 1),
        "out_of_service": bus.state in ("out_of_service", "cancelled"),
        "cancelled": bus.state == "cancelled",
    }


def _trail(trail: records.RunTrail, current: bool, rungs: Sequence[int], now_s: float) -> Trail:
    recent = [each for each in trail.passages if now_s - each.left_s <= HISTORY_S]
    return {
        "vehicle_id": trail.vehicle_id,
        "current": current,
        "rungs": [rungs[each.position] for each in recent],
        "ago_s": [max(round(now_s - each.left_s), 0) for each in recent],
        "hold_s": [int(each.hold_s + 0.5) for each in recent],  # As a browser rounds a card's.
        "issued": [each.issued for each in recent],
    }
