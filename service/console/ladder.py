"""Lays out one route for the console: its stops, its buses and their last hour."""

from collections import defaultdict

from typing_extensions import TypedDict

from service.answers import local_time
from service.console.departures import Departure, next_departures
from service.console.stop_order import merge_stop_order
from service.console.vehicle_positions import (
    RunsByPattern,
    Spacing,
    VehiclePosition,
    has_timetabled_wait,
    is_laying_over,
    reported_runs,
    vehicle_positions,
)
from service.console.vehicles import Advice, advice_of, last_report
from unbunch.control.controller import Controller
from unbunch.control.runs import TrackedRun
from unbunch.core.tables import Fleet

HISTORY_S = 3600.0


class LadderStop(TypedDict):
    stop_id: str
    name: str


class LadderBus(Advice):
    """`rung` is its last reported stop, and `place` adds an estimate of how far it has come.

    `headway_s` is measured at that stop, while a decision's headways are for the decision's stop.
    A silent bus has no decision. `cancelled` tells why it may be out of service.
    """

    vehicle_id: str
    trip_id: str
    track: int
    rung: int
    place: float
    reported_ago_s: float
    silent: bool
    laying_over: bool
    timetabled_wait: bool
    out_of_service: bool
    cancelled: bool
    leader_id: str | None
    headway_s: float | None
    target_s: float
    spacing: Spacing | None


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
    departures: list[Departure]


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


def ladder(controller: Controller, route_id: str) -> Ladder:
    schedule, now_s = controller.schedule, controller.now()
    patterns = schedule.route_patterns[route_id]
    runs = reported_runs(controller.state.registry, patterns)
    lines: defaultdict[int, list[int]] = defaultdict(list)
    for pattern in patterns:
        lines[schedule.line_of[pattern]].append(pattern)
    directions = [_direction(controller, line, runs) for line in lines.values()]
    holds, checked, share = controller.state.recent_holds.compliance(route_id, now_s or 0.0)
    return {
        "route_id": route_id,
        "now": None if now_s is None else local_time(now_s, schedule.zone),
        "directions": sorted(directions, key=lambda one: one["direction_id"] or 0),
        "compliance": {"holds": holds, "checked": checked, "share": share},
    }


def _direction(controller: Controller, line: list[int], runs: RunsByPattern) -> Direction:
    network = controller.network
    registry = controller.state.registry
    now_s = controller.now() or 0.0
    # A real line has many rare patterns, so only those run lately get a track.
    busiest = max(line, key=lambda index: len(controller.schedule.pattern_trips[index]))
    shown = [index for index in line if index in runs] or [busiest]
    shown.sort(key=lambda index: -len(network.patterns[index].stops))
    order = merge_stop_order(tuple(network.patterns[index].stops for index in shown))
    buses: list[LadderBus] = []
    trails: list[Trail] = []
    for track, (index, rung_of) in enumerate(zip(shown, order.rungs, strict=True)):
        positions = vehicle_positions(registry, runs, index, now_s)
        buses += filter(None, (_bus(controller, one, track, rung_of) for one in positions))
        current = {one.tracked_run for one in positions}
        trails += [
            _trail(registry.fleet, tracked_run, tracked_run in current, rung_of, now_s)
            for tracked_run in runs.get(index, ())
        ]
    return {
        "direction_id": network.patterns[shown[0]].direction_id,
        "loop": network.patterns[shown[0]].loop,
        "stops": [
            {"stop_id": network.stops[stop].id, "name": network.stops[stop].name}
            for stop in order.stops
        ],
        "tracks": [list(rung_of) for rung_of in order.rungs],
        "buses": sorted(buses, key=lambda bus: (bus["place"], bus["headway_s"] or 0.0)),
        "trails": [trail for trail in trails if trail["rungs"]],
        "departures": next_departures(controller, controller.schedule.line_of[busiest]),
    }


def _bus(
    controller: Controller, bus: VehiclePosition, track: int, rung_of: tuple[int, ...]
) -> LadderBus | None:
    """None for a bus that has reported from another trip since it was taken out."""
    registry, tracked, run = controller.state.registry, bus.tracked_run, bus.tracked_run.run
    report = last_report(controller, bus.vehicle_id)
    if report is None or report.trip.id != tracked.trip.id:
        return None
    rung, next_rung = rung_of[report.position], rung_of[min(report.position + 1, run.last_position)]
    withdrawn = registry.is_withdrawn(tracked)
    silent = bus.silent and not withdrawn
    return {
        **advice_of(controller.schedule, None if silent else controller.advice(bus.vehicle_id)),
        "vehicle_id": bus.vehicle_id,
        "trip_id": tracked.trip.id,
        "track": track,
        "rung": rung,
        "place": rung if withdrawn else round(rung + bus.progress * (next_rung - rung), 2),
        "reported_ago_s": round(max((controller.now() or 0.0) - report.time_s, 0.0), 1),
        "silent": silent,
        "laying_over": is_laying_over(run),
        "timetabled_wait": has_timetabled_wait(run),
        "out_of_service": withdrawn,
        "cancelled": withdrawn and bus.vehicle_id not in registry.commands.vehicles_out,
        "leader_id": bus.leader_id,
        "headway_s": None if bus.headway_s is None else round(bus.headway_s, 1),
        "target_s": round(bus.target_s, 1),
        "spacing": bus.spacing,
    }


def _trail(
    fleet: Fleet, tracked_run: TrackedRun, current: bool, rung_of: tuple[int, ...], now_s: float
) -> Trail:
    trail = Trail(vehicle_id=tracked_run.vehicle_id, current=current, rungs=[], ago_s=[], hold_s=[])
    for position in range(tracked_run.run.position + 1):
        visit = tracked_run.run.first_visit + position
        ago_s, held_s = now_s - fleet.visits.left_s[visit], fleet.visits.held_s[visit]
        if ago_s <= HISTORY_S:
            trail["rungs"].append(rung_of[position])
            trail["ago_s"].append(max(round(ago_s), 0))
            trail["hold_s"].append(int(held_s + 0.5))  # As a browser rounds it on the card.
    return trail
