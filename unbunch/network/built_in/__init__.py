"""The made-up networks that can be named in place of a network file."""

import json
from collections.abc import Callable
from dataclasses import replace
from importlib.resources import files

from unbunch.network.built_in.campus import build_campus
from unbunch.network.built_in.city import CALM, DISTURBED, build_city
from unbunch.network.model import Holding, Network

TUNED_RULES = files("unbunch") / "scenarios" / "tuned_rules.json"
"""By scenario: the `holding.rules` that `unbunch tune` wrote for it."""


def _tuned(network: Network) -> Network:
    rules = json.loads(TUNED_RULES.read_bytes()).get(network.name, {})
    return replace(network, holding=Holding(rules=rules))


BUILT_IN: dict[str, Callable[[], Network]] = {
    "city": lambda: _tuned(build_city("city", DISTURBED)),
    "city-calm": lambda: _tuned(build_city("city-calm", CALM)),
    "campus-a": lambda: _tuned(build_campus("campus-a")),
    "campus-b": lambda: _tuned(build_campus("campus-b")),
}
