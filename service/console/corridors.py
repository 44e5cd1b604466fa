"""Lays out the streets that a direction shares with other routes, with all the buses on them."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from weakref import WeakKeyDictionary

from typing_extensions import TypedDict

from service.console.facts import Describer, tenths
from service.console.stop_order import place_between
from unbunch.control.schedule import Schedule
from unbunch.control.view.records import GapKind
from unbunch.network.corridors import Corridor, find_corridors

ByLine = Mapping[int, Sequence[Corridor]]


class SharedBus(TypedDict):
    """`headway_s` is to the bus ahead on any of the routes, and `target_s` is the usual one."""

    vehicle_id: str
    route_name: str
    own: bool
    place: float
    leader_id: str | None
    leader_route_name: str | None
    headway_s: float | None
    target_s: float
    spacing: GapKind | None


class SharedStreet(TypedDict):
    """From the first of two `rungs` to the second, the other `routes` serve the same stops."""

    rungs: tuple[int, int]
    routes: list[str]
    buses: list[SharedBus]


class CorridorCache:
    """A large network's take too long to find while buses wait for their answers."""

    def __init__(self) -> None:
        self._kept: WeakKeyDictionary[Schedule, ByLine] = WeakKeyDictionary()

    async def of(self, schedule: Schedule) -> ByLine:
        if schedule not in self._kept:
            self._kept[schedule] = await asyncio.to_thread(_by_line, schedule)
        return self._kept[schedule]


def _by_line(schedule: Schedule) -> ByLine:
    found = defaultdict(list)
    for corridor in find_corridors(schedule.network, schedule.network_index.layout):
        for line in corridor.lines:
            found[line].append(corridor)
    return dict(found)


def shared_streets(
    describe: Describer, route_id: str, corridors: Sequence[Corridor], stops: Sequence[int]
) -> Iterator[SharedStreet]:
    """`stops` are the ladder's rungs. A corridor on a branch that has no track is left out."""
    names = {route.id: route.name or route.id for route in describe.fleet.network.routes}
    for corridor in corridors:
        later = iter(enumerate(stops))
        found = (next((n for n, each in later if each == stop), None) for stop in corridor.stops)
        rungs = [rung for rung in found if rung is not None]
        if len(rungs) < len(corridor.stops):
            continue
        buses: list[SharedBus] = [
            {
                "vehicle_id": bus.vehicle_id,
                "route_name": names[bus.route_id],
                "own": bus.route_id == route_id,
                "place": place_between(rungs, int(bus.place), bus.place % 1),
                "leader_id": bus.leader_id,
                "leader_route_name": names.get(bus.leader_route_id or ""),
                "headway_s": tenths(bus.ahead_s),
                "target_s": round(bus.usual_s, 1),
                "spacing": bus.spacing,
            }
            for bus in describe.view.corridor_buses(corridor)
        ]
        others = [names[id_] for id_ in corridor.route_ids if id_ != route_id]
        yield {"rungs": (rungs[0], rungs[-1]), "routes": others, "buses": buses}
