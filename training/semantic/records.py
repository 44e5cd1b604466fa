"""Writes down what is known of each stop: from the network, a user's table and stop visits.

It is in plain sentences, since small models misread figures.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from unbunch.delimited import MISSING, read_table, refuse, with_known_ids, without_decimals
from unbunch.errors import FeedError
from unbunch.network.model import Network
from unbunch.scenarios.scenario import prepare_scenario
from unbunch.visits.notes import Notes
from unbunch.visits.records import RecordOptions, read_unmatched

MAX_TEXT = 400
"""Characters of a name, and of a description with its attributes."""
CUT = "\N{HORIZONTAL ELLIPSIS}"
MAX_BYTES = 50_000_000
MANY_VISITS = 30
SURGE_DISPERSION = 4.0
"""Variance over mean of boardings. Riders who come at random to uneven buses give about 2."""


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
    """The feed's description and stations nearby, and the user's attributes."""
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
    """By `stop_id`, for the stops that a trip serves."""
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
        stations = ", ".join(stop.stations)
        texts = stop.description, stations and f"A station is nearby: {stations}", *facts
        records[stop.id] = describe(
            stop.name,
            _within_limit([text for text in texts if text]),
            terminal=index in terminals,
            routes=len(reachable[index]) + len(stop.other_routes),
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
    """`routes` can be boarded there or a walk away, and `hourly` buses stop there."""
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
    stop = scenario.network_index.layout.stop[scenario.timetable.pattern_stop]
    hours = np.unique(np.stack([stop, scenario.timetable.departure_s // 3600]).astype(int), axis=1)
    visits, served = (np.bincount(one, minlength=len(network.stops)) for one in (stop, hours[0]))
    return [float(rate) for rate in visits / np.maximum(served, 1)]


def read_attributes(path: Path, stop_ids: Collection[str]) -> dict[str, dict[str, str]]:
    """By `stop_id`, then by column in alphabetical order. A stop may have several rows."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise FeedError(f"{path.name} passes the limit of {MAX_BYTES:,} bytes")
        table = read_table(path.read_bytes(), path.name, ["stop_id"], None)
    except OSError as error:
        raise FeedError(f"cannot read {path}: {error.strerror}") from None
    columns = sorted(set(table.columns) - {"stop_id", "row"})
    if not columns:
        raise FeedError(f"{path.name} has no column but stop_id")
    ids = table["stop_id"]
    refuse(table, ids.is_null(), path.name, "stop_id", "is blank")
    if not ids.is_in(list(stop_ids)).any():
        ids = ids.to_frame().select(without_decimals("stop_id")).to_series()
    ids = with_known_ids(ids, stop_ids)
    if not ids.is_in(list(stop_ids)).any():
        raise FeedError(
            f"{path.name} describes none of the network's stops, whose ids are like "
            f"{next(iter(stop_ids))!r}"
        )
    values: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for column in columns:
        for stop_id, text in zip(ids, table.get_column(column), strict=True):
            if text and text.upper() not in (*MISSING, "-"):
                values[stop_id][column].add(" ".join(text.split()))
    return {
        stop_id: {name.replace("_", " "): ", ".join(sorted(own[name])) for name in sorted(own)}
        for stop_id, own in values.items()
    }


def read_histories(
    path: Path, network: Network, options: RecordOptions | None = None
) -> dict[str, History]:
    """Ridership is judged from counts or, where there are none, from dwell. Any trips will do."""
    ids = [stop.id for stop in network.stops]
    visits = read_unmatched(path, network, options or RecordOptions(), Notes(path.name))
    visits = visits.with_columns(with_known_ids(visits["stop_id"], ids))
    visits = visits.filter(pl.col("stop_id").is_in(ids))
    if visits.is_empty():
        raise FeedError(f"no stop_id in {path.name} is one of the network's, such as {ids[0]!r}")
    boardings = pl.col("boardings")
    use = boardings + pl.col("alightings").fill_null(0)
    if visits["boardings"].is_null().all():
        use = pl.col("departure") - pl.col("arrival")
    stops = visits.group_by("stop_id").agg(
        pl.len(), use=use.mean(), dispersion=boardings.var() / boardings.mean()
    )
    stops = stops.select(
        "stop_id",
        many=pl.col("len") >= MANY_VISITS,
        busy=pl.col("use") > pl.col("use").median(),
        surges=pl.col("dispersion").fill_nan(None) > SURGE_DISPERSION,
    )
    return {stop_id: _in_words(*facts) for stop_id, *facts in stops.iter_rows()}


def _in_words(many: bool, busy: bool | None, surges: bool | None) -> History:
    traffic = {True: "Foot traffic is high.", False: "Foot traffic is low.", None: ""}[busy]
    flow = {True: "People come in sudden crowds.", False: "People trickle in.", None: ""}[surges]
    observations = f"{'Many' if many else 'Only a few'} bus visits were recorded."
    return History(f"{traffic} {flow}".strip(), observations)
