"""Counts every route's buses and bunches, no more often than the service can afford."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from service.console.sightings import seen_runs, sight_buses
from unbunch.control.controller import Controller

COUNTING_SHARE = 0.02
"""Of the event loop's time for a fleet, however many consoles are open. Buses wait meanwhile."""
OLDEST_S = 5.0


@dataclass(frozen=True, slots=True)
class Tally:
    buses: int
    bunched: int
    gapped: int
    headway_cv: float | None


class Tallies:
    def __init__(self, timer: Callable[[], float] = time.perf_counter) -> None:
        self._timer = timer
        self._kept: WeakKeyDictionary[Controller, tuple[float, dict[str, Tally]]]
        self._kept = WeakKeyDictionary()

    def of(self, controller: Controller) -> dict[str, Tally]:
        """By `route_id`."""
        started_s = self._timer()
        until_s, tallies = self._kept.get(controller, (started_s, {}))
        if started_s >= until_s:
            tallies = _count(controller)
            keep_s = min((self._timer() - started_s) / COUNTING_SHARE, OLDEST_S)
            self._kept[controller] = started_s + keep_s, tallies
        return tallies


def _count(controller: Controller) -> dict[str, Tally]:
    board, now_s, cvs = controller.state.registry, controller.now() or 0.0, controller.headway_cv()
    seen = seen_runs(board, range(len(controller.network.patterns)))
    tallies = {}
    for route_id, patterns in controller.schedule.route_patterns.items():
        spacings = [
            None if bus.silent else bus.spacing
            for pattern in patterns
            for bus in sight_buses(board, seen, pattern, now_s)
            if not board.is_withdrawn(bus.posting)
        ]
        counts = len(spacings), spacings.count("bunched"), spacings.count("gapped")
        tallies[route_id] = Tally(*counts, cvs.get(route_id))
    return tallies
