"""The scenarios that can be named in place of a network file."""

from collections.abc import Callable

from unbunch.network.model import Network
from unbunch.scenarios.city import CALM, DISTURBED, build_city

BUILT_IN: dict[str, Callable[[], Network]] = {
    "city": lambda: build_city("city", DISTURBED),
    "city-calm": lambda: build_city("city-calm", CALM),
}
