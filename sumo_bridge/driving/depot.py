"""Sends out a drawn day's buses when their blocks allow, and sets their pace on each link."""

import heapq
import math
from typing import Any

from sumo_bridge.building.buses import (
    ENDS,
    Outing,
    day_speed_factors,
    line,
    runs_through,
)
from sumo_bridge.building.roads import Roads
from sumo_bridge.driving.fleet import Bus, Fleet
from unbunch.network.timetable import NO_RUN
from unbunch.scenarios.day import Day


class Depot:
    def __init__(
        self, sumo: Any, day: Day, roads: Roads, outings: list[Outing], fleet: Fleet
    ) -> None:
        self._vehicles, self._day, self._fleet = sumo.vehicle, day, fleet
        self._factors: list[float] = day_speed_factors(day, roads).tolist()
        self._outings = {outing.runs[0]: outing for outing in outings}
        self._due = sorted(
            (float(outing.due_s), run)
            for run, outing in self._outings.items()
            if day.bus[run] == run
        )
        fleet.on_arrival, fleet.on_departure = self._arrived, self._departed

    def dispatch(self, now_s: float) -> None:
        while self._due and self._due[0][0] <= now_s:
            outing = self._outings[heapq.heappop(self._due)[1]]
            self._vehicles.add(
                outing.vehicle, outing.route, outing.bus_type, line=line(outing.patterns[0]), **ENDS
            )
            self._fleet.buses[outing.vehicle] = Bus(outing.vehicle, list(outing.runs))

    def _arrived(self, bus: Bus, now_s: float) -> None:
        day, run = self._day, bus.runs[0]
        timetable, operations = day.scenario.timetable, day.scenario.network.operations
        if bus.last:
            onward = int(day.next_run[run])
            if onward != NO_RUN and not runs_through(day, run):
                rested_s = now_s - 1 + operations.min_layover_s
                heapq.heappush(self._due, (max(rested_s, self._outings[onward].due_s), onward))
            return
        self._vehicles.setSpeedFactor(bus.vehicle, self._factors[bus.visit + 1])
        if bus.position == 0:
            self._vehicles.setLine(bus.vehicle, line(timetable.pattern[run]))
            start_s = math.ceil(timetable.start_s[run])
            if start_s > now_s + self._fleet.remaining_s(bus) - 1:
                self._fleet.keep_until(bus, start_s, now_s)

    def _departed(self, bus: Bus, now_s: float) -> None:
        """A bus that runs straight into another line's trip starts it once all are off."""
        if bus.last and runs_through(self._day, bus.runs[0]):
            heapq.heappush(self._due, (now_s, int(self._day.next_run[bus.runs[0]])))
