"""Writes a day as a folder that SUMO can load."""

import math
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from sumo_bridge.building.markup import document, element
from sumo_bridge.building.roads import Roads, compile_net, describe_stops, lay_roads
from sumo_bridge.building.traffic import (
    PlannedVehicle,
    bus_routes,
    bus_types,
    cars_on_bus_roads,
    persons,
    plan_vehicles,
    serving_lines,
    timetabled_buses,
)
from unbunch.errors import SumoError
from unbunch.files import write_atomically
from unbunch.scenarios.day import Day
from unbunch.scenarios.scenario import Scenario

CONFIG = "scenario.sumocfg"
DRIVEN_CONFIG = "driven.sumocfg"
MAX_CARS = 1_000_000
MAX_SUMO_SEED = 2**31 - 1
CACHED_SCENARIOS = 4


@dataclass(frozen=True)
class SharedFiles:
    """What all the days of a scenario have in common."""

    scenario: Scenario
    roads: Roads
    net_xml: str
    stops_xml: str
    lines: dict[tuple[int, int], str]


_cache: list[SharedFiles] = []


def shared_files(scenario: Scenario) -> SharedFiles:
    """The last few are kept in memory, so processes share no files."""
    for shared in _cache:
        if shared.scenario is scenario or shared.scenario.network == scenario.network:
            return shared
    network, roads = scenario.network, lay_roads(scenario)
    net_xml, stops_xml = compile_net(network, roads), describe_stops(network, roads)
    _cache.insert(0, SharedFiles(scenario, roads, net_xml, stops_xml, serving_lines(network)))
    del _cache[CACHED_SCENARIOS:]
    return _cache[0]


def day_files(day: Day, vehicles: list[PlannedVehicle], cars: int) -> dict[str, str]:
    """By name: what SUMO loads when the bridge sends out the buses."""
    if not 0 <= cars <= MAX_CARS:
        raise SumoError(f"cars must be from 0 to {MAX_CARS:,}, not {cars}")
    shared, network = shared_files(day.scenario), day.scenario.network
    stamp = element("vType", id=day_stamp(day, cars))
    return {
        "roads.net.xml": shared.net_xml,
        "stops.add.xml": shared.stops_xml,
        "types.add.xml": document("additional", [*bus_types(network), stamp]),
        "lines.rou.xml": document("routes", bus_routes(network, vehicles)),
        "riders.rou.xml": "\n".join(["<routes>", *persons(day, shared.lines), "</routes>\n"]),
        "cars.rou.xml": document("routes", cars_on_bus_roads(day, cars)),
        DRIVEN_CONFIG: _config(day, "lines.rou.xml"),
    }


def day_stamp(day: Day, cars: int) -> str:
    """The id of an unused vehicle type, by which a remote SUMO shows which day it has loaded."""
    riders = day.riders
    arrays = (riders.origin, riders.destination, riders.start_s, day.disturbances.missed)
    digest = sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:12]
    return f"day-{day.seed}-{cars}-{digest}"


def write_scenario(day: Day, folder: Path, cars: int = 0) -> Path:
    """Write the day's files, and one more configuration that SUMO can run alone. Give its path."""
    vehicles = plan_vehicles(day)
    files = day_files(day, vehicles, cars)
    buses = timetabled_buses(day, shared_files(day.scenario).roads, vehicles)
    files |= {"buses.rou.xml": document("routes", buses), CONFIG: _config(day, "buses.rou.xml")}
    for name, text in files.items():
        write_atomically(folder / name, text)
    return folder / CONFIG


def _config(day: Day, buses: str) -> str:
    scenario = day.scenario
    options = {
        "net-file": "roads.net.xml",
        "additional-files": "stops.add.xml,types.add.xml",
        "route-files": f"{buses},riders.rou.xml,cars.rou.xml",
        "begin": math.floor(min(scenario.start_s, scenario.timetable.start_s[0])),
        "end": math.floor(scenario.end_s) + 1,
        "seed": day.seed % MAX_SUMO_SEED,
        "pedestrian.model": "nonInteracting",
        "xml-validation": "never",
    }
    return document("configuration", (element(name, value=v) for name, v in options.items()))
