"""Kills the service or Redis at random moments under load, and checks that nothing is lost.

Several clients each replay a fleet of their own, with commands among the events, and send every
request until it is answered. The answers must be those of a service that was never killed, and
the journal must hold each event once and each command.
"""

import json
import logging
import multiprocessing
import random
import socket
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPException
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, NamedTuple

import typer

from benchmarks.serving.fleet import day_events, fleet_network
from service import forking, maintenance, snapshots
from service.journal.entries import BatchEntry, CommandEntry
from service.journal.opening import open_journal
from service.journal.store import LostEntries, entries_after
from unbunch.cli import main as unbunch
from unbunch.network.store import save_network

BUSES = 20
FLEETS = (None, "a", "b")
"""The live fleet, and two simulated ones."""
MOST_EVENTS = 4
"""In a request."""
COMMAND_SHARE = 0.03
COMMANDS = [
    {"type": "pause", "route_id": "0"},
    {"type": "resume"},
    {"type": "remove_vehicle", "vehicle_id": "0-3"},
    {"type": "start_shadow"},
    {"type": "end_shadow"},
    {"type": "return_vehicle", "vehicle_id": "0-3"},
]
MOST_ANSWERS = 30
"""Between two kills."""
SNAPSHOT_EVENTS = 60
"""So that many kills land in a snapshot. Half the services save theirs as a large fleet's."""
PATIENCE_S = 120.0

# Each service is forked from a process that has done its imports, which take most of a start.
PROCESSES = multiprocessing.get_context("forkserver")
PRELOADED = ["service.server", "benchmarks.serving.fleet", "unbunch.cli", "redis", "uvloop"]


class Exchange(NamedTuple):
    path: str
    body: dict[str, Any]
    answer: bytes


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def serve(options: list[str], in_parts: bool) -> None:
    logging.disable(logging.ERROR)
    snapshots.SNAPSHOT_EVENTS, snapshots.RECORDS_PER_EVENT = SNAPSHOT_EVENTS, 10**9
    snapshots.SAVED_AT_ONCE, forking.PART_BYTES = 0 if in_parts else 10**9, 1 << 17
    maintenance.TICK_S = 0.03
    unbunch(["serve", *options])


class Service:
    def __init__(self, network: Path, state: str) -> None:
        self.port, self._in_parts = free_port(), cycle((False, True))
        self._options = [f"--network={network}", f"--state={state}", f"--port={self.port}"]

    def start(self) -> None:
        options = [*self._options, "--clock=events"]
        self._process = PROCESSES.Process(target=serve, args=(options, next(self._in_parts)))
        self._process.start()
        while not request(self.port, "/healthz"):
            if not self._process.is_alive():
                raise SystemExit("the service did not start")
            time.sleep(0.02)

    def close(self) -> None:
        self._process.kill()
        self._process.join()


class Redis:
    def __init__(self, folder: Path) -> None:
        self.port, self._folder = free_port(), folder

    def start(self) -> None:
        command = f"redis-server --bind 127.0.0.1 --port {self.port} --appendonly yes"
        command += " --appendfsync always --auto-aof-rewrite-min-size 8mb"
        self._process = subprocess.Popen(
            [*command.split(), "--save", ""], cwd=self._folder, stdout=subprocess.DEVNULL
        )
        while True:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as link:
                link.sendall(b"PING\r\n")
                if link.recv(5) == b"+PONG":
                    return
            if self._process.poll() is not None:
                raise SystemExit("Redis did not start")
            time.sleep(0.02)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


def request(port: int, path: str, body: dict[str, Any] | None = None) -> bytes | None:
    """None where it must be sent again."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)) as connection:
        try:
            headers = {"Content-Type": "application/json"}
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            response = connection.getresponse()
            answer = response.read()
        except (OSError, HTTPException):
            return None
    assert response.status in (200, 503), answer
    return answer if response.status == 200 else None


class Clients:
    def __init__(self, ports: list[int], seed: int) -> None:
        self._ports, self._seed = ports, seed
        self.answered, self.done = threading.Semaphore(0), threading.Event()
        self.retried = 0

    def replay(self, fleet: str | None) -> list[Exchange]:
        draw, commands = random.Random(f"{self._seed} {fleet}"), cycle(COMMANDS)
        events = (json.loads(event) for day in count() for event in day_events(BUSES, day))
        exchanges: list[Exchange] = []
        while not self.done.is_set():
            body: dict[str, Any]
            if exchanges and draw.random() < COMMAND_SHARE:
                path, body = "/v1/commands", next(commands)
            else:
                batch = [next(events) for _ in range(draw.randint(1, MOST_EVENTS))]
                path, body = "/v1/events", {"events": batch}
            body = body | {"simulation_id": fleet}
            exchanges.append(Exchange(path, body, self._send(path, body)))
            self.answered.release()
        return exchanges

    def _send(self, path: str, body: dict[str, Any]) -> bytes:
        deadline_s, tries = time.monotonic() + PATIENCE_S, 0
        while not (answer := request(random.choice(self._ports), path, body)):
            assert time.monotonic() < deadline_s, "the service did not come back"
            tries += 1
            time.sleep(0.03)
        self.retried += tries > 0
        return answer


def broken_run(folder: Path, network: Path, store: str, kills: int, seed: int) -> bool:
    draw, killed = random.Random(seed), Counter[str]()
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        state = str(folder / "journal.sqlite")
        victims: list[Service | Redis] = []
        if store == "redis":
            victims.append(redis := Redis(folder))
            state = f"redis://127.0.0.1:{redis.port}"
        services = [Service(network, state) for _ in range(2 if store == "redis" else 1)]
        for victim in (victims := victims + services):
            victim.start()
            stack.enter_context(closing(victim))
        clients = Clients([service.port for service in services], seed)
        replays = [pool.submit(clients.replay, fleet) for fleet in FLEETS]
        try:
            for _ in range(kills):
                while clients.answered.acquire(blocking=False):
                    pass
                for _ in range(draw.randint(1, MOST_ANSWERS)):
                    assert clients.answered.acquire(timeout=PATIENCE_S), "nothing is answered"
                time.sleep(draw.uniform(0, 0.005))
                (victim := draw.choice(victims)).close()
                victim.start()
                killed[type(victim).__name__] += 1
        finally:
            clients.done.set()
        sent = dict(zip(FLEETS, (replay.result() for replay in replays), strict=True))
        lost = sum(lost_from(state, fleet, exchanges) for fleet, exchanges in sent.items())
    exchanges = [exchange for each in sent.values() for exchange in each]
    with closing(unbroken := Service(network, str(folder / "unbroken.sqlite"))):
        unbroken.start()
        differing = sum(request(unbroken.port, *each[:2]) != each.answer for each in exchanges)
    events = sum(len(each.body.get("events", ())) for each in exchanges)
    commands = sum(each.path == "/v1/commands" for each in exchanges)
    figures = *map(killed.__getitem__, ("Service", "Redis")), events, commands, clients.retried
    print(f"| {store} |", *(f"{figure:,} |" for figure in (*figures, lost, differing)), flush=True)
    return not lost + differing


def lost_from(state: str, fleet: str | None, exchanges: list[Exchange]) -> int:
    """Events and commands that the journal lacks, events that it has twice, and gaps in it."""
    kept, gaps = Counter[tuple[object, ...]](), LostEntries()
    with closing(open_journal(state, writing=False)) as journal:
        for _, entry in entries_after(journal, 0, gaps):
            if isinstance(entry, BatchEntry) and entry.simulation_id == fleet:
                kept.update((event.trip_id, event.stop_sequence) for event in entry.unpack()[0])
            elif isinstance(entry, CommandEntry) and entry.simulation_id == fleet:
                kept[entry.command.type,] += 1
        losses = "loss" in journal.header()
    events = [event for each in exchanges for event in each.body.get("events", ())]
    sent = Counter[tuple[object, ...]]((each["trip_id"], each["stop_sequence"]) for each in events)
    commands = Counter((each.body["type"],) for each in exchanges if "type" in each.body)
    # A command whose answer was lost is stored again when it is sent again.
    twice = sum(times for key, times in (kept - sent).items() if key not in commands)
    return (sent + commands - kept).total() + twice + bool(gaps) + losses


def main(
    kills: int = 200,
    store: Annotated[list[str] | None, typer.Option(help="sqlite or redis. Default: both.")] = None,
    seed: int = 0,
) -> None:
    """`kills` on each store. Redis has two replicas, and runs with `appendfsync always`."""
    PROCESSES.set_forkserver_preload(PRELOADED)
    print(
        "| Store | Services killed | Redis killed | Events | Commands | Requests sent again |",
        end="",
    )
    print(" Lost or doubled | Answers that differ |\n" + "|---" * 8)
    held = []
    for name in store or ["sqlite", "redis"]:
        with TemporaryDirectory() as folder:
            save_network(fleet_network(BUSES), network := Path(folder, "network.json"))
            held.append(broken_run(Path(folder), network, name, kills, seed))
    raise typer.Exit(not all(held))


if __name__ == "__main__":
    typer.run(main)
