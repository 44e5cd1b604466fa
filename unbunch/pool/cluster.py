"""Runs jobs on a Ray cluster, and runs again any whose worker or node is lost.

In order: the driver, its connection, and the node, which has none of the driver's files.
"""

import hashlib
import logging
import os
import pickle
import socket
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar, runtime_checkable
from urllib.parse import urlsplit

import typer

from unbunch.errors import UnbunchError
from unbunch.files import write_atomically
from unbunch.pool.local import THREAD_LIMITS

Job = TypeVar("Job")
Result = TypeVar("Result")

CHECKPOINT = "checkpoint.npz"
"""In a run's folder."""
TRIES = 4
"""Of one job. One that kills so many workers is not a victim of bad luck."""
MOST_PENDING = 1000
"""Jobs that Ray is told of at once: each wait for a result looks at them all."""
CONNECT_S = 5
LOOPBACK = ("localhost", "127.0.0.1", "::1")
LOOK_EVERY_S = 0.5
"""For files that a job has written."""
PACKAGES = ("unbunch", "sumo_bridge", "training")
"""Those whose code decides a result."""


def run_on_cluster(
    work: Callable[[Any], Result],
    jobs: Sequence[Job],
    workers: int | None,
    address: str,
    load: Callable[[Job], object] | None = None,
) -> Generator[tuple[Job, Result]]:
    with _connected(address):
        import ray
        from ray.exceptions import RayError, RayTaskError

        if not ray.cluster_resources().get("CPU"):
            typer.echo(f"The Ray cluster at {address} has no cores: waiting for a node", err=True)
        # One pickle, so that a network, bundle or dataset that many jobs share is in it once.
        shared = ray.put(pickle.dumps((work, jobs)))
        # Ray's own retries would start from the checkpoint of the first try.
        task = ray.remote(num_cpus=1, max_retries=0)(_entry(release()))
        due, losses = deque(range(len(jobs))), Counter[int]()
        running: dict[Any, int] = {}
        while due or running:
            most = 2 * int(ray.cluster_resources().get("CPU") or 1) if load else MOST_PENDING
            while due and len(running) < (workers or most):
                job = jobs[index := due.popleft()]
                loaded = pickle.dumps(load(job)) if load else None
                running[task.remote([shared], index, _checkpoint(job), loaded)] = index
            stream: Any = ray.wait(list(running))[0][0]
            index = running[stream]
            try:
                sent: Any = ray.get(next(stream))
            except RayTaskError as error:
                if isinstance(error.cause, UnbunchError | ModuleNotFoundError):
                    raise UnbunchError(str(error.cause)) from None
                raise
            except RayError as error:
                del running[stream]
                losses[index] += 1
                _report_loss(error, losses[index])
                due.appendleft(index)
                continue
            if isinstance(sent, OutputFile):
                write_atomically(sent.path, sent.content)
            else:
                del running[stream]
                yield jobs[index], pickle.loads(sent)


def _entry(wanted: str) -> Callable[..., Iterator[object]]:
    """A nested function is sent as code, so it runs even on a node with no Unbunch."""

    def on_node(*order: Any) -> Iterator[object]:
        try:
            from unbunch.pool import cluster

            cluster.require_release(wanted)
            yield from cluster.run_on_node(*order)
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                f"the Ray node {socket.gethostname()} cannot run the job ({error}): "
                f"install Unbunch {wanted} on every node, with this command's extras"
            ) from None

    return on_node


def _checkpoint(job: object) -> bytes | None:
    if not isinstance(job, Resumable) or not (path := job.out / CHECKPOINT).exists():
        return None
    try:
        return path.read_bytes()
    except OSError as error:
        raise UnbunchError(f"cannot read {path}: {error.strerror}") from None


def _report_loss(error: Exception, losses: int) -> None:
    cause = str(error).partition("\n")[0]
    if losses == TRIES:
        raise UnbunchError(
            f"one job lost {TRIES} workers: if memory ran out, try fewer --workers. {cause}"
        ) from None
    typer.echo(f"Warning: a job lost its worker, and will run again. {cause}", err=True)


@contextmanager
def _connected(address: str) -> Iterator[None]:
    """Leaving ends the workers that ran our jobs, and leaves the cluster running."""
    host, port = _split(address)
    # Ray reads these as it loads. By default it would try for minutes.
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "1")
    os.environ.setdefault("RAY_py_gcs_connect_timeout_s", str(CONNECT_S))
    if host in LOOPBACK:  # Or Ray would look up this machine's outside address, and use that.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray

    try:
        socket.create_connection((host, port), CONNECT_S).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnbunchError(f"cannot reach a Ray cluster at {address}: {cause}") from None
    one_thread = {"env_vars": dict.fromkeys(THREAD_LIMITS, "1")}
    try:
        try:
            ray.init(address, logging_level=logging.ERROR, runtime_env=one_thread)
        except (ray.exceptions.AuthenticationError, RuntimeError) as error:
            raise UnbunchError(f"cannot join the Ray cluster at {address}: {error}") from None
        except ConnectionError:
            raise UnbunchError(
                f"cannot join a Ray cluster at {address}: that must be the port of its head, and "
                f"this machine one of its nodes (ray start --address {address} --num-cpus 0)"
            ) from None
        yield
    finally:
        ray.shutdown()


def _split(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.netloc == address and parts.hostname and parts.port:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise UnbunchError(f"--ray takes the HOST:PORT that `ray start --head` prints, not {address!r}")


@runtime_checkable
class Resumable(Protocol):
    """A job that writes files in a folder of its own, and goes on from the checkpoint there."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    out: Path


class OutputFile(NamedTuple):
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


def run_on_node(
    shared: Sequence[Any], index: int, checkpoint: bytes | None, loaded: bytes | None
) -> Iterator[OutputFile | bytes]:
    """Its files as they are written, and last its pickled result.

    `shared` holds the reference to all the jobs. Ray would copy a bare one's content for each.
    """
    work, jobs = _unpack(*shared)
    job = pickle.loads(loaded) if loaded else jobs[index]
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
) -> Iterator[OutputFile | bytes]:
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
                yield OutputFile(job.out / path.relative_to(here.out), path.read_bytes())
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
