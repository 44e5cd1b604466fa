"""Chooses which of a network's lines the report draws, and names them."""

import numpy as np

from unbunch.arrays import Floats
from unbunch.network.model import Network
from unbunch.scenarios.scenario import Scenario


def busiest_patterns(scenario: Scenario, most: int) -> list[int]:
    """Each line's main pattern, by scheduled riders: results have no say in what is shown."""
    timetable = scenario.timetable
    riders = np.bincount(timetable.pattern, timetable.riders)
    by_line: dict[int, int] = {}
    for pattern in sorted(set(timetable.pattern.tolist()), key=lambda n: (-riders[n], n)):
        by_line.setdefault(int(scenario.network_index.layout.line[pattern]), pattern)
    return list(by_line.values())[:most]


def line_name(network: Network, pattern: int) -> str:
    route, stops = network.routes[network.patterns[pattern].route], network.patterns[pattern].stops
    return f"Route {route.name or route.id} to {network.stops[stops[-1]].name}"


def distance_km(network: Network, pattern: int) -> Floats:
    return np.array(network.patterns[pattern].distance_m, dtype=np.float64) / 1000.0
