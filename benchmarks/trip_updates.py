"""How long GTFS-Realtime work on a large fleet keeps other requests waiting.

The fleet is that of benchmarks/serving/fleet.py, at eight in the morning. A wait is the longest
that the event loop is kept from a task that asks for it every millisecond.
"""

import asyncio
import time
from collections.abc import Awaitable

import typer
from google.transit import gtfs_realtime_pb2 as pb

from benchmarks.serving.fleet import FIRST_DAY, LINK_S, STOPS, ZONE, fleet_network
from service.holding import HoldingService
from service.memory import building_tables, collect_garbage, tune_interpreter
from service.realtime.poller import Poller, TripsPoller
from service.realtime.routes import TripUpdatesFeeds
from unbunch.network.calendar import day_start_s
from unbunch.network.model import Network
from unbunch.policies import load_policy

EIGHT_S = 8 * 3600
CANCELLED = 1000
UNUSED_URL = "http://127.0.0.1/"
"""The messages are handed to the pollers, which fetch nothing."""


def message(at_s: int, entities: list[dict[str, object]]) -> bytes:
    header = {"gtfs_realtime_version": "2.0", "timestamp": int(day_start_s(FIRST_DAY, ZONE)) + at_s}
    return bytes(pb.FeedMessage(header=header, entity=entities).SerializeToString())


def positions(network: Network, at_s: int) -> bytes:
    """Every bus keeps to the timetable, and waits at its first stop for up to 10 minutes."""
    entities: list[dict[str, object]] = []
    for trip in network.trips:
        if -600 < at_s - trip.start_s < LINK_S * (STOPS - 1):
            position, since_s = divmod(max(at_s - trip.start_s, 0), LINK_S)
            stopped = since_s < 20
            bus = {
                "vehicle": {"id": trip.block_id},
                "trip": {"trip_id": trip.id},
                "current_stop_sequence": int(position) + (1 if stopped else 2),
                "current_status": "STOPPED_AT" if stopped else "IN_TRANSIT_TO",
            }
            entities.append({"id": trip.id, "vehicle": bus})
    return message(at_s, entities)


async def timed(name: str, work: Awaitable[object]) -> None:
    task, longest_s = asyncio.ensure_future(work), 0.0
    began_s, began_cpu_s = time.perf_counter(), time.process_time()
    while not task.done():
        asked_s = time.perf_counter()
        await asyncio.sleep(0.001)
        longest_s = max(longest_s, time.perf_counter() - asked_s)
    await task
    took_s, cpu_s = time.perf_counter() - began_s, time.process_time() - began_cpu_s
    print(f"| {name} | {took_s:.2f} s | {cpu_s:.2f} s | {1000 * longest_s:.0f} ms |")


async def take(poller: Poller | TripsPoller, content: bytes) -> None:
    await poller.read(content)
    await poller.deliver(fetched=True)


async def measure(network: Network) -> None:
    with building_tables():
        service = HoldingService(network, load_policy("general", network), "events")
    collecting = asyncio.create_task(collect_garbage())
    poller, feeds = Poller(service, UNUSED_URL), TripUpdatesFeeds(service)
    for at_s in (EIGHT_S - 100, EIGHT_S - 10):
        await take(poller, positions(network, at_s))
    soon = [trip.id for trip in network.trips if trip.start_s > EIGHT_S + 600]
    cancelled: list[dict[str, object]] = [
        {"id": id_, "trip_update": {"trip": {"trip_id": id_, "schedule_relationship": "CANCELED"}}}
        for id_ in soon[:: max(len(soon) // CANCELLED, 1)][:CANCELLED]
    ]
    print("| Work | Time | CPU | Longest wait |\n|---|---|---|---|")
    await timed("Building the TripUpdates feed", feeds.current(None))
    await timed("Polling it again", feeds.current(None))
    content = (await feeds.current(None)).entities
    await timed("Reading 10 s of positions", take(poller, positions(network, EIGHT_S)))
    trips = TripsPoller(service, UNUSED_URL)
    await timed(f"Cancelling {len(cancelled):,} trips", take(trips, message(EIGHT_S, cancelled)))
    collecting.cancel()
    count = len(pb.FeedMessage.FromString(content).entity)
    print(f"\nThe feed has {count:,} trips in {len(content) / 1e6:.1f} MB.")


def main(buses: int = 10_000) -> None:
    tune_interpreter()
    asyncio.run(measure(fleet_network(buses)))


if __name__ == "__main__":
    typer.run(main)
