"""Measures the service against the floors and the peer, with 1,000 buses and the journal on."""

import json
import os
import random
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from signal import SIGCONT, SIGSTOP
from statistics import median
from tempfile import TemporaryDirectory

import typer
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.serving.fleet import batches, day_events, fleet_network
from benchmarks.serving.load import Load, drive
from benchmarks.serving.processes import CLIENT_CORE, Server, service, started
from unbunch.bundle.store import read_bundle
from unbunch.network.store import save_network

PATH = "/v1/events"
BUSES, BATCH, CONNECTIONS = 1000, 256, 16
WARM_UP = 60_000
"""Events, by which every bus is out and the first runs are being forgotten."""
MOST_A_SECOND = 20_000
PEER_SETTINGS = [
    (*queue, *batching)
    for queue in ([], ["--fast-queue"])
    for batching in ([], *([f"--batch={n}", "--wait-s=0.002"] for n in (8, 16)))
]


class Stream:
    """Sends each event once."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._events, self._sent = day_events(BUSES), WARM_UP
        for body in batches(self._events.head(WARM_UP), BATCH):
            server.post(PATH, body)

    def drive(self, size: int, connections: int, seconds: int) -> Load:
        bodies = batches(self._events.slice(self._sent, MOST_A_SECOND * seconds), size)
        load = drive(self._server, PATH, bodies, connections, seconds, again=False)
        # wrk builds one request that it never sends, and does not count those under way at the end.
        self._sent += size * (load.requests + connections + 1)
        return load

    def count(self, name: str, **labels: str) -> int:
        with closing(self._server.connect()) as connection:
            connection.request("GET", "/metrics")
            families = text_string_to_metric_families(connection.getresponse().read().decode())
        samples = (one for family in families for one in family.samples if one.name == name)
        return round(sum(one.value for one in samples if labels.items() <= one.labels.items()))


def observations(count: int) -> Iterator[str]:
    draw = random.Random(0)
    for _ in range(count):
        batch = [
            {
                "forward_headway_s": round(draw.gammavariate(4, 90)),
                "backward_headway_s": round(draw.gammavariate(4, 90)),
                "forward_target_s": 360,
                "backward_target_s": 360,
                "load": draw.randrange(60),
                "capacity": 70,
                "arrival_rate": round(draw.random() / 20, 4),
                "day_fraction": round(draw.random(), 3),
            }
            for _ in range(BATCH)
        ]
        yield json.dumps({"observations": batch})


def feature_rows(count: int) -> Iterator[str]:
    draw, width = random.Random(0), len(read_bundle("general").manifest.features)
    for _ in range(count):
        yield json.dumps({"features": [round(draw.gauss(), 3) for _ in range(width)]})


def best_peer(bodies: list[str]) -> tuple[str, ...]:
    """The settings with which it does best. All its processes share the server's core."""

    def rate(settings: tuple[str, ...]) -> float:
        with started("benchmarks.serving.peer", *settings, health="/health") as peer:
            drive(peer, "/predict", bodies, CONNECTIONS, 1, again=True)
            return drive(peer, "/predict", bodies, CONNECTIONS, 2, again=True).rate

    return max(PEER_SETTINGS, key=rate)


def measure(rounds: int, seconds: int, peer: bool) -> dict[str, list[Load]]:
    """By name, a load for each round. The servers take turns, so a slow spell falls on all."""
    singles, situations = list(batches(day_events(100).head(5000), 1)), list(observations(200))
    rows, loads = list(feature_rows(1000)), defaultdict[str, list[Load]](list)
    with TemporaryDirectory() as folder, ExitStack() as servers:
        start = servers.enter_context
        if peer:
            print(f"LitServe does best with: {' '.join(best := best_peer(rows)) or 'its defaults'}")
            litserve = start(started("benchmarks.serving.peer", *best, health="/health"))
            litserve.signal_all(SIGSTOP)  # It polls while idle, on the core that the others need.
        save_network(fleet_network(BUSES), network := Path(folder, "network.json"))
        ours = start(started(*service(network, Path(folder, "journal.sqlite"))))
        floor = start(started("benchmarks.serving.floor"))
        syncing = start(started("benchmarks.serving.floor", f"--state={folder}/floor.sqlite"))
        stream = Stream(ours)
        for _ in range(rounds):
            if peer:
                litserve.signal_all(SIGCONT)
                loads["peer"].append(drive(litserve, "/predict", rows, CONNECTIONS, seconds, True))
                litserve.signal_all(SIGSTOP)
            for n in (CONNECTIONS, 1):
                loads[f"single {n}"].append(stream.drive(1, n, seconds))
                loads[f"syncing {n}"].append(drive(syncing, PATH, singles, n, seconds, True))
            loads["floor"].append(drive(floor, PATH, singles, CONNECTIONS, seconds, True))
            loads["events"].append(stream.drive(BATCH, 1, seconds))
            loads["decisions"].append(drive(ours, "/v1/decisions", situations, 1, seconds, True))
        events = stream.count("unbunch_decisions_total", source="events")
        advised = stream.count("unbunch_decisions_total", source="events", status="advised")
        assert not stream.count("unbunch_repeated_events_total"), "an event was sent twice"
    print(f"{events:,} distinct events, of which {advised / events:.1%} were advised\n")
    return loads


def main(rounds: int = 5, seconds: int = 3, peer: bool = True) -> None:
    """A figure is the median over rounds."""
    os.sched_setaffinity(0, {CLIENT_CORE})
    loads = measure(rounds, seconds, peer)
    rate = {name: median(load.rate for load in each) for name, each in loads.items()}
    p99_ms = {name: 1e3 * median(load.p99_s for load in each) for name, each in loads.items()}
    single, bare, syncing = "Single events a second", "Bare FastAPI", "FastAPI, syncing"
    single_rate, floor_rate = rate[f"single {CONNECTIONS}"], rate["floor"]
    rows = [
        *([(single, single_rate, "LitServe", rate["peer"])] if peer else []),
        (single, single_rate, syncing, rate[f"syncing {CONNECTIONS}"]),
        (single, single_rate, bare, floor_rate),
        ("The same, on one connection", rate["single 1"], syncing, rate["syncing 1"]),
        ("p99 on one connection, in ms", p99_ms["single 1"], syncing, p99_ms["syncing 1"]),
        ("Events a second, in batches", BATCH * rate["events"], bare, floor_rate),
        ("Observations a second, in batches", BATCH * rate["decisions"], bare, floor_rate),
    ]
    print("| Measure | Unbunch | Yardstick | Its figure | Ratio |\n|---|--:|---|--:|--:|")
    for name, figure, yardstick, other in rows:
        ours, its = (f"{value:,.{0 if value > 100 else 2}f}" for value in (figure, other))
        print(f"| {name} | {ours} | {yardstick} | {its} | {figure / other:.2f} |")


if __name__ == "__main__":
    typer.run(main)
