"""The kinds of model that answer observations, and how one is found by name."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

import msgspec
import numpy as np

from unbunch.bundle.actor import OnnxActor
from unbunch.bundle.batch import (
    ACTION,
    UNCOUNTED,
    SystemCounts,
    action_of,
    batch_rows,
    raw_states,
    services_digest,
    split_instant,
)
from unbunch.bundle.inputs import SPACING, ActorInputs
from unbunch.bundle.manifest import RuleManifest
from unbunch.bundle.store import Bundle, read_model, shipped_bundles
from unbunch.core.advice import Advice, advise
from unbunch.core.kernel import clip
from unbunch.core.observation import Observation
from unbunch.core.rules import DEFAULT_RULES, RULE_CONSTANTS, SCHEDULE, Rule, rule_hold_s
from unbunch.core.tables import Limits
from unbunch.core.transforms import PUBLISHED, RAW, Transforms
from unbunch.embeddings.cache import StopTable, find_cache, stop_table
from unbunch.errors import ModelError
from unbunch.network.model import Network


class Question(NamedTuple):
    """A bus that awaits advice, and the limits on its line."""

    obs: Observation
    limits: Limits


class ModelAnswer(NamedTuple):
    advice: Advice
    failure: str | None = None
    """Why the fallback rule answered in the actor's place."""
    neutral_embedding: bool = False


class Policy(Protocol):
    joint: ClassVar[bool]
    """Whether it decides an instant's events together, and is told the system-wide counts."""

    @property
    def label(self) -> str: ...

    @property
    def reads_spacing(self) -> bool: ...

    def answer(
        self, questions: Sequence[Question], counts: SystemCounts = UNCOUNTED
    ) -> list[ModelAnswer]: ...

    def describe(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class RulePolicy:
    joint: ClassVar[bool] = False
    reads_spacing: ClassVar[bool] = False
    label: str
    rule: Rule
    training: dict[str, Any] = field(default_factory=dict, compare=False)
    """Of the bundle that it came from, if any."""

    def answer(
        self, questions: Sequence[Question], counts: SystemCounts = UNCOUNTED
    ) -> list[ModelAnswer]:
        return [_by_rule(self.rule, question) for question in questions]

    def describe(self) -> dict[str, Any]:
        name = self.label.partition(":")[0]
        constants = {constant: getattr(self.rule, constant) for constant in RULE_CONSTANTS[name]}
        return {"model": self.label, "kind": "rule", "name": name, "constants": constants}


@dataclass(frozen=True)
class ActorPolicy:
    """Decides each observation on its own, so any number of them are one call."""

    joint: ClassVar[bool] = False
    label: str
    bundle: Bundle
    transforms: Transforms
    actor: OnnxActor
    fallback: Rule
    stops: StopTable

    @property
    def reads_spacing(self) -> bool:
        return not set(SPACING).isdisjoint(self.bundle.manifest.features)

    @cached_property
    def _inputs(self) -> ActorInputs:
        return ActorInputs(self.bundle.manifest.features, self.stops.vectors)

    def answer(
        self, questions: Sequence[Question], counts: SystemCounts = UNCOUNTED
    ) -> list[ModelAnswer]:
        if not questions:
            return []
        try:
            proposals_s = self.actor.propose(self._inputs([obs for obs, _ in questions]))
        except ModelError as error:
            if len(questions) == 1:
                return [_by_rule(self.fallback, questions[0], str(error))]
            # One bus's failure must not change the answers to the others in its batch.
            return [answer for question in questions for answer in self.answer([question])]
        return list(map(self._by_actor, questions, proposals_s))

    def describe(self) -> dict[str, Any]:
        parts = vars(self.bundle.manifest) | {"transforms": self.transforms, "basis": None}
        described = msgspec.to_builtins(parts)
        if basis := self.bundle.manifest.basis:
            described["basis"] = {"embedder": basis.embedder, "digest": basis.digest}
            described["embeddings"] = self.stops.describe()
        return {"model": self.label, "kind": "actor", **described}

    def _by_actor(self, question: Question, proposal_s: float) -> ModelAnswer:
        if not math.isfinite(proposal_s):
            return _by_rule(self.fallback, question, f"the actor gave {proposal_s}")
        (obs, limits), manifest = question, self.bundle.manifest
        proposal_s = clip(proposal_s, -manifest.max_early_s, manifest.max_hold_s)
        advice = advise(limits, self.transforms, obs, proposal_s)
        return ModelAnswer(
            advice, None, manifest.basis is not None and not self.stops.known[obs.stop]
        )


class BatchPolicy(ActorPolicy):
    """Decides one instant's events in turn. Each sees the holds that were given before it."""

    joint: ClassVar[bool] = True

    def answer(
        self, questions: Sequence[Question], counts: SystemCounts = UNCOUNTED
    ) -> list[ModelAnswer]:
        answers: dict[int, ModelAnswer] = {}
        for batch in split_instant([obs for obs, _ in questions]):
            rows = batch_rows([questions[index].obs for index in batch], counts)
            for position, index in enumerate(batch):
                try:
                    (proposal_s,) = self.actor.propose(raw_states(rows, np.array([position])))
                    answers[index] = self._by_actor(questions[index], proposal_s)
                except ModelError as error:
                    answers[index] = _by_rule(self.fallback, questions[index], str(error))
                rows[position, ACTION] = action_of(answers[index].advice.hold_s)
        return [answers[index] for index in range(len(questions))]


def _by_rule(rule: Rule, question: Question, failure: str | None = None) -> ModelAnswer:
    hold_s = rule_hold_s(rule, question.obs)
    if math.isnan(hold_s):  # Huge constants can overflow.
        hold_s = 0.0
    return ModelAnswer(
        advise(question.limits, RAW, question.obs, hold_s, rule.kind != SCHEDULE), failure
    )


def load_policy(
    model: str | Path, network: Network, embeddings: str | Path | None = None
) -> RulePolicy | ActorPolicy:
    """A rule's name, or a bundle's name or path, which may end in a suffix such as :raw.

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
        rule = rule_for(bundle.rule, network)
        if embeddings is not None:
            find_cache(network, embeddings, None)
        return RulePolicy(bundle.rule, rule, bundle.training)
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
