"""Runs jobs on this machine's cores, in processes of one thread each."""

import gc
import os
import signal
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import islice
from multiprocessing import active_children, get_context, parent_process
from threading import Thread
from typing import Any, TypeVar

from unbunch.errors import UnbunchError

Job = TypeVar("Job")
Result = TypeVar("Result")

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")
AHEAD = 4
"""Jobs handed over for each worker, so that none waits and few are in memory."""


def run_locally(
    work: Callable[[Any], Result],
    jobs: Sequence[Job],
    workers: int | None,
    load: Callable[[Job], object] | None = None,
) -> Generator[tuple[Job, Result]]:
    """Processes are spawned, since ONNX Runtime's threads do not survive a fork.

    Threads would not do: libsumo runs one simulation a process. Where one worker would do all the
    work, it is this process, since another takes seconds to import what it needs.
    """
    due = ((job, load(job) if load else job) for job in jobs)
    workers = min(workers or cores(), len(jobs))
    if workers == 1:
        yield from ((job, work(given)) for job, given in due)
        return
    others = set(active_children())
    scratch = tempfile.TemporaryDirectory(prefix="unbunch-jobs-", ignore_cleanup_errors=True)
    pool = ProcessPoolExecutor(
        workers, get_context("spawn"), _start_worker, (scratch.name, gc.get_threshold()[0])
    )
    try:
        pending: dict[Future[Result], Job] = {}
        while True:
            for job, given in islice(due, AHEAD * workers - len(pending)):
                with _one_thread():
                    pending[pool.submit(work, given)] = job
            if not pending:
                return
            for done in wait(pending, return_when=FIRST_COMPLETED).done:
                yield pending.pop(done), done.result()
    except BrokenProcessPool:
        raise UnbunchError(
            "a worker process died: if memory ran out, try fewer --workers"
        ) from None
    finally:
        for worker in set(active_children()) - others:
            worker.kill()
        pool.shutdown(cancel_futures=True)
        scratch.cleanup()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _one_thread() -> Iterator[None]:
    """Numerical libraries read these as they load, which is before a worker's initializer runs."""
    unset = [name for name in THREAD_LIMITS if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, "1"))
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]


def _start_worker(scratch: str, gc_threshold: int) -> None:
    gc.set_threshold(gc_threshold)
    tempfile.tempdir = scratch  # A worker that is killed cannot remove its own files.
    # Ctrl-C reaches the whole process group. The parent alone answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A parent that is killed cannot end its workers, which would wait for jobs for ever."""
    if parent := parent_process():
        parent.join()
        os._exit(1)
