"""Describes a day's riders to SUMO as persons, and its cars."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from sumo_bridge.building.buses import edges, line
from sumo_bridge.building.markup import element
from sumo_bridge.building.roads import street
from unbunch.network.demand import possible_rides
from unbunch.network.model import Network
from unbunch.scenarios.day import Day
from unbunch.scenarios.riders import NO_LEG

CAR_TRIP_LINKS = 8


def serving_lines(network: Network) -> dict[tuple[int, int], str]:
    """By origin and destination: the lines that pick up at one and set down at the other."""
    lines: defaultdict[tuple[int, int], dict[str, None]] = defaultdict(dict)
    for index, pattern in enumerate(network.patterns):
        for origin, destination in np.argwhere(possible_rides(pattern)).tolist():
            lines[pattern.stops[origin], pattern.stops[destination]][line(index)] = None
    return {ride: " ".join(names) for ride, names in lines.items()}


def persons(day: Day, lines: dict[tuple[int, int], str]) -> Iterator[str]:
    """Each is named by the index of its first leg. No user's text is in them."""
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
        yield f'<person id="{leg}" depart="{start_s[leg]:.0f}">{stages}</person>'


def cars_on_bus_roads(day: Day, count: int) -> Iterator[str]:
    """Each follows a stretch of some run, at about that run's time."""
    scenario, timetable = day.scenario, day.scenario.timetable
    layout = scenario.network_index.layout
    random = np.random.default_rng([day.seed, count])
    onward = np.flatnonzero(timetable.run[1:] == timetable.run[:-1])
    visit = random.choice(onward, count)
    depart_s = timetable.departure_s[visit] + timetable.mean_headway_s[visit] * random.random(count)
    for car in np.argsort(depart_s).tolist():
        call = timetable.call[visit[car]]
        stops = scenario.network.patterns[layout.pattern[call]].stops[layout.position[call] :]
        route = element("route", edges=edges(list(stops[: CAR_TRIP_LINKS + 1])))
        yield element("vehicle", route, id=f"car{car}", depart=round(depart_s[car]), departLane=1)
