"""Watches the rest of someone else's scenario, and says which buses and riders a run missed.

Riders are followed on every bus, even at stops where it gets no advice.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from sumo_bridge.driving.fleet import SumoBus, SumoFleet
from sumo_bridge.driving.session import bus_stop_id, is_waypoint

TRANSIT_CLASSES = ("bus", "coach", "tram", "rail_urban", "subway", "rail", "rail_electric")
MAX_NAMED = 5

UNKNOWN = (
    "not in the network, which has only the vehicles that the configuration sends to two busStops "
    "or more"
)
OFF_PLAN = "made a stop that its trip in the network does not have, as after rerouting"
NO_BUS_STOP = "stopped where there is no busStop"
TOO_SHORT = "left a stop within a second, too soon to be held"
NEVER_ENTERED = "never entered the simulation"
OTHER_VEHICLE = "rode in a vehicle that is no bus, such as a car or a taxi"


@dataclass(frozen=True)
class Shortfall:
    unadvised_buses: int = 0
    """Those that missed advice at any stop."""
    uncounted_riders: int = 0
    """Persons with a ride that is not in the figures."""
    causes: tuple[str, ...] = ()


class Coverage:
    """Make it once `fleet` has its buses, and call `follow` after each of the fleet's."""

    def __init__(self, sumo: Any, fleet: SumoFleet) -> None:
        self._vehicles, self._simulation, self._fleet = sumo.vehicle, sumo.simulation, fleet
        self._planned = dict(fleet.buses)
        self._runs = {vehicle: bus.runs + bus.later for vehicle, bus in fleet.buses.items()}
        self._awaited = set(fleet.buses)
        self._unknown: dict[str, SumoBus] = {}
        self._standing: set[str] = set()
        """At a stop that the fleet does not follow."""
        self._unadvised: defaultdict[str, set[str]] = defaultdict(set)
        """Vehicles, by cause."""
        self._uncounted: set[str] = set()

    def follow(self, now_s: float) -> None:
        simulation, fleet = self._simulation, self._fleet
        entered, arrived = simulation.getDepartedIDList(), simulation.getArrivedIDList()
        ended = simulation.getStopEndingVehiclesIDList()
        self._awaited.difference_update(entered)
        for vehicle in simulation.getStopStartingVehiclesIDList():
            if not fleet.is_standing(vehicle) and vehicle not in arrived:
                self._note_stop(vehicle, over=vehicle in ended)
                self._standing.add(vehicle)
        # A person can be created aboard.
        for vehicle in sorted(self._standing.union(entered).difference(arrived)):
            if not fleet.is_standing(vehicle):
                self._note_riders(vehicle, now_s)
        self._standing.difference_update(arrived, ended)
        for vehicle in arrived:
            fleet.retire(vehicle, now_s)
            if bus := self._unknown.pop(vehicle, None):
                fleet.note_riders(bus, (), now_s)

    def shortfall(self) -> Shortfall:
        """Call it at the end."""
        fleet = self._fleet
        unready = ~np.isnan(fleet.departure_s) & np.isnan(fleet.hold_s)
        for vehicle, runs in self._runs.items():
            if any(unready[fleet.visits_on(run)].any() for run in runs):
                self._unadvised[TOO_SHORT].add(vehicle)
        by_cause = {**self._unadvised, NEVER_ENTERED: self._awaited}
        causes = [
            f"{_counted(buses, 'bus', 'buses')} went unadvised: {cause}"
            for cause, buses in by_cause.items()
            if buses
        ]
        if riders := self._uncounted:
            causes.append(f"{_counted(riders, 'rider', 'riders')} went uncounted: {OTHER_VEHICLE}")
        return Shortfall(len(set[str]().union(*by_cause.values())), len(riders), tuple(causes))

    def _note_stop(self, vehicle: str, over: bool) -> None:
        vehicles, index = self._vehicles, -1 if over else 0
        if not vehicles.getStops(vehicle, index or 1) or is_waypoint(vehicles, vehicle, index):
            return
        stop_id = bus_stop_id(vehicles, vehicle, index)
        if (bus := self._planned.get(vehicle)) is None:
            if stop_id or self._is_transit(vehicle):
                self._unknown.setdefault(vehicle, SumoBus(vehicle, []))
                self._unadvised[UNKNOWN if stop_id else NO_BUS_STOP].add(vehicle)
        elif not (over and stop_id == self._fleet.stop_ids[self._fleet.visits_of(bus)][-1]):
            cause = NO_BUS_STOP if not stop_id else TOO_SHORT if over else OFF_PLAN
            self._unadvised[cause].add(vehicle)

    def _note_riders(self, vehicle: str, now_s: float) -> None:
        aboard = self._vehicles.getPersonIDList(vehicle)
        bus = self._planned.get(vehicle) or self._unknown.get(vehicle)
        if bus is None and aboard and self._is_transit(vehicle):
            bus = self._unknown[vehicle] = SumoBus(vehicle, [])
        if bus is None:
            self._uncounted.update(aboard)
        elif aboard != bus.aboard:
            self._fleet.note_riders(bus, aboard, now_s)

    def _is_transit(self, vehicle: str) -> bool:
        return self._vehicles.getVehicleClass(vehicle) in TRANSIT_CLASSES


def _counted(ids: set[str], one: str, many: str) -> str:
    named = ", ".join(sorted(ids)[:MAX_NAMED]) + ", ..." * (len(ids) > MAX_NAMED)
    return f"{len(ids):,} {one if len(ids) == 1 else many} ({named})"
