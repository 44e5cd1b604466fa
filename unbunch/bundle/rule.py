"""A bundle that holds a tuned rule: a manifest, and no actor."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from pydantic import TypeAdapter

from unbunch.bundle.manifest import FORMAT_VERSION
from unbunch.versioned import parse_versioned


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
