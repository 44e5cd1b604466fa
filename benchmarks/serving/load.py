"""Drives a server with wrk, from another core."""

import json
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from benchmarks.serving.processes import CLIENT_CORE, Server

SCRIPT = Path(__file__).with_name("post.lua")


@dataclass(frozen=True)
class Load:
    requests: int
    duration_s: float
    p99_s: float
    refused: int
    failed: int

    @property
    def rate(self) -> float:
        assert not self.refused + self.failed, self
        return self.requests / self.duration_s


def drive(
    server: Server, path: str, bodies: Iterable[str], connections: int, seconds: int, again: bool
) -> Load:
    """Without `again`, no body is sent twice."""
    if not shutil.which("wrk"):
        raise SystemExit("this benchmark needs wrk: on Debian, apt-get install wrk")
    with NamedTemporaryFile("w") as file:
        file.writelines(f"{body}\n" for body in bodies)
        file.flush()
        command = ["taskset", "--cpu-list", str(CLIENT_CORE), "wrk", "--threads=1", "--timeout=60"]
        command += [f"--connections={connections}", f"--duration={seconds}", f"--script={SCRIPT}"]
        command += [f"http://127.0.0.1:{server.port}{path}", file.name, "again" if again else ""]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return Load(**json.loads(printed.splitlines()[-1]))
