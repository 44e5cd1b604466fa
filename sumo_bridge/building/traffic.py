"""Describes a day's traffic to SUMO: its buses, its riders and its cars."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from xml.etree.ElementTree import Element

import numpy as np

from sumo_bridge.building.markup import element
from sumo_bridge.building.roads import (
    ACCEL_MPS2,
    DECEL_MPS2,
    STOP_TO_M,
    TOP_SPEED_MPS,
    Roads,
    link,
    speed_factors,
    street,
)
from unbunch.arrays import Floats
from unbunch.network.demand import possible_rides
from unbunch.network.model import Network, Operations
from unbunch.network.timetable import NO_RUN
from unbunch.scenarios.day import Day
from unbunch.scenarios.riders import NO_LEG

ENDS = {"departPos": "stop", "departSpeed": "0", "arrivalPos": str(STOP_TO_M + 1.0)}
"""A vehicle appears standing at its first stop, and vanishes as it pulls away from its last."""
CAR_TRIP_LINKS = 8


@dataclass(frozen=True)
class PlannedVehicle:
    """One SUMO vehicle. It makes a single run, or all the laps that riders can sit through."""

    runs: tuple[int, ...]
    patterns: tuple[int, ...]
    due_s: int
    """When it comes to its first stop, if its bus's previous trip allows."""
    bus_type: str

    @property
    def id(self) -> str:
        return f"run{self.runs[0]}"

    @property
    def route(self) -> str:
        return "+".join(map(line, self.patterns))


def line(pattern: int) -> str:
    """SUMO's name for the buses of one pattern, by which riders choose."""
    return f"p{pattern}"


def plan_vehicles(day: Day) -> list[PlannedVehicle]:
    """In order of scheduled start, and without the missed trips."""
    network, timetable = day.scenario.network, day.scenario.timetable
    due_s = timetable.start_s + day.disturbances.dispatch_s + opening_s(network.operations)
    done, vehicles = day.disturbances.missed.copy(), []
    for first in range(len(done)):
        if done[first]:
            continue
        runs = [first]
        while runs_through(day, runs[-1]) and network.patterns[timetable.pattern[runs[-1]]].loop:
            runs.append(int(day.next_run[runs[-1]]))
        done[runs] = True
        patterns = tuple(timetable.pattern[runs].tolist())
        bus_type = f"bus{network.patterns[patterns[0]].route}"
        vehicles.append(PlannedVehicle(tuple(runs), patterns, round(due_s[first]), bus_type))
    return vehicles


def runs_through(day: Day, run: int) -> bool:
    return bool(day.scenario.timetable.through[run] and day.next_run[run] != NO_RUN)


def least_stop_s(operations: Operations) -> int:
    """SUMO's stop begins once the doors are open, and lasts at least a step."""
    return max(round(operations.min_dwell_s - operations.door_s), 1)


def opening_s(operations: Operations) -> float:
    """SUMO has no door time, so a bus reaches each stop this much later instead."""
    return operations.door_s


def day_speed_factors(day: Day, roads: Roads) -> Floats:
    return speed_factors(roads, day.disturbances.run_s + opening_s(day.scenario.network.operations))


def bus_types(network: Network) -> Iterator[Element]:
    operations = network.operations
    for index, route in enumerate(network.routes):
        yield element(
            "vType",
            id=f"bus{index}",
            vClass="bus",
            personCapacity=route.capacity,
            # SUMO has one time for getting on and getting off, and every rider does both.
            boardingDuration=(operations.board_s + operations.alight_s) / 2.0,
            accel=ACCEL_MPS2,
            decel=DECEL_MPS2,
            maxSpeed=TOP_SPEED_MPS,
            # The day's disturbances are the only chance in how a bus is driven.
            sigma=0,
            speedDev=0,
        )


def bus_routes(network: Network, vehicles: list[PlannedVehicle]) -> Iterator[Element]:
    """With every stop declared up front. The bridge adds the vehicles as they fall due."""
    for planned in {planned.route: planned for planned in vehicles}.values():
        stops = _stops(network, planned)
        stop_elements = (_stop(network, stop) for stop in stops)
        yield element("route", *stop_elements, id=planned.route, edges=edges(stops))


def timetabled_buses(day: Day, roads: Roads, vehicles: list[PlannedVehicle]) -> Iterator[Element]:
    """Vehicles for SUMO to run alone: each at one pace, and not waiting for a late block."""
    network, timetable = day.scenario.network, day.scenario.timetable
    factors = day_speed_factors(day, roads)
    for planned in sorted(vehicles, key=lambda planned: planned.due_s):
        stops = _stops(network, planned)
        stop_elements, at = [_stop(network, stop) for stop in stops], 0
        for run, pattern in zip(planned.runs, planned.patterns, strict=True):
            if timetable.start_s[run] > planned.due_s:  # A later lap must not start early.
                stop_elements[at] = _stop(network, stops[at], until=timetable.start_s[run])
            at += len(network.patterns[pattern].stops) - 1
        links = slice(timetable.first_visit[planned.runs[0]] + 1, None)
        count = len(network.patterns[planned.patterns[0]].stops) - 1
        distance_m, factor = roads.distance_m[links][:count], factors[links][:count]
        yield element(
            "vehicle",
            element("route", edges=edges(stops)),
            *stop_elements,
            id=planned.id,
            type=planned.bus_type,
            line=line(planned.patterns[0]),
            depart=planned.due_s,
            speedFactor=round(1.0 / np.average(1.0 / factor, weights=distance_m), 3),
            **ENDS,
        )


def edges(stops: list[int]) -> str:
    onward = (f"{link(here, there)} {street(there)}" for here, there in pairwise(stops))
    return " ".join([street(stops[0]), *onward])


def _stops(network: Network, planned: PlannedVehicle) -> list[int]:
    """One lap's last stop is the next one's first."""
    first = network.patterns[planned.patterns[0]].stops[0]
    return [first, *(stop for p in planned.patterns for stop in network.patterns[p].stops[1:])]


def _stop(network: Network, stop: int, **more: object) -> Element:
    return element("stop", busStop=street(stop), duration=least_stop_s(network.operations), **more)


def serving_lines(network: Network) -> dict[tuple[int, int], str]:
    """By origin and destination: the lines that pick up at one and set down at the other."""
    lines: defaultdict[tuple[int, int], dict[str, None]] = defaultdict(dict)
    for index, pattern in enumerate(network.patterns):
        for origin, destination in np.argwhere(possible_rides(pattern)).tolist():
            lines[pattern.stops[origin], pattern.stops[destination]][line(index)] = None
    return {ride: " ".join(names) for ride, names in lines.items()}


def persons(day: Day, lines: dict[tuple[int, int], str]) -> Iterator[str]:
    """Each is named by the index of its first leg.

    As text, which has only our own ids: elements for them all would take a tenth of a day's run.
    """
    riders = day.riders
    origin, destination = riders.origin.tolist(), riders.destination.tolist()
    start_s, next_leg = riders.start_s.tolist(), riders.next_leg.tolist()

    def ride(leg: int, after_s: float) -> str:
        # Only a person who has stopped at a bus stop is counted as waiting there.
        here, there = origin[leg], destination[leg]
        return (
            f'<stop busStop="{street(here)}" duration="{after_s:.0f}"/>'
            f'<ride busStop="{street(there)}" lines="{lines[here, there]}"/>'
        )

    for leg in np.argsort(riders.start_s[: riders.count], kind="stable").tolist():
        stages = ride(leg, 0.0)
        if (onward := next_leg[leg]) != NO_LEG:
            # There are no pavements: the rider jumps to the next stop and spends the walk there.
            stages += f'<stop busStop="{street(destination[leg])}" duration="0" jump="0"/>'
            stages += ride(onward, riders.walk_s[onward])
        yield f'  <person id="{leg}" depart="{start_s[leg]:.0f}">{stages}</person>'


def cars_on_bus_roads(day: Day, count: int) -> Iterator[Element]:
    """Each follows a stretch of some run, at about that run's time."""
    scenario, timetable = day.scenario, day.scenario.timetable
    layout = scenario.network_index.layout
    random = np.random.default_rng([day.seed, count])
    onward = np.flatnonzero(timetable.run[1:] == timetable.run[:-1])
    visit = random.choice(onward, count)
    depart_s = timetable.departure_s[visit] + timetable.mean_headway_s[visit] * random.random(count)
    for car in np.argsort(depart_s).tolist():
        pattern_stop = timetable.pattern_stop[visit[car]]
        stops = scenario.network.patterns[layout.pattern[pattern_stop]].stops[
            layout.position[pattern_stop] :
        ]
        route = element("route", edges=edges(list(stops[: CAR_TRIP_LINKS + 1])))
        yield element("vehicle", route, id=f"car{car}", depart=round(depart_s[car]), departLane=1)
