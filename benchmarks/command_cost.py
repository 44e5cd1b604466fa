"""Measures a command's CPU time and peak memory, in a process of its own.

A child's peak counts its parent's, so scripts that use this must stay small: no Polars or numpy.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: float


def python_cost(*arguments: str | Path, refusal: str | None = None) -> Cost:
    """The command must succeed, or else fail with the words of `refusal`."""
    with subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as child:
        errors = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
    if bool(status) != bool(refusal) or (refusal or "") not in errors:
        sys.exit(f"{' '.join(map(str, arguments))} did not end as expected: {errors}")
    peak_mb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Cost(usage.ru_utime + usage.ru_stime, peak_mb)


def import_cost(feed: Path, out: Path, refusal: str | None = None) -> Cost:
    return python_cost("-m", "unbunch", "network", "import", feed, "--out", out, refusal=refusal)
