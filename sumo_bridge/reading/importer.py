"""Makes a network from a SUMO scenario. Stops and trips keep SUMO's stop and vehicle ids."""

import math
from collections import Counter
from datetime import date
from itertools import accumulate, combinations, pairwise
from pathlib import Path

from sumo_bridge.reading.config import read_config
from sumo_bridge.reading.services import Service, read_transit
from sumo_bridge.reading.streets import Streets
from unbunch.errors import NetworkError, SumoError
from unbunch.network.checks import check_network
from unbunch.network.model import Demand, Network, Pattern, Route, Study, Timing, Trip
from unbunch.scenarios.grid import EVERY_DAY
from unbunch.scenarios.scenario import WIND_DOWN_S

SERVICE_DATE = date(2026, 3, 3)
"""SUMO has no calendar. Its second 0 is taken as midnight UTC on this day."""
ASSUMED_RIDERS = 30.0
"""A trip, if no person plans a ride from stop to stop."""

Course = tuple[str, tuple[str, ...]]
"""A route's id and a sequence of stops."""


def import_sumo(path: Path) -> Network:
    """A vehicle with no `line` shares a route with the others that make the same stops."""
    config = read_config(path)
    transit = read_transit(config)
    services = [service for service in transit.services if service.departures_s]
    if not services:
        raise SumoError(f"{path} has no vehicle that calls at two bus stops or more")
    streets, courses = Streets(config.net, transit.stops), _courses(services)
    stop_ids = list(dict.fromkeys(stop for _, stops in courses for stop in stops))
    capacity = {route: s.capacity for (route, _), s in zip(courses, services, strict=True)}
    trips_on = Counter[Course]()
    for course, service in zip(courses, services, strict=True):
        trips_on[course] += len(service.departures_s)
    stop_index, route_index, course_index = (
        {key: n for n, key in enumerate(keys)} for keys in (stop_ids, capacity, trips_on)
    )
    patterns = tuple(
        Pattern(
            route=route_index[route],
            direction_id=None,
            stops=tuple(stop_index[stop] for stop in stops),
            distance_m=(0.0, *accumulate(streets.drive(*ends)[0] for ends in pairwise(stops))),
            pickup=(True,) * len(stops),
            drop_off=(True,) * len(stops),
            demand=demand,
        )
        for (route, stops), demand in zip(trips_on, _demands(trips_on, transit.rides), strict=True)
    )
    timings, trips, last_s = dict[Timing, int](), list[Trip](), 0.0
    for course, service in zip(courses, services, strict=True):
        first_s, timing = _timing(service, streets)
        index = timings.setdefault(timing, len(timings))
        for vehicle, depart_s in service.departures_s.items():
            trips.append(Trip(vehicle, course_index[course], index, 0, depart_s + first_s))
            last_s = max(last_s, depart_s + first_s + timing.arrival_s[-1])
    end_s = config.end_s if math.isfinite(config.end_s) else last_s + WIND_DOWN_S
    network = Network(
        name=path.stem,
        timezone="UTC",
        stops=tuple(map(streets.stop, stop_ids)),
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


def _courses(services: list[Service]) -> list[Course]:
    unnamed: dict[tuple[str, ...], str] = {}
    courses = []
    for service in services:
        stops = tuple(halt.stop_id for halt in service.halts)
        route = service.line or unnamed.setdefault(stops, f"unnamed {len(unnamed) + 1}")
        courses.append((route, stops))
    return courses


def _timing(service: Service, streets: Streets) -> tuple[float, Timing]:
    """When it leaves its first stop, counted from its departure, and the times from there."""
    halts, arrival_s, departure_s = service.halts, list[int](), list[int]()
    runs_s = [streets.lead_in_s(service.first_edge, halts[0].stop_id)]
    runs_s += [streets.drive(a.stop_id, b.stop_id)[1] for a, b in pairwise(halts)]
    now_s = 0.0
    for halt, run_s in zip(halts, runs_s, strict=True):
        earliest_s = now_s + run_s + halt.duration_s
        # `until` is the timetable, even where it is tighter than the estimate.
        leave_s = halt.until_s if halt.until_s > now_s else earliest_s
        arrival_s.append(round(min(now_s + run_s, leave_s)))
        departure_s.append(round(now_s := leave_s))
    first_s = departure_s[0]
    return first_s, Timing(
        arrival_s=(0.0, *(float(at_s - first_s) for at_s in arrival_s[1:])),
        departure_s=tuple(float(at_s - first_s) for at_s in departure_s),
        stop_sequence=tuple(range(1, len(halts) + 1)),
    )


def _demands(trips_on: Counter[Course], rides: Counter[tuple[str, str]]) -> list[Demand]:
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
            boarding[ride[0]] += rides[ride] / carriers[ride]
            alighting[ride[1]] += rides[ride] / carriers[ride]
        if carriers:
            on, off = (tuple(counts[stop] for stop in stops) for counts in (boarding, alighting))
            demands.append(Demand((sum(boarding.values()),), on, off, source="scenario"))
        else:
            demands.append(Demand((ASSUMED_RIDERS,), (1.0,) * len(stops), (1.0,) * len(stops)))
    return demands
