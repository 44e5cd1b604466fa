"""Runs one job on a cluster's node, which has none of the driver's files."""

import hashlib
import pickle
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

from training.checkpoint import CHECKPOINT
from unbunch.errors import UnbunchError

LOOK_EVERY_S = 0.5
"""For files that a job has written."""
PACKAGES = ("unbunch", "sumo_bridge", "training")
"""Those whose code decides a result."""


@runtime_checkable
class Resumable(Protocol):
    """A job that writes files in a folder of its own, and goes on from the checkpoint there."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    out: Path


class File(NamedTuple):
    """For the driver to write."""

    path: Path
    content: bytes


@cache
def release() -> str:
    """With a digest of the source, since all installs from git have the same version."""
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    for path in sorted(path for name in PACKAGES for path in (root / name).rglob("*.py")):
        digest.update(path.read_text(encoding="utf-8").encode())
    return f"{version('unbunch')} (source {digest.hexdigest()[:7]})"


def require_release(wanted: str) -> None:
    if release() != wanted:
        raise UnbunchError(
            f"the Ray node {socket.gethostname()} has Unbunch {release()}, and this machine has "
            f"{wanted}: install the same on every node"
        )


def run_job(cargo: Sequence[Any], index: int, checkpoint: bytes | None) -> Iterator[File | bytes]:
    """Its files as they are written, and last its pickled result.

    `cargo` holds the reference to all the jobs. Ray would copy a bare one's content for each.
    """
    work, jobs = _unpack(*cargo)
    job = jobs[index]
    if isinstance(job, Resumable):
        yield from _run_in_scratch(work, job, checkpoint)
    else:
        yield pickle.dumps(work(job))


@lru_cache(maxsize=1)
def _unpack(reference: Any) -> Any:
    import ray

    return pickle.loads(ray.get(reference))


def _run_in_scratch(
    work: Callable[[Resumable], object], job: Resumable, checkpoint: bytes | None
) -> Iterator[File | bytes]:
    with TemporaryDirectory(prefix="unbunch-job-") as folder, ThreadPoolExecutor(1) as thread:
        here = replace(job, out=Path(folder))
        if checkpoint is not None:
            (here.out / CHECKPOINT).write_bytes(checkpoint)
        sent, working, ended = _stamps(here.out), thread.submit(work, here), False
        while not ended:
            ended = bool(wait([working], LOOK_EVERY_S).done)
            stamps = _stamps(here.out)
            # In the order of writing, so that a bundle's manifest still comes after its actor.
            for path, _ in sorted(stamps.items() - sent.items(), key=lambda new: new[::-1]):
                yield File(job.out / path.relative_to(here.out), path.read_bytes())
            sent = stamps
        try:
            result = working.result()
        except UnbunchError as error:
            raise UnbunchError(str(error).replace(folder, str(job.out))) from None
        yield pickle.dumps(result)


def _stamps(folder: Path) -> dict[Path, tuple[int, int]]:
    """Each file's time and inode. A hidden one is the draft of an atomic write."""
    stats = {path: path.stat() for path in folder.rglob("[!.]*") if path.is_file()}
    return {path: (stat.st_mtime_ns, stat.st_ino) for path, stat in stats.items()}
