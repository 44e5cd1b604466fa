"""Sums up every route for the console's list."""

from typing_extensions import TypedDict

from service.console.tallies import Tally
from service.desk import Clock, Desk
from service.http.answers import local_time
from unbunch.control.clocks import STALE_S
from unbunch.control.controller import Controller
from unbunch.network.model import Route


class RouteSummary(TypedDict):
    """`headway_cv` is over the last hour, and 0 is even service."""

    route_id: str
    name: str
    buses: int
    bunched: int
    gapped: int
    headway_cv: float | None
    paused: bool
    shadow: bool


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
    routes: list[RouteSummary]


def overview(desk: Desk, controller: Controller, tallies: dict[str, Tally]) -> Overview:
    board, now_s = controller.state.registry, controller.now()
    heard_s = max((bus.time_s for bus in board.buses.values()), default=None)
    return {
        "network": controller.network.name,
        "model": controller.policy.label,
        "clock": desk.clock,
        "now": None if now_s is None else local_time(now_s, desk.zone),
        "silent_s": None if now_s is None or heard_s is None else max(now_s - heard_s, 0.0),
        "stale_s": STALE_S,
        "paused": None in controller.state.commands.paused,
        "warnings": desk.warnings(),
        "routes": [
            _summary(controller, route, tallies[route.id]) for route in controller.network.routes
        ],
    }


def _summary(controller: Controller, route: Route, tally: Tally) -> RouteSummary:
    orders = controller.state.commands
    return {
        "route_id": route.id,
        "name": route.name,
        "buses": tally.buses,
        "bunched": tally.bunched,
        "gapped": tally.gapped,
        "headway_cv": tally.headway_cv,
        "paused": orders.is_paused(route.id),
        "shadow": controller.shadow or orders.is_shadowed(route.id),
    }
