"""Trains a learner's seeds: one in this process, or several side by side."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from rich.progress import Progress

from unbunch.pool import Pool, run_jobs

Run = TypeVar("Run")
Result = TypeVar("Result")

DAYS_PER_SEED = 100_000
"""Each training seed has this many simulator seeds of its own."""


def seed_folders(out: Path, first: int, seeds: int) -> dict[int, Path]:
    return {n: out / f"seed-{n}" if seeds > 1 else out for n in range(first, first + seeds)}


def train_seeds(
    train: Callable[..., Result], runs: Sequence[Run], steps: int, pool: Pool
) -> Iterator[tuple[Run, Result]]:
    """`train` takes a run, and perhaps a function to call with the steps done so far."""
    if len(runs) > 1 or pool.ray is not None:
        yield from run_jobs(train, runs, "Seeds", pool)
        return
    with Progress() as progress:
        task = progress.add_task("Training", total=steps)
        result = train(runs[0], lambda step: progress.update(task, completed=step))
    yield runs[0], result
