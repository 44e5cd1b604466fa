"""Prometheus metrics. Every label value comes from the code or the network, never the caller."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from service.fleets.keeper import Keeper
from service.monitoring.gauges import FleetGauges
from unbunch.control.decisions import Decision, Reason, Status
from unbunch.dispatch.commands import CommandType

Source = Literal["events", "observations"]

LATENCY_BUCKETS_S = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5)
HOLD_BUCKETS_S = (0, 5, 10, 15, 20, 30, 45, 60, 90, 120, 300)
LAG_BUCKETS_S = (0.5, 1, 2, 5, 10, 20, 30, 60, 90, 300, 900)


class Metrics:
    def __init__(self, keeper: Keeper, wall: bool, real_time: Callable[[], float]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(FleetGauges(keeper, wall, real_time))
        self._latency = Histogram(
            "unbunch_request_duration_seconds",
            "Time to answer an HTTP request.",
            ["path", "code"],
            buckets=LATENCY_BUCKETS_S,
            registry=registry,
        )
        self._decisions = Counter(
            "unbunch_decisions",
            "Decisions given. A repeated event counts once.",
            ["source", "status", "reason"],
            registry=registry,
        )
        holds = Histogram(
            "unbunch_hold_seconds",
            "Advised holds, zero included.",
            ["source"],
            buckets=HOLD_BUCKETS_S,
            registry=registry,
        )
        self._holds = {source: holds.labels(source) for source in get_args(Source)}
        self._reserves = Counter(
            "unbunch_reserve_activations",
            "Decisions in which the completion reserve was active.",
            registry=registry,
        )
        self._fallbacks = Counter(
            "unbunch_fallbacks",
            "Decisions that the welfare rule gave because the actor failed.",
            registry=registry,
        )
        self._neutral = Counter(
            "unbunch_neutral_embeddings",
            "Decisions at a stop with no embedding, by a model that reads them.",
            registry=registry,
        )
        self._repeats = Counter(
            "unbunch_repeated_events", "Events given their first answer again.", registry=registry
        )
        checked = Counter(
            "unbunch_holds_checked",
            "Advised holds whose end the feed reported, by whether the bus stood for them.",
            ["outcome"],
            registry=registry,
        )
        self._checked = {True: checked.labels("followed"), False: checked.labels("left_early")}
        commands = Counter("unbunch_commands", "Commands obeyed.", ["type"], registry=registry)
        self._commands = {type_: commands.labels(type_) for type_ in get_args(CommandType)}
        self._lag = Histogram(
            "unbunch_event_lag_seconds",
            "How far an event's time was behind the clock when it came.",
            buckets=LAG_BUCKETS_S,
            registry=registry,
        )

    def count_request(self, path: str, code: int, duration_s: float) -> None:
        self._latency.labels(path, code).observe(duration_s)

    def count_decisions(self, source: Source, decisions: Sequence[Decision]) -> None:
        for decision in decisions:
            if decision.repeat:
                self._repeats.inc()
                continue
            self._decisions.labels(source, decision.status, decision.reason).inc()
            if decision.status is Status.ADVISED:
                self._holds[source].observe(decision.hold_s)
            if decision.reserve:
                self._reserves.inc()
            if Reason.FALLBACK in (decision.reason, decision.shadow_reason):
                self._fallbacks.inc()
            if decision.neutral_embedding:
                self._neutral.inc()
            if decision.followed is not None:
                self._checked[decision.followed].inc()

    def count_command(self, type_: CommandType) -> None:
        self._commands[type_].inc()

    def count_lags(self, lags_s: Iterable[float]) -> None:
        for lag_s in lags_s:
            self._lag.observe(max(lag_s, 0.0))
