"""Keeps finished jobs, one file each, under a key of the inputs and code that decided them."""

import ast
import hashlib
import io
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Protocol, TypeVar
from zipfile import BadZipFile

import numpy as np

from unbunch.files import write_atomically
from unbunch.pool import Pool, run_jobs
from unbunch.results.measures import Episode

_ARRAYS = ("arrival_s", "departure_s", "hold_s")
_SOURCE_ROOT = Path(__file__).parents[2]


def save_episode(cache: Path, key: str, episode: Episode) -> None:
    content = io.BytesIO()
    arrays = {name: getattr(episode, name) for name in _ARRAYS}
    np.savez_compressed(content, result=json.dumps(episode.result), **arrays)
    write_atomically(cache / f"{key}.npz", content.getvalue())


def load_episode(cache: Path, key: str) -> Episode | None:
    """None if it is missing or damaged: either way it is run again."""
    try:
        content = io.BytesIO((cache / f"{key}.npz").read_bytes())
        with np.load(content, allow_pickle=False) as stored:
            return Episode(json.loads(str(stored["result"])), *(stored[name] for name in _ARRAYS))
    except (OSError, ValueError, KeyError, EOFError, BadZipFile, zlib.error):
        return None


class Keyed(Protocol):
    @property
    def key(self) -> str: ...


Job = TypeVar("Job", bound=Keyed)


def remembered(
    work: Callable[[Job], Any], jobs: Sequence[Job], cache: Path, title: str, pool: Pool
) -> list[Any]:
    """Each job's result, which is plain JSON. Only one whose file is missing or damaged is run."""
    results: dict[str, Any] = {}
    for key in (keys := [job.key for job in jobs]):
        with suppress(OSError, ValueError):
            results[key] = json.loads((cache / f"{key}.json").read_bytes())
    missing = {key: job for key, job in zip(keys, jobs, strict=True) if key not in results}
    for job, result in run_jobs(work, list(missing.values()), title, pool):
        write_atomically(cache / f"{job.key}.json", text := json.dumps(result))
        results[job.key] = json.loads(text)
    return [results[key] for key in keys]


def cache_key(code: str, *inputs: object) -> str:
    """`code` is a `code_digest`, and `inputs` are plain JSON."""
    return hashlib.sha256(json.dumps([code, *inputs]).encode()).hexdigest()[:32]


@lru_cache
def code_digest(*modules: str, without: tuple[str, ...] = ()) -> str:
    """Of the source of `modules`, and of all of Unbunch that they import, directly or not.

    Imports of the modules and packages in `without` are not followed, nor are those of the pool,
    which changes no result. Nothing is imported, so a simulator's extra need not be installed.
    """
    sources: dict[str, str] = {}
    due, skipped = list(modules), tuple(f"{name}." for name in (*without, "unbunch.pool"))
    while due:
        module = due.pop()
        if module in sources or f"{module}.".startswith(skipped):
            continue
        if path := _source_file(module):
            sources[module] = path.read_text(encoding="utf-8")
            due += _imported_modules(sources[module])
    return hashlib.sha256(json.dumps(sources, sort_keys=True).encode()).hexdigest()


@lru_cache
def package_version(name: str) -> str | None:
    """None where it is not installed, as on a machine that sends its jobs to a cluster."""
    try:
        return version(name)
    except PackageNotFoundError:
        return None


def _source_file(module: str) -> Path | None:
    """None for a library's module, and for a name that is not a module."""
    if not module.startswith(("unbunch", "sumo_bridge", "training")):
        return None
    path = _SOURCE_ROOT.joinpath(*module.split("."))
    files = (path / "__init__.py", path.with_suffix(".py"))
    return next(filter(Path.is_file, files), None)


def _imported_modules(source: str) -> Iterator[str]:
    """Those imported inside functions too. The project has no relative imports."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if _source_file(submodule) else node.module
