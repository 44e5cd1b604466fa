"""The offline dataset: a Parquet file for each episode, and a manifest of their checksums."""

import hashlib
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter, ValidationError

from training.evaluation.specs import Simulator
from training.offline.recording import Account
from training.offline.trajectory import CONTEXT, Trajectory
from unbunch.bundle.batch import ROW
from unbunch.errors import TrainingError
from unbunch.files import write_atomically
from unbunch.versioned import check_version

FORMAT_VERSION = 2
"""Version 1 has no `limits_sha256` in its plan, and no CONTEXT in its episodes."""
MANIFEST = "manifest.json"
_OUTCOMES = ("cost_s", "elapsed_s", "terminal")


@dataclass(frozen=True)
class DatasetPlan:
    """Everything that decides a dataset's content."""

    network: str
    network_sha256: str
    simulator: Simulator
    seeds: tuple[int, ...]
    demands: tuple[float, ...]
    behaviours: tuple[str, ...]
    limits_sha256: str | None = None
    """Of the operating rules. None in version 1, which ran with no guards."""


@dataclass(frozen=True)
class StoredEpisode:
    seed: int
    demand: float
    behaviour: str
    rows: int
    sha256: str
    account: Account

    @property
    def file(self) -> str:
        return f"{self.sha256[:16]}.parquet"


@dataclass(frozen=True)
class DatasetManifest:
    plan: DatasetPlan
    episodes: tuple[StoredEpisode, ...] = ()

    @property
    def planned(self) -> int:
        return len(self.plan.seeds) * len(self.plan.demands) * len(self.plan.behaviours)

    @property
    def digest(self) -> str:
        return hashlib.sha256(_MANIFEST.dump_json(self, exclude_none=True)).hexdigest()


@dataclass(frozen=True)
class Dataset:
    """In memory and still compressed, to be sent to the learners."""

    manifest: DatasetManifest
    files: tuple[bytes, ...] = field(repr=False)

    def episodes(self) -> Iterator[Trajectory]:
        return map(_decode, self.files)

    def trajectory(self) -> Trajectory:
        """All episodes end to end, in the manifest's order, without their context."""
        entries = self.manifest.episodes
        whole, start = Trajectory.blank(sum(entry.rows for entry in entries)), 0
        for entry, episode in zip(entries, self.episodes(), strict=True):
            for name in ("rows", *_OUTCOMES):
                getattr(whole, name)[start : start + entry.rows] = getattr(episode, name)
            start += entry.rows
        return whole


_MANIFEST = TypeAdapter(DatasetManifest)


def write_episode(
    folder: Path, seed: int, demand: float, behaviour: str, trajectory: Trajectory, account: Account
) -> StoredEpisode:
    """The file is named by its content, and is read-only."""
    table = pl.DataFrame(trajectory.rows, schema=ROW, orient="row").with_columns(
        cost_s=trajectory.cost_s, elapsed_s=trajectory.elapsed_s, terminal=trajectory.terminal
    )
    if trajectory.context is not None:
        table = table.hstack(pl.DataFrame(trajectory.context, schema=CONTEXT, orient="row"))
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    checksum = hashlib.sha256(buffer.getvalue()).hexdigest()
    entry = StoredEpisode(seed, demand, behaviour, len(trajectory), checksum, account)
    write_atomically(folder / entry.file, buffer.getvalue())
    (folder / entry.file).chmod(0o444)
    return entry


def read_episode(folder: Path, entry: StoredEpisode) -> Trajectory:
    return _decode(_read_checked(folder, entry))


def write_manifest(folder: Path, manifest: DatasetManifest) -> None:
    fields = _MANIFEST.dump_python(manifest, mode="json", exclude_none=True)
    sealed = {"format_version": FORMAT_VERSION, "sha256": manifest.digest, **fields}
    write_atomically(folder / MANIFEST, json.dumps(sealed, indent=1) + "\n")


def read_manifest(folder: Path) -> DatasetManifest:
    path = folder / MANIFEST
    try:
        fields = json.loads(_read(path))
        version, checksum = fields.pop("format_version"), fields.pop("sha256")
        _require_readable(path, version)
        manifest = _MANIFEST.validate_python(fields)
    except (ValidationError, KeyError, TypeError, AttributeError):
        raise TrainingError(f"{path} is not the manifest of a dataset") from None
    except (ValueError, RecursionError) as error:
        raise TrainingError(f"{path} is damaged: {error}") from None
    if manifest.digest != checksum:
        raise TrainingError(f"{path} is damaged or was edited: its own checksum is wrong")
    return manifest


def load_dataset(folder: Path, manifest: DatasetManifest) -> Dataset:
    if len(manifest.episodes) < manifest.planned:
        raise TrainingError(
            f"{folder} has {len(manifest.episodes)} of its {manifest.planned} episodes: "
            "run `unbunch collect` again to finish it"
        )
    return Dataset(manifest, tuple(_read_checked(folder, entry) for entry in manifest.episodes))


def _require_readable(path: Path, version: object) -> None:
    try:
        check_version(version, FORMAT_VERSION)
    except ValueError as error:
        raise TrainingError(f"cannot read {path}: {error}") from None


def _decode(content: bytes) -> Trajectory:
    table = pl.read_parquet(content)
    cost_s, elapsed_s, terminal = (table[name].to_numpy() for name in _OUTCOMES)
    context = table.select(CONTEXT).to_numpy(order="c") if CONTEXT[0] in table else None
    return Trajectory(table.select(ROW).to_numpy(order="c"), cost_s, elapsed_s, terminal, context)


def _read_checked(folder: Path, entry: StoredEpisode) -> bytes:
    path = folder / entry.file
    content = _read(path)
    if hashlib.sha256(content).hexdigest() != entry.sha256:
        raise TrainingError(f"{path} is damaged: its checksum is not the one in {MANIFEST}")
    return content


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise TrainingError(f"cannot read the dataset's {path}: {error.strerror}") from None
