"""Lays out one route for the console: its stops, its buses and their last hour."""

from collections import defaultdict
from zoneinfo import ZoneInfo

from typing_extensions import TypedDict

from service.console.rungs import merge_rungs
from service.console.sightings import (
    Seen,
    Sighting,
    Spacing,
    is_laying_over,
    seen_runs,
    sight_buses,
)
from service.http.answers import Answer, answer_of, local_time
from unbunch.control.controller import Controller
from unbunch.control.runs import TrackedRun
from unbunch.core.tables import Fleet

HISTORY_S = 3600.0


class LadderStop(TypedDict):
    stop_id: str
    name: str


class LadderBus(TypedDict):
    """`rung` is its last reported stop, and `place` adds an estimate of how far it has come."""

    vehicle_id: str
    trip_id: str
    track: int
    rung: int
    place: float
    reported_ago_s: float
    silent: bool
    laying_over: bool
    out_of_service: bool
    leader_id: str | None
    headway_s: float | None
    target_s: float
    spacing: Spacing | None
    decision: Answer | None
    shadow_hold_s: float | None


class Trail(TypedDict):
    """How long ago a run left each of these rungs, and its advised hold there."""

    vehicle_id: str | None
    current: bool
    rungs: list[int]
    ago_s: list[int]
    hold_s: list[int]


class Direction(TypedDict):
    """`stops` are the rungs. Each of `tracks` lists those of one branch or short turn."""

    direction_id: int | None
    loop: bool
    stops: list[LadderStop]
    tracks: list[list[int]]
    buses: list[LadderBus]
    trails: list[Trail]


class Ladder(TypedDict):
    """One route, by direction."""

    route_id: str
    now: str | None
    directions: list[Direction]


def ladder(controller: Controller, route_id: str, zone: ZoneInfo) -> Ladder:
    schedule, now_s = controller.schedule, controller.now()
    patterns = schedule.route_patterns[route_id]
    seen = seen_runs(controller.state.registry, set(patterns))
    lines: defaultdict[int, list[int]] = defaultdict(list)
    for pattern in patterns:
        lines[schedule.line_of[pattern]].append(pattern)
    directions = [_direction(controller, line, seen, zone) for line in lines.values()]
    return {
        "route_id": route_id,
        "now": None if now_s is None else local_time(now_s, zone),
        "directions": sorted(directions, key=lambda one: one["direction_id"] or 0),
    }


def _direction(controller: Controller, line: list[int], seen: Seen, zone: ZoneInfo) -> Direction:
    network, board, now_s = controller.network, controller.state.registry, controller.now() or 0.0
    # A real line has many rare patterns, so only those run lately get a track.
    busiest = max(line, key=lambda index: len(controller.schedule.pattern_trips[index]))
    shown = [index for index in line if index in seen] or [busiest]
    shown.sort(key=lambda index: -len(network.patterns[index].stops))
    rungs = merge_rungs(tuple(network.patterns[index].stops for index in shown))
    buses: list[LadderBus] = []
    trails: list[Trail] = []
    for track, (index, rung_of) in enumerate(zip(shown, rungs.of_pattern, strict=True)):
        sightings = sight_buses(board, seen, index, now_s)
        buses += [_bus(controller, one, track, rung_of, zone) for one in sightings]
        current = {one.posting for one in sightings}
        trails += [
            _trail(board.fleet, posting, posting in current, rung_of, now_s)
            for posting in seen.get(index, ())
        ]
    return {
        "direction_id": network.patterns[shown[0]].direction_id,
        "loop": network.patterns[shown[0]].loop,
        "stops": [
            {"stop_id": network.stops[stop].id, "name": network.stops[stop].name}
            for stop in rungs.stops
        ],
        "tracks": [list(rung_of) for rung_of in rungs.of_pattern],
        "buses": sorted(buses, key=lambda bus: (bus["place"], bus["headway_s"] or 0.0)),
        "trails": [trail for trail in trails if trail["rungs"]],
    }


def _bus(
    controller: Controller, bus: Sighting, track: int, rung_of: tuple[int, ...], zone: ZoneInfo
) -> LadderBus:
    run, decision = bus.posting.run, controller.advice(bus.vehicle_id)
    rung, next_rung = rung_of[run.position], rung_of[min(run.position + 1, run.last_position)]
    return {
        "vehicle_id": bus.vehicle_id,
        "trip_id": bus.posting.trip.id,
        "track": track,
        "rung": rung,
        "place": round(rung + bus.progress * (next_rung - rung), 2),
        "reported_ago_s": round(max((controller.now() or 0.0) - run.reported_s, 0.0), 1),
        "silent": bus.silent,
        "laying_over": is_laying_over(run),
        "out_of_service": controller.state.registry.is_withdrawn(bus.posting),
        "leader_id": bus.leader_id,
        "headway_s": None if bus.headway_s is None else round(bus.headway_s, 1),
        "target_s": round(bus.target_s, 1),
        "spacing": bus.spacing,
        "decision": None if decision is None else answer_of(decision, zone),
        "shadow_hold_s": None if decision is None else decision.shadow_hold_s,
    }


def _trail(
    fleet: Fleet, posting: TrackedRun, current: bool, rung_of: tuple[int, ...], now_s: float
) -> Trail:
    trail = Trail(vehicle_id=posting.vehicle_id, current=current, rungs=[], ago_s=[], hold_s=[])
    for position in range(posting.run.position + 1):
        ago_s = now_s - fleet.visits[posting.run.first_visit + position].left_s
        if ago_s <= HISTORY_S:
            trail["rungs"].append(rung_of[position])
            trail["ago_s"].append(max(round(ago_s), 0))
            trail["hold_s"].append(round(posting.holds_s.get(position, 0.0)))
    return trail
