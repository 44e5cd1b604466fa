"""What `manifest.json` holds, and its checks."""

import hashlib
import json
import math
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError

from unbunch.bundle.batch import EVENT, PREFIX
from unbunch.core.features import FEATURES
from unbunch.core.transforms import Transforms
from unbunch.errors import ModelError

FORMAT_VERSION = 1
_NAME = re.compile(r"\w[\w .+-]{0,79}")


@dataclass(frozen=True)
class Binding:
    """The network whose services and stops a batch actor knows by number."""

    network: str
    services_sha256: str


@dataclass(frozen=True)
class Manifest:
    name: str
    features: tuple[str, ...]
    """The actor's input columns, by their names in `FEATURES`; or a batch's prefix and event."""
    transforms: Transforms
    max_hold_s: float
    """The longest hold that the actor proposes."""
    actor_sha256: str
    training: dict[str, Any] = field(default_factory=dict)
    """How it was trained. Nothing reads this but people."""
    batch: Binding | None = None
    """Set for an actor that decides one instant's events in turn."""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise ModelError("name must be up to 80 letters, digits, spaces or . + - _")
        if self.batch and self.features != PREFIX + EVENT:
            raise ModelError(f"a batch actor's features must be {', '.join(PREFIX + EVENT)}")
        if not self.batch and (unknown := [n for n in self.features if n not in FEATURES]):
            raise ModelError(f"this Unbunch does not know the feature {unknown[0]!r}")
        if not self.features or len(set(self.features)) < len(self.features):
            raise ModelError("features must name at least one feature, and each only once")
        for name, value in {"max_hold_s": self.max_hold_s, **asdict(self.transforms)}.items():
            if not 0 <= value < math.inf:
                raise ModelError(f"{name} must be finite and not negative, but is {value}")
        if self.transforms.floor_share > 1:
            raise ModelError("floor_share must be at most 1")

    @property
    def digest(self) -> str:
        """Changes whenever the bundle's answers could."""
        constants = [float(x) for x in (self.max_hold_s, *asdict(self.transforms).values())]
        behaviour = json.dumps([self.actor_sha256, self.features, constants])
        return hashlib.sha256(behaviour.encode()).hexdigest()[:7]


_MANIFEST = TypeAdapter(Manifest)


def dump_manifest(manifest: Manifest) -> str:
    try:
        fields = {"format_version": FORMAT_VERSION, **asdict(manifest)}
        return json.dumps(fields, indent=2, allow_nan=False) + "\n"
    except (TypeError, ValueError) as error:
        raise ModelError(f"the manifest must be plain JSON: {error}") from None


def parse_manifest(content: bytes) -> Manifest:
    try:
        fields = json.loads(content)
        version = fields.pop("format_version", None) if isinstance(fields, dict) else None
        text = json.dumps(fields, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise ModelError(f"not valid JSON: {error}") from None
    if type(version) is not int or version < 1:
        raise ModelError("it has no valid format_version")
    if version > FORMAT_VERSION:
        raise ModelError(
            f"it has format version {version}, and this Unbunch reads up to version "
            f"{FORMAT_VERSION}: upgrade Unbunch"
        )
    try:
        return _MANIFEST.validate_json(text, strict=True, extra="forbid")
    except ValidationError as error:
        fault = error.errors(include_url=False, include_input=False)[0]
        raise ModelError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
