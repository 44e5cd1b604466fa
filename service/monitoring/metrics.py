"""Prometheus metrics. Every label value comes from the code or the network, never the caller."""

from collections.abc import Callable, Sequence
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, ProcessCollector

from service.fleets.keeper import Keeper
from service.monitoring.collectors import Spread, Tally
from service.monitoring.gauges import FleetGauges
from unbunch.control.decisions import Decision, Reason, Status
from unbunch.dispatch.commands import CommandType

Source = Literal["events", "observations"]

LATENCY_BUCKETS_S = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5)
HOLD_BUCKETS_S = (0, 5, 10, 15, 20, 30, 45, 60, 90, 120, 300)
LAG_BUCKETS_S = (0.5, 1, 2, 5, 10, 20, 30, 60, 90, 300, 900)
_OUTCOMES = {True: ("followed",), False: ("left_early",)}


class Metrics:
    def __init__(self, keeper: Keeper, wall: bool, real_time: Callable[[], float]) -> None:
        self._latency = Spread(
            "unbunch_request_duration_seconds",
            "Time to answer an HTTP request.",
            LATENCY_BUCKETS_S,
            ("path", "code"),
            known=(),
        )
        self._decisions = Tally(
            "unbunch_decisions",
            "Decisions given. A repeated event counts once.",
            ("source", "status", "reason"),
            known=(),
        )
        self._holds = Spread(
            "unbunch_hold_seconds",
            "Advised holds, zero included.",
            HOLD_BUCKETS_S,
            ("source",),
            zip(get_args(Source)),
        )
        self._reserves = Tally(
            "unbunch_reserve_activations", "Decisions in which the completion reserve was active."
        )
        self._fallbacks = Tally(
            "unbunch_fallbacks", "Decisions that the welfare rule gave because the actor failed."
        )
        self._neutral = Tally(
            "unbunch_neutral_embeddings",
            "Decisions at a stop with no embedding, by a model that reads them.",
        )
        self._repeats = Tally("unbunch_repeated_events", "Events given their first answer again.")
        self._checked = Tally(
            "unbunch_holds_checked",
            "Advised holds whose end the feed reported, by whether the bus stood for them.",
            ("outcome",),
            _OUTCOMES.values(),
        )
        self._commands = Tally(
            "unbunch_commands", "Commands obeyed.", ("type",), zip(get_args(CommandType))
        )
        self._lag = Spread(
            "unbunch_event_lag_seconds",
            "How far an event's time was behind the clock when it came.",
            LAG_BUCKETS_S,
        )
        collectors = list(vars(self).values())
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        for collector in (FleetGauges(keeper, wall, real_time), *collectors):
            self.registry.register(collector)

    def count_request(self, path: str, code: int, duration_s: float) -> None:
        self._latency.observe((path, str(code)), (duration_s,))

    def count_decisions(self, source: Source, new: Sequence[Decision], repeats: int = 0) -> None:
        advised, fallback = Status.ADVISED, Reason.FALLBACK
        self._decisions.counts.update([(source, told.status, told.reason) for told in new])
        self._holds.observe((source,), [told.hold_s for told in new if told.status is advised])
        reserves = fallbacks = neutral = 0
        for told in new:
            neutral += told.neutral_embedding
            if told.reserve:
                reserves += 1
            if told.reason is fallback or told.shadow_reason is fallback:
                fallbacks += 1
            if told.followed is not None:
                self._checked.counts[_OUTCOMES[told.followed]] += 1
        self._reserves.counts[()] += reserves
        self._fallbacks.counts[()] += fallbacks
        self._neutral.counts[()] += neutral
        self._repeats.counts[()] += repeats

    def count_command(self, type_: CommandType) -> None:
        self._commands.counts[type_,] += 1

    def count_lags(self, lags_s: Sequence[float]) -> None:
        self._lag.observe((), lags_s)
