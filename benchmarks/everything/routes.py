"""Each HTTP route's case, asked of a service whose buses are all on the road.

A bus reports before each request, so that the fleet has changed since the last answer.
"""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse
from itertools import islice
from statistics import fmean, median
from typing import Any

from benchmarks.everything.inputs import BATCH
from benchmarks.everything.installs import AbsentError, Cost, FailedError, tree_memory_mb
from benchmarks.everything.town import Town
from benchmarks.serving.processes import Server

FLEET = Town(routes=4, hours=4)
"""Some 50 buses."""
WARM_UP_S = 2700
MOST_REQUESTS, FEWEST_REQUESTS, ENOUGH_S = 40, 3, 0.4
OBSERVATION = {
    **{"forward_headway_s": 95, "backward_headway_s": 410},
    **{"forward_target_s": 270, "backward_target_s": 270},
    **{"load": 41, "capacity": 70, "arrival_rate": 0.02, "day_fraction": 0.3},
}
Event = dict[str, Any]


class Street:
    """Reports a day's events to a service, in order."""

    def __init__(self, server: Server, town: Town) -> None:
        self.server, self.town, events = server, town, town.events()
        early = sum(event["time"] < events[0]["time"] + WARM_UP_S for event in events)
        self.events: Iterator[Event] = iter(events)
        for first in range(0, early, BATCH):
            self.report(min(BATCH, early - first))

    def report(self, count: int = 1) -> Event:
        events = list(islice(self.events, count))
        self.server.post("/v1/events", json.dumps({"events": events}))
        return events[-1]

    def bus_under_way(self) -> str:
        while (event := self.report())["stop_sequence"] == self.town.stops:
            pass
        return event["vehicle_id"]


@dataclass(frozen=True)
class Route:
    query: str = ""
    """`{bus}` is the one that has just reported."""
    body: Callable[[Street, str], object] | None = None

    def measure(self, name: str, street: Street) -> Cost:
        """The median wait for an answer, and the service's mean CPU time for one."""
        method, path = route_of(name).split()
        server, wall_s, cpu_s = street.server, [], []
        while len(wall_s) < (MOST_REQUESTS if sum(wall_s) < ENOUGH_S else FEWEST_REQUESTS):
            bus = street.bus_under_way()
            body = json.dumps(self.body(street, bus)) if self.body else None
            with closing(server.connect()) as connection:
                _ask(connection, "GET", "/healthz").read()  # Connecting is not what is timed.
                used_s, began_s = server.threads_cpu_s(), time.perf_counter()
                answer = _ask(connection, method, path + self.query.format(bus=bus), body)
                if path.endswith("stream"):
                    street.bus_under_way()
                    next(line for line in answer if line.startswith(b"data:"))
                else:
                    answer.read()
                wall_s.append(time.perf_counter() - began_s)
                cpu_s.append(server.threads_cpu_s() - used_s)
        return Cost(median(wall_s), fmean(cpu_s), tree_memory_mb(server.process.pid))


def route_of(name: str) -> str:
    """A colon sets apart the cases of one route."""
    return name.partition(":")[0]


def _ask(
    connection: HTTPConnection, method: str, url: str, body: str | None = None
) -> HTTPResponse:
    connection.request(method, url, body and body.encode(), {"Content-Type": "application/json"})
    answer = connection.getresponse()
    if answer.status == 200:
        return answer
    if b"Not Found" in (refusal := answer.read()):
        raise AbsentError
    raise FailedError(refusal.decode())


def _events(count: int) -> Route:
    return Route(body=lambda street, _: {"events": list(islice(street.events, count))})


ROUTES = {
    "POST /v1/events": _events(1),
    "POST /v1/events: 100": _events(100),
    "POST /v1/decisions": Route(body=lambda *_: {"observations": [OBSERVATION]}),
    "GET /v1/advice": Route("?vehicle_id={bus}"),
    "POST /v1/acknowledgements": Route(body=lambda _, bus: {"vehicle_id": bus}),
    "GET /v1/advice/stream": Route(),
    "GET /v1/gtfs-rt/trip-updates": Route(),
    "GET /v1/model": Route(),
    "GET /v1/network": Route(),
    "GET /v1/access": Route(),
    "GET /healthz": Route(),
    "GET /readyz": Route(),
    "GET /metrics": Route(),
    "GET /v1/routes": Route(),
    "GET /v1/ladder": Route("?route_id=0"),
    "GET /v1/trips": Route("?route_id=0"),
    "GET /v1/vehicle": Route("?vehicle_id={bus}"),
    "GET /v1/vehicles": Route("?search=1-"),
    "GET /v1/qr-code": Route("?address=https://example.org/driver/{bus}"),
    "POST /v1/commands/preview": Route(
        body=lambda _, bus: {"type": "remove_vehicle", "vehicle_id": bus}
    ),
    # These come last, since the first takes buses out of service and the other peaks in memory.
    "POST /v1/commands": Route(body=lambda _, bus: {"type": "remove_vehicle", "vehicle_id": bus}),
    "GET /v1/commands": Route(),
    "POST /v1/reload": Route(),
}
