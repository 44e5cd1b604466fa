"""Serves Washington's recorded vehicle positions as GTFS-Realtime, and scores what is derived.

FOLDER holds `gtfs.zip` and `vehicle_positions.csv`. Exits with 1 unless every kind of feed gives
events for 95% of the stops. docs/research/results.md defines the figures.
"""

import asyncio
import csv
import statistics
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import typer
from google.transit import gtfs_realtime_pb2 as pb

from service.holding import HoldingService
from service.realtime.poller import Poller
from service.realtime.source import open_client
from unbunch.control.decisions import Decision, Status
from unbunch.control.events import StopEvent
from unbunch.gtfs import import_gtfs
from unbunch.network.model import Network
from unbunch.policies import load_policy

MIN_COVERAGE = 0.95
LISTED_S = 300
"""A bus stays in the feed for this long after its last report."""
MODES = {
    "as published": (10, True),
    "as published, every 30 s": (30, True),
    "positions only": (10, False),
    "positions only, every 30 s": (30, False),
}
"""Seconds between polls, and whether the feed names stops."""

Visit = tuple[str, str, int]
"""Vehicle, trip and stop_sequence."""
Heard = list[tuple[float, StopEvent, Decision]]
"""Each new event and its answer, with the time of the poll that gave it."""


@dataclass(frozen=True)
class Score:
    stops: int
    coverage: float
    rejected: int
    advice_in_time: float
    advice_surely_in_time: float
    visits_in_time: float
    departure_error_s: float


def read_positions(folder: Path) -> list[pb.VehiclePosition]:
    with (folder / "vehicle_positions.csv").open(newline="") as file:
        rows = [
            {name.removeprefix("vehicle."): value for name, value in row.items()}
            for row in csv.DictReader(file)
        ]
    positions = [
        pb.VehiclePosition(
            trip={
                name: row[f"trip.{name}"]
                for name in ("trip_id", "route_id", "start_time", "start_date")
            }
            | {"direction_id": int(float(row["trip.direction_id"]))},
            vehicle={"id": row["vehicle.id"]},
            position={
                name: float(row[f"position.{name}"])
                for name in ("latitude", "longitude", "bearing", "speed")
                if row[f"position.{name}"]
            },
            current_stop_sequence=int(float(row["current_stop_sequence"])),
            current_status=int(float(row["current_status"])),
            stop_id=row["stop_id"],
            timestamp=int(row["timestamp"]),
        )
        for row in rows
    ]
    return sorted(positions, key=lambda position: position.timestamp)


def stripped(bus: pb.VehiclePosition) -> pb.VehiclePosition:
    """The least that a feed gives: no stop, sequence, status, bearing or speed."""
    return pb.VehiclePosition(
        trip={"trip_id": bus.trip.trip_id},
        vehicle=bus.vehicle,
        position={"latitude": bus.position.latitude, "longitude": bus.position.longitude},
        timestamp=bus.timestamp,
    )


def snapshots(positions: list[pb.VehiclePosition], every_s: int) -> dict[int, bytes]:
    """The feed at each poll, were each report published the moment that it was measured."""
    feeds, latest, waiting = {}, {}, positions[::-1]
    for now_s in range(positions[0].timestamp, positions[-1].timestamp + every_s, every_s):
        while waiting and waiting[-1].timestamp <= now_s:
            bus = waiting.pop()
            latest[bus.vehicle.id] = bus
        feeds[now_s] = pb.FeedMessage(
            header={"gtfs_realtime_version": "2.0", "timestamp": now_s},
            entity=[
                pb.FeedEntity(id=name, vehicle=bus)
                for name, bus in latest.items()
                if bus.timestamp >= now_s - LISTED_S
            ],
        ).SerializeToString()
    return feeds


@contextmanager
def serving(feeds: Iterator[bytes]) -> Iterator[str]:
    """A local server that answers each request with the next feed."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(next(feeds))

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/vehicles.pb"
        finally:
            server.shutdown()


def listen(network: Network, feeds: dict[int, bytes]) -> Heard:
    heard: Heard = []
    answered: list[tuple[StopEvent, Decision]] = []

    class RecordingService(HoldingService):
        def handle(self, events: Sequence[StopEvent], simulation_id: str | None) -> list[Decision]:
            decisions = super().handle(events, simulation_id)
            answered.extend(zip(events, decisions, strict=True))
            return decisions

    async def poll_all(url: str) -> None:
        poller = Poller(RecordingService(network, load_policy("general", network), "events"), url)
        async with open_client() as client:
            for now_s in feeds:
                await poller.poll(client)
                heard.extend((now_s, event, told) for event, told in answered if not told.repeat)
                answered.clear()

    with serving(iter(feeds.values())) as url:
        asyncio.run(poll_all(url))
    return heard


def last_seen_s(network: Network, positions: list[pb.VehiclePosition]) -> dict[Visit, float]:
    """Every stop from a trip's first report to its last, and when the bus had still not left it."""
    sequences = {trip.id: network.timings[trip.timing].stop_sequence for trip in network.trips}
    runs = defaultdict(list)
    for bus in positions:
        runs[bus.vehicle.id, bus.trip.trip_id].append(bus)
    return {
        (*run, sequence): max(b.timestamp for b in seen if b.current_stop_sequence <= sequence)
        for run, seen in runs.items()
        for sequence in sequences[run[1]]
        if seen[0].current_stop_sequence <= sequence <= seen[-1].current_stop_sequence
    }


def departures_s(heard: Heard) -> dict[Visit, float]:
    return {_visit(event, event): event.time for _, event, _ in heard if event.type == "departure"}


def score(heard: Heard, seen_s: dict[Visit, float], left_s: dict[Visit, float]) -> Score:
    """`left_s` is the best estimate there is: the departures derived from the whole feed."""
    used = {_visit(e, e) for _, e, decision in heard if decision.status is not Status.REJECTED}
    left_s = {visit: time_s for visit, time_s in left_s.items() if visit in seen_s}
    advice = [
        (polled_s, _visit(event, decision))
        for polled_s, event, decision in heard
        if decision.status is Status.ADVISED and _visit(event, decision) in left_s
    ]
    in_time = [visit for polled_s, visit in advice if polled_s < left_s[visit]]
    derived_s = departures_s(heard)
    return Score(
        stops=len(seen_s),
        coverage=len(used & seen_s.keys()) / len(seen_s),
        rejected=sum(decision.status is Status.REJECTED for _, _, decision in heard),
        advice_in_time=len(in_time) / len(advice),
        advice_surely_in_time=statistics.mean(at_s < seen_s[visit] for at_s, visit in advice),
        visits_in_time=len(set(in_time)) / len(left_s),
        departure_error_s=statistics.quantiles(
            (abs(derived_s[visit] - left_s[visit]) for visit in left_s.keys() & derived_s), n=10
        )[-1],
    )


def _visit(event: StopEvent, stop: StopEvent | Decision) -> Visit:
    return event.vehicle_id, event.trip_id or "", stop.stop_sequence or 0


def main(folder: Path) -> None:
    network, positions = import_gtfs(folder / "gtfs.zip"), read_positions(folder)
    seen_s, left_s, passed = last_seen_s(network, positions), {}, True
    print(f"{len(positions):,} reports; {len(seen_s):,} stops between first and last reports\n")
    print(
        "| Feed | Events | Rejected | Stops with an event | Advice in time | Surely in time "
        "| Visits advised in time | Departures, 90% within | Time |\n" + "|---" * 9 + "|"
    )
    for name, (every_s, names_stops) in MODES.items():
        feeds = snapshots(positions if names_stops else list(map(stripped, positions)), every_s)
        began_s = time.perf_counter()
        heard = listen(network, feeds)
        took_s = time.perf_counter() - began_s
        left_s = left_s or departures_s(heard)
        found = score(heard, seen_s, left_s)
        passed &= found.coverage >= MIN_COVERAGE
        print(
            f"| {name} | {len(heard):,} | {found.rejected} | {found.coverage:.1%} "
            f"| {found.advice_in_time:.1%} | {found.advice_surely_in_time:.1%} "
            f"| {found.visits_in_time:.1%} | {found.departure_error_s:.0f} s | {took_s:.1f} s |"
        )
    raise typer.Exit(0 if passed else 1)


if __name__ == "__main__":
    typer.run(main)
