"""Prometheus metrics. Every label value comes from the code or the network, never the caller."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Literal, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from service.fleet_store import FleetStore
from service.monitoring.prediction_errors import PredictionErrors
from service.monitoring.tallies import Distribution, Tally
from service.slices import Steps, at_once
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision, Reason, Status
from unbunch.control.hold_checks import RecentHolds, Stay
from unbunch.dispatch.commands import CommandType
from unbunch.network.calendar import day_start_s, expiry_date

Source = Literal["events", "observations"]
Cause = Literal["event", "command"]
Dropped = Literal["report", "event", "cancellation"]

LATENCY_BUCKETS_S = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5)
HOLD_BUCKETS_S = (0, 5, 10, 15, 20, 30, 45, 60, 90, 120, 300)
LAG_BUCKETS_S = (0.5, 1, 2, 5, 10, 20, 30, 60, 90, 300, 900)
DIGEST_LENGTH = 12


class Metrics:
    """Series whose labels are known start at 0, so that a rate shows their first step."""

    def __init__(self, fleet_store: FleetStore, wall: bool, real_time: Callable[[], float]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._gauges = FleetGauges(fleet_store, wall, real_time)
        self.registry.register(self._gauges)
        counter = partial(Counter, registry=self.registry)
        distribution = partial(Distribution, self.registry)
        self._latency = distribution(
            "unbunch_request_duration_seconds",
            "Time to answer an HTTP request.",
            LATENCY_BUCKETS_S,
            ("path", "code"),
        )
        self._decisions = Tally(
            self.registry,
            "unbunch_decisions",
            "Decisions given. A repeated event counts once.",
            ("source", "status", "reason"),
        )
        self._holds = distribution(
            "unbunch_hold_seconds", "Advised holds, zero included.", HOLD_BUCKETS_S, ("source",)
        )
        for source in get_args(Source):
            self._holds.observe((), source)
        self._reserves = counter(
            "unbunch_reserve_activations", "Decisions in which the completion reserve was active."
        )
        self._fallbacks = counter(
            "unbunch_fallbacks", "Decisions that the welfare rule gave because the actor failed."
        )
        self._neutral = counter(
            "unbunch_neutral_embeddings",
            "Decisions at a stop with no embedding, by a model that reads them.",
        )
        revisions = counter(
            "unbunch_revisions", "New advice for a waiting bus, by what caused it.", ["cause"]
        )
        self._revisions = {cause: revisions.labels(cause) for cause in get_args(Cause)}
        self._repeats = counter("unbunch_repeated_events", "Events given their first answer again.")
        self._compliance = ComplianceCounters(self.registry)
        self.predictions = PredictionErrors(self.registry)
        commands = counter("unbunch_commands", "Commands obeyed.", ["type"])
        self._commands = {type_: commands.labels(type_) for type_ in get_args(CommandType)}
        self._dropped = counter(
            "unbunch_feed_dropped",
            "What a GTFS-Realtime feed gave and the service could not use.",
            ["item", "cause"],
        )
        self._lag = distribution(
            "unbunch_event_lag_seconds",
            "How far an event's time was behind the clock when it came.",
            LAG_BUCKETS_S,
        )
        self._lag.observe(())

    def drop_counter(
        self, item: Dropped, causes: Iterable[str]
    ) -> Callable[[Mapping[str, int]], None]:
        """Gives a function that adds counts by cause."""
        series = {cause: self._dropped.labels(item, cause) for cause in causes}

        def count(dropped: Mapping[str, int]) -> None:
            for cause, number in dropped.items():
                series[cause].inc(number)

        return count

    def exposition(self) -> Steps[bytes]:
        yield from self._gauges.measure_routes()
        return generate_latest(self.registry)

    def count_request(self, path: str, code: int, duration_s: float) -> None:
        self._latency.observe([duration_s], path, str(code))

    def count_decisions(self, source: Source, new: Sequence[Decision], repeats: int = 0) -> None:
        advised, fallback = Status.ADVISED, Reason.FALLBACK
        self._holds.observe([each.hold_s for each in new if each.status is advised], source)
        if neutral := [each for each in new if each.neutral_embedding]:
            self._neutral.inc(len(neutral))
        for decision in new:
            self._decisions.sums[source, decision.status, decision.reason] += 1
            if decision.reserve:
                self._reserves.inc()
            if decision.reason is fallback or decision.shadow_reason is fallback:
                self._fallbacks.inc()
            if decision.stay:
                self._compliance.count(decision.route_id, decision.stay)
            if decision.revised:
                self.count_revisions("event", decision.revised)
        if repeats:
            self._repeats.inc(repeats)

    def count_revisions(self, cause: Cause, revised: Sequence[Decision]) -> None:
        """They answer no event, so only a failing actor shows in the other counters."""
        self._revisions[cause].inc(len(revised))
        self._fallbacks.inc(sum(Reason.FALLBACK in (d.reason, d.shadow_reason) for d in revised))

    def count_command(self, type_: CommandType) -> None:
        self._commands[type_].inc()

    def count_lags(self, lags_s: Iterable[float]) -> None:
        self._lag.observe(lags_s)


class ComplianceCounters:
    """Compliance is (followed - by chance) / (checked - by chance), over any span or replicas."""

    def __init__(self, registry: CollectorRegistry) -> None:
        counter = partial(Counter, registry=registry)
        checked = counter(
            "unbunch_holds_checked",
            "Holds that the feed is fine enough to check, by whether the bus stood for them.",
            ["outcome"],
        )
        self._checked = {True: checked.labels("followed"), False: checked.labels("left_early")}
        self._by_chance = counter(
            "unbunch_holds_followed_by_chance",
            "How many checked holds would count as followed if drivers ignored them all.",
        )
        self._unknown = counter(
            "unbunch_holds_unknown", "Holds whose end the feed reported too coarsely to check."
        )
        self._holds = RecentHolds()

    def count(self, route_id: str | None, stay: Stay) -> None:
        if (check := self._holds.count(route_id or "", 0.0, stay)) is None:
            return
        if check.chance is None:
            self._unknown.inc()
        else:
            self._checked[check.passed].inc()
            self._by_chance.inc(check.chance)


class FleetGauges(Collector):
    """Read from the fleets at each scrape, so that they cost an event nothing."""

    def __init__(self, fleet_store: FleetStore, wall: bool, real_time: Callable[[], float]) -> None:
        self._fleet_store = fleet_store
        self._wall = wall
        self._real_time = real_time
        self._started_s = real_time()
        self._by_route: list[Metric] = []

    def measure_routes(self) -> Steps[None]:
        """For the next `collect`. It looks at every run, so a scrape does it in slices."""
        regularity = GaugeMetricFamily(
            "unbunch_headway_cv",
            "Coefficient of variation of recent headways. 0 is even service.",
            labels=["fleet", "route"],
        )
        reporting = GaugeMetricFamily(
            "unbunch_reporting_share",
            "Of the trips that were due to start in the last hour, the share that has reported.",
            labels=["fleet", "route"],
        )
        for name, fleet in self._shown().items():
            if fleet.now() is None:
                continue
            view = fleet.view()
            for route_id, share in view.reporting_shares():
                if share is not None:
                    reporting.add_metric([name, route_id], share)
                if (cv := view.headway_cv(route_id)) is not None:
                    regularity.add_metric([name, route_id], cv)
                yield
        self._by_route = [regularity, reporting]

    def collect(self) -> Iterator[Metric]:
        yield from self._fleets()
        yield from self._timetable()
        fleet_store = self._fleet_store
        yield GaugeMetricFamily(
            "unbunch_last_event_timestamp_seconds",
            "When the last usable event was stored, or else when the service started.",
            fleet_store.fleets.last_event_s or self._started_s,
        )
        yield GaugeMetricFamily("unbunch_journal_up", "0 while it fails.", not fleet_store.failure)
        yield CounterMetricFamily(
            "unbunch_journal_failures", "Failed attempts to use the journal.", fleet_store.failures
        )
        yield GaugeMetricFamily(
            "unbunch_awaiting_dispatcher",
            "1 while holding is paused because the journal may have lost a command.",
            bool(fleet_store.losses.waiting),
        )
        yield GaugeMetricFamily(
            "unbunch_journal_damage_timestamp_seconds",
            "When the journal was last found to be damaged or to have lost entries. 0 if never.",
            fleet_store.losses.last_s,
        )

    def _shown(self) -> dict[str, Controller]:
        live, simulations = self._fleet_store.fleets.live, self._fleet_store.fleets.simulations
        simulations.expire(self._real_time())
        fleets = {"live": live}
        if simulations.held:
            fleets["simulation"], _ = next(reversed(simulations.held.values()))
        return fleets

    def _fleets(self) -> Iterator[Metric]:
        live, simulations = self._fleet_store.fleets.live, self._fleet_store.fleets.simulations
        buses = GaugeMetricFamily("unbunch_buses_tracked", "Buses in service.", labels=["fleet"])
        for name, fleet in self._shown().items():
            buses.add_metric([name], fleet.buses_tracked())
        paused = GaugeMetricFamily("unbunch_paused", "1 while a route is paused.", labels=["route"])
        for route in live.network.routes:
            paused.add_metric([route.id], live.commands.is_paused(route.id))
        if not self._by_route:
            at_once(self.measure_routes())
        by_route, self._by_route = self._by_route, []
        yield from (buses, *by_route, paused)
        yield GaugeMetricFamily(
            "unbunch_simulations", "Simulated fleets held.", len(simulations.held)
        )

    def _timetable(self) -> Iterator[Metric]:
        live = self._fleet_store.fleets.live
        network = live.network
        if self._wall:
            yield GaugeMetricFamily(
                "unbunch_trips_scheduled",
                "Runs that the timetable has under way now.",
                live.schedule.runs_under_way(self._real_time()),
            )
        yield GaugeMetricFamily(
            "unbunch_calendar_end_timestamp_seconds",
            "The end of the timetable's regular service, or its feed_end_date if that is sooner.",
            day_start_s(expiry_date(network), network.timezone) + 24 * 3600,
        )
        served = {
            "model": live.policy.label,
            "network": network.name,
            "timetable": self._fleet_store.fleets.fingerprint[:DIGEST_LENGTH],
            "limits": live.schedule.limits_digest[:DIGEST_LENGTH],
        }
        yield InfoMetricFamily("unbunch", "What is served.", served)
