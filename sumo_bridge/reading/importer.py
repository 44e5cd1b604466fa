"""Makes a network from a SUMO scenario. Stops, trips and blocks keep SUMO's ids."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import cache
from itertools import accumulate, combinations, pairwise
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element
from xml.sax import SAXException

import sumolib

from sumo_bridge.reading.files import BusFlow, PlannedStop, read_config, read_transit
from sumo_bridge.reading.trial import buses_in_trial
from unbunch.errors import NetworkError, SumoError
from unbunch.network.built_in.grid import EVERY_DAY, METRES_PER_DEGREE
from unbunch.network.checks import check_network
from unbunch.network.distances import between_m
from unbunch.network.model import Demand, Network, Pattern, Route, Stop, Study, Timing, Trip
from unbunch.scenarios.scenario import WIND_DOWN_S

SERVICE_DATE = date(2026, 3, 3)
"""SUMO has no calendar. Its second 0 is taken as midnight UTC on this day."""
ASSUMED_RIDERS = 30.0
"""A trip, if no person plans a ride from stop to stop."""
PACE = 0.6
"""The share of the speed limit that a bus is taken to average between stops."""

StopPattern = tuple[str, tuple[str, ...]]
"""A route's id and a sequence of stops."""


class FlowTrip(NamedTuple):
    """One of the trips that each vehicle of a flow makes."""

    flow: BusFlow
    number: int | None
    """From 1, if the vehicle makes several."""
    trip_id: str | None
    line: str | None
    stops: tuple[str, ...]
    links_m: list[float]
    start_s: float
    """From the vehicle's departure until it leaves the trip's first stop."""
    timing: Timing


class SumoNet:
    """Measures a SUMO net: where its stops are, and how far apart."""

    def __init__(self, net: Path, stops: dict[str, Element]) -> None:
        try:
            self._net = sumolib.net.readNet(str(net), lxml=False)
        except (OSError, EOFError, SAXException, LookupError, ValueError) as error:
            raise SumoError(f"cannot read {net}: {error}") from error
        self._stops = stops
        self._path = cache(self._shortest_path)

    def stop(self, stop_id: str) -> Stop:
        """SUMO's metres are laid out from latitude and longitude 0, which keeps distances."""
        lane, along_m = self._place(stop_id)
        x_m, y_m = sumolib.geomhelper.positionAtShapeOffset(lane.getShape(), along_m)
        name = self._stops[stop_id].get("name") or stop_id
        return Stop(stop_id, name, y_m / METRES_PER_DEGREE, x_m / METRES_PER_DEGREE)

    def lead_in_s(self, flow: BusFlow) -> float:
        """From the start of a vehicle's first edge to its first stop."""
        if flow.first_edge is None or not self._net.hasEdge(flow.first_edge):
            return 0.0
        edge, stop_id = self._net.getEdge(flow.first_edge), flow.planned_stops[0].stop_id
        found = self._path(edge, 0.0, stop_id, flow.needs_roads)
        return found[1] if found else 0.0

    def links(self, flow: BusFlow) -> list[tuple[float, float]]:
        """Metres and seconds from each stop to the next."""
        return [self._link(a, b, flow.needs_roads) for a, b in pairwise(flow.planned_stops)]

    def _link(self, a: PlannedStop, b: PlannedStop, needs_road: bool) -> tuple[float, float]:
        """By the shortest way. A jump goes in a straight line, to the start of an edge."""
        lane, along_m = self._place(a.stop_id)
        if a.jump_s is None and (way := self._path(lane.getEdge(), along_m, b.stop_id, needs_road)):
            return way
        lane, along_m = self._place(b.stop_id)
        drive_s = along_m / (PACE * max(lane.getSpeed(), 1.0))
        return between_m(self.stop(a.stop_id), self.stop(b.stop_id)), (a.jump_s or 0.0) + drive_s

    def _shortest_path(
        self, edge: Any, from_m: float, stop_id: str, needed: bool
    ) -> tuple[float, float] | None:
        lane, to_m = self._place(stop_id)
        edges, length_m = self._net.getShortestPath(
            edge, lane.getEdge(), fromPos=from_m, toPos=to_m
        )
        if not edges:
            if needed:
                raise SumoError(f"no road leads from edge {edge.getID()!r} to stop {stop_id!r}")
            return None
        free_s = sum(each.getLength() / max(each.getSpeed(), 1.0) for each in edges)
        speed_mps = PACE * sum(each.getLength() for each in edges) / free_s
        return max(length_m, 0.0), max(length_m, 0.0) / speed_mps

    def _place(self, stop_id: str) -> tuple[Any, float]:
        if stop_id not in self._stops:
            raise SumoError(f"a bus calls at stop {stop_id!r}, which no additional file defines")
        stop = self._stops[stop_id]
        try:
            lane = self._net.getLane(stop.attrib["lane"])
            along_m = float(stop.get("endPos", lane.getLength()))
        except (LookupError, ValueError) as error:
            raise SumoError(f"stop {stop_id!r} is not on a lane of the net") from error
        # A negative position counts from the lane's end.
        along_m += lane.getLength() if along_m < 0 else 0.0
        return lane, min(max(along_m, 0.0), lane.getLength())


def import_sumo(path: Path, seed: int = 1) -> Network:
    """A vehicle with no `line` shares a route with the others that make the same stops.

    `seed` matters only where SUMO draws the buses or their routes.
    """
    config = read_config(path)
    transit = read_transit(config)
    flows = [flow for flow in transit.flows if flow.departures_s]
    if transit.drawn or transit.rerouted:
        flows = buses_in_trial(path, config, seed, drive=transit.rerouted)
    if not flows:
        raise SumoError(f"{path} has no vehicle that calls at two bus stops or more")
    net = SumoNet(config.net, transit.stops)
    made = [trip for flow in flows for trip in _flow_trips(flow, net)]
    stop_patterns = _stop_patterns(made)
    stop_ids = list(dict.fromkeys(stop for trip in made for stop in trip.stops))
    capacity, trips_on, links_m = {}, Counter[StopPattern](), dict[StopPattern, list[float]]()
    for stop_pattern, trip in zip(stop_patterns, made, strict=True):
        capacity[stop_pattern[0]] = trip.flow.capacity
        trips_on[stop_pattern] += len(trip.flow.departures_s)
        links_m.setdefault(stop_pattern, trip.links_m)
    demands = _demands(trips_on, transit.rides, config.scale)
    stop_index, route_index, pattern_index = (
        {key: n for n, key in enumerate(keys)} for keys in (stop_ids, capacity, trips_on)
    )
    patterns = tuple(
        Pattern(
            route=route_index[route],
            direction_id=None,
            stops=tuple(stop_index[stop] for stop in stops),
            distance_m=(0.0, *accumulate(links_m[route, stops])),
            pickup=(True,) * len(stops),
            drop_off=(True,) * len(stops),
            demand=demand,
        )
        for (route, stops), demand in zip(trips_on, demands, strict=True)
    )
    timings = {timing: n for n, timing in enumerate(dict.fromkeys(trip.timing for trip in made))}
    trips = _trips(made, [pattern_index[each] for each in stop_patterns], timings)
    last_s = max(
        max(t.flow.departures_s.values()) + t.start_s + t.timing.arrival_s[-1] for t in made
    )
    end_s = config.end_s if math.isfinite(config.end_s) else last_s + WIND_DOWN_S
    network = Network(
        name=path.stem,
        timezone="UTC",
        stops=tuple(map(net.stop, stop_ids)),
        routes=tuple(Route(route, route, riders) for route, riders in capacity.items()),
        patterns=patterns,
        timings=tuple(timings),
        calendars=(EVERY_DAY,),
        trips=tuple(trips),
        study=Study(SERVICE_DATE, config.begin_s, end_s - config.begin_s),
    )
    try:
        check_network(network)
    except NetworkError as error:
        raise SumoError(f"{path} does not make a usable network: {error}") from error
    return network


def _flow_trips(flow: BusFlow, net: SumoNet) -> Iterator[FlowTrip]:
    """A stop with a new `tripId` begins a trip, unless that would leave one of a single stop."""
    planned, links = flow.planned_stops, net.links(flow)
    arrival_s, departure_s = _times_s(flow, [net.lead_in_s(flow), *(s for _, s in links)])
    trip_ids = _carried_on([stop.trip_id for stop in planned])
    lines = _carried_on([stop.line for stop in planned])
    firsts = [0]
    for at in range(2, len(planned) - 1):
        if trip_ids[at] != trip_ids[at - 1] and at - firsts[-1] >= 2:
            firsts.append(at)
    for number, (first, end) in enumerate(pairwise([*firsts, len(planned)]), 1):
        start_s = departure_s[first]
        yield FlowTrip(
            flow=flow,
            number=number if len(firsts) > 1 else None,
            trip_id=trip_ids[first],
            line=lines[first] or flow.line,
            stops=tuple(stop.stop_id for stop in planned[first:end]),
            links_m=[link_m for link_m, _ in links[first : end - 1]],
            start_s=start_s,
            timing=Timing(
                arrival_s=(0.0, *(at_s - start_s for at_s in arrival_s[first + 1 : end])),
                departure_s=tuple(at_s - start_s for at_s in departure_s[first:end]),
                stop_sequence=tuple(range(1, end - first + 1)),
            ),
        )


def _carried_on(names: list[str | None]) -> list[str | None]:
    """What a stop sets stays set until another does."""
    carried = names[:1]
    for name in names[1:]:
        carried.append(name or carried[-1])
    return carried


def _times_s(flow: BusFlow, runs_s: list[float]) -> tuple[list[float], list[float]]:
    """When a vehicle reaches and leaves each stop, counted from its departure."""
    arrival_s, departure_s, now_s = list[float](), list[float](), 0.0
    for planned, run_s in zip(flow.planned_stops, runs_s, strict=True):
        # `until` is the timetable, even where it is tighter than the estimate.
        timetabled = planned.until_s > now_s or (planned.until_s == 0 and not departure_s)
        leave_s = planned.until_s if timetabled else now_s + run_s + planned.duration_s
        arrival_s.append(float(round(min(now_s + run_s, leave_s))))
        departure_s.append(float(round(now_s := leave_s)))
    return arrival_s, departure_s


def _stop_patterns(made: list[FlowTrip]) -> list[StopPattern]:
    unnamed: dict[tuple[str, ...], str] = {}
    return [
        (trip.line or unnamed.setdefault(trip.stops, f"unnamed {len(unnamed) + 1}"), trip.stops)
        for trip in made
    ]


def _trips(made: list[FlowTrip], patterns: list[int], timings: dict[Timing, int]) -> list[Trip]:
    """A vehicle that makes several is their block. Each has its `tripId` if nothing else does."""
    uses = Counter(name for t in made for bus in t.flow.departures_s for name in (t.trip_id, bus))
    trips = []
    for trip, pattern in zip(made, patterns, strict=True):
        for vehicle, depart_s in trip.flow.departures_s.items():
            whole = Trip(vehicle, pattern, timings[trip.timing], 0, depart_s + trip.start_s)
            own_id = trip.trip_id if uses[trip.trip_id] == 1 else None
            named = own_id or f"{vehicle} trip {trip.number}"
            trips.append(replace(whole, id=named, block_id=vehicle) if trip.number else whole)
    return trips


def _demands(
    trips_on: Counter[StopPattern], rides: Counter[tuple[str, str]], scale: float
) -> list[Demand]:
    """Each ride is shared evenly among the trips that could carry it."""
    carried = [
        {ride for ride in combinations(stops, 2) if ride in rides and ride[0] != ride[1]}
        for _, stops in trips_on
    ]
    carriers = Counter[tuple[str, str]]()
    for own, count in zip(carried, trips_on.values(), strict=True):
        carriers.update(dict.fromkeys(own, count))
    demands = []
    for (_, stops), own in zip(trips_on, carried, strict=True):
        boarding, alighting = dict.fromkeys(stops, 0.0), dict.fromkeys(stops, 0.0)
        for ride in sorted(own):
            boarding[ride[0]] += scale * rides[ride] / carriers[ride]
            alighting[ride[1]] += scale * rides[ride] / carriers[ride]
        if carriers:
            on, off = (tuple(counts[stop] for stop in stops) for counts in (boarding, alighting))
            demands.append(Demand((sum(boarding.values()),), on, off, source="scenario"))
        else:
            demands.append(Demand((ASSUMED_RIDERS,), (1.0,) * len(stops), (1.0,) * len(stops)))
    return demands
