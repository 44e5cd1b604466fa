"""Measures the service against the floor and the peer, with 1,000 buses and the journal on."""

import json
import os
import random
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import typer
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.serving.fleet import batches, day_events, fleet_network
from benchmarks.serving.load import Load, drive
from benchmarks.serving.processes import CLIENT_CORE, Server, service, started
from unbunch.bundle.store import read_bundle
from unbunch.network.store import save_network

BUSES, BATCH, CONNECTIONS = 1000, 256, 16
WARM_UP = 60_000
"""Events, by which every bus is out and the first runs are being forgotten."""
MOST_A_SECOND = 40_000
PEER_SETTINGS = [
    (*queue, *batching, f"--servers={servers}")
    for queue in ([], ["--fast-queue"])
    for batching in ([], *([f"--batch={n}", "--wait-s=0.002"] for n in (8, 16)))
    for servers in (1, 2)
]


class Stream:
    """Sends each event once."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._events, self._sent = day_events(BUSES), WARM_UP
        for body in batches(self._events.head(WARM_UP), BATCH):
            server.post("/v1/events", body)

    def drive(self, size: int, connections: int, seconds: int) -> Load:
        bodies = batches(self._events.slice(self._sent, MOST_A_SECOND * seconds), size)
        load = drive(self._server, "/v1/events", bodies, connections, seconds, again=False)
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


def best_peer(seconds: int) -> tuple[float, float, tuple[str, ...]]:
    """Its rate on the service's one core, and on both, since it is several processes."""
    draw, width = random.Random(0), len(read_bundle("general").manifest.features)
    rows = ([round(draw.gauss(), 3) for _ in range(width)] for _ in range(1000))
    bodies = [json.dumps({"features": row}) for row in rows]

    def rate(settings: tuple[str, ...], seconds: int, pinned: bool = False) -> float:
        with started("benchmarks.serving.peer", *settings, health="/health", pinned=pinned) as peer:
            drive(peer, "/predict", bodies, CONNECTIONS, 1, again=True)
            return drive(peer, "/predict", bodies, CONNECTIONS, seconds, again=True).rate

    rates = {settings: rate(settings, 2) for settings in PEER_SETTINGS}
    ranked = sorted(rates, key=rates.__getitem__, reverse=True)
    best = ranked[0]
    one_server = [settings for settings in ranked if "--servers=1" in settings]
    one_core = max(rate(settings, 3, pinned=True) for settings in {best, *one_server[:3]})
    return one_core, max(rates[best], rate(best, seconds)), best


def main(rounds: int = 5, seconds: int = 3, peer: bool = True) -> None:
    """Servers take turns in each round. A figure is the median over rounds."""
    os.sched_setaffinity(0, {CLIENT_CORE})
    singles, situations = list(batches(day_events(100).head(5000), 1)), list(observations(200))
    loads = defaultdict[str, list[Load]](list)
    with TemporaryDirectory() as folder:
        save_network(fleet_network(BUSES), network := Path(folder, "network.json"))
        with (
            started(*service(network, Path(folder, "journal.sqlite"))) as ours,
            started("benchmarks.serving.floor") as floor,
        ):
            stream = Stream(ours)
            for _ in range(rounds):
                for n in (CONNECTIONS, 1):
                    loads[f"floor {n}"].append(
                        drive(floor, "/v1/events", singles, n, seconds, True)
                    )
                    loads[f"single {n}"].append(stream.drive(1, n, seconds))
                loads["events"].append(stream.drive(BATCH, 1, seconds))
                loads["decisions"].append(
                    drive(ours, "/v1/decisions", situations, 1, seconds, True)
                )
            events = stream.count("unbunch_decisions_total", source="events")
            advised = stream.count("unbunch_decisions_total", source="events", status="advised")
            assert not stream.count("unbunch_repeated_events_total"), "an event was sent twice"
    print(f"{events:,} distinct events, of which {advised / events:.1%} were advised\n")

    rate = {name: median(load.rate for load in each) for name, each in loads.items()}
    p99_ms = {name: 1e3 * median(load.p99_s for load in each) for name, each in loads.items()}
    floor_rate, single_rate = rate[f"floor {CONNECTIONS}"], rate[f"single {CONNECTIONS}"]
    rows = [
        ("Single events a second, against the floor", single_rate, floor_rate),
        ("p99 on one connection, in ms", p99_ms["single 1"], p99_ms["floor 1"]),
        ("Events a second, in batches", BATCH * rate["events"], floor_rate),
        ("Observations a second, in batches", BATCH * rate["decisions"], floor_rate),
    ]
    if peer:
        one_core, both_cores, settings = best_peer(2 * seconds)
        print(f"LitServe did best with {' '.join(settings)}\n")
        rows[1:1] = [
            ("The same, against LitServe on one core", single_rate, one_core),
            ("The same, with LitServe on both cores", single_rate, both_cores),
        ]
    print("| Measure | Unbunch | Other | Ratio |\n|---|---|---|---|")
    for name, figure, other in rows:
        shown = (f"{value:,.{0 if value > 100 else 2}f}" for value in (figure, other))
        print(f"| {name} | {' | '.join(shown)} | {figure / other:.2f} |")


if __name__ == "__main__":
    typer.run(main)
