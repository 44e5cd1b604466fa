"""Keeps finished jobs, one file each, under a key of the inputs and code that decided them."""

import ast
import hashlib
import json
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from unbunch.files import write_atomically
from unbunch.pool import Pool, run_jobs
from unbunch.results.measures import Episode

_ARRAYS = ("arrival_s", "departure_s", "hold_s")
_SOURCE_ROOT = Path(__file__).parents[2]


def save_episode(cache: Path, key: str, episode: Episode) -> None:
    """The numbers' first bytes lie together, then their second: that packs four times as fast."""
    times_s = np.concatenate([getattr(episode, name) for name in _ARRAYS], dtype=np.float64)
    planes = times_s.view(np.uint8).reshape(-1, 8).T.tobytes()
    content = b"\n".join([json.dumps(episode.result).encode(), planes])
    write_atomically(cache / f"{key}.episode", zlib.compress(content, level=1))


def load_episode(cache: Path, key: str) -> Episode | None:
    """None if it is missing or damaged: either way it is run again."""
    try:
        content = zlib.decompress((cache / f"{key}.episode").read_bytes())
    except (OSError, zlib.error):
        return None
    result, _, planes = content.partition(b"\n")
    times_s = np.frombuffer(planes, np.uint8).reshape(8, -1).T.copy().view(np.float64)
    return Episode(json.loads(result), *times_s.reshape(len(_ARRAYS), -1))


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


@cache
def _imported_modules(source: str) -> list[str]:
    """Those imported inside functions too. The project has no relative imports."""
    modules, due = list[str](), list[ast.AST](ast.parse(source).body)
    while due:
        node = due.pop()
        if isinstance(node, ast.Import):
            modules += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            submodules = (f"{node.module}.{alias.name}" for alias in node.names)
            modules += (name if _source_file(name) else node.module for name in submodules)
        else:
            due += (part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.expr))
    return modules
