"""Prometheus metrics. Every label value comes from the code or the network, never the caller."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from service.simulations import Simulations
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision, Reason, Status
from unbunch.network.calendar import day_start_s, service_span

Source = Literal["events", "observations"]

LATENCY_BUCKETS_S = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5)
HOLD_BUCKETS_S = (0, 5, 10, 15, 20, 30, 45, 60, 90, 120, 300)
LAG_BUCKETS_S = (0.5, 1, 2, 5, 10, 20, 30, 60, 90, 300, 900)


class Metrics:
    def __init__(self, live: Controller, simulations: Simulations) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(FleetGauges(live, simulations))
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
            if decision.reason is Reason.FALLBACK:
                self._fallbacks.inc()
            if decision.neutral_embedding:
                self._neutral.inc()

    def count_lags(self, lags_s: Iterable[float]) -> None:
        for lag_s in lags_s:
            self._lag.observe(max(lag_s, 0.0))


class FleetGauges(Collector):
    """Read from the fleets at each scrape, so that they cost an event nothing."""

    def __init__(self, live: Controller, simulations: Simulations) -> None:
        self._live = live
        self._simulations = simulations

    def collect(self) -> Iterator[Metric]:
        network = self._live.network
        simulations = self._simulations.active()
        fleets = {"live": self._live}
        if simulations:
            fleets["simulation"] = simulations[-1]
        buses = GaugeMetricFamily("unbunch_buses_tracked", "Buses in service.", labels=["fleet"])
        regularity = GaugeMetricFamily(
            "unbunch_headway_cv",
            "Coefficient of variation of recent headways. 0 is even service.",
            labels=["fleet", "route"],
        )
        for name, fleet in fleets.items():
            buses.add_metric([name], fleet.buses_tracked())
            for route_id, cv in fleet.headway_cv().items():
                regularity.add_metric([name, route_id], cv)
        yield buses
        yield regularity
        yield GaugeMetricFamily("unbunch_simulations", "Simulated fleets held.", len(simulations))
        yield GaugeMetricFamily(
            "unbunch_calendar_end_timestamp_seconds",
            "The end of the timetable's last service day.",
            day_start_s(service_span(network)[1], network.timezone) + 24 * 3600,
        )
        yield InfoMetricFamily(
            "unbunch",
            "What is served.",
            {"model": self._live.policy.label, "network": network.name},
        )
