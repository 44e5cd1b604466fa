"""What an episode runs on, apart from its model: the simulator, the network and the day."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from pydantic import TypeAdapter

from unbunch.core.network_index import OperatingRules
from unbunch.dispatch.limits_file import read_limits
from unbunch.network.model import Network
from unbunch.scenarios.scenario import Conditions, Scenario, describe_rules, prepare_scenario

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
    """A network to run on, under its operating rules.

    Two are equal if they differ only in name and in the holding rules' constants.
    """

    network: Network = field(compare=False, repr=False)
    digest: str
    """Of the network alone. Datasets and checkpoints store it."""
    rules: OperatingRules = field(compare=False, repr=False)
    rules_digest: str

    @property
    def key(self) -> tuple[str, str]:
        """Its part of a cache key."""
        return self.digest, self.rules_digest


def hash_network(network: Network, rules: OperatingRules | None = None) -> HashedNetwork:
    bare = replace(network, name="", holding=replace(network.holding, rules={}))
    # Without defaults, so that a new optional field does not orphan the datasets already made.
    content = _NETWORK.dump_json(bare, exclude_defaults=True)
    rules = rules or OperatingRules()
    return HashedNetwork(network, hashlib.sha256(content).hexdigest(), rules, hash_rules(rules))


def hash_rules(rules: OperatingRules) -> str:
    return hashlib.sha256(json.dumps(describe_rules(rules)).encode()).hexdigest()


def hash_as_published(network: Network) -> HashedNetwork:
    """Without the default guards, which the papers' decision processes do not have."""
    return hash_network(network, read_limits("published", network))


@lru_cache(maxsize=1)
def scenario_of(hashed: HashedNetwork) -> Scenario:
    """Prepared once a process. For rules' constants, use `hashed.network`."""
    return prepare_scenario(hashed.network, hashed.rules)
