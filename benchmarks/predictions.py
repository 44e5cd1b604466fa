"""Scores the TripUpdates feed on real records, beside two other predictors.

DATA holds `cta-route20` (gtfs.zip, stop_visits.csv) and `wmata` (gtfs.zip, vehicle_positions.csv).
Each day is sent to a service in shadow mode, whose feed is read each minute. With history, the
network is calibrated on the other days. Exits with 1 unless ours is the closest on every row.
"""

import asyncio
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import typer

from benchmarks.realtime_wmata import read_positions, serving, snapshots
from service.holding import HoldingService
from service.realtime.poller import Poller
from service.realtime.routes import TripUpdatesFeeds
from service.realtime.source import open_client
from service.realtime.trip_updates import header
from unbunch.client import ServiceClient
from unbunch.control.decisions import Decision
from unbunch.control.events import StopEvent
from unbunch.gtfs import import_gtfs
from unbunch.launch import running_service
from unbunch.network.model import Network
from unbunch.network.store import save_network
from unbunch.policies import load_policy
from unbunch.results.accuracy import Accuracy
from unbunch.visits.predictions import OURS, YARDSTICK, Judge, RecordedVisit
from unbunch.visits.records import read_records
from unbunch.visits.replay import recorded_events, replay

FILTER = "TheTransitClock's filter"
POSITIONS_POLL_S = 10
Step = tuple[str, str]
"""From one stop to the next, or from a stop to itself: its dwell."""


class TransitClock:
    """The Kalman filter of TheTransitClock, written from its description.

    A step takes (1 - g) × the last bus's time + g × the trip's mean on other days, with
    g = (e + v) / (e + 2v), v those days' variance, and the next e = v g. With no such days the
    timetable stands in for them.
    """

    def __init__(self, network: Network, history: Iterable[StopEvent]) -> None:
        self._network, self._trips = network, {trip.id: trip for trip in network.trips}
        self._latest: dict[str, StopEvent] = {}
        self._history_s = defaultdict[tuple[str | None, Step], list[float]](list)
        self._last_s: dict[Step, float] = {}
        self._error: dict[Step, float] = {}
        for event in history:
            if timed := self._time_step(event):
                self._history_s[event.trip_id, timed[0]].append(timed[1])

    def hear(self, events: Iterable[StopEvent]) -> None:
        for event in events:
            if timed := self._time_step(event):
                step, self._last_s[timed[0]] = timed
                variance = self._variance(event.trip_id, step)
                self._error[step] = variance * self._gain(step, variance)

    def predict(
        self, event: StopEvent, last: RecordedVisit, to: RecordedVisit, now_s: float
    ) -> float:
        trip = self._trips[last.trip_id]
        timing, stops = (
            self._network.timings[trip.timing],
            self._network.patterns[trip.pattern].stops,
        )
        time_s = event.time
        for at in range(last.position, to.position):
            here, there = (self._network.stops[stop].id for stop in stops[at : at + 2])
            if at > last.position or event.type == "arrival":
                dwell_s = timing.departure_s[at] - timing.arrival_s[at]
                time_s += self._step_s(trip.id, (here, here), dwell_s)
            link_s = timing.arrival_s[at + 1] - timing.departure_s[at]
            time_s = max(time_s + self._step_s(trip.id, (here, there), link_s), now_s)
        return time_s

    def _time_step(self, event: StopEvent) -> tuple[Step, float] | None:
        if event.type == "ready":
            return None
        before, self._latest[event.vehicle_id] = self._latest.get(event.vehicle_id), event
        if not before or before.trip_id != event.trip_id or event.time < before.time:
            return None
        step = before.stop_id or "", event.stop_id or ""
        if event.type == "departure" and step[0] != step[1]:
            self._last_s[step[1], step[1]] = 0.0  # It did not stop.
        return step, event.time - before.time

    def _variance(self, trip_id: str | None, step: Step) -> float:
        days_s = self._history_s.get((trip_id, step), ())
        return max(statistics.pvariance(days_s), 1.0) if len(days_s) > 1 else 100.0

    def _gain(self, step: Step, variance: float) -> float:
        error = self._error.get(step, variance)
        return (error + variance) / (error + 2 * variance)

    def _step_s(self, trip_id: str, step: Step, scheduled_s: float) -> float:
        usual_s = statistics.fmean(self._history_s.get((trip_id, step), [scheduled_s]))
        gain = self._gain(step, self._variance(trip_id, step))
        return (1 - gain) * self._last_s.get(step, usual_s) + gain * usual_s


def events_of(visits: pl.DataFrame) -> pl.DataFrame:
    """As an AVL system reports: no `ready`."""
    return recorded_events(visits).filter(pl.col("type") != "ready")


def chicago_day(
    network: Network, path: Path, visits: pl.DataFrame, day: date, history: bool
) -> dict[str, Accuracy]:
    today = pl.col("service_date") == day
    others = events_of(visits.filter(~today)).drop("mid_route").to_dicts() if history else []
    rival = TransitClock(network, (StopEvent(**row) for row in others))
    judge = Judge(visits.filter(today), {FILTER: rival.predict})
    with running_service(path, options=["--shadow"]) as url, ServiceClient(url) as client:

        def handle(events: Sequence[StopEvent]) -> list[Decision]:
            rival.hear(events)
            return client.handle(events)

        replay(events_of(visits.filter(today)), handle, judged=(judge, client.trip_updates))
    return judge.accuracy


def chicago(folder: Path, history: bool) -> list[dict[str, Accuracy]]:
    network, records = import_gtfs(folder / "gtfs.zip"), folder / "stop_visits.csv"
    visits, days = read_records(records, network).visits, []
    with TemporaryDirectory() as scratch:
        plain, served = Path(scratch, "plain.json"), Path(scratch, "served.json")
        save_network(network, plain)
        for day in visits["service_date"].unique().sort():
            if history:
                command = ["network", "calibrate", plain, records, "--exclude-dates", day]
                words = [sys.executable, "-m", "unbunch", *map(str, [*command, "--out", served])]
                subprocess.run(words, check=True, capture_output=True)
            days.append(chicago_day(network, served if history else plain, visits, day, history))
    return days


def washington(folder: Path) -> list[dict[str, Accuracy]]:
    """The service polls the positions. The truth is what the whole archive shows."""
    network = import_gtfs(folder / "gtfs.zip")
    visits = read_records(folder / "vehicle_positions.csv", network).visits
    feeds, rival = snapshots(read_positions(folder), POSITIONS_POLL_S), TransitClock(network, ())
    judge = Judge(visits, {FILTER: rival.predict})

    class HeardService(HoldingService):
        def handle(self, events: Sequence[StopEvent], simulation_id: str | None) -> list[Decision]:
            rival.hear(events)
            judge.hear(events)
            return super().handle(events, simulation_id)

    async def poll_all(url: str) -> None:
        policy, clock = load_policy("general", network), [0]
        service = HeardService(network, policy, "wall", lambda: clock[0], shadow=True)
        poller, published = Poller(service, url), TripUpdatesFeeds(service)
        async with open_client() as client:
            for clock[0] in feeds:
                await poller.poll(client)
                if clock[0] % 60 < POSITIONS_POLL_S:
                    feed = await published.current(None)
                    judge.judge(header(feed.timestamp_s) + feed.entities, clock[0])

    with serving(iter(feeds.values())) as url:
        asyncio.run(poll_all(url))
    return [judge.accuracy]


def main(data: Path, only: str = "") -> None:
    """`only` picks the rows whose name holds it."""
    studies = {
        "Chicago, no history": lambda: chicago(data / "cta-route20", history=False),
        "Chicago, two days of history": lambda: chicago(data / "cta-route20", history=True),
        "Washington, no history": lambda: washington(data / "wmata"),
    }
    names, closest = (OURS, YARDSTICK, FILTER), True
    print(f"| Records | Predictions | {' | '.join(names)} |\n" + "|---" * 5 + "|")
    for title in (title for title in studies if only in title):
        days = studies[title]()
        totals = [sum((day[name] for day in days), Accuracy()) for name in names]
        closest &= min(totals, key=lambda total: total.mean_error_s) is totals[0]
        cells = " | ".join(f"{each.mean_error_s:.1f} s, {each.eta_score:.1%}" for each in totals)
        print(f"| {title} | {totals[0].predictions.total():,} | {cells} |", flush=True)
    raise typer.Exit(0 if closest else 1)


if __name__ == "__main__":
    typer.run(main)
