"""What `manifest.json` holds for an actor or a tuned rule, and its checks."""

import hashlib
import json
import math
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from pydantic import TypeAdapter

from unbunch.bundle.batch import EVENT, PREFIX
from unbunch.bundle.inputs import EMBEDDING, INPUTS
from unbunch.core.transforms import Transforms
from unbunch.embeddings.basis import Basis
from unbunch.errors import ModelError
from unbunch.versioned import parse_versioned

FORMAT_VERSION = 1
_NAME = re.compile(r"\w[\w .+-]{0,79}")
_NUMBERS = re.compile(r"\[\n[-+\d.e,\s]+\]")
"""A list of numbers, which goes on one line: a basis has thousands."""


@dataclass(frozen=True)
class Binding:
    """The network whose services and stops a batch actor knows by number."""

    network: str
    services_sha256: str


@dataclass(frozen=True)
class Manifest:
    name: str
    features: tuple[str, ...]
    """The actor's input columns, by their names in `INPUTS`; or a batch's prefix and event."""
    transforms: Transforms
    max_hold_s: float
    """The longest hold that the actor proposes."""
    actor_sha256: str
    training: dict[str, Any] = field(default_factory=dict)
    """How it was trained. It never changes an answer."""
    batch: Binding | None = None
    """Set for an actor that decides one instant's events in turn."""
    basis: Basis | None = None
    """Set for an actor that reads stop embeddings."""
    max_early_s: float = 0.0
    """The earliest departure that the actor proposes, as a hold below 0."""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise ModelError("name must be up to 80 letters, digits, spaces or . + - _")
        if self.batch and self.features != PREFIX + EVENT:
            raise ModelError(f"a batch actor's features must be {', '.join(PREFIX + EVENT)}")
        if not self.batch and (unknown := [n for n in self.features if n not in INPUTS]):
            raise ModelError(f"this Unbunch does not know the feature {unknown[0]!r}")
        if (self.basis is None) != set(EMBEDDING).isdisjoint(self.features):
            raise ModelError("a bundle has a basis if, and only if, it reads stop embeddings")
        if not self.features or len(set(self.features)) < len(self.features):
            raise ModelError("features must name at least one feature, and each only once")
        bounds = {"max_hold_s": self.max_hold_s, "max_early_s": self.max_early_s}
        for name, value in (bounds | asdict(self.transforms)).items():
            if not 0 <= value < math.inf:
                raise ModelError(f"{name} must be finite and not negative, but is {value}")
        if self.transforms.floor_share > 1:
            raise ModelError("floor_share must be at most 1")

    @property
    def digest(self) -> str:
        """Changes whenever the bundle's answers could."""
        constants = [float(x) for x in (self.max_hold_s, *asdict(self.transforms).values())]
        constants += [float(self.max_early_s)] if self.max_early_s else []
        behaviour = json.dumps([self.actor_sha256, self.features, constants])
        return hashlib.sha256(behaviour.encode()).hexdigest()[:7]


_MANIFEST = TypeAdapter(Manifest)


def dump_manifest(manifest: Manifest) -> str:
    try:
        fields = {"format_version": FORMAT_VERSION, **asdict(manifest)}
        text = json.dumps(fields, indent=2, allow_nan=False)
        return _NUMBERS.sub(lambda numbers: re.sub(r"\s+", "", numbers[0]), text) + "\n"
    except (TypeError, ValueError) as error:
        raise ModelError(f"the manifest must be plain JSON: {error}") from None


def parse_manifest(content: bytes) -> Manifest:
    try:
        return parse_versioned(content, _MANIFEST, FORMAT_VERSION)
    except ValueError as error:
        raise ModelError(str(error)) from None


@dataclass(frozen=True)
class RuleManifest:
    rule: str
    """With its constants, as in `welfare:gain=0.5,shared=1`."""
    training: dict[str, Any] = field(default_factory=dict)


_RULE = TypeAdapter(RuleManifest)


def dump_rule(manifest: RuleManifest) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, **asdict(manifest)}, indent=2) + "\n"


def parse_rule(content: bytes) -> RuleManifest | None:
    """None for a manifest that names no rule. Raises ValueError for one that does, badly."""
    named = False
    with suppress(ValueError, RecursionError, AttributeError):
        named = "rule" in json.loads(content).keys()  # noqa: SIM118 (a list has no keys)
    return parse_versioned(content, _RULE, FORMAT_VERSION) if named else None
