"""Measures the service at rest on a small network, and under far more load than it can take."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.serving.fleet import batches, day_events, fleet_network
from benchmarks.serving.load import drive
from benchmarks.serving.processes import CLIENT_CORE, Server, service, started
from unbunch.network.store import save_network

IDLE_S, OVERLOAD_S = 10, 10
CONNECTIONS = 256


def at_rest(folder: Path) -> None:
    starts_s = []
    for attempt in range(5):
        with started(*service("city", folder / f"{attempt}.sqlite")) as server:
            starts_s.append(server.ready_s)
    with started(*service("city", folder / "idle.sqlite")) as server:
        cpu_s = server.cpu_s()
        time.sleep(IDLE_S)
        print(
            f"city: ready in {median(starts_s):.1f} s, {server.memory_mb('VmHWM'):.0f} MB, "
            f"{(server.cpu_s() - cpu_s) / IDLE_S:.2%} of a core when idle"
        )


def probe(server: Server, path: str, body: str | None = None) -> tuple[int, str | None, float]:
    """On a new connection, as a load balancer's check comes."""
    began_s = time.perf_counter()
    with closing(server.connect()) as connection:
        headers = {"Content-Type": "application/json"}
        connection.request("POST" if body else "GET", path, body, headers)
        response = connection.getresponse()
        return response.status, response.getheader("Retry-After"), time.perf_counter() - began_s


def overloaded(folder: Path) -> None:
    save_network(fleet_network(1000), network := folder / "network.json")
    bodies = list(batches(day_events(1000), 256))
    with started(*service(network, folder / "j.sqlite")) as server, ThreadPoolExecutor() as pool:
        flood = pool.submit(drive, server, "/v1/events", bodies, CONNECTIONS, OVERLOAD_S, True)
        checks, posts = [], []
        while not flood.done():
            checks += [probe(server, "/healthz"), probe(server, "/readyz")]
            posts.append(pool.submit(probe, server, "/v1/events", bodies[0]))
            time.sleep(0.1)
        load = flood.result()
        refusals = [answer for post in posts if (answer := post.result())[0] != 200]
    assert {code for code, _, _ in checks} == {200}
    assert {(code, after) for code, after, _ in refusals} == {(503, "1")}, load
    print(
        f"{CONNECTIONS} connections of 256 events: {load.refused:,} of {load.requests:,} refused "
        f"and {load.failed} failed; the slowest 1% took {load.p99_s:.1f} s"
    )
    for name, answers in (("Refusals", refusals), ("Health checks", checks)):
        times_s = [time_s for _, _, time_s in answers]
        print(f"{name}: median {median(times_s):.2f} s, at most {max(times_s):.2f} s")


if __name__ == "__main__":
    os.sched_setaffinity(0, {CLIENT_CORE})
    with TemporaryDirectory() as scratch:
        at_rest(Path(scratch))
        overloaded(Path(scratch))
