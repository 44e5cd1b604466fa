"""Counts every route's buses, bunches and gaps, without keeping buses waiting for their advice."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from service.console.departures import unfinished_runs
from service.console.vehicle_positions import VehiclePosition, reported_runs, vehicle_positions
from service.slices import Steps, in_slices
from unbunch.control.controller import Controller
from unbunch.control.runs import RunRegistry
from unbunch.core.tables import GHOST_S
from unbunch.core.unheard import find_unheard, trust
from unbunch.network.layout import NO_PLATFORM

COUNTING_SHARE = 0.02
"""Of the event loop's time for a fleet, however many consoles are open."""
OLDEST_S = 5.0


@dataclass(frozen=True, slots=True)
class RouteCounts:
    buses: int
    bunched: int
    gapped: int
    headway_cv: float | None
    hold_share: float


class RouteCountCache:
    def __init__(self, timer: Callable[[], float] = time.perf_counter) -> None:
        self._timer = timer
        self._one_at_a_time = asyncio.Lock()
        self._kept: WeakKeyDictionary[Controller, tuple[float, dict[str, RouteCounts]]]
        self._kept = WeakKeyDictionary()

    async def of(self, controller: Controller) -> dict[str, RouteCounts]:
        """By `route_id`."""
        async with self._one_at_a_time:
            started_s = self._timer()
            until_s, counts_by_route = self._kept.get(controller, (started_s, {}))
            if started_s >= until_s:
                counts_by_route = await in_slices(_count(controller))
                ended_s = self._timer()
                keep_s = min((ended_s - started_s) / COUNTING_SHARE, OLDEST_S)
                self._kept[controller] = ended_s + keep_s, counts_by_route
            return counts_by_route


def _count(controller: Controller) -> Steps[dict[str, RouteCounts]]:
    registry, line_of = controller.state.registry, controller.schedule.line_of
    counts_by_route = {}
    for route_id, patterns in controller.schedule.route_patterns.items():
        yield
        now_s, runs = controller.now(), reported_runs(registry, patterns)
        buses = [
            bus
            for pattern in patterns
            for bus in vehicle_positions(registry, runs, pattern, now_s or 0.0)
            if not registry.is_withdrawn(bus.tracked_run)
        ]
        heard = [bus for bus in buses if not bus.silent]
        spacings, lines = [bus.spacing for bus in heard], {line_of[each] for each in patterns}
        counts_by_route[route_id] = RouteCounts(
            len(buses),
            spacings.count("bunched"),
            spacings.count("gapped"),
            controller.state.regularity.route_cv(route_id, now_s or 0.0),
            1.0 if now_s is None else _hold_share(registry, lines, heard, now_s),
        )
    return counts_by_route


def _hold_share(
    registry: RunRegistry, lines: set[int], heard: list[VehiclePosition], now_s: float
) -> float:
    """What the controller gives of a hold, for want of reports, in the worse direction."""
    if not heard:
        return 0.0 if any(_has_trips_due(registry, line, now_s) for line in lines) else 1.0
    fleet, by_line = registry.fleet, {}
    for bus in heard:
        index, run = bus.tracked_run.index, bus.tracked_run.run
        platform = fleet.pattern_stops[run.first_pattern_stop + run.position].platform
        if run.line not in by_line and platform != NO_PLATFORM:
            scheduled_s = fleet.visits.scheduled_s[run.first_visit + run.position]
            unheard = find_unheard(fleet, index, platform, scheduled_s, run.ready_s, now_s)
            by_line[run.line] = trust(unheard, False)
    return min(by_line.values(), default=1.0)


def _has_trips_due(registry: RunRegistry, line: int, now_s: float) -> bool:
    runs = unfinished_runs(registry, line, now_s)
    first = next((run for run in runs if not registry.is_cancelled(run)), None)
    return first is not None and first.start_s < now_s - GHOST_S
