"""Writes a day as a folder that SUMO can load."""

import math
from dataclasses import dataclass
from pathlib import Path

from sumo_bridge.building.buses import Outing, bus_routes, bus_types, timetabled_buses
from sumo_bridge.building.markup import document, element
from sumo_bridge.building.net import compile_net, describe_stops
from sumo_bridge.building.roads import Roads, lay_roads
from sumo_bridge.building.travellers import cars_on_bus_roads, persons, serving_lines
from unbunch.errors import SumoError
from unbunch.scenarios.day import Day
from unbunch.scenarios.scenario import Scenario

CONFIG = "scenario.sumocfg"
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


def day_files(day: Day, outings: list[Outing], cars: int, *, alone: bool) -> dict[Path, str]:
    """By name. With `alone`, SUMO runs the buses without the bridge."""
    if not 0 <= cars <= MAX_CARS:
        raise SumoError(f"cars must be from 0 to {MAX_CARS:,}, not {cars}")
    scenario, town = day.scenario, town_of(day.scenario)
    network = scenario.network
    buses = timetabled_buses(day, town.roads, outings) if alone else bus_routes(network, outings)
    begin_s = min(scenario.start_s, scenario.timetable.start_s[0])
    options = {
        "net-file": "roads.net.xml",
        "additional-files": "stops.add.xml",
        "route-files": "buses.rou.xml,riders.rou.xml,cars.rou.xml",
        "begin": math.floor(begin_s),
        "end": math.floor(scenario.end_s) + 1,
        "seed": day.seed % MAX_SUMO_SEED,
        "pedestrian.model": "nonInteracting",
        "xml-validation": "never",
    }
    files = {
        "roads.net.xml": town.net_xml,
        "stops.add.xml": town.stops_xml,
        "buses.rou.xml": document("routes", [*bus_types(network), *buses]),
        "riders.rou.xml": document("routes", persons(day, town.lines)),
        "cars.rou.xml": document("routes", cars_on_bus_roads(day, cars)),
        CONFIG: document("configuration", (element(k, value=v) for k, v in options.items())),
    }
    return {Path(name): text for name, text in files.items()}
