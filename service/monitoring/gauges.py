"""Metrics that are read from the fleets at each scrape, so that they cost an event nothing."""

from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from service.fleets.keeper import Keeper
from unbunch.network.calendar import day_start_s, service_span


class FleetGauges(Collector):
    def __init__(self, keeper: Keeper, wall: bool, real_time: Callable[[], float]) -> None:
        self._keeper = keeper
        self._wall = wall
        self._real_time = real_time
        self._started_s = real_time()

    def collect(self) -> Iterator[Metric]:
        yield from self._fleets()
        yield from self._timetable()
        keeper = self._keeper
        yield GaugeMetricFamily(
            "unbunch_last_event_timestamp_seconds",
            "When the last usable event was stored, or else when the service started.",
            keeper.fleets.last_event_s or self._started_s,
        )
        yield GaugeMetricFamily("unbunch_journal_up", "0 while it fails.", not keeper.failure)
        yield CounterMetricFamily(
            "unbunch_journal_failures", "Failed attempts to use the journal.", keeper.failures
        )

    def _fleets(self) -> Iterator[Metric]:
        live, simulations = self._keeper.fleets.live, self._keeper.fleets.simulations
        simulations.expire(self._real_time())
        fleets = {"live": live}
        if simulations.held:
            fleets["simulation"], _ = next(reversed(simulations.held.values()))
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
        paused = GaugeMetricFamily("unbunch_paused", "1 while a route is paused.", labels=["route"])
        for route in live.network.routes:
            paused.add_metric([route.id], live.state.commands.is_paused(route.id))
        yield from (buses, regularity, paused)
        yield GaugeMetricFamily(
            "unbunch_simulations", "Simulated fleets held.", len(simulations.held)
        )

    def _timetable(self) -> Iterator[Metric]:
        live = self._keeper.fleets.live
        network = live.network
        if self._wall:
            yield GaugeMetricFamily(
                "unbunch_trips_scheduled",
                "Runs that the timetable has under way now.",
                live.schedule.runs_under_way(self._real_time()),
            )
        yield GaugeMetricFamily(
            "unbunch_calendar_end_timestamp_seconds",
            "The end of the timetable's last service day.",
            day_start_s(service_span(network)[1], network.timezone) + 24 * 3600,
        )
        yield InfoMetricFamily(
            "unbunch", "What is served.", {"model": live.policy.label, "network": network.name}
        )
