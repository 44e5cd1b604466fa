"""Describes an episode to be run, and names it by everything that decides its outcome."""

import copyreg
import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from enum import StrEnum
from functools import lru_cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from training.audit.calibration import Calibration
from training.evaluation.days import Cell
from training.evaluation.models import behaviour
from unbunch.bundle.actor import OnnxActor
from unbunch.network.model import Network
from unbunch.policies import ActorPolicy, BatchPolicy, Policy, load_policy
from unbunch.results.comparison import NO_CONTROL
from unbunch.scenarios.scenario import Conditions, Scenario, prepare_scenario

FORMAT_VERSION = 1
"""Of the cache. It is part of every key, so another version's files are never read."""

_RELEASE = version("unbunch")
_NETWORK = TypeAdapter(Network)


class Simulator(StrEnum):
    FAST = "fast"
    SUMO = "sumo"


@dataclass(frozen=True)
class Ground:
    """A network to run on. Two are equal if they differ only in name and rules' constants."""

    network: Network = field(compare=False, repr=False)
    digest: str


@dataclass(frozen=True)
class Job:
    ground: Ground
    simulator: Simulator
    calibration: Calibration
    model: str
    behaviour: str
    cell: Cell
    policy: Policy = field(compare=False, repr=False)

    @property
    def key(self) -> str:
        seed, conditions = self.cell
        if self.model == NO_CONTROL:
            # Nobody hears the feed or gives advice, so one run serves all.
            conditions = Conditions(conditions.demand, conditions.drained)
        calibration = asdict(self.calibration) if self.simulator is Simulator.FAST else None
        day = seed, asdict(conditions)
        return cache_key(self.ground.digest, self.simulator, calibration, self.behaviour, day)


def cache_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps([FORMAT_VERSION, _RELEASE, *parts]).encode()).hexdigest()[:32]


def ground_of(network: Network) -> Ground:
    bare = replace(network, name="", holding=replace(network.holding, rules={}))
    # Without defaults, so that a new optional field does not orphan the datasets already made.
    content = _NETWORK.dump_json(bare, exclude_defaults=True)
    return Ground(network, hashlib.sha256(content).hexdigest())


@lru_cache(maxsize=1)
def scenario_of(ground: Ground) -> Scenario:
    """Prepared once a process. For rules' constants, use `ground.network`."""
    return prepare_scenario(ground.network)


def plan_jobs(
    ground: Ground,
    simulator: Simulator,
    models: Sequence[str],
    cells: Sequence[Cell],
    calibration: Calibration | None = None,
    embeddings: str | None = None,
) -> list[Job]:
    """Every model on every day. Each is loaded here, so that a worker opens no file."""
    policies = {model: load_policy(model, ground.network, embeddings) for model in models}
    behaviours = {model: behaviour(policy) for model, policy in policies.items()}
    return [
        Job(ground, simulator, calibration or Calibration(), model, behaviours[model], cell, policy)
        for cell in cells
        for model, policy in policies.items()
    ]


def _reduce(policy: ActorPolicy) -> tuple[Any, ...]:
    """ONNX Runtime's session cannot be pickled, so a worker opens its own from the bundle."""
    kept = (each.name for each in fields(policy) if each.init and each.name != "actor")
    return _reopen, (type(policy), {name: getattr(policy, name) for name in kept})


def _reopen(kind: type[ActorPolicy], parts: dict[str, Any]) -> ActorPolicy:
    return kind(actor=OnnxActor(parts["bundle"]), **parts)


copyreg.pickle(ActorPolicy, _reduce)
copyreg.pickle(BatchPolicy, _reduce)
