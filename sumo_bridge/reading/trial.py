"""Runs a scenario once, with no holds, to learn the buses and stops that its files leave open."""

import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sumo_bridge.building.files import MAX_SUMO_SEED
from sumo_bridge.driving.session import Launch, bus_stop_id, open_sumo
from sumo_bridge.reading.files import BusFlow, Config, PlannedStop
from unbunch.network.checks import MAX_TIME_S

MAX_FOLDER_DEPTH = 40


def buses_in_trial(path: Path, config: Config, seed: int, drive: bool) -> list[BusFlow]:
    """One for each vehicle. Without `drive`, each is taken out as it enters, which is quick."""
    with TemporaryDirectory(prefix="unbunch-sumo-") as folder:
        # The scenario's own outputs must not be overwritten. SUMO puts a prefix between each
        # one's folder and its name, so this prefix climbs to the root.
        prefix = "../" * MAX_FOLDER_DEPTH + "/".join(Path(folder).resolve().parts[1:]) + "/"
        options = [f"--seed={seed % MAX_SUMO_SEED}", f"--output-prefix={prefix}"]
        with open_sumo(path.absolute(), Launch(options)) as sumo:
            buses = _watch(sumo, min(config.end_s, MAX_TIME_S), drive)
    return [bus for bus in buses if len(bus.planned_stops) >= 2]


def _watch(sumo: Any, end_s: float, drive: bool) -> list[BusFlow]:
    simulation, vehicles = sumo.simulation, sumo.vehicle
    running, finished = dict[str, BusFlow](), list[BusFlow]()
    made: defaultdict[str, list[PlannedStop]] = defaultdict(list)
    while simulation.getTime() < end_s and simulation.getMinExpectedNumber():
        sumo.simulationStep()
        arrived = set(simulation.getArrivedIDList())
        for vehicle in simulation.getDepartedIDList():
            if vehicle not in arrived:
                running[vehicle] = _as_planned(vehicles, vehicle)
                if not drive:
                    vehicles.remove(vehicle)
                    finished.append(running.pop(vehicle))
        for vehicle in simulation.getStopStartingVehiclesIDList():
            if vehicle in running and vehicle not in arrived and vehicles.isStopped(vehicle):
                made[vehicle] += _stops_ahead(vehicles, vehicle, limit=1)
        for vehicle in sorted(arrived & running.keys()):
            finished.append(_as_made(running.pop(vehicle), made.pop(vehicle, [])))
    for vehicle, bus in running.items():
        ahead = _stops_ahead(vehicles, vehicle, skip=int(vehicles.isStopped(vehicle)))
        finished.append(_as_made(bus, made[vehicle] + ahead))
    return sorted(finished, key=lambda bus: min(bus.departures_s.values()))


def _as_planned(vehicles: Any, vehicle: str) -> BusFlow:
    return BusFlow(
        departures_s={vehicle: _due_s(vehicles, vehicle)},
        line=vehicles.getLine(vehicle) or None,
        capacity=max(vehicles.getPersonCapacity(vehicle), 1),
        first_edge=vehicles.getRoadID(vehicle),
        planned_stops=tuple(_stops_ahead(vehicles, vehicle)),
        needs_roads=False,
    )


def _as_made(bus: BusFlow, made: list[PlannedStop]) -> BusFlow:
    """A bus that only missed stops, as when it is teleported, may make them on another run."""
    planned = iter(stop.stop_id for stop in bus.planned_stops)
    kept_to_plan = all(stop.stop_id in planned for stop in made)
    return bus if kept_to_plan else replace(bus, planned_stops=tuple(made))


def _due_s(vehicles: Any, vehicle: str) -> float:
    return float(round(vehicles.getDeparture(vehicle) - vehicles.getDepartDelay(vehicle), 3))


def _stops_ahead(vehicles: Any, vehicle: str, limit: int = 0, skip: int = 0) -> list[PlannedStop]:
    planned = []
    for index, stop in enumerate(vehicles.getStops(vehicle, limit)):
        if index >= skip and (stop_id := bus_stop_id(vehicles, vehicle, index)):
            duration_s, jump_s = (
                float(vehicles.getStopParameter(vehicle, index, name))
                for name in ("duration", "jump")
            )
            until_s = stop.until - _due_s(vehicles, vehicle) if stop.until >= 0 else -math.inf
            planned.append(
                PlannedStop(
                    stop_id,
                    max(duration_s, 0.0),
                    until_s,
                    jump_s if jump_s >= 0 else None,
                    stop.tripId or None,
                    stop.line or None,
                )
            )
    return planned
