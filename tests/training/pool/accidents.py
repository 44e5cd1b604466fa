"""Jobs that lose their worker or their node. Ray's workers import them from here."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from training.evaluation.jobs import run_episode
from unbunch.files import write_atomically


def wait_for(path):
    deadline = time.monotonic() + 120
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} never came"
        time.sleep(0.05)


def play_and_lose_the_second_node(mark, job):
    """The head keeps its first job until then, so the second node is sure to get one."""
    if "SECOND_NODE" in os.environ:
        mark.touch()
        os.kill(os.getppid(), signal.SIGKILL)  # The node's raylet.
        os.kill(os.getpid(), signal.SIGKILL)
    wait_for(mark)
    return run_episode(job)


@dataclass(frozen=True)
class Count:
    out: Path


def count_to_three(drivers, job):
    """Its worker is killed after writing 2, once that has reached the driver's checkpoint."""
    checkpoint = job.out / "checkpoint.npz"
    counted = checkpoint.read_text()
    if counted == "1":
        write_atomically(checkpoint, "1 2")
        write_atomically(job.out / "inner/later", "")
        wait_for(drivers / "inner/later")
        os.kill(os.getpid(), signal.SIGKILL)
    return f"{counted} 3"
