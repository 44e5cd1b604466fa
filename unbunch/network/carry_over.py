"""Gives a newly imported network the calibration, tuned rules and edits of an earlier one."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from unbunch.errors import NetworkError
from unbunch.network.demand import possible_rides
from unbunch.network.model import Demand, Network, Pattern, Running

LEAST_SHARED = 0.5
"""A changed pattern inherits from one of its line that has this share of its stops."""


class Carried(NamedTuple):
    network: Network
    lines: list[str]
    """What was carried over and what was not, for the user."""


def carry_over(network: Network, earlier: Network) -> Carried:
    """Stops and routes are told by their ids, and a route with a new id by its name."""
    routes = _same_routes(network, earlier)
    by_line: defaultdict[tuple[int, int | None], list[Pattern]] = defaultdict(list)
    for old in earlier.patterns:
        by_line[old.route, old.direction_id].append(old)
    patterns, counts = [], Counter[str]()
    new_routes, remarked = dict[str, None](), dict[str, None]()
    for pattern in network.patterns:
        stop_ids, route_id = _stop_ids(network, pattern), network.routes[pattern.route].id
        line = by_line[routes.get(pattern.route, -1), pattern.direction_id]
        matches = [(old, _same_positions(stop_ids, _stop_ids(earlier, old))) for old in line]
        matches = [each for each in matches if len(each[1]) >= LEAST_SHARED * len(stop_ids)]
        if not matches:
            new_routes[route_id] = None
            patterns.append(pattern)
            continue
        old, same = max(matches, key=lambda each: _likeness(pattern, *each))
        counts["unchanged" if len(same) == len(stop_ids) == len(old.stops) else "changed"] += 1
        marks = _marks(old, same)
        if None not in (marks, pattern.timepoints) and marks != pattern.timepoints:
            remarked[route_id] = None
        patterns.append(
            replace(
                pattern,
                demand=_demand(pattern, old, same),
                running=old.running and _running(pattern, old, old.running, same),
                timepoints=marks if pattern.timepoints is None else pattern.timepoints,
            )
        )
    if not counts:
        raise NetworkError(
            f"the earlier network, {earlier.name!r}, shares no stop pattern with this"
        )

    control_stops, gone = _control_stops(network, earlier)
    carried = replace(
        network,
        routes=tuple(
            replace(route, capacity=earlier.routes[routes[n]].capacity) if n in routes else route
            for n, route in enumerate(network.routes)
        ),
        patterns=tuple(patterns),
        operations=earlier.operations,
        holding=replace(earlier.holding, control_stops=control_stops),
    )
    lines = [
        "capacities, operations, holding limits and tuned rules",
        f"demand and run times of {counts['unchanged']:,} unchanged stop patterns, "
        f"and of {counts['changed']:,} changed ones at the stops that remain",
    ]
    left = {
        "routes with new patterns, whose demand is assumed": new_routes,
        "routes whose timepoints differ, and are taken from the feed": remarked,
        "control stops that are gone": gone,
    }
    return Carried(
        carried, lines + [f"{what}: {', '.join(ids)}" for what, ids in left.items() if ids]
    )


def _same_routes(network: Network, earlier: Network) -> dict[int, int]:
    by_id = {route.id: n for n, route in enumerate(earlier.routes)}
    names = Counter(route.name for route in earlier.routes)
    by_name = {route.name: n for n, route in enumerate(earlier.routes) if names[route.name] == 1}
    found = (by_id.get(route.id, by_name.get(route.name)) for route in network.routes)
    return {n: old for n, old in enumerate(found) if old is not None}


def _stop_ids(network: Network, pattern: Pattern) -> list[str]:
    return [network.stops[stop].id for stop in pattern.stops]


def _same_positions(new_ids: Sequence[str], old_ids: Sequence[str]) -> dict[int, int]:
    """By position, the old one, for the stops that remain in order."""
    blocks = SequenceMatcher(None, new_ids, old_ids, autojunk=False).get_matching_blocks()
    return {new + n: old + n for new, old, size in blocks for n in range(size)}


def _likeness(pattern: Pattern, old: Pattern, same: Mapping[int, int]) -> tuple[int, int, bool]:
    return (
        len(same),
        -len(old.stops),
        (old.pickup, old.drop_off) == (pattern.pickup, pattern.drop_off),
    )


def _marks(old: Pattern, same: Mapping[int, int]) -> tuple[int, ...] | None:
    if old.timepoints is None:
        return None
    return tuple(new for new, was in same.items() if was in old.timepoints)


def _demand(pattern: Pattern, old: Pattern, same: Mapping[int, int]) -> Demand:
    """A stop that riders could not use before is as busy as the pattern's typical one."""
    rides, old_rides = possible_rides(pattern), possible_rides(old)

    def by_position(values: Sequence[float], axis: int) -> tuple[float, ...]:
        usable, was_usable = rides.sum(axis=axis) > 0, old_rides.sum(axis=axis) > 0
        typical = float(np.median(np.array(values)[was_usable])) if was_usable.any() else 1.0
        return tuple(
            values[same[n]] if n in same and was_usable[same[n]] == use else typical * use
            for n, use in enumerate(usable.tolist())
        )

    demand, now_at = old.demand, {was: new for new, was in same.items()}
    return replace(
        demand,
        boarding=by_position(demand.boarding, 1),
        alighting=by_position(demand.alighting, 0),
        surges=tuple(
            replace(each, position=now_at[each.position])
            for each in demand.surges
            if each.position in now_at
        ),
    )


def _running(pattern: Pattern, old: Pattern, running: Running, same: Mapping[int, int]) -> Running:
    """A new link is driven at the old pattern's mean pace in that hour."""
    kept = {n: was for n, was in same.items() if n == was == 0 or same.get(n - 1) == was - 1}
    shares = (np.diff(pattern.distance_m, prepend=0.0) / max(old.distance_m[-1], 1.0)).tolist()
    typical_cv = float(np.median(running.run_cv[1:]))
    return replace(
        running,
        run_s=tuple(
            tuple(
                hour[kept[n]] if n in kept else round(share * sum(hour), 1)
                for n, share in enumerate(shares)
            )
            for hour in running.run_s
        ),
        run_cv=tuple(
            running.run_cv[kept[n]] if n in kept else typical_cv for n in range(len(shares))
        ),
    )


def _control_stops(network: Network, earlier: Network) -> tuple[tuple[int, ...] | None, list[str]]:
    """Their indexes, and the ids of those that are gone."""
    if earlier.holding.control_stops is None:
        return None, []
    index = {stop.id: n for n, stop in enumerate(network.stops)}
    ids = [earlier.stops[stop].id for stop in earlier.holding.control_stops]
    return tuple(index[each] for each in ids if each in index), [e for e in ids if e not in index]
