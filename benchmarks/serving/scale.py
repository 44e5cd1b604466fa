"""Posts whole days of a large fleet to the service, then kills it and times the restart."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from benchmarks.serving.fleet import batches, day_events, fleet_network
from benchmarks.serving.processes import CLIENT_CORE, service, started
from unbunch.network.store import save_network

BATCH = 256


def main(buses: int = 1000, days: int = 1, hours: float = 16.0) -> None:
    """`hours` cuts each day short."""
    os.sched_setaffinity(0, {CLIENT_CORE})
    with TemporaryDirectory() as folder:
        network, journal = Path(folder, "network.json"), Path(folder, "journal.sqlite")
        save_network(fleet_network(buses), network)
        with started(*service(network, journal)) as server:
            print(f"{buses:,} buses: ready in {server.ready_s:.1f} s")
            print("| Day | Events | Advised | CPU an event | Memory | Peak so far |\n" + "|---" * 6)
            for day in range(days):
                events, advised, cpu_s = day_events(buses, day), 0, server.cpu_s()
                events = events.head(round(len(events) * hours / 16))
                for body in batches(events, BATCH):
                    answer = server.post("/v1/events", body)
                    advised += answer.count(b'"advised"')
                print(
                    f"| {day + 1} | {len(events):,} | {advised / len(events):.1%} "
                    f"| {(server.cpu_s() - cpu_s) / len(events) * 1e6:.1f} µs "
                    f"| {server.memory_mb():.0f} MB | {server.memory_mb('VmHWM'):.0f} MB |",
                    flush=True,
                )
        with started(*service(network, journal)) as server:
            assert server.post("/v1/events", body) == answer, "a retry got another answer"
            print(
                f"Restart after kill -9: ready in {server.ready_s:.1f} s, "
                f"with a peak of {server.memory_mb('VmHWM'):.0f} MB. "
                f"The journal holds {journal.stat().st_size / 1e6:,.0f} MB"
            )


if __name__ == "__main__":
    typer.run(main)
