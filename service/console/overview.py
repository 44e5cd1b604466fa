"""Sums up every route for the console's list, with the commands in force."""

from bisect import bisect_right
from datetime import date
from itertools import islice
from typing import Literal

from typing_extensions import TypedDict

from service.console.departures import Departure, departure
from service.console.facts import Describer
from service.console.standing import StandingCommand, standing_commands
from service.holding import Clock, HoldingService
from unbunch.control.clocks import STALE_S
from unbunch.control.controller import Controller
from unbunch.control.view.records import RouteCounts
from unbunch.network.model import Route
from unbunch.pilot.plan import PilotPlan

SIMULATIONS_LISTED = 3
UNCOVERED_LISTED = 50


class RouteSummary(TypedDict):
    """`headway_cv` is over the last hour, and 0 is even service. `pilot_arm` is today's.

    `hold_share` is the share of a hold that is given, where some buses do not report. It is 0 if
    none does. `too_few_report` is set when it is at its least.
    """

    route_id: str
    name: str
    buses: int
    bunched: int
    gapped: int
    headway_cv: float | None
    hold_share: float
    too_few_report: bool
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
    """The whole fleet. `paused` is set when everything is; `silent_s` is since the last report.

    `waiting` says what the journal lost, while that keeps everything paused. `commands` are up
    to 500 of the `command_count` in force. `simulations` are the ones that were used last.
    `uncovered` are the first 50 of the `uncovered_count` trips that commands have left with no bus.
    """

    network: str
    model: str
    clock: Clock
    now: str | None
    silent_s: float | None
    stale_s: float
    paused: bool
    waiting: str | None
    warnings: list[str]
    pilot: PilotSummary | None
    routes: list[RouteSummary]
    commands: list[StandingCommand]
    command_count: int
    uncovered: list[Departure]
    uncovered_count: int
    simulations: list[str]


def overview(
    service: HoldingService, describe: Describer, counts_by_route: dict[str, RouteCounts]
) -> Overview:
    controller, losses = describe.fleet, service.fleet_store.losses
    now_s, heard_s = controller.now(), describe.view.last_heard_s()
    plan, today, real_s = service.pilots.plan, controller.today(), service.real_time()
    simulations = service.fleet_store.fleets.simulations
    uncovered = describe.view.uncovered()
    dates = describe.view.service_dates() if plan else {}
    return {
        "network": controller.network.name,
        "model": controller.policy.label,
        "clock": service.clock,
        "now": describe.time_or_none(now_s),
        "silent_s": None if now_s is None or heard_s is None else max(now_s - heard_s, 0.0),
        "stale_s": STALE_S,
        "paused": controller.commands.is_paused(None),
        "waiting": (losses.waiting or None) if controller is service.live else None,
        # A loss matters here only while the service waits for a dispatcher.
        "warnings": [each for each in service.warnings() if each not in losses.warnings(real_s)],
        "pilot": _pilot_summary(plan, max(dates.values(), default=today)) if plan else None,
        "routes": [
            _summary(controller, route, counts_by_route[route.id], plan, dates.get(route.id, today))
            for route in controller.network.routes
        ],
        "commands": standing_commands(describe),
        "command_count": len(controller.commands.origins),
        "uncovered": [departure(describe, start) for start in uncovered[:UNCOVERED_LISTED]],
        "uncovered_count": len(uncovered),
        "simulations": list(islice(reversed(simulations.held), SIMULATIONS_LISTED)),
    }


def _pilot_summary(plan: PilotPlan, today: date | None) -> PilotSummary:
    return {
        "id": plan.id,
        "first_date": plan.dates[0],
        "last_date": plan.dates[-1],
        "day": bisect_right(plan.dates, today or date.min),
        "days": len(plan.dates),
    }


def _summary(
    controller: Controller,
    route: Route,
    counts: RouteCounts,
    plan: PilotPlan | None,
    day: date | None,
) -> RouteSummary:
    commands, advised = controller.commands, plan.arms.get((route.id, day)) if plan else None
    return {
        "route_id": route.id,
        "name": route.name,
        "buses": counts.buses,
        "bunched": counts.bunched,
        "gapped": counts.gapped,
        "headway_cv": counts.headway_cv,
        "hold_share": round(counts.hold_share, 2),
        "too_few_report": counts.too_few_report,
        "paused": commands.is_paused(route.id),
        "shadow": controller.is_shadowed(route.id, day),
        "pilot_arm": None if advised is None else "on" if advised else "off",
    }
