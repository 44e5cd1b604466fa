"""A two-way street in SUMO, on a morning when four things go wrong.

Bus bn goes east on Tn from S0 to S7, and back on Un. F0 comes down a side street to S7, and is
timed to meet U7, the last bus. Times are seconds after 08:00.
"""

import random
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field

import sumolib

from sumo_bridge.driving.session import Launch, open_sumo
from tests.networks import (
    EIGHT,
    START_S,
    network_of,
    pattern,
    trips_of,
    two_way_network,
    with_timepoints,
)
from unbunch import StopEvent
from unbunch.network.model import TimedTransfer

TRIPS, LAST, END_S = 8, 7, 3900
CLOSED, DETOUR_S = ("S2", "S3"), range(330, 1500)
BREAKDOWN, JAM = ("T2", "S4"), ("T4", "S1")
JAM_S, FEEDER_LATE_S, TURN_AT, TURNAROUND_S, SPARE_AT_S = 480, 200, "S4", 60, 1020


def network():
    street = two_way_network(stops=LAST + 1, trips=TRIPS, layover_s=180.0)
    street = with_timepoints(street, 0, 2, 5)
    return network_of(
        [*street.patterns, pattern([9, 8, LAST], route=1)],
        [*street.trips, *trips_of(2, 1, "F", START_S + 2460)],
        routes=("R", "F"),
        timed_transfers=(TimedTransfer(LAST, LAST, from_route=1, to_route=0),),
    )


NETWORK = network()
STARTS_S = {trip.id: trip.start_s - START_S for trip in NETWORK.trips}
STOPS = {
    line: [f"S{n}" for n in each.stops] for line, each in zip("TUF", NETWORK.patterns, strict=True)
}


def edge(line, stop_id):
    """Each has one stop, of the same name. The feeder ends where the buses back begin."""
    return f"{'U' if (line, stop_id) == ('F', 'S7') else line}{stop_id}"


def write_street(folder):
    ends = {f"TS{n}": (n, n + 1) for n in range(8)} | {f"US{n}": (n + 1, n) for n in range(8)}
    ends |= {"FS9": (10, 9), "FS8": (9, 8)}
    road = 'numLanes="2" speed="11"'
    files = {
        "n.xml": "".join(f'<node id="n{n}" x="{400 * n}" y="0"/>' for n in range(11)),
        "e.xml": "".join(
            f'<edge id="{name}" from="n{a}" to="n{b}" {road}/>' for name, (a, b) in ends.items()
        ),
        "a.xml": '<vType id="bus" vClass="bus" sigma="0" speedDev="0" boardingDuration="2"/>'
        + "".join(f'<busStop id="{e}" lane="{e}_0" startPos="150" endPos="230"/>' for e in ends),
        "day.sumocfg": '<net-file value="net.xml"/><additional-files value="a.xml"/>',
    }
    roots = "nodes", "edges", "additional", "configuration"
    for (name, text), root in zip(files.items(), roots, strict=True):
        (folder / name).write_text(f"<{root}>{text}</{root}>")
    command = [sumolib.checkBinary("netconvert"), "-n", "n.xml", "-e", "e.xml", "-o", "net.xml"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "day.sumocfg"


def draw_riders():
    """By the second when they come: each one's rides. Nobody uses the stops of the detour."""
    draw, riders = random.Random(1), defaultdict(list)
    for line, first_s in ("T", 0), ("U", 600):
        used = [stop for stop in STOPS[line] if stop not in CLOSED]
        for _ in range(200):
            start, end = sorted(draw.sample(used, 2), key=used.index)
            at_s = first_s + 60 * STOPS[line].index(start) + draw.randrange(1, 1900)
            riders[at_s].append([(line, start, end)])
    riders[2400] += [[("F", "S9", "S7"), ("U", "S7", "S0")] for _ in range(5)]
    return riders


@dataclass
class Bus:
    vehicle_id: str
    trip_id: str
    stop_id: str
    """Where it stands, or is to stop next."""
    last_stop: str
    state: str = "driving"
    leave_s: float = 0.0

    @property
    def line(self):
        return self.trip_id[0]


@dataclass
class Day:
    """`advise` answers the buses' reports. `dispatcher` is called with each incident's name.

    With `recovering`, a spare bus is sent out and the late one is turned short.
    """

    advise: object
    dispatcher: object = lambda incident: None
    recovering: bool = True
    answers: list = field(default_factory=list)
    """Each with its event."""
    incidents_s: list = field(default_factory=list)
    journeys_s: list = field(default_factory=list)
    """One that is not over by the end counts until then."""
    stranded: int = 0

    def play(self, config):
        self._buses, self._riders, self._persons = {}, {}, 0
        self._due = {(f"b{n}", f"T{n}", "S0"): 300 * n - 30 for n in range(TRIPS)}
        self._due["f", "F0", "S9"] = STARTS_S["F0"] + FEEDER_LATE_S - 20
        coming = draw_riders()
        with open_sumo(config, Launch()) as self._sumo:
            for self._now_s in range(END_S):
                for rides in coming[self._now_s]:
                    self._wait(self._now_s, rides)
                self._dispatch()
                self._sumo.simulationStep()
                self._follow()
        self.stranded = len(self._riders)
        self.journeys_s += [END_S - since_s for since_s, _ in self._riders.values()]
        return self

    def _incident(self, name):
        self.incidents_s.append(self._now_s)
        self.dispatcher(name)

    def _wait(self, since_s, rides):
        (line, start, end), persons = rides[0], self._sumo.person
        self._persons += 1
        self._riders[person := str(self._persons)] = since_s, rides
        persons.add(person, edge(line, start), 200)
        persons.appendWaitingStage(person, 1, stopID=edge(line, start))
        persons.appendDrivingStage(person, edge(line, end), line, edge(line, end))

    def _dispatch(self):
        if self._now_s == DETOUR_S.start:
            self._incident("detour")
        if self._now_s == SPARE_AT_S and self.recovering:
            self._incident("spare")
            self._due["spare", "U2", "S7"] = STARTS_S["U2"] - 60
        for vehicle_id, trip_id, first in [k for k, s in self._due.items() if s <= self._now_s]:
            del self._due[vehicle_id, trip_id, first]
            line, stops = trip_id[0], STOPS[trip_id[0]]
            self._sumo.route.add(trip_id, [edge(line, s) for s in stops[stops.index(first) :]])
            self._sumo.vehicle.add(trip_id, trip_id, "bus", departPos="130", line=line)
            self._buses[trip_id] = Bus(vehicle_id, trip_id, first, stops[-1])
            for stop_id in stops[stops.index(first) :]:
                self._sumo.vehicle.setBusStop(trip_id, edge(line, stop_id), 8)

    def _follow(self):
        simulation, vehicles = self._sumo.simulation, self._sumo.vehicle
        for person in simulation.getArrivedPersonIDList():
            since_s, rides = self._riders.pop(person, (0, []))
            if rides[1:]:
                self._wait(since_s, rides[1:])
            elif rides:
                self.journeys_s.append(self._now_s - since_s)
        for bus in map(self._buses.get, simulation.getStopEndingVehiclesIDList()):
            if bus:
                self._leave(bus)
        for bus in map(self._buses.get, simulation.getStopStartingVehiclesIDList()):
            bus.state, bus.leave_s = "boarding", 0.0
            self._report(bus, "arrival")
        for bus in [bus for bus in self._buses.values() if bus.state != "driving"]:
            ends = vehicles.getStops(bus.trip_id, 1)[0].duration <= 1
            if ends and bus.state == "boarding":
                self._finish_boarding(bus)
            if ends and bus.trip_id in self._buses and bus.leave_s > self._now_s + 1:
                vehicles.setStopParameter(bus.trip_id, 0, "duration", "2")

    def _finish_boarding(self, bus):
        bus.state, place = "ready", (bus.trip_id, bus.stop_id)
        if place == BREAKDOWN:
            self._empty(bus)
            self._incident("breakdown")
        elif bus.stop_id == bus.last_stop:
            self._empty(bus)
            if bus.line == "T":
                self._due[bus.vehicle_id, f"U{bus.trip_id[1:]}", bus.stop_id] = (
                    self._now_s + TURNAROUND_S
                )
        else:
            self._report(bus, "ready")
            if place == JAM:
                self.incidents_s.append(self._now_s)
                bus.leave_s = self._now_s + JAM_S

    def _leave(self, bus):
        self._report(bus, "departure")
        if (bus.trip_id, bus.stop_id) == JAM and self.recovering:
            self._incident("short turn")
            bus.last_stop = TURN_AT
        stops = STOPS[bus.line]
        later = stops[stops.index(bus.stop_id) + 1 :]
        bus.stop_id = next(s for s in later if s not in CLOSED or self._now_s not in DETOUR_S)
        bus.state = "driving"
        for closed in later[: later.index(bus.stop_id)]:
            self._sumo.vehicle.setBusStop(bus.trip_id, edge(bus.line, closed), 0)

    def _empty(self, bus):
        """Its trip ends. Those who are still aboard wait here for the next bus."""
        for person in self._sumo.vehicle.getPersonIDList(bus.trip_id):
            since_s, ((line, _, end), *later) = self._riders.pop(person)
            self._sumo.person.remove(person)
            self._wait(since_s, [(line, bus.stop_id, end), *later])
        self._sumo.vehicle.remove(bus.trip_id)
        del self._buses[bus.trip_id]

    def _report(self, bus, type_):
        event = StopEvent(
            type_, EIGHT + self._now_s, bus.vehicle_id, bus.trip_id, stop_id=bus.stop_id
        )
        (answer,) = self.advise([event])
        self.answers.append((event, answer))
        for told in (answer, *(answer.revised or ())):
            for each in self._buses.values():
                stands = each.state != "driving" and (each.trip_id, each.stop_id) != JAM
                if stands and (each.vehicle_id, each.stop_id) == (told.vehicle_id, told.stop_id):
                    each.leave_s = (told.depart_at or EIGHT) - EIGHT
