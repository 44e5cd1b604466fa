"""Runs jobs on a Ray cluster, and runs again any whose worker or node is lost."""

import pickle
import socket
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, TypeVar

import typer

from training.checkpoint import CHECKPOINT
from training.pool.connection import joined
from training.pool.node import File, Resumable, release
from unbunch.errors import UnbunchError
from unbunch.files import write_atomically

Job = TypeVar("Job")
Result = TypeVar("Result")

TRIES = 4
"""Of one job. One that kills so many workers is not a victim of bad luck."""
MOST_PENDING = 1000
"""Jobs that Ray is told of at once: each wait for a result looks at them all."""


def run_on_cluster(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None, address: str
) -> Generator[tuple[Job, Result]]:
    with joined(address):
        import ray
        from ray.exceptions import RayError, RayTaskError

        if not ray.cluster_resources().get("CPU"):
            typer.echo(f"The Ray cluster at {address} has no cores: waiting for a node", err=True)
        # One pickle, so that a network, bundle or dataset that many jobs share is in it once.
        cargo = ray.put(pickle.dumps((work, jobs)))
        # Ray's own retries would start from the checkpoint of the first try.
        task = ray.remote(num_cpus=1, max_retries=0)(_entry(release()))
        due, losses = deque(range(len(jobs))), Counter[int]()
        running: dict[Any, int] = {}
        while due or running:
            while due and len(running) < (workers or MOST_PENDING):
                index = due.popleft()
                running[task.remote([cargo], index, _checkpoint(jobs[index]))] = index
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
            if isinstance(sent, File):
                write_atomically(sent.path, sent.content)
            else:
                del running[stream]
                yield jobs[index], pickle.loads(sent)


def _entry(wanted: str) -> Callable[..., Iterator[object]]:
    """A nested function is sent as code, so it runs even on a node with no Unbunch."""

    def run_job(*order: Any) -> Iterator[object]:
        try:
            from training.pool import node

            node.require_release(wanted)
            yield from node.run_job(*order)
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                f"the Ray node {socket.gethostname()} cannot run the job ({error}): "
                f"install Unbunch {wanted} on every node, with this command's extras"
            ) from None

    return run_job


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
