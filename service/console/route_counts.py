"""Counts every route's buses, bunches and gaps, without keeping buses waiting for their advice."""

import asyncio
import time
from collections.abc import Callable
from weakref import WeakKeyDictionary

from service.slices import Steps, in_slices
from unbunch.control.controller import Controller
from unbunch.control.view.records import RouteCounts

COUNTING_SHARE = 0.02
"""Of the event loop's time for a fleet, however many consoles are open."""
OLDEST_S = 5.0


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
    counts_by_route = {}
    for route_id in controller.schedule.route_patterns:
        yield
        counts_by_route[route_id] = controller.view().counts(route_id)
    return counts_by_route
