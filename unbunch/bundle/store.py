"""Finds, reads and writes bundle folders."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from unbunch.bundle.manifest import (
    Binding,
    Manifest,
    RuleManifest,
    dump_manifest,
    dump_rule,
    parse_manifest,
    parse_rule,
)
from unbunch.core.transforms import Transforms
from unbunch.embeddings.basis import Basis
from unbunch.errors import ModelError, UnbunchError
from unbunch.files import write_atomically

ACTOR, MANIFEST = "actor.onnx", "manifest.json"
MAX_FILE_BYTES = 256_000_000

_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent / "models"
"""In a wheel, or else in a checkout."""


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    onnx: bytes = field(repr=False)
    path: Path


def shipped_bundles() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))


def read_bundle(name_or_path: str | Path) -> Bundle:
    """A shipped bundle by its name, or else the bundle in a folder. It must hold an actor."""
    found = read_model(name_or_path)
    if isinstance(found, RuleManifest):
        raise ModelError(f"{name_or_path} holds the rule {found.rule}, and no actor")
    return found


def read_model(name_or_path: str | Path) -> Bundle | RuleManifest:
    folder = SHIPPED / name_or_path if name_or_path in shipped_bundles() else Path(name_or_path)
    if folder.name in (ACTOR, MANIFEST):
        folder = folder.parent
    content = _read(folder, MANIFEST)
    try:
        if rule := parse_rule(content):
            return rule
        manifest = parse_manifest(content)
    except (ModelError, ValueError) as error:
        raise ModelError(f"{folder / MANIFEST}: {error}") from None
    onnx = _read(folder, ACTOR)
    if hashlib.sha256(onnx).hexdigest() != manifest.actor_sha256:
        raise ModelError(
            f"{folder / ACTOR} is corrupt or was replaced: "
            f"its checksum is not the one in {MANIFEST}"
        )
    return Bundle(manifest, onnx, folder)


def write_bundle(
    folder: str | Path,
    onnx_bytes: bytes,
    *,
    name: str,
    features: Sequence[str],
    transforms: Transforms,
    max_hold_s: float,
    training: Mapping[str, Any],
    batch: Binding | None = None,
    basis: Basis | None = None,
    max_early_s: float = 0.0,
) -> Bundle:
    """Other files in the folder, such as a model card, are kept."""
    folder, checksum = Path(folder), hashlib.sha256(onnx_bytes).hexdigest()
    manifest = Manifest(
        name=name,
        features=tuple(features),
        transforms=transforms,
        max_hold_s=max_hold_s,
        actor_sha256=checksum,
        training=dict(training),
        batch=batch,
        basis=basis,
        max_early_s=max_early_s,
    )
    content = dump_manifest(manifest)
    earlier = _read(folder, ACTOR) if (folder / ACTOR).is_file() else None
    # Between the two writes, the checksum keeps a reader from pairing new with old.
    write_atomically(folder / ACTOR, onnx_bytes)
    try:
        write_atomically(folder / MANIFEST, content)
    except UnbunchError:
        if earlier is None:
            (folder / ACTOR).unlink()
        else:
            write_atomically(folder / ACTOR, earlier)
        raise
    return Bundle(manifest, onnx_bytes, folder)


def write_rule(folder: Path, manifest: RuleManifest) -> None:
    write_atomically(folder / MANIFEST, dump_rule(manifest))
    (folder / ACTOR).unlink(missing_ok=True)


def _read(folder: Path, name: str) -> bytes:
    path = folder / name
    try:
        if not folder.is_dir():
            shipped = ", ".join(shipped_bundles()) or "none is installed"
            raise ModelError(f"{folder} is neither a folder nor a shipped bundle ({shipped})")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ModelError(f"{path} passes the limit of {MAX_FILE_BYTES / 1e6:.0f} MB")
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
