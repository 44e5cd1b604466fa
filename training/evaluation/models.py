"""Reads the models of a comparison from the command line, and says what decides their holds."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from unbunch.errors import ModelError
from unbunch.policies import Policy
from unbunch.results.comparison import NO_CONTROL

# A label has no colon or slash, which tells it from `welfare:gain=1` and from `runs/seed=1`.
_GROUP = re.compile(r"(\w[\w .-]*)=(.*)", re.DOTALL)


@dataclass(frozen=True)
class Lineup:
    models: tuple[str, ...]
    """Each once, and the baseline first."""
    groups: dict[str, tuple[str, ...]]
    """By label: the training seeds of one learner."""


def read_lineup(named: Sequence[str]) -> Lineup:
    """Each of `named` is a model, or a group as in `h2o=runs/a+runs/b`."""
    models, groups = [NO_CONTROL], dict[str, tuple[str, ...]]()
    for name in named:
        if not (group := _GROUP.fullmatch(name)):
            models.append(name)
            continue
        label, members = group[1], tuple(group[2].split("+"))
        if not all(members) or len(set(members)) < len(members) or NO_CONTROL in members:
            raise ModelError(
                f"{name!r} must name different models, as in LABEL=A+B, and not {NO_CONTROL}"
            )
        if groups.setdefault(label, members) != members:
            raise ModelError(f"two groups have the label {label!r}")
        models += members
    if taken := groups.keys() & models:
        raise ModelError(f"{min(taken)!r} is both a group's label and a model")
    return Lineup(tuple(dict.fromkeys(models)), groups)


def behaviour(policy: Policy) -> str:
    """The same for two models that give the same holds, whatever they are called."""
    described = policy.describe()
    ignored = ("model",) if described["kind"] == "rule" else ("model", "name", "training")
    return json.dumps({k: v for k, v in described.items() if k not in ignored}, sort_keys=True)
