"""Runs the service as a subprocess, for as long as a demo, benchmark or test needs it."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from unbunch.client import POLL_S, ServiceClient
from unbunch.errors import ServiceError

STOP_TIMEOUT_S = 10


@contextmanager
def running_service(
    network: str | Path,
    model: str | Path = "general",
    clock: str = "events",
    timeout_s: float = 120.0,
    embeddings: str | Path | None = None,
    options: Sequence[str] = (),
    limits: str | Path | None = None,
) -> Iterator[str]:
    """Start `unbunch serve` on a free loopback port and give its URL once it is ready.

    `options` are further words for its command line. Its journal is deleted afterwards.
    """
    given = {"network": network, "model": model, "clock": clock, "host": "127.0.0.1", "port": 0}
    # -P: none of the user's modules may be imported in place of ours, or of a library's.
    command = [sys.executable, "-P", "-m", "unbunch", "serve"]
    command += [f"--{name}={value}" for name, value in given.items()]
    command += [f"--embeddings={embeddings}"] if embeddings else []
    command += [f"--limits={limits}"] if limits else []
    with TemporaryDirectory() as folder:
        command += [f"--state={Path(folder, 'journal.sqlite')}", *options]
        # A file, because a pipe that nobody reads would fill and stall the service.
        log = Path(folder, "service.log")
        with log.open("wb") as output:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        try:
            url = announced_url(process, log, timeout_s)
            with ServiceClient(url) as client:
                client.wait_until_ready(timeout_s)
            yield url
        finally:
            process.terminate()
            try:
                process.wait(STOP_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def announced_url(process: subprocess.Popen[bytes], log: Path, timeout_s: float) -> str:
    """Wait for a starting service to name its address in its log."""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        ended = process.poll() is not None
        text = log.read_text(encoding="utf-8", errors="replace")
        if ended:
            raise ServiceError(f"the service did not start: {text.strip()}")
        for line in text.splitlines(keepends=True):
            if '"message": "serving"' in line and line.endswith("\n"):
                return str(json.loads(line)["url"])
        time.sleep(POLL_S)
    raise ServiceError(f"the service did not start within {timeout_s:g} s")
