"""Writes down what is known of each stop, in plain sentences. Small models misread figures."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from unbunch.network.model import Network
from unbunch.scenarios.scenario import prepare_scenario

MAX_TEXT = 400
"""Characters of a name, and of a description with its attributes."""
CUT = "\N{HORIZONTAL ELLIPSIS}"


@dataclass(frozen=True)
class History:
    """From stop visits."""

    riders: str
    observations: str


NO_HISTORY = History("", "No bus visits were recorded.")


@dataclass(frozen=True)
class StopRecord:
    name: str
    surroundings: str
    """The feed's description, and the user's attributes."""
    network: str
    """The value of its `network` tag."""
    service: str
    history: str
    sources: str
    observations: str


def stop_records(
    network: Network,
    attributes: Mapping[str, Mapping[str, str]] | None = None,
    histories: Mapping[str, History] | None = None,
) -> dict[str, StopRecord]:
    """By `stop_id`, for the stops that a trip calls at."""
    routes: defaultdict[int, set[int]] = defaultdict(set)
    progress, terminals = defaultdict[int, list[float]](list), set()
    for pattern in network.patterns:
        terminals |= {pattern.stops[0], pattern.stops[-1]}
        for position, index in enumerate(pattern.stops):
            routes[index].add(pattern.route)
            progress[index].append(position / (len(pattern.stops) - 1))
    reachable = {stop: set(own) for stop, own in routes.items()}
    for walk in network.transfers:
        reachable.get(walk.from_stop, set()).update(routes.get(walk.to_stop, ()))
    hourly, records = _buses_an_hour(network), {}
    for index in sorted(routes):
        stop = network.stops[index]
        facts = (f"{key}: {value}" for key, value in (attributes or {}).get(stop.id, {}).items())
        records[stop.id] = describe(
            stop.name,
            _within_limit([text for text in (stop.description, *facts) if text]),
            terminal=index in terminals,
            routes=len(reachable[index]),
            hourly=hourly[index],
            progress=float(np.mean(progress[index])),
            history=(histories or {}).get(stop.id, NO_HISTORY),
        )
    return records


def describe(
    name: str,
    description: str = "",
    *,
    terminal: bool = False,
    routes: int = 1,
    hourly: float = 8.0,
    progress: float = 0.5,
    history: History = NO_HISTORY,
) -> StopRecord:
    """`routes` can be boarded there or a walk away, and `hourly` buses call."""
    surroundings = _sentence(description)
    return StopRecord(
        name=_sentence(name),
        surroundings=surroundings,
        network="terminal" if terminal else "transfer" if routes > 1 else "through",
        service=_service(hourly, progress, routes),
        history=history.riders,
        sources=f"The stop has {'a' if surroundings else 'no'} description.",
        observations=history.observations,
    )


def _within_limit(facts: list[str]) -> str:
    """The longest are cut first, so that one long remark cannot crowd out the others."""
    most = MAX_TEXT
    while most > 1 and sum(min(len(fact), most) + 2 for fact in facts) > MAX_TEXT:
        most -= 1
    return ". ".join(fact if len(fact) <= most else fact[: most - 1] + CUT for fact in facts)


def _sentence(text: str) -> str:
    """On one line, so that a user's text cannot pose as a question or its options."""
    text = " ".join(text.split())[:MAX_TEXT].rstrip(". ")
    return f"{text}." if text else ""


def _service(hourly: float, progress: float, routes: int) -> str:
    part = ("start", "middle", "end")[min(int(3 * progress), 2)]
    often = "very often" if hourly >= 12 else "often" if hourly >= 4 else "rarely"
    transfers = " Riders change buses here." if routes > 1 else ""
    return f"It is near the {part} of its route, and buses come {often}.{transfers}"


def _buses_an_hour(network: Network) -> list[float]:
    """By stop, while it has service on the busiest weekday."""
    scenario = prepare_scenario(network)
    stop = scenario.network_index.layout.stop[scenario.timetable.call]
    hours = np.unique(np.stack([stop, scenario.timetable.departure_s // 3600]).astype(int), axis=1)
    visits, served = (np.bincount(one, minlength=len(network.stops)) for one in (stop, hours[0]))
    return [float(rate) for rate in visits / np.maximum(served, 1)]
