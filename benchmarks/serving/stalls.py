"""Times every answer to a large fleet at its real rate, while the service does its other work.

Throughout, consoles are open, riders' apps poll the TripUpdates feed, and Prometheus scrapes.
"""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated

import polars as pl
import typer

from benchmarks.serving.fleet import FIRST_DAY, LINK_S, batches, day_events, fleet_network
from benchmarks.serving.processes import CLIENT_CORE, Server, service, started
from unbunch.network.model import Calendar, Network
from unbunch.network.store import save_network

WARM_UP_EVENTS = 80
"""For each bus: over two hours' service, after which as many runs are forgotten as are added."""
THINNED_SHARE, THINNED_TO = 0.35, 5
"""Of the earliest of those, one in five is sent. They are too old to be folded again."""
CONSOLES = 4
POLLS = [
    *(("/v1/routes", 1.0) for _ in range(CONSOLES)),
    *((f"/v1/ladder?route_id={route}", 1.0) for route in range(CONSOLES)),
    ("/v1/gtfs-rt/trip-updates", 5.0),
    ("/metrics", 2.0),
]
"""With the seconds between two."""
PHASES = ("snapshot", "reload", "timetable", "day")
SETTLING_S = 5.0


def network_of(buses: int) -> Network:
    """Each of the next days has one trip of its own, and so needs its own timetable."""
    network, days = fleet_network(buses), range(1, 4)
    calendars = (Calendar(f"day {day}", added=(FIRST_DAY + timedelta(day),)) for day in days)
    trips = (replace(network.trips[0], id=f"extra {n}", calendar=n, block_id=None) for n in days)
    return replace(
        network, calendars=(*network.calendars, *calendars), trips=(*network.trips, *trips)
    )


class Run:
    def __init__(self, server: Server, folder: Path, events: pl.Series, buses: int) -> None:
        self.server, self.folder, self.events, self.buses = server, folder, events, buses
        self.pool, self.ended, self.peak_mb = ThreadPoolExecutor(32), threading.Event(), 0.0
        self.slowest_s = self.highest_mb = 0.0
        self.others = [self.pool.submit(self._poll, *poll) for poll in POLLS]
        self.others += [self.pool.submit(self._watch_memory)]

    def close(self) -> None:
        self.ended.set()
        for other in self.others:
            other.result()

    def snapshot(self) -> None:
        """Events come in small batches and without pause, so that one is soon due."""
        before = self._saved()
        self._measure("A snapshot", lambda: self._saved() != before, size=16)

    def reload(self) -> None:
        self._measure("A reload", self._reloading().done)

    def timetable(self) -> None:
        network = network_of(self.buses)
        save_network(replace(network, trips=network.trips[:-1]), self.folder / "served.json")
        del network
        before, reloading = self._saved(), self._reloading()
        self._measure(
            "A new timetable, and its snapshot",
            lambda: reloading.done() and self._saved() != before,
        )

    def day(self) -> None:
        """The clock goes straight to the next morning, so all of today's runs expire at once."""
        self.events, until_s = day_events(self.buses, 1, hours=1), time.monotonic() + SETTLING_S
        self._measure("A new service day", lambda: time.monotonic() > until_s)

    def _measure(self, name: str, done: Callable[[], bool], size: int = 1) -> None:
        """Sends events until the work is done, and for a while after."""
        times_s, cpu_s, began_s, until_s = [], [], time.monotonic(), None
        self.peak_mb = 0.0
        with closing(self.server.connect()) as connection:
            for sent, body in enumerate(batches(self.events, size)):
                due_s = began_s + sent * LINK_S / self.buses if size == 1 else 0.0
                time.sleep(max(due_s - time.monotonic(), 0.0))
                start_s, start_cpu_s = time.perf_counter(), self.server.threads_cpu_s()
                connection.request("POST", "/v1/events", body, {"Content-Type": "application/json"})
                answer = connection.getresponse().read()
                times_s.append(time.perf_counter() - start_s)
                cpu_s.append(self.server.threads_cpu_s() - start_cpu_s)
                assert b'"advised"' in answer or b'"skipped"' in answer, answer
                if until_s is None and done():
                    until_s = time.monotonic() + SETTLING_S
                if until_s and time.monotonic() > until_s:
                    break
        assert until_s, "the events ran out"
        self.events = self.events.slice(size * len(times_s))
        self.slowest_s = max(self.slowest_s, *times_s)
        self.highest_mb = max(self.highest_mb, self.peak_mb)
        figures_s = median(times_s), sorted(times_s)[-len(times_s) // 100], max(times_s), max(cpu_s)
        print(
            f"| {name} | {until_s - SETTLING_S - began_s:.0f} s | {len(times_s):,} |",
            *(f"{1e3 * figure_s:,.0f} ms |" for figure_s in figures_s),
            f"{self.peak_mb:,.0f} MB |",
            flush=True,
        )

    def _reloading(self) -> Future[bytes]:
        self.others.append(reloading := self.pool.submit(self.server.post, "/v1/reload", ""))
        return reloading

    def _saved(self) -> object:
        with closing(sqlite3.connect(self.folder / "served.sqlite")) as journal:
            return journal.execute("SELECT number FROM snapshot").fetchall()

    def _poll(self, path: str, every_s: float) -> bytes:
        with closing(self.server.connect()) as connection:
            while not self.ended.wait(every_s):
                connection.request("GET", path)
                response = connection.getresponse()
                answer = response.read()
                assert response.status == 200, answer
        return b""

    def _watch_memory(self) -> bytes:
        while not self.ended.wait(0.1):
            self.peak_mb = max(self.peak_mb, self.server.memory_with_children_mb())
        return b""


def warm_up(folder: Path, buses: int, events: pl.Series) -> None:
    """Leaves the journal of a service that was stopped with every bus on the road.

    A rule advises them, which leaves a fleet of the same size sooner than the actor would.
    """
    save_network(network_of(buses), folder / "network.json")
    words = service(folder / "network.json", folder / "warming.sqlite")
    with started(*words, "--model=two-way") as server:
        old = round(THINNED_SHARE * len(events))
        for body in batches(pl.concat([events[:old:THINNED_TO], events[old:]]), 256):
            server.post("/v1/events", body)
        server.process.terminate()
        server.process.wait()
    (folder / "warming.sqlite").rename(folder / "warm.sqlite")


def main(
    buses: int = 10_000,
    phase: Annotated[list[str] | None, typer.Option(help=f"Of {PHASES}. Default: all.")] = None,
    keep: Annotated[Path | None, typer.Option(help="A folder for the warm-up, to reuse.")] = None,
) -> None:
    os.sched_setaffinity(0, {CLIENT_CORE})
    events, warm = day_events(buses, hours=4), WARM_UP_EVENTS * buses
    with TemporaryDirectory() as scratch:
        folder, kept = Path(scratch), keep or Path(scratch)
        if not (kept / "warm.sqlite").exists():
            kept.mkdir(parents=True, exist_ok=True)
            warm_up(kept, buses, events.head(warm))
            if keep:
                return
        network = shutil.copy(kept / "network.json", folder / "served.json")
        journal = Path(shutil.copy(kept / "warm.sqlite", folder / "served.sqlite"))
        os.sync()  # Or the service's own writes would wait for the copy's.
        with started(*service(network, journal)) as server:
            print(
                f"{buses:,} buses: ready in {server.ready_s:.1f} s ({server.cpu_s():.1f} s of CPU)"
            )
            print("| Through | Takes | Answers | Median | p99 | Slowest | Most CPU | Memory |")
            print("|---" * 8 + "|")
            with closing(run := Run(server, folder, events.slice(warm), buses)):
                for name in (name for name in PHASES if name in (phase or PHASES)):
                    getattr(run, name)()
            peak_mb = max(run.highest_mb, server.memory_mb("VmHWM"))
            print(f"\nSlowest answer: {1e3 * run.slowest_s:,.0f} ms")
            print(f"Peak memory, with any copy's own pages: {peak_mb:,.0f} MB")


if __name__ == "__main__":
    typer.run(main)
