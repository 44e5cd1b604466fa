"""Describes a day's buses to SUMO: their types, routes and stops."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sumo_bridge.building import roads as plan
from sumo_bridge.building.markup import element
from sumo_bridge.building.roads import Roads, link, speed_factors, street
from unbunch.arrays import Floats
from unbunch.network.model import Network, Operations
from unbunch.network.timetable import NO_RUN
from unbunch.scenarios.day import Day

ENDS = {"departPos": "stop", "departSpeed": "0", "arrivalPos": str(plan.STOP_TO_M + 1.0)}
"""A vehicle appears standing at its first stop, and vanishes as it pulls away from its last."""


@dataclass(frozen=True)
class Outing:
    """One SUMO vehicle. It makes a single run, or all the laps that riders can sit through."""

    runs: tuple[int, ...]
    patterns: tuple[int, ...]
    due_s: int
    """When it comes to its first stop, if its bus's previous trip allows."""
    bus_type: str

    @property
    def vehicle(self) -> str:
        return f"run{self.runs[0]}"

    @property
    def route(self) -> str:
        return "+".join(map(line, self.patterns))


def line(pattern: int) -> str:
    """SUMO's name for the buses of one pattern, by which riders choose."""
    return f"p{pattern}"


def plan_outings(day: Day) -> list[Outing]:
    """In order of scheduled start, and without the missed trips."""
    network, timetable = day.scenario.network, day.scenario.timetable
    due_s = timetable.start_s + day.disturbances.dispatch_s + opening_s(network.operations)
    done, outings = day.disturbances.missed.copy(), []
    for first in range(len(done)):
        if done[first]:
            continue
        runs = [first]
        while runs_through(day, runs[-1]) and network.patterns[timetable.pattern[runs[-1]]].loop:
            runs.append(int(day.next_run[runs[-1]]))
        done[runs] = True
        patterns = tuple(timetable.pattern[runs].tolist())
        bus_type = f"bus{network.patterns[patterns[0]].route}"
        outings.append(Outing(tuple(runs), patterns, round(due_s[first]), bus_type))
    return outings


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


def bus_types(network: Network) -> Iterator[str]:
    operations = network.operations
    for index, route in enumerate(network.routes):
        yield element(
            "vType",
            id=f"bus{index}",
            vClass="bus",
            personCapacity=route.capacity,
            # SUMO has one time for getting on and getting off, and every rider does both.
            boardingDuration=(operations.board_s + operations.alight_s) / 2.0,
            accel=plan.ACCEL_MPS2,
            decel=plan.DECEL_MPS2,
            maxSpeed=plan.TOP_SPEED_MPS,
            # The day's disturbances are the only chance in how a bus is driven.
            sigma=0,
            speedDev=0,
        )


def bus_routes(network: Network, outings: list[Outing]) -> Iterator[str]:
    """With every stop declared up front. The bridge adds the vehicles as they fall due."""
    for outing in {outing.route: outing for outing in outings}.values():
        stops = _stops(network, outing)
        calls = "".join(_stop(network, stop) for stop in stops)
        yield element("route", calls, id=outing.route, edges=edges(stops))


def timetabled_buses(day: Day, roads: Roads, outings: list[Outing]) -> Iterator[str]:
    """Vehicles for SUMO to run alone: each at one pace, and not waiting for a late block."""
    network, timetable = day.scenario.network, day.scenario.timetable
    factors = day_speed_factors(day, roads)
    for outing in sorted(outings, key=lambda outing: outing.due_s):
        stops = _stops(network, outing)
        calls, at = [_stop(network, stop) for stop in stops], 0
        for run, pattern in zip(outing.runs, outing.patterns, strict=True):
            if timetable.start_s[run] > outing.due_s:  # A later lap must not start early.
                calls[at] = _stop(network, stops[at], until=timetable.start_s[run])
            at += len(network.patterns[pattern].stops) - 1
        links = slice(timetable.first_visit[outing.runs[0]] + 1, None)
        count = len(network.patterns[outing.patterns[0]].stops) - 1
        distance_m, factor = roads.distance_m[links][:count], factors[links][:count]
        yield element(
            "vehicle",
            element("route", edges=edges(stops)) + "".join(calls),
            id=outing.vehicle,
            type=outing.bus_type,
            line=line(outing.patterns[0]),
            depart=outing.due_s,
            speedFactor=round(1.0 / np.average(1.0 / factor, weights=distance_m), 3),
            **ENDS,
        )


def edges(stops: list[int]) -> str:
    onward = (f"{link(here, there)} {street(there)}" for here, there in pairwise(stops))
    return " ".join([street(stops[0]), *onward])


def _stops(network: Network, outing: Outing) -> list[int]:
    """One lap's last stop is the next one's first."""
    first = network.patterns[outing.patterns[0]].stops[0]
    return [first, *(stop for p in outing.patterns for stop in network.patterns[p].stops[1:])]


def _stop(network: Network, stop: int, **more: object) -> str:
    return element("stop", busStop=street(stop), duration=least_stop_s(network.operations), **more)
