"""The kinds of model that answer observations: a rule, an actor and a batch actor."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from unbunch.arrays import Flags, Floats
from unbunch.bundle.actor import OnnxActor
from unbunch.bundle.batch import (
    ACTION,
    UNCOUNTED,
    SystemCounts,
    action_of,
    batch_rows,
    raw_states,
    split_instant,
)
from unbunch.bundle.inputs import SPACING, actor_inputs, column_inputs
from unbunch.bundle.store import Bundle
from unbunch.control.decisions import Reason
from unbunch.core.columns import over_columns
from unbunch.core.kernel import clip
from unbunch.core.limits import limit_s
from unbunch.core.observation import Observation
from unbunch.core.rules import RULE_CONSTANTS, Rule, rule_hold_s
from unbunch.core.transforms import Transforms, calibrate_s, reserve_s
from unbunch.embeddings.cache import StopTable
from unbunch.errors import ModelError

_calibrate_columns, _reserve_columns = over_columns(calibrate_s), over_columns(reserve_s)


class Advice(NamedTuple):
    """A model's answer, before the limits."""

    reason: Reason
    hold_s: float
    proposal_s: float
    calibrated_s: float
    detail: str | None = None
    neutral_embedding: bool = False


class Policy(Protocol):
    joint: ClassVar[bool]
    """Whether it decides an instant's events together, and is told the system-wide counts."""

    @property
    def label(self) -> str: ...

    @property
    def reads_spacing(self) -> bool: ...

    def advise(
        self, observations: Sequence[Observation], counts: SystemCounts = UNCOUNTED
    ) -> list[Advice]: ...

    def describe(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class RulePolicy:
    joint: ClassVar[bool] = False
    reads_spacing: ClassVar[bool] = False
    label: str
    rule: Rule

    def advise(
        self, observations: Sequence[Observation], counts: SystemCounts = UNCOUNTED
    ) -> list[Advice]:
        return [_by_rule(self.rule, observation, Reason.POLICY) for observation in observations]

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

    def advise(
        self, observations: Sequence[Observation], counts: SystemCounts = UNCOUNTED
    ) -> list[Advice]:
        if not observations:
            return []
        inputs = actor_inputs(self.bundle.manifest.features, observations, self.stops.vectors)
        try:
            proposals_s = self.actor.propose(inputs)
        except ModelError as error:
            if len(observations) == 1:
                return [_by_rule(self.fallback, observations[0], Reason.FALLBACK, str(error))]
            # One bus's failure must not change the answers to the others in its batch.
            return [advice for observation in observations for advice in self.advise([observation])]
        return list(map(self._transform, observations, proposals_s))

    def advise_columns(
        self, observation: Observation
    ) -> tuple[Floats, Floats, Floats, Flags] | None:
        """The proposals, their calibration, the reserves, and which embeddings were neutral.

        None if the actor fails for any row, which `advise` deals with.
        """
        manifest = self.bundle.manifest
        try:
            inputs = column_inputs(manifest.features, observation, self.stops.vectors)
            proposals_s = np.array(self.actor.propose(inputs))
        except ModelError:
            return None
        if not np.isfinite(proposals_s).all():
            return None
        proposals_s = proposals_s.clip(0.0, manifest.max_hold_s)
        return (
            proposals_s,
            _calibrate_columns(self.transforms, observation, proposals_s),
            _reserve_columns(self.transforms, observation),
            ~self.stops.known[observation.stop] & (manifest.basis is not None),
        )

    def describe(self) -> dict[str, Any]:
        described = asdict(replace(self.bundle.manifest, transforms=self.transforms))
        if basis := self.bundle.manifest.basis:
            described["basis"] = {"embedder": basis.embedder, "digest": basis.digest}
            described["embeddings"] = self.stops.describe()
        return {"model": self.label, "kind": "actor", **described}

    def _transform(self, observation: Observation, proposal_s: float) -> Advice:
        if not math.isfinite(proposal_s):
            return _by_rule(
                self.fallback, observation, Reason.FALLBACK, f"the actor gave {proposal_s}"
            )
        proposal_s = clip(proposal_s, 0.0, self.bundle.manifest.max_hold_s)
        calibrated_s = calibrate_s(self.transforms, observation, proposal_s)
        least_s = reserve_s(self.transforms, observation)
        reason = Reason.RESERVE if least_s > calibrated_s else Reason.POLICY
        neutral = self.bundle.manifest.basis is not None and not self.stops.known[observation.stop]
        return Advice(reason, max(least_s, calibrated_s), proposal_s, calibrated_s, None, neutral)


class BatchPolicy(ActorPolicy):
    """Decides one instant's events in turn. Each sees the holds that were given before it."""

    joint: ClassVar[bool] = True

    def advise(
        self, observations: Sequence[Observation], counts: SystemCounts = UNCOUNTED
    ) -> list[Advice]:
        answers: dict[int, Advice] = {}
        for batch in split_instant(observations):
            rows = batch_rows([observations[index] for index in batch], counts)
            for position, index in enumerate(batch):
                observation = observations[index]
                try:
                    (proposal_s,) = self.actor.propose(raw_states(rows, np.array([position])))
                    answers[index] = self._transform(observation, proposal_s)
                except ModelError as error:
                    answers[index] = _by_rule(
                        self.fallback, observation, Reason.FALLBACK, str(error)
                    )
                rows[position, ACTION] = action_of(limit_s(observation, answers[index].hold_s))
        return [answers[index] for index in range(len(observations))]


def _by_rule(
    rule: Rule, observation: Observation, reason: Reason, detail: str | None = None
) -> Advice:
    hold_s = rule_hold_s(rule, observation)
    if math.isnan(hold_s):  # Huge constants can overflow.
        hold_s = 0.0
    return Advice(reason, hold_s, hold_s, hold_s, detail)
