"""Describes an episode to be run, and names it by everything that decides its outcome."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from importlib.metadata import version

from pydantic import TypeAdapter

from training.audit.calibration import Calibration
from training.evaluation.days import Cell
from training.evaluation.models import BASELINE, behaviour
from unbunch.network.model import Network
from unbunch.policies import load_policy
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
    embeddings: str | None = None

    @property
    def key(self) -> str:
        seed, conditions = self.cell
        if self.model == BASELINE:  # Nobody hears the feed or gives advice, so one run serves all.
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
    """Every model on every day. Each model is loaded here, so a wrong one fails before any run."""
    behaviours = {
        model: behaviour(load_policy(model, ground.network, embeddings)) for model in models
    }
    return [
        Job(ground, simulator, calibration or Calibration(), model, behaves, cell, embeddings)
        for cell in cells
        for model, behaves in behaviours.items()
    ]
