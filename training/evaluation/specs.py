"""What an episode runs on, apart from its model: the simulator, the network and the day."""

import hashlib
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from pydantic import TypeAdapter

from unbunch.network.model import Network
from unbunch.scenarios.scenario import Conditions, Scenario, prepare_scenario

_NETWORK = TypeAdapter(Network)


class Simulator(StrEnum):
    FAST = "fast"
    SUMO = "sumo"


class EpisodeSpec(NamedTuple):
    """One seed at one demand level: a day that is the same for every model."""

    seed: int
    conditions: Conditions


@dataclass(frozen=True)
class HashedNetwork:
    """A network to run on. Two are equal if they differ only in name and rules' constants."""

    network: Network = field(compare=False, repr=False)
    digest: str


def hash_network(network: Network) -> HashedNetwork:
    bare = replace(network, name="", holding=replace(network.holding, rules={}))
    # Without defaults, so that a new optional field does not orphan the datasets already made.
    content = _NETWORK.dump_json(bare, exclude_defaults=True)
    return HashedNetwork(network, hashlib.sha256(content).hexdigest())


@lru_cache(maxsize=1)
def scenario_of(hashed: HashedNetwork) -> Scenario:
    """Prepared once a process. For rules' constants, use `hashed.network`."""
    return prepare_scenario(hashed.network)
