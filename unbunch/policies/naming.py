"""Turns a model's name into a policy."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from unbunch.bundle.actor import OnnxActor
from unbunch.bundle.batch import (
    services_digest,
)
from unbunch.bundle.manifest import RuleManifest
from unbunch.bundle.store import read_model, shipped_bundles
from unbunch.core.rules import DEFAULT_RULES, RULE_CONSTANTS, Rule
from unbunch.core.transforms import PUBLISHED
from unbunch.embeddings.cache import find_cache, stop_table
from unbunch.errors import ModelError
from unbunch.network.model import Network
from unbunch.policies.kinds import ActorPolicy, BatchPolicy, RulePolicy


def load_policy(
    model: str | Path, network: Network, embeddings: str | Path | None = None
) -> RulePolicy | ActorPolicy:
    """A rule's name, or a bundle's name or path, which may end in :raw, :parent or :paper.

    `embeddings` is a cache's path, or "none". By default, a built-in scenario uses its own.
    """
    if isinstance(model, str) and is_rule(model):
        if embeddings is not None:
            find_cache(network, embeddings, None)  # A wrong file is an error for every model.
        return RulePolicy(model, rule_for(model, network))
    place, colon, suffix = str(model).rpartition(":")
    if not colon or suffix not in PUBLISHED:
        place, colon, suffix = str(model), "", ""
    if place not in shipped_bundles() and not _exists(place):
        raise ModelError(
            f"there is no model {str(model)!r}: name a rule ({', '.join(DEFAULT_RULES)}), a "
            f"shipped bundle ({', '.join(shipped_bundles()) or 'none is installed'}) or a "
            f"bundle's folder. A bundle may end in :{', :'.join(PUBLISHED)}"
        )
    bundle = read_model(Path(place) if isinstance(model, Path) else place)
    if isinstance(bundle, RuleManifest):
        if suffix:
            raise ModelError(
                f"{place} holds a rule, which bypasses transforms: leave out :{suffix}"
            )
        rule_for(bundle.rule, network)  # Or a name that is no rule's would be taken for a folder.
        return load_policy(bundle.rule, network, embeddings)
    binding = bundle.manifest.batch
    if binding and binding.services_sha256 != services_digest(network):
        raise ModelError(
            f"the model {bundle.manifest.name} was trained for the network {binding.network!r}, "
            f"and {network.name!r} has other services or stops: use `general`, or train on it"
        )
    basis = bundle.manifest.basis
    cache = find_cache(network, embeddings, basis) if basis or embeddings else None
    return (BatchPolicy if binding else ActorPolicy)(
        label=f"{bundle.manifest.name}{colon}{suffix}@{bundle.manifest.digest}",
        bundle=bundle,
        transforms=PUBLISHED[suffix] if suffix else bundle.manifest.transforms,
        actor=OnnxActor(bundle),
        fallback=rule_for("welfare", network),
        stops=stop_table(network, cache),
    )


def is_rule(model: str) -> bool:
    return model.partition(":")[0] in DEFAULT_RULES


def rule_name(name: str, constants: Mapping[str, float]) -> str:
    settings = ",".join(f"{constant}={value}" for constant, value in constants.items())
    return f"{name}:{settings}" if settings else name


def rule_for(model: str, network: Network) -> Rule:
    """Constants given as in `welfare:gain=0.5,shared=1`, else the network's, else the defaults."""
    name, _, inline = model.partition(":")
    if name not in DEFAULT_RULES:
        raise ModelError(f"there is no rule {name!r}: the rules are {', '.join(DEFAULT_RULES)}")
    if inline in PUBLISHED:
        raise ModelError(f"rules bypass calibration and reserve, so {name} takes no :{inline}")
    constants: dict[str, Any] = dict(network.holding.rules.get(name, {}))
    for setting in filter(None, inline.split(",")):
        constant, _, value = setting.partition("=")
        try:
            constants[constant.strip()] = float(value)
        except ValueError:
            raise ModelError(f"{setting!r} in {model!r} is not of the form gain=0.5") from None
    for constant, number in constants.items():
        if constant not in RULE_CONSTANTS[name]:
            known = ", ".join(RULE_CONSTANTS[name]) or "none"
            raise ModelError(f"the rule {name} has no constant {constant!r}: it has {known}")
        if not math.isfinite(number):
            raise ModelError(f"{constant} of the rule {name} must be finite, not {number}")
    return replace(DEFAULT_RULES[name], **constants)


def _exists(place: str) -> bool:
    try:
        return bool(place) and Path(place).exists()
    except OSError:
        return False
