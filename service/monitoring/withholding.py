"""Gauges of what keeps advice from the live fleet: shadow mode, a pilot and cancelled trips."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from service.fleet_store import FleetStore
from service.journal.pilots import PilotLog
from unbunch.control.schedule import DAY_CHANGES_S
from unbunch.core.tables import DAY_S
from unbunch.dispatch.commands import FeedName
from unbunch.network.calendar import day_start_s


class WithholdingGauges(Collector):
    def __init__(self, fleet_store: FleetStore, pilots: PilotLog) -> None:
        self._fleet_store, self._pilots = fleet_store, pilots

    def collect(self) -> Iterator[Metric]:
        live, plan = self._fleet_store.fleets.live, self._pilots.plan
        today = live.today()
        shadow = GaugeMetricFamily(
            "unbunch_shadow", "1 while a route's advice is recorded, not issued.", labels=["route"]
        )
        for route in live.network.routes:
            shadow.add_metric([route.id], live.is_shadowed(route.id, today))
        cancelled = GaugeMetricFamily(
            "unbunch_trips_cancelled", "Cancelled runs, by who cancelled them.", labels=["source"]
        )
        for source in (None, *get_args(FeedName)):
            runs = live.commands.cancelled_by.get(source, ())
            cancelled.add_metric([source or "dispatcher"], len(runs))
        arms = Counter(bool(plan.arms.get((id_, today))) for id_ in plan.routes) if plan else {}
        routes = GaugeMetricFamily(
            "unbunch_pilot_routes", "The pilot's routes in each arm today.", labels=["arm"]
        )
        routes.add_metric(["advised"], arms.get(True, 0))
        routes.add_metric(["shadow"], arms.get(False, 0))
        yield from (shadow, cancelled, routes)
        yield GaugeMetricFamily(
            "unbunch_pilot_end_timestamp_seconds",
            "The end of the last service day of the pilot's plan. 0 with no plan in force.",
            day_start_s(plan.dates[-1], live.network.timezone) + DAY_S + DAY_CHANGES_S
            if plan
            else 0,
        )
