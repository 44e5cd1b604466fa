"""The dispatch desk: takes each batch to its fleet and keeps account of the answers."""

import logging
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from service.metrics import Metrics, Source
from service.refusals import Problem, Refusal
from service.simulations import Simulations
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision, Reason, Status
from unbunch.control.events import Situation, StopEvent
from unbunch.network.calendar import service_span
from unbunch.network.model import Network
from unbunch.policies import Policy

Clock = Literal["wall", "events"]

WARNING_INTERVAL_S = 60
"""A broken feed repeats its fault with every event. The log names each kind once in this time."""

log = logging.getLogger(__name__)


class Desk:
    """Everything that the service does, apart from HTTP. Call it from one thread only."""

    def __init__(
        self,
        network: Network,
        policy: Policy,
        clock: Clock,
        real_time: Callable[[], float] = time.time,
    ) -> None:
        self.clock = clock
        self.zone = ZoneInfo(network.timezone)
        self.live = Controller(network, policy, real_time if clock == "wall" else None)
        self._real_time = real_time
        self._last_service_date = service_span(network)[1]
        self._simulations = Simulations(self.live.fresh, real_time)
        self._warned_at: dict[Reason, float] = {}
        self.metrics = Metrics(self.live, self._simulations)

    def handle(self, events: Sequence[StopEvent], simulation_id: str | None) -> list[Decision]:
        fleet = self._fleet(simulation_id)
        now = fleet.now()
        decisions = fleet.handle(events)
        self._record("events", decisions)
        if now is not None:
            self.metrics.count_lags(
                now - event.time
                for event, decision in zip(events, decisions, strict=True)
                if not decision.repeat and decision.status is not Status.REJECTED
            )
        return decisions

    def decide(self, situations: Sequence[Situation]) -> list[Decision]:
        decisions = self.live.decide(situations)
        self._record("observations", decisions)
        return decisions

    def warnings(self) -> list[str]:
        """What an operator should put right, though the service still answers."""
        if self._last_service_date >= datetime.fromtimestamp(self._real_time(), self.zone).date():
            return []
        return [
            f"the timetable's calendar expired on {self._last_service_date}: "
            "import a current feed before serving live buses"
        ]

    def _fleet(self, simulation_id: str | None) -> Controller:
        if simulation_id is None:
            return self.live
        if self.clock == "wall":
            problem = Problem(
                loc=["body", "simulation_id"],
                msg="this service is on the wall clock: a simulation needs --clock events",
                type="wall_clock",
            )
            raise Refusal(422, problem)
        return self._simulations.fleet(simulation_id)

    def _record(self, source: Source, decisions: Sequence[Decision]) -> None:
        self.metrics.count_decisions(source, decisions)
        for decision in decisions:
            if decision.reason is Reason.FALLBACK:
                self._warn("the actor failed, so the welfare rule answered", decision)
            elif decision.status is Status.REJECTED:
                self._warn("rejected", decision)

    def _warn(self, message: str, decision: Decision) -> None:
        now = self._real_time()
        if now - self._warned_at.get(decision.reason, 0.0) >= WARNING_INTERVAL_S:
            self._warned_at[decision.reason] = now
            fields = {
                "reason": decision.reason,
                "vehicle_id": decision.vehicle_id,
                "detail": decision.detail,
            }
            log.warning(message, extra=fields)
