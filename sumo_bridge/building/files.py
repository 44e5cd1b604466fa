"""Writes a day as a folder that SUMO can load."""

import math
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from sumo_bridge.building.buses import Outing, bus_routes, bus_types, plan_outings, timetabled_buses
from sumo_bridge.building.markup import document, element
from sumo_bridge.building.net import compile_net, describe_stops
from sumo_bridge.building.roads import Roads, lay_roads
from sumo_bridge.building.travellers import cars_on_bus_roads, persons, serving_lines
from unbunch.errors import SumoError
from unbunch.files import write_atomically
from unbunch.scenarios.day import Day
from unbunch.scenarios.scenario import Scenario

CONFIG = "scenario.sumocfg"
DRIVEN_CONFIG = "driven.sumocfg"
MAX_CARS = 1_000_000
MAX_SUMO_SEED = 2**31 - 1
KEPT_TOWNS = 4


@dataclass(frozen=True)
class Town:
    """What all the days of a scenario have in common."""

    scenario: Scenario
    roads: Roads
    net_xml: str
    stops_xml: str
    lines: dict[tuple[int, int], str]


_towns: list[Town] = []


def town_of(scenario: Scenario) -> Town:
    """The last few are kept in memory, so processes share no files."""
    for town in _towns:
        if town.scenario is scenario or town.scenario.network == scenario.network:
            return town
    network, roads = scenario.network, lay_roads(scenario)
    net_xml, stops_xml = compile_net(network, roads), describe_stops(network, roads)
    _towns.insert(0, Town(scenario, roads, net_xml, stops_xml, serving_lines(network)))
    del _towns[KEPT_TOWNS:]
    return _towns[0]


def day_files(day: Day, outings: list[Outing], cars: int) -> dict[str, str]:
    """By name: what SUMO loads when the bridge sends out the buses."""
    if not 0 <= cars <= MAX_CARS:
        raise SumoError(f"cars must be from 0 to {MAX_CARS:,}, not {cars}")
    town, network = town_of(day.scenario), day.scenario.network
    stamp = element("vType", id=day_stamp(day, cars))
    return {
        "roads.net.xml": town.net_xml,
        "stops.add.xml": town.stops_xml,
        "types.add.xml": document("additional", [*bus_types(network), stamp]),
        "lines.rou.xml": document("routes", bus_routes(network, outings)),
        "riders.rou.xml": document("routes", persons(day, town.lines)),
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
    outings = plan_outings(day)
    files = day_files(day, outings, cars)
    buses = timetabled_buses(day, town_of(day.scenario).roads, outings)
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
