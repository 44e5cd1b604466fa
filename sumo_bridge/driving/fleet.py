"""Runs SUMO's buses: starts each when it is due, and follows it as it arrives, holds and leaves."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sumo_bridge.building.traffic import runs_through
from sumo_bridge.driving.avl import AvlChannel
from unbunch.core.driver import advance_s, leave_s, ready_from_s
from unbunch.core.tables import ARRIVAL, DEPARTURE, NEVER, READY
from unbunch.scenarios.day import Day
from unbunch.scenarios.drivers import aims_s, longest_holds_s, turnarounds_s


@dataclass(slots=True)
class SumoBus:
    """A SUMO vehicle that makes the given runs, one straight after another."""

    vehicle: str
    runs: list[int]
    """The current one first."""
    later: list[int] = field(default_factory=list)
    """Those that it makes afterwards, each from a SUMO stop of its own."""
    position: int = -1
    """Of the last stop that it reached."""
    visit: int = -1
    last: bool = False
    """That stop ends its last run."""
    aboard: tuple[str, ...] = ()
    check_s: float = 0.0
    """Boarding cannot be over before this."""
    rested_s: float = -NEVER
    """When its driver's break ends."""
    advance_s: float = 0.0
    """How much sooner advice brought it to its first stop."""
    ready_s: float = 0.0
    leave_s: float | None = None
    """When its hold ends, if it is held."""


class SumoFleet:
    """SUMO shows what happened in a second only when that second is over.

    Reports carry the time at which they are observed. The arrays carry SUMO's own, 1 s earlier.
    """

    def __init__(self, sumo: Any, day: Day, avl: AvlChannel, stop_ids: Sequence[str]) -> None:
        """`stop_ids` are SUMO's names for the network's stops."""
        timetable = day.scenario.timetable
        self.arrival_s, self.departure_s, self.hold_s, self.load = np.full(
            (4, len(timetable.run)), math.nan
        )
        self.boarded_s: defaultdict[str, list[float]] = defaultdict(list)
        self.alighted_s: defaultdict[str, list[float]] = defaultdict(list)
        """By person, for each ride."""
        self.buses: dict[str, SumoBus] = {}
        """By vehicle. Other vehicles are left alone."""
        self.on_arrival: Callable[[SumoBus, float], None] = lambda bus, now_s: None
        self.on_departure: Callable[[SumoBus, float], None] = lambda bus, now_s: None
        self.on_advice: Callable[[SumoBus, float], None] = lambda bus, now_s: None
        """For a bus that stands, and is not yet ready."""
        self.on_boarding: Callable[[str], None] = lambda person: None
        self.turnaround_s = turnarounds_s(day)
        self._vehicles, self._simulation = sumo.vehicle, sumo.simulation
        self._day, self._avl = day, avl
        self._first_visit: list[int] = timetable.first_visit.tolist()
        self.stop_ids = [
            stop_ids[stop]
            for stop in day.scenario.network_index.layout.stop[timetable.pattern_stop]
        ]
        """By visit."""
        self._aims_s: list[float] = np.ceil(aims_s(day)).tolist()
        self._breaks_s = day.scenario.records[1].break_s
        self._max_hold_s: list[float] = np.floor(longest_holds_s(day.scenario)).tolist()
        self._standing: dict[str, SumoBus] = {}

    def follow(self, now_s: float) -> None:
        """Take in the second that has just ended, and hold the buses that are ready."""
        unseen = []  # With steps under 1 s, a stop can begin and end between two looks.
        for vehicle in self._simulation.getStopEndingVehiclesIDList():
            if bus := self._standing.pop(vehicle, None):
                self._depart(bus, now_s)
            else:
                unseen.append(vehicle)
        for vehicle in self._simulation.getStopStartingVehiclesIDList():
            if (bus := self.buses.get(vehicle)) and vehicle not in unseen:
                self._arrive(bus, now_s)
        ready = []
        riders_of, load_of = self._vehicles.getPersonIDList, self._vehicles.getPersonNumber
        for vehicle, bus in self._standing.items():
            # Nobody gets off during a hold, so a count will do, and costs far less than the names.
            if bus.leave_s is not None and load_of(vehicle) == len(bus.aboard):
                continue
            if (aboard := riders_of(vehicle)) != bus.aboard:
                self._exchange(bus, aboard, now_s)
            if bus.check_s <= now_s and self._is_ready(bus, now_s):
                self._avl.report(bus.runs[0], bus.position, READY, now_s, len(aboard))
                ready.append(bus)
        if advised := self._avl.deliver(now_s):
            for bus in self._standing.values():
                if bus.visit not in advised or bus in ready:
                    continue
                if bus.leave_s is not None and bus.leave_s > now_s:
                    self._hold(bus, now_s)
                elif bus.check_s < math.inf:
                    self.on_advice(bus, now_s)
        for bus in ready:
            bus.ready_s, bus.check_s = now_s, math.inf
            self._hold(bus, now_s)

    def retire(self, vehicle: str, now_s: float) -> None:
        """It has left the simulation, which ends the rides of any who were still aboard."""
        if bus := self.buses.pop(vehicle, None):
            self._standing.pop(vehicle, None)
            self.note_riders(bus, (), now_s)

    def note_riders(self, bus: SumoBus, aboard: tuple[str, ...], now_s: float) -> None:
        """Of a bus that is not at a stop of its trip, and so is not held."""
        bus.leave_s = None
        self._exchange(bus, aboard, now_s)

    def is_standing(self, vehicle: str) -> bool:
        """At a stop of its trip."""
        return vehicle in self._standing

    def visits_of(self, bus: SumoBus) -> slice:
        """Those of its current run."""
        return self.visits_on(bus.runs[0])

    def visits_on(self, run: int) -> slice:
        return slice(self._first_visit[run], self._first_visit[run + 1])

    def remaining_s(self, bus: SumoBus) -> float:
        """Of its stop, as things stand. At 1 it leaves in the coming second."""
        return float(self._vehicles.getStops(bus.vehicle, 1)[0].duration)

    def keep_until(self, bus: SumoBus, leave_s: float, now_s: float) -> None:
        # At a stop that has begun, `duration` is the time remaining and `until` does nothing.
        self._vehicles.setStopParameter(bus.vehicle, 0, "duration", str(leave_s - now_s + 1))

    def _hold(self, bus: SumoBus, now_s: float) -> None:
        """Follow the latest advice, which may change a hold that has begun."""
        aim_s, instructed_s = self._aims_s[bus.visit], self._avl.instruction_s(bus.visit)
        until_s = leave_s(bus.ready_s, aim_s, instructed_s, self._max_hold_s[bus.visit])
        until_s = max(math.floor(until_s + 0.5), now_s)
        sooner_s = bus.advance_s if bus.position == 0 else 0.0
        self.hold_s[bus.visit] = until_s - max(bus.ready_s + sooner_s, aim_s)
        if until_s > bus.ready_s:
            bus.leave_s = until_s
            self.keep_until(bus, until_s, now_s)

    def earliest_s(self, bus: SumoBus) -> float:
        """The timetable, a break or advice keeps a bus from being ready before this."""
        aim_s = ready_from_s(self._aims_s[bus.visit], self._avl.instruction_s(bus.visit))
        return max(aim_s, bus.rested_s)

    def advance_s(self, run: int) -> float:
        start_s = self._day.scenario.timetable.start_s[run]
        return advance_s(start_s, self._avl.instruction_s(self._first_visit[run]))

    def _arrive(self, bus: SumoBus, now_s: float) -> None:
        run = bus.runs[0]
        first, end = self._first_visit[run], self._first_visit[run + 1]
        stop_id = self._vehicles.getStopParameter(bus.vehicle, 0, "busStop")
        try:
            # Not simply the next visit: a bus can be teleported past a stop.
            bus.visit = self.stop_ids.index(stop_id, first + bus.position + 1, end)
        except ValueError:  # It has begun its next run, or stopped for some other reason.
            if bus.later and stop_id in self.stop_ids[self.visits_on(bus.later[0])]:
                bus.runs, bus.position = [bus.later.pop(0)], -1
                self._arrive(bus, now_s)
            return
        bus.position, bus.last = bus.visit - first, bus.visit == end - 1
        self.arrival_s[bus.visit] = now_s - 1
        if bus.last and len(bus.runs) > 1:
            bus.rested_s, bus.advance_s = now_s - 1 + self.turnaround_s[bus.runs.pop(0)], 0.0
            bus.position, bus.visit, bus.last = 0, self._first_visit[bus.runs[0]], False
            self.arrival_s[bus.visit] = now_s - 1
        if self._breaks_s[bus.visit]:
            bus.rested_s = now_s - 1 + self._breaks_s[bus.visit]
        if not (bus.last and runs_through(self._day, run)):
            self._avl.report(bus.runs[0], bus.position, ARRIVAL, now_s, len(bus.aboard))
        bus.check_s, bus.leave_s = math.inf if bus.last else now_s, None
        self._standing[bus.vehicle] = bus
        self.on_arrival(bus, now_s)

    def _is_ready(self, bus: SumoBus, now_s: float) -> bool:
        """Each rider who gets on or off raises the time remaining above one step."""
        remaining_s = self.remaining_s(bus)
        bus.check_s = now_s + remaining_s - 1
        return remaining_s <= 1

    def _exchange(self, bus: SumoBus, aboard: tuple[str, ...], now_s: float) -> None:
        for person in _changed(bus.aboard, aboard):
            if person in aboard:
                self.boarded_s[person].append(now_s - 1)
                self.on_boarding(person)
            else:
                self.alighted_s[person].append(now_s - 1)
        bus.aboard = aboard
        if bus.leave_s is not None:  # Or a rider who steps on as it ends would lengthen the hold.
            self.keep_until(bus, bus.leave_s, now_s)

    def _depart(self, bus: SumoBus, now_s: float) -> None:
        if not bus.last:
            self.departure_s[bus.visit], self.load[bus.visit] = now_s - 1, len(bus.aboard)
            self._avl.report(bus.runs[0], bus.position, DEPARTURE, now_s, len(bus.aboard))
        self.on_departure(bus, now_s)


def _changed(before: tuple[str, ...], after: tuple[str, ...]) -> Iterable[str]:
    """Those who got on or off. SUMO lists riders in order of boarding."""
    if after[: len(before)] == before:
        return after[len(before) :]
    return set(after).symmetric_difference(before)
