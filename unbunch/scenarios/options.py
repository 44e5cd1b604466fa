"""The command-line options that set a day's conditions and limits, alike in every command."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

import typer

from unbunch.core.network_index import OperatingRules
from unbunch.dispatch.limits_file import read_limits
from unbunch.network.model import Network
from unbunch.scenarios.scenario import EVENT_TYPES, Conditions


class EventName(StrEnum):
    ARRIVAL = "arrival"
    READY = "ready"
    DEPARTURE = "departure"


def _option(text: str, flag: str) -> object:
    return typer.Option(flag, help=text, rich_help_panel="Conditions")


ScenarioName = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A built-in scenario or a network file.")
]
Embeddings = Annotated[
    str | None,
    typer.Option(
        "--embeddings",
        metavar="FILE",
        help="From `unbunch stops embed`, or `none`. Default: a built-in scenario's own.",
    ),
]
Limits = Annotated[
    str | None,
    typer.Option(
        "--limits",
        metavar="NAME_OR_FILE",
        help="Where and how buses may be held: built-in limits or a TOML file, as for `serve`.",
    ),
]
Demand = Annotated[float, _option("A factor on the network's riders.", "--demand")]
Demands = Annotated[
    list[float] | None,
    _option("A factor on the riders. Repeat for several. Default: 0.75, 1 and 1.25.", "--demand"),
]
Drained = Annotated[bool, _option("Riders stop coming in time for all to be served.", "--drained")]
Compliance = Annotated[float, _option("The share of holds that drivers follow.", "--compliance")]
Events = Annotated[
    list[EventName] | None,
    _option("Send only this type of event. Repeat for several. Default: all three.", "--events"),
]
EventLoss = Annotated[float, _option("The share of events that are lost.", "--event-loss")]
EventDelay = Annotated[float, _option("Seconds that every event takes to come.", "--event-delay")]
NoLoads = Annotated[bool, _option("Events carry no load.", "--no-loads")]
Reporting = Annotated[float, _option("The share of buses with a working radio.", "--reporting")]

DEMAND_LEVELS = (0.75, 1.0, 1.25)
"""As published."""


def conditions_from(
    *,
    demand: float = 1.0,
    drained: bool = False,
    compliance: float = 1.0,
    events: Sequence[EventName] | None = None,
    event_loss: float = 0.0,
    event_delay: float = 0.0,
    no_loads: bool = False,
    reporting: float = 1.0,
) -> Conditions:
    """The options' values, each under its own name."""
    sent = tuple(kind for kind in EVENT_TYPES if not events or kind in events)
    return Conditions(
        demand=demand,
        drained=drained,
        compliance=compliance,
        events=sent,
        event_loss=event_loss,
        event_delay_s=event_delay,
        loads=not no_loads,
        reporting=reporting,
    )


def rules_from(limits: str | None, network: Network) -> OperatingRules:
    return OperatingRules() if limits is None else read_limits(limits, network)
