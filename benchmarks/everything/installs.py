"""Runs an install's `unbunch`, and measures it with all that it starts. Linux only."""

import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from benchmarks.serving.processes import START_S, Server
from unbunch.launch import announced_url

SAMPLE_S = 0.03
PACKAGES = ("unbunch", "service", "sumo_bridge", "training")
FIND_PACKAGES = f"import {', '.join(PACKAGES)}\n" + "\n".join(
    f"print(*{name}.__path__)" for name in PACKAGES
)
ENVIRONMENT = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
COMPILED = "[cache] data saved"
"""What Numba then prints, if a run had to compile."""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


class AbsentError(Exception):
    """The install has no such command or route."""


class FailedError(Exception):
    pass


@dataclass(frozen=True)
class Install:
    command: Path

    @cached_property
    def digest(self) -> str:
        """Of its code, which is also compiled to bytecode here, as pip would have done."""
        python = [self.command.with_name("python"), "-P"]
        folders = subprocess.check_output([*python, "-c", FIND_PACKAGES], text=True).splitlines()
        subprocess.run([*python, "-m", "compileall", "-q", *folders], check=True)
        return code_digest(*map(Path, folders))

    def run(self, words: Sequence[object], log: Path, verdict: str | None = None) -> Cost:
        """It must succeed, or else have printed the `verdict` that explains its exit status."""
        began_s, peak_mb = time.perf_counter(), 0.0
        with self._start(words, log) as process, ThreadPoolExecutor(1) as waiter:
            ended = waiter.submit(lambda: (*os.wait4(process.pid, 0), time.perf_counter()))
            while wait([ended], SAMPLE_S).not_done:
                peak_mb = max(peak_mb, tree_memory_mb(process.pid))
            _, status, usage, ended_s = ended.result()
        printed = log.read_text(errors="replace")
        if status and "No such command" in printed:
            raise AbsentError
        if status and not (verdict and verdict in printed):
            raise FailedError(f"see {log}")
        return Cost(ended_s - began_s, usage.ru_utime + usage.ru_stime, peak_mb)

    @contextmanager
    def serving(self, options: Sequence[object], log: Path) -> Iterator[Server]:
        began_s = time.perf_counter()
        with self._start(["serve", "--clock=events", "--port=0", *options], log) as process:
            try:
                port = urlsplit(announced_url(process, log, START_S)).port
                yield Server(process, port, time.perf_counter() - began_s)
            finally:
                process.terminate()

    def _start(self, words: Sequence[object], log: Path) -> subprocess.Popen[bytes]:
        with log.open("wb") as output:
            return subprocess.Popen(
                [self.command, *map(str, words)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=ENVIRONMENT,
            )


def code_digest(*folders: Path) -> str:
    files = (file for folder in folders for file in sorted(folder.rglob("*.py")))
    return sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]


def tree_memory_mb(root: int) -> float:
    """What a process and those beneath it hold now, or the most that one has held, if more.

    Pages of files, which are mostly libraries that they share, count once.
    """
    own_kb = files_kb = most_kb = 0
    pids = [root]
    for pid in pids:
        with suppress(OSError, KeyError):  # It has just ended.
            lines = Path(f"/proc/{pid}/status").read_text().splitlines()
            kb = {line.split(":")[0]: int(line.split()[1]) for line in lines if line[-3:] == " kB"}
            own_kb += kb["VmRSS"] - kb["RssFile"]
            files_kb, most_kb = max(files_kb, kb["RssFile"]), max(most_kb, kb["VmHWM"])
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                pids += map(int, children.read_text().split())
    return max(own_kb + files_kb, most_kb) * 1024 / 1e6
