"""Maps a function over jobs: on this machine's cores, or on a Ray cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from unbunch.pool.cluster import run_on_cluster
from unbunch.pool.local import run_locally

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Pool:
    workers: int | None = None
    """Jobs at once. None: one a core."""
    ray: str | None = None
    """A cluster's HOST:PORT. None: this machine."""


ALL_CORES = Pool()


def run_jobs(
    work: Callable[[Any], Result],
    jobs: Sequence[Job],
    title: str,
    pool: Pool = ALL_CORES,
    load: Callable[[Job], object] | None = None,
) -> Iterator[tuple[Job, Result]]:
    """Each job with its result, as they finish. A job's error, Ctrl-C or leaving ends them all.

    `work`, jobs and results must be picklable. A worker may be on another machine, so `work` must
    open no file of the user's, but for those in the folder of a `Resumable` job. Where the jobs'
    inputs would not all fit in memory, `load` reads each here as its turn comes, for `work`.
    """
    if not jobs:
        return
    if pool.ray is None:
        finished = run_locally(work, jobs, pool.workers, load)
    else:
        finished = run_on_cluster(work, jobs, pool.workers, pool.ray, load)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=Console(stderr=True), speed_estimate_period=600)
    with closing(finished), bar:
        yield from bar.track(finished, len(jobs), description=title)
