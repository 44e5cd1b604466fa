"""The scenarios that can be named in place of a network file."""

from collections.abc import Callable

from unbunch.network.model import Network

BUILT_IN: dict[str, Callable[[], Network]] = {}
