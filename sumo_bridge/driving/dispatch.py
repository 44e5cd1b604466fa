"""Adds a drawn day's buses to SUMO when they are due, and sets their speed and their waits."""

import heapq
import math
from typing import Any

from sumo_bridge.building.roads import Roads
from sumo_bridge.building.traffic import ENDS, PlannedVehicle, day_speed_factors, line, runs_through
from sumo_bridge.driving.fleet import SumoBus, SumoFleet
from unbunch.core.tables import NEVER
from unbunch.network.timetable import NO_RUN
from unbunch.scenarios.day import Day


class VehicleScheduler:
    def __init__(
        self, sumo: Any, day: Day, roads: Roads, vehicles: list[PlannedVehicle], fleet: SumoFleet
    ) -> None:
        self._vehicles, self._day, self._fleet = sumo.vehicle, day, fleet
        self._factors: list[float] = day_speed_factors(day, roads).tolist()
        self._planned = {planned.runs[0]: planned for planned in vehicles}
        self._early_s = max(
            limits.max_early_departure_s for limits in day.scenario.network_index.limits
        )
        self._due = sorted(
            (float(planned.due_s), run, -NEVER)
            for run, planned in self._planned.items()
            if day.bus[run] == run
        )
        """The soonest that each run's bus could come, and when its turnaround ends."""
        self._waiting: set[str] = set()
        """Vehicles that are kept at a stop until they may be ready."""
        fleet.on_arrival, fleet.on_departure = self._arrived, self._departed
        fleet.on_advice = self._wait

    def dispatch(self, now_s: float) -> None:
        while self._due and self._due[0][0] <= now_s:
            _, run, rested_s = heapq.heappop(self._due)
            planned, previous = self._planned[run], self._day.scenario.timetable.previous[run]
            laid_over = rested_s > -NEVER and not runs_through(self._day, previous)
            if laid_over and now_s < planned.due_s - self._fleet.advance_s(run):
                heapq.heappush(self._due, (now_s + 1, run, rested_s))
                continue
            self._vehicles.add(
                planned.id, planned.route, planned.bus_type, line=line(planned.patterns[0]), **ENDS
            )
            bus = self._fleet.buses[planned.id] = SumoBus(
                planned.id, list(planned.runs), rested_s=rested_s
            )
            bus.advance_s = max(planned.due_s - now_s, 0.0) if laid_over else 0.0

    def _arrived(self, bus: SumoBus, now_s: float) -> None:
        day, run = self._day, bus.runs[0]
        if bus.last:
            onward = int(day.next_run[run])
            bus.rested_s = now_s - 1 + self._fleet.turnaround_s[run]
            if onward != NO_RUN and not runs_through(day, run):
                soonest_s = max(bus.rested_s, self._planned[onward].due_s - self._early_s)
                heapq.heappush(self._due, (soonest_s, onward, bus.rested_s))
            return
        self._vehicles.setSpeedFactor(bus.vehicle, self._factors[bus.visit + 1])
        if bus.position == 0:
            self._vehicles.setLine(bus.vehicle, line(day.scenario.timetable.pattern[run]))
        self._wait(bus, now_s)

    def _wait(self, bus: SumoBus, now_s: float) -> None:
        """Keep a bus at its stop until it may be ready, which advice can bring forward."""
        earliest_s = max(self._fleet.earliest_s(bus), now_s)
        if bus.vehicle in self._waiting or (
            earliest_s > now_s and earliest_s > now_s + self._fleet.remaining_s(bus) - 1
        ):
            self._fleet.keep_until(bus, math.ceil(earliest_s), now_s)
            self._waiting.add(bus.vehicle)
            bus.check_s = now_s

    def _departed(self, bus: SumoBus, now_s: float) -> None:
        """A bus that runs straight into another line's trip starts it once all are off."""
        self._waiting.discard(bus.vehicle)
        if bus.last and runs_through(self._day, bus.runs[0]):
            heapq.heappush(self._due, (now_s, int(self._day.next_run[bus.runs[0]]), bus.rested_s))
