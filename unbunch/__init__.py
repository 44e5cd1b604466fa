"""Real-time bus holding: the domain and its public Python API.

Each name is imported when first used, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from unbunch.errors import (
    CommandError,
    EmbeddingError,
    FeedError,
    JournalError,
    ModelError,
    NetworkError,
    ServiceError,
    SettingsError,
    SumoError,
    TrainingError,
    UnbunchError,
)

if TYPE_CHECKING:
    from unbunch.control.controller import Controller
    from unbunch.control.decisions import Decision, Reason, Status
    from unbunch.control.events import Situation, StopEvent
    from unbunch.dispatch.commands import Command
    from unbunch.gtfs import import_gtfs
    from unbunch.network.line import build_line
    from unbunch.network.store import load_network, save_network

__all__ = [
    "Command",
    "CommandError",
    "Controller",
    "Decision",
    "EmbeddingError",
    "FeedError",
    "JournalError",
    "ModelError",
    "NetworkError",
    "Reason",
    "ServiceError",
    "SettingsError",
    "Situation",
    "Status",
    "StopEvent",
    "SumoError",
    "TrainingError",
    "UnbunchError",
    "build_line",
    "import_gtfs",
    "load_network",
    "save_network",
]

_HOMES = {
    "Command": "dispatch.commands",
    "Controller": "control.controller",
    "Decision": "control.decisions",
    "Reason": "control.decisions",
    "Status": "control.decisions",
    "Situation": "control.events",
    "StopEvent": "control.events",
    "import_gtfs": "gtfs",
    "build_line": "network.line",
    "load_network": "network.store",
    "save_network": "network.store",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
