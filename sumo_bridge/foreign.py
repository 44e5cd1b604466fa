"""Runs someone else's SUMO scenario as it stands, in a closed loop with a controller."""

import math
from dataclasses import replace
from pathlib import Path

from sumo_bridge.building.files import MAX_SUMO_SEED
from sumo_bridge.driving.fleet import Bus, Fleet
from sumo_bridge.driving.passengers import Passengers
from sumo_bridge.driving.radio import Radio
from sumo_bridge.driving.session import Launch, count_teleports, open_sumo
from sumo_bridge.episode import SumoRun, sum_up
from unbunch.control.decisions import Advisor
from unbunch.errors import SumoError
from unbunch.scenarios.day import Day


def run_config(
    config: Path, day: Day, advise: Advisor | None, *, launch: Launch | None = None
) -> SumoRun:
    """`day` is drawn from `import_sumo(config)`. Only its feed and its drivers are used."""
    scenario, launch, radio = day.scenario, launch or Launch(), Radio(day, advise)
    network, stop_ids = scenario.network, [stop.id for stop in scenario.network.stops]
    seeded = replace(launch, options=[f"--seed={day.seed % MAX_SUMO_SEED}", *launch.options])
    with open_sumo(config.absolute(), seeded) as sumo:
        simulation = sumo.simulation
        if simulation.getDeltaT() > 1.0:
            raise SumoError(f"{config} has steps of {simulation.getDeltaT():g} s: the limit is 1 s")
        if missing := set(stop_ids) - set(sumo.busstop.getIDList()):
            raise SumoError(f"SUMO is not running {config}: it has no stop {min(missing)!r}")
        fleet = Fleet(sumo, day, radio, stop_ids)
        passengers = Passengers(sumo, fleet)
        for run, trip in enumerate(scenario.timetable.trip.tolist()):
            fleet.buses[network.trips[trip].id] = Bus(network.trips[trip].id, [run])
        for second in range(math.floor(simulation.getTime()) + 1, math.floor(scenario.end_s) + 1):
            sumo.simulationStep(float(second))
            fleet.follow(float(second))
            for vehicle in simulation.getArrivedIDList():
                fleet.retire(vehicle, float(second))
            if not simulation.getMinExpectedNumber():
                break
        return sum_up(fleet, radio, passengers.ledger(), count_teleports(sumo))
