"""Starts a server on a core of its own, and reads what it has used. Linux only."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, CLIENT_CORE = CORES[0], CORES[-1]
START_S = 1200.0
"""To start, or to answer a reload: at 10,000 buses, each takes minutes."""


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int
    ready_s: float = 0.0

    def cpu_s(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/schedstat").read_text().split()[0]) / 1e9

    def threads_cpu_s(self) -> float:
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def memory_with_children_mb(self) -> float:
        """A child counts only for the pages that it no longer shares."""
        total_mb, pid = self.memory_mb(), self.process.pid
        with suppress(OSError):  # It has just ended.
            for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                own = Path(f"/proc/{child}/smaps_rollup").read_text().partition("Private_Dirty:")[2]
                total_mb += int(own.split()[0]) * 1024 / 1e6 if own else 0.0
        return total_mb

    def memory_mb(self, field: str = "VmRSS") -> float:
        """`VmHWM` is the peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6

    def signal_all(self, number: signal.Signals) -> None:
        """With all that it started."""
        os.killpg(self.process.pid, number)

    def connect(self) -> HTTPConnection:
        return HTTPConnection("127.0.0.1", self.port, timeout=START_S)

    def post(self, path: str, body: str) -> bytes:
        with closing(self.connect()) as connection:
            connection.request("POST", path, body.encode(), {"Content-Type": "application/json"})
            response = connection.getresponse()
            answer = response.read()
        assert response.status == 200, answer
        return answer


@contextmanager
def started(*words: object, health: str = "/readyz") -> Iterator[Server]:
    """Runs `python -m WORDS --port PORT`. It ends by `kill -9`, with all that it started."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["taskset", "--cpu-list", str(SERVER_CORE), sys.executable, "-m"]
    began_s = time.perf_counter()
    process = subprocess.Popen(
        [*command, *map(str, words), f"--port={port}"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    server = Server(process, port)
    try:
        while not _answers(server, health):
            if process.poll() is not None or time.perf_counter() - began_s > START_S:
                raise SystemExit(f"this did not start: python -m {' '.join(map(str, words))}")
            time.sleep(0.02)
        server.ready_s = time.perf_counter() - began_s
        yield server
    finally:
        with suppress(ProcessLookupError):
            server.signal_all(signal.SIGKILL)
        process.wait()


def service(network: object, journal: Path) -> tuple[object, ...]:
    return "unbunch", "serve", f"--network={network}", f"--state={journal}", "--clock=events"


def _answers(server: Server, path: str) -> bool:
    connection = server.connect()
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
