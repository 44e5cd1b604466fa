"""Makes the network to fit from a feed, a file or a built-in name, and the agency's choices."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np

from unbunch.errors import NetworkError
from unbunch.gtfs import import_gtfs_with_notes
from unbunch.gtfs.notes import Note
from unbunch.network.calendar import calendars_on, service_span
from unbunch.network.checks import check_network
from unbunch.network.model import Network
from unbunch.network.store import load_network
from unbunch.scenarios.builtin import BUILT_IN
from unbunch.scenarios.scenario import prepare_scenario


def open_source(source: str, routes: Sequence[str]) -> tuple[Network, list[Note] | None]:
    """The network, and for a GTFS feed what its import repaired."""
    if source not in BUILT_IN and Path(source).suffix.lower() != ".json":
        return import_gtfs_with_notes(source, routes)
    if routes:
        raise NetworkError("--route chooses among a GTFS feed's routes, and this is a network")
    return load_network(source), None


def on_date(network: Network, day: date) -> Network:
    if not calendars_on(network, day):
        first, last = service_span(network)
        raise NetworkError(f"nothing runs on {day}: the calendar is from {first} to {last}")
    if network.study:
        return replace(network, study=replace(network.study, service_date=day))
    return replace(network, service_date=day)


def with_holding(
    network: Network, stop_ids: Sequence[str], max_hold_s: float | None, wait_weight: float | None
) -> Network:
    holding, index_of = network.holding, {stop.id: n for n, stop in enumerate(network.stops)}
    named = [stop_id.strip() for given in stop_ids for stop_id in _listed(given, index_of)]
    if unknown := [stop_id for stop_id in named if stop_id not in index_of]:
        raise NetworkError(
            f"there is no stop {unknown[0]!r} on these routes: ids are like {network.stops[0].id!r}"
        )
    holding = replace(
        holding,
        control_stops=tuple(sorted({index_of[each] for each in named})) or holding.control_stops,
        max_hold_s=holding.max_hold_s if max_hold_s is None else max_hold_s,
        wait_weight=holding.wait_weight if wait_weight is None else wait_weight,
    )
    network = replace(network, holding=holding)
    check_network(network)
    return network


def with_boardings(network: Network, given: Sequence[str]) -> Network:
    """Each is `ROUTE=N`, or `N` for all the other routes that have no counts together."""
    timetable, route = (
        prepare_scenario(network).timetable,
        np.array([p.route for p in network.patterns]),
    )
    riders = np.bincount(timetable.pattern, timetable.riders, len(route))
    free = np.array([pattern.demand.source != "counted" for pattern in network.patterns])
    ids, scale = [each.id for each in network.routes], np.ones(len(route))
    for text in sorted(given, key=lambda text: "=" not in text):
        name, _, number = (part.strip() for part in text.rpartition("="))
        if name and name not in ids:
            raise NetworkError(f"--boardings {text!r}: the routes are {', '.join(ids)}")
        chosen = free & (route == ids.index(name)) if name else free
        if not riders[chosen].sum():
            raise NetworkError(
                f"--boardings {text!r}: those riders are counted or given already, or no trip runs"
            )
        scale[chosen], free = _count(text, number) / riders[chosen].sum(), free & ~chosen
    patterns = []
    for pattern, factor in zip(network.patterns, scale.tolist(), strict=True):
        by_hour = tuple(round(factor * each, 3) for each in pattern.demand.riders_per_trip)
        scaled = replace(pattern, demand=replace(pattern.demand, riders_per_trip=by_hour))
        patterns.append(pattern if factor == 1 else scaled)
    network = replace(network, patterns=tuple(patterns))
    check_network(network)
    return network


def _listed(given: str, known: dict[str, int]) -> list[str]:
    return [given] if given in known else given.split(",")


def _count(text: str, number: str) -> int:
    if not (number.isascii() and number.isdigit() and 0 < float(number) < 1e9):
        raise NetworkError(f"--boardings {text!r} is not of the form 12000 or ROUTE=12000")
    return int(number)
