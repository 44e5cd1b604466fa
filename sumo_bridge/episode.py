"""Runs one drawn day in SUMO, in a closed loop with a controller or a live service."""

import math
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sumo_bridge.building.buses import plan_outings
from sumo_bridge.building.files import DRIVEN_CONFIG, day_files, day_stamp, town_of
from sumo_bridge.building.roads import street
from sumo_bridge.driving.depot import Depot
from sumo_bridge.driving.fleet import Fleet
from sumo_bridge.driving.radio import Radio
from sumo_bridge.driving.session import Launch, count_teleports, open_sumo
from unbunch.control.decisions import Advisor
from unbunch.errors import SumoError
from unbunch.results.ledger import Ledger
from unbunch.results.trace import Trace
from unbunch.scenarios.day import Day
from unbunch.scenarios.riders import NO_LEG, Riders


@dataclass(frozen=True)
class SumoRun:
    trace: Trace
    teleports: int
    """Vehicles that SUMO moved on because they were stuck or had collided."""
    unanswered: int
    """Events for which the service gave no decision. Their buses went unheld."""
    failure: str | None = None
    """Why the first of them went unanswered."""


def run_day(
    day: Day, advise: Advisor | None, *, cars: int = 0, launch: Launch | None = None
) -> SumoRun:
    """`advise` gets each second's events as one batch. With None, no bus is held.

    libsumo runs one simulation at a time in a process.
    """
    scenario, outings, radio = day.scenario, plan_outings(day), Radio(day, advise)
    stop_ids = [street(stop) for stop in range(len(scenario.network.stops))]
    with TemporaryDirectory(prefix="unbunch-sumo-") as folder:
        for name, text in day_files(day, outings, cars).items():
            Path(folder, name).write_text(text, encoding="utf-8")
        with open_sumo(Path(folder, DRIVEN_CONFIG), launch or Launch()) as sumo:
            if day_stamp(day, cars) not in sumo.vehicletype.getIDList():
                raise SumoError(
                    f"SUMO has loaded another day: give it the {DRIVEN_CONFIG} that `unbunch sumo "
                    "build` writes for this scenario, seed, demand and number of cars"
                )
            fleet = Fleet(sumo, day, radio, stop_ids)
            depot = Depot(sumo, day, town_of(scenario).roads, outings, fleet)
            for second in range(round(sumo.simulation.getTime()), math.floor(scenario.end_s) + 1):
                depot.dispatch(second)
                sumo.simulationStep()
                fleet.follow(second + 1.0)
            teleports = count_teleports(sumo)
    return sum_up(fleet, radio, _ledger(day.riders, fleet), teleports)


def sum_up(fleet: Fleet, radio: Radio, ledger: Ledger, teleports: int) -> SumoRun:
    trace = Trace(fleet.arrival_s, fleet.departure_s, fleet.hold_s, fleet.load, ledger)
    return SumoRun(trace, teleports, radio.unanswered, next(iter(radio.failures), None))


def _ledger(riders: Riders, fleet: Fleet) -> Ledger:
    """In the order of the day's legs."""
    board_s, alight_s = np.full((2, len(riders.origin)), np.inf)
    for column, by_person in ((board_s, fleet.boarded_s), (alight_s, fleet.alighted_s)):
        for person, times_s in by_person.items():
            leg = int(person)
            for time_s in times_s:
                column[leg], leg = time_s, riders.next_leg[leg]
    start_s, last = riders.start_s.copy(), riders.next_leg == NO_LEG
    onward = riders.next_leg[~last]
    start_s[onward] = alight_s[~last] + riders.walk_s[onward]
    return Ledger(start_s, board_s, alight_s, np.arange(len(last)) < riders.count, last)
