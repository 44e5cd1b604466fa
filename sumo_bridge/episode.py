"""Runs one day in SUMO, in a closed loop with a controller or a live service.

`run_day` builds the scenario from a network. `run_config` runs someone else's as it stands.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from traci.constants import STAGE_DRIVING

from sumo_bridge.building.files import (
    DRIVEN_CONFIG,
    MAX_SUMO_SEED,
    day_files,
    day_stamp,
    shared_files,
)
from sumo_bridge.building.roads import street
from sumo_bridge.building.traffic import plan_vehicles
from sumo_bridge.driving.avl import AvlChannel
from sumo_bridge.driving.coverage import Coverage, Shortfall
from sumo_bridge.driving.dispatch import VehicleScheduler
from sumo_bridge.driving.fleet import SumoBus, SumoFleet
from sumo_bridge.driving.session import Launch, count_teleports, open_sumo
from unbunch.control.decisions import Advisor
from unbunch.errors import SumoError
from unbunch.results.trace import Ledger, Trace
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
    shortfall: Shortfall = field(default_factory=Shortfall)
    """In someone else's scenario, the buses that got no advice and the riders not counted."""


def run_day(
    day: Day, advise: Advisor | None, *, cars: int = 0, launch: Launch | None = None
) -> SumoRun:
    """`advise` gets each second's events as one batch. With None, no bus is held.

    libsumo runs one simulation at a time in a process.
    """
    scenario, vehicles, avl = day.scenario, plan_vehicles(day), AvlChannel(day, advise)
    stop_ids = [street(stop) for stop in range(len(scenario.network.stops))]
    with TemporaryDirectory(prefix="unbunch-sumo-") as folder:
        for name, text in day_files(day, vehicles, cars).items():
            Path(folder, name).write_text(text, encoding="utf-8")
        with open_sumo(Path(folder, DRIVEN_CONFIG), launch or Launch()) as sumo:
            if day_stamp(day, cars) not in sumo.vehicletype.getIDList():
                raise SumoError(
                    f"SUMO has loaded another day: give it the {DRIVEN_CONFIG} that `unbunch sumo "
                    "build` writes for this scenario, seed, demand and number of cars"
                )
            fleet = SumoFleet(sumo, day, avl, stop_ids)
            scheduler = VehicleScheduler(sumo, day, shared_files(scenario).roads, vehicles, fleet)
            for second in range(round(sumo.simulation.getTime()), math.floor(scenario.end_s) + 1):
                scheduler.dispatch(second)
                sumo.simulationStep()
                fleet.follow(second + 1.0)
            teleports = count_teleports(sumo)
    return _finished_run(fleet, avl, _ledger(day.riders, fleet), teleports)


def run_config(
    config: Path, day: Day, advise: Advisor | None, *, launch: Launch | None = None
) -> SumoRun:
    """`day` is drawn from `import_sumo(config)`. Only its feed and its drivers are used."""
    scenario, launch, avl = day.scenario, launch or Launch(), AvlChannel(day, advise)
    network, stop_ids = scenario.network, [stop.id for stop in scenario.network.stops]
    seeded = replace(launch, options=[f"--seed={day.seed % MAX_SUMO_SEED}", *launch.options])
    with open_sumo(config.absolute(), seeded) as sumo:
        simulation = sumo.simulation
        if simulation.getDeltaT() > 1.0:
            raise SumoError(f"{config} has steps of {simulation.getDeltaT():g} s: the limit is 1 s")
        if missing := set(stop_ids) - set(sumo.busstop.getIDList()):
            raise SumoError(f"SUMO is not running {config}: it has no stop {min(missing)!r}")
        fleet = SumoFleet(sumo, day, avl, stop_ids)
        riders = RiderTracker(sumo, fleet)
        for run, trip in enumerate(scenario.timetable.trip.tolist()):
            vehicle = network.trips[trip].block_id or network.trips[trip].id
            if vehicle in fleet.buses:
                fleet.buses[vehicle].later.append(run)
            else:
                fleet.buses[vehicle] = SumoBus(vehicle, [run])
        coverage = Coverage(sumo, fleet)
        for second in range(math.floor(simulation.getTime()) + 1, math.floor(scenario.end_s) + 1):
            sumo.simulationStep(float(second))
            fleet.follow(float(second))
            coverage.follow(float(second))
            if not simulation.getMinExpectedNumber():
                break
        ran = _finished_run(fleet, avl, riders.ledger(), count_teleports(sumo))
    return replace(ran, shortfall=coverage.shortfall())


def _finished_run(fleet: SumoFleet, avl: AvlChannel, ledger: Ledger, teleports: int) -> SumoRun:
    trace = Trace(fleet.arrival_s, fleet.departure_s, fleet.hold_s, fleet.load, ledger)
    return SumoRun(trace, teleports, avl.unanswered, next(iter(avl.failures), None))


def _ledger(riders: Riders, fleet: SumoFleet) -> Ledger:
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


class RiderTracker:
    """Keeps the ledger of a scenario whose riders are known only as SUMO reveals them.

    It asks about a person only on boarding and at the end, so walkers cost nothing.
    """

    def __init__(self, sumo: Any, fleet: SumoFleet) -> None:
        self._persons, self._fleet = sumo.person, fleet
        self._legs: defaultdict[str, list[tuple[float, bool]]] = defaultdict(list)
        """By person: when each wait began, and whether no ride follows that one."""
        fleet.on_boarding = self._note_leg

    def ledger(self) -> Ledger:
        """Call it once, at the end. It includes all who are still waiting for a ride."""
        persons = self._persons
        for person in persons.getIDList():
            if persons.getStage(person).type == STAGE_DRIVING and not persons.getVehicle(person):
                self._note_leg(person)
        rows = [
            (start_s, *self._ride_s(person, ride), ride == 0, last)
            for person, legs in sorted(self._legs.items())
            for ride, (start_s, last) in enumerate(legs)
        ]
        start_s, board_s, alight_s, first, final = np.array(rows, float).reshape(-1, 5).T
        return Ledger(start_s, board_s, alight_s, first.astype(bool), final.astype(bool))

    def _note_leg(self, person: str) -> None:
        persons = self._persons
        before = persons.getStage(person, -1)
        ahead = (persons.getStage(person, n) for n in range(1, persons.getRemainingStages(person)))
        last = all(stage.type != STAGE_DRIVING for stage in ahead)
        start_s, boarded_s = before.depart + before.travelTime, self._fleet.boarded_s[person]
        if min(before.depart, before.travelTime) < 0 and boarded_s:  # Created aboard.
            start_s = boarded_s[-1]
        self._legs[person].append((start_s, last))

    def _ride_s(self, person: str, ride: int) -> list[float]:
        both = self._fleet.boarded_s[person], self._fleet.alighted_s[person]
        return [times_s[ride] if ride < len(times_s) else math.inf for times_s in both]
