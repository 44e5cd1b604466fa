"""Builds a made-up network from routes drawn on a street grid."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise, permutations

import numpy as np

from unbunch.network.demand import journey_shares
from unbunch.network.model import (
    Calendar,
    Demand,
    Network,
    Operations,
    Pattern,
    Route,
    Stop,
    Study,
    Timing,
    Transfer,
    Trip,
)
from unbunch.network.running import dwell_s

Point = tuple[int, int]

METRES_PER_DEGREE = 111_320.0
STOP_OFFSET_M = 15.0
CROSSING_S = 30.0
"""The walk between two stops at one junction."""
EVERY_DAY = Calendar("daily", tuple(range(7)), date(2026, 1, 1), date(2099, 12, 31))


@dataclass(frozen=True)
class GridLine:
    """One direction of a route."""

    route: str
    direction_id: int
    corners: Sequence[Point]
    """It stops at every junction between these. Ending where it starts makes it a loop."""
    starts_s: Sequence[float]
    riders_per_trip: tuple[float, ...]


@dataclass(frozen=True)
class Grid:
    block_m: float
    speed_mps: float
    """Between stops, signals included."""
    boarding: Callable[[Point], float]
    alighting: Callable[[Point], float]
    ride_m: float
    capacity: int
    layover_s: float
    """The least that the timetable allows between a bus's trips, except on loops."""


def build_network(
    name: str, grid: Grid, services: Sequence[GridLine], operations: Operations, study: Study
) -> Network:
    """Services that leave a junction in the same direction share its stop."""
    routes = list(dict.fromkeys(service.route for service in services))
    stop_index: dict[tuple[Point, Point], int] = {}
    patterns = []
    for service in services:
        points = junctions(service.corners)
        headings = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(points)]
        loop = points[0] == points[-1]
        headings.append(headings[0 if loop else -1])
        stops = [
            stop_index.setdefault(place, len(stop_index))
            for place in zip(points, headings, strict=True)
        ]
        demand = Demand(
            service.riders_per_trip,
            boarding=tuple(grid.boarding(point) for point in points),
            alighting=tuple(grid.alighting(point) for point in points),
            ride_m=grid.ride_m,
            source="scenario",
        )
        distance_m = tuple(grid.block_m * n for n in range(len(stops)))
        everywhere = (True,) * len(stops)
        patterns.append(
            Pattern(
                route=routes.index(service.route),
                direction_id=service.direction_id,
                stops=tuple(stops),
                distance_m=distance_m,
                pickup=everywhere,
                drop_off=everywhere,
                demand=demand,
                loop=loop,
            )
        )
    patterns = [_taper(pattern) for pattern in patterns]
    timings = [_timing(pattern, grid, operations) for pattern in patterns]
    return Network(
        name=name,
        timezone="UTC",
        stops=tuple(_stop(point, heading, grid) for point, heading in stop_index),
        routes=tuple(Route(route, route, grid.capacity) for route in routes),
        patterns=tuple(patterns),
        timings=tuple(timings),
        calendars=(EVERY_DAY,),
        trips=_trips(services, timings, grid),
        transfers=_crossings(stop_index),
        operations=operations,
        study=study,
    )


def junctions(corners: Sequence[Point]) -> list[Point]:
    points = [corners[0]]
    for corner in corners[1:]:
        while points[-1] != corner:
            (x, y), (to_x, to_y) = points[-1], corner
            step = (int(np.sign(to_x - x)), 0) if x != to_x else (0, int(np.sign(to_y - y)))
            points.append((x + step[0], y + step[1]))
    return points


def _stop(point: Point, heading: Point, grid: Grid) -> Stop:
    bound = {(1, 0): "east", (-1, 0): "west", (0, 1): "north", (0, -1): "south"}[heading]
    east_m = point[0] * grid.block_m + STOP_OFFSET_M * (heading[0] + heading[1])
    north_m = point[1] * grid.block_m + STOP_OFFSET_M * (heading[1] - heading[0])
    return Stop(
        id=f"{point[0]}_{point[1]}_{bound[0]}",
        name=f"Avenue {point[0]} & Street {point[1]}, {bound}bound",
        lat=north_m / METRES_PER_DEGREE,
        lon=east_m / METRES_PER_DEGREE,
    )


def _taper(pattern: Pattern) -> Pattern:
    """Fewer riders board where little of the trip is left."""
    if pattern.loop:
        return pattern
    left_m = pattern.distance_m[-1] - np.array(pattern.distance_m)
    boarding = np.array(pattern.demand.boarding) * -np.expm1(-left_m / pattern.demand.ride_m)
    return replace(pattern, demand=replace(pattern.demand, boarding=tuple(boarding.tolist())))


def _timing(pattern: Pattern, grid: Grid, operations: Operations) -> Timing:
    journeys = journey_shares(pattern) * np.median(pattern.demand.riders_per_trip)
    stops_s = dwell_s(operations, journeys.sum(axis=1), journeys.sum(axis=0))
    times_s = np.cumsum([0.0, *(grid.block_m / grid.speed_mps + stops_s[1:])]).round().tolist()
    return Timing(tuple(times_s), tuple(times_s), tuple(range(1, len(times_s) + 1)))


def _trips(services: Sequence[GridLine], timings: list[Timing], grid: Grid) -> tuple[Trip, ...]:
    """Each trip takes the bus of its route that has waited longest there, or a new one."""
    waiting: dict[tuple[str, Point], deque[tuple[float, str]]] = {}
    trips: list[Trip] = []
    starts = sorted((start_s, n) for n, each in enumerate(services) for start_s in each.starts_s)
    for start_s, n in starts:
        service = services[n]
        first, last = service.corners[0], service.corners[-1]
        buses = waiting.setdefault((service.route, first), deque())
        free = buses and buses[0][0] <= start_s
        block = buses.popleft()[1] if free else f"{service.route}-block-{len(trips)}"
        free_s = start_s + timings[n].arrival_s[-1] + (0.0 if first == last else grid.layover_s)
        waiting.setdefault((service.route, last), deque()).append((free_s, block))
        trip_id = f"{service.route}-{service.direction_id}-{len(trips)}"
        trips.append(Trip(trip_id, n, n, calendar=0, start_s=float(start_s), block_id=block))
    return tuple(trips)


def _crossings(stop_index: dict[tuple[Point, Point], int]) -> tuple[Transfer, ...]:
    at_junction: dict[Point, list[tuple[Point, int]]] = {}
    for (point, heading), stop in stop_index.items():
        at_junction.setdefault(point, []).append((heading, stop))
    return tuple(
        Transfer(here, there, CROSSING_S)
        for stops in at_junction.values()
        for (towards, here), (heading, there) in permutations(stops, 2)
        if heading != (-towards[0], -towards[1])
    )
