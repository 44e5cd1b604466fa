"""Sums up every route for the console's list, no more often than the service can afford."""

import time
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Literal
from weakref import WeakKeyDictionary

from typing_extensions import TypedDict

from service.answers import local_time
from service.console.vehicle_positions import reported_runs, vehicle_positions
from service.holding import Clock, HoldingService
from unbunch.control.clocks import STALE_S
from unbunch.control.controller import TRACKED_S, Controller
from unbunch.network.model import Route
from unbunch.pilot.plan import Plan

COUNTING_SHARE = 0.02
"""Of the event loop's time for a fleet, however many consoles are open. Buses wait meanwhile."""
OLDEST_S = 5.0


@dataclass(frozen=True, slots=True)
class RouteCounts:
    buses: int
    bunched: int
    gapped: int
    headway_cv: float | None


class RouteCountCache:
    def __init__(self, timer: Callable[[], float] = time.perf_counter) -> None:
        self._timer = timer
        self._kept: WeakKeyDictionary[Controller, tuple[float, dict[str, RouteCounts]]]
        self._kept = WeakKeyDictionary()

    def of(self, controller: Controller) -> dict[str, RouteCounts]:
        """By `route_id`."""
        started_s = self._timer()
        until_s, counts_by_route = self._kept.get(controller, (started_s, {}))
        if started_s >= until_s:
            counts_by_route = _count(controller)
            keep_s = min((self._timer() - started_s) / COUNTING_SHARE, OLDEST_S)
            self._kept[controller] = started_s + keep_s, counts_by_route
        return counts_by_route


def _count(controller: Controller) -> dict[str, RouteCounts]:
    registry = controller.state.registry
    now_s = controller.now() or 0.0
    cvs = controller.headway_cv()
    runs = reported_runs(registry, range(len(controller.network.patterns)))
    counts_by_route = {}
    for route_id, patterns in controller.schedule.route_patterns.items():
        spacings = [
            None if bus.silent else bus.spacing
            for pattern in patterns
            for bus in vehicle_positions(registry, runs, pattern, now_s)
            if not registry.is_withdrawn(bus.tracked_run)
        ]
        counts = len(spacings), spacings.count("bunched"), spacings.count("gapped")
        counts_by_route[route_id] = RouteCounts(*counts, cvs.get(route_id))
    return counts_by_route


class RouteSummary(TypedDict):
    """`headway_cv` is over the last hour, and 0 is even service. `pilot_arm` is today's."""

    route_id: str
    name: str
    buses: int
    bunched: int
    gapped: int
    headway_cv: float | None
    paused: bool
    shadow: bool
    pilot_arm: Literal["on", "off"] | None


class PilotSummary(TypedDict):
    """The plan in force. `day` is how many of its `days` have begun."""

    id: str
    first_date: date
    last_date: date
    day: int
    days: int


class Overview(TypedDict):
    """The whole fleet. `paused` is set when everything is; `silent_s` is since the last report."""

    network: str
    model: str
    clock: Clock
    now: str | None
    silent_s: float | None
    stale_s: float
    paused: bool
    warnings: list[str]
    pilot: PilotSummary | None
    routes: list[RouteSummary]


def overview(
    service: HoldingService, controller: Controller, counts_by_route: dict[str, RouteCounts]
) -> Overview:
    registry, now_s = controller.state.registry, controller.now()
    heard_s = max((bus.time_s for bus in registry.buses.values()), default=None)
    plan, today = service.pilots.plan, controller.today()
    dates = _service_dates(controller) if plan else {}
    return {
        "network": controller.network.name,
        "model": controller.policy.label,
        "clock": service.clock,
        "now": None if now_s is None else local_time(now_s, service.zone),
        "silent_s": None if now_s is None or heard_s is None else max(now_s - heard_s, 0.0),
        "stale_s": STALE_S,
        "paused": None in controller.state.commands.paused,
        "warnings": service.warnings(),
        "pilot": _pilot_summary(plan, max(dates.values(), default=today)) if plan else None,
        "routes": [
            _summary(controller, route, counts_by_route[route.id], plan, dates.get(route.id, today))
            for route in controller.network.routes
        ],
    }


def _service_dates(controller: Controller) -> dict[str, date]:
    """By `route_id`: that of the trip last heard from, where one is being tracked."""
    since_s, route_of = (controller.now() or 0.0) - TRACKED_S, controller.schedule.route_of
    buses = sorted(controller.state.registry.buses.values(), key=lambda bus: bus.time_s)
    runs = (bus.current for bus in buses if bus.time_s >= since_s)
    return {route_of[run.trip.pattern]: run.scheduled.day.date for run in runs}


def _pilot_summary(plan: Plan, today: date | None) -> PilotSummary:
    return {
        "id": plan.id,
        "first_date": plan.dates[0],
        "last_date": plan.dates[-1],
        "day": bisect_right(plan.dates, today or date.min),
        "days": len(plan.dates),
    }


def _summary(
    controller: Controller, route: Route, counts: RouteCounts, plan: Plan | None, day: date | None
) -> RouteSummary:
    commands, advised = controller.state.commands, plan.arms.get((route.id, day)) if plan else None
    return {
        "route_id": route.id,
        "name": route.name,
        "buses": counts.buses,
        "bunched": counts.bunched,
        "gapped": counts.gapped,
        "headway_cv": counts.headway_cv,
        "paused": commands.is_paused(route.id),
        "shadow": controller.is_shadowed(route.id, day),
        "pilot_arm": None if advised is None else "on" if advised else "off",
    }
