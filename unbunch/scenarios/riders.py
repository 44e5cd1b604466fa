"""Draws a day's riders: where and when each starts, where they go, and where they change."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from unbunch.arrays import Flags, Floats, Ints
from unbunch.network.connections import CHANGING_SHARE
from unbunch.network.layout import NO_PLATFORM
from unbunch.network.promises import timing_share
from unbunch.network.timetable import LONGEST_HEADWAY_S
from unbunch.scenarios.scenario import Scenario

NO_LEG = NO_VISIT = -1
DRAIN_MARGIN_S = 600.0
"""With drained demand, riders come at least this long before their last scheduled bus."""
TRANSFER_MARGIN_S = 1200.0
"""And a change of bus has this much more to spare."""
TIMING_LEADS_S = (60.0, 300.0)
"""A rider who goes by the timetable comes between so long before the departure. Assumed."""


@dataclass(frozen=True)
class Riders:
    """By leg. The first `count` legs begin journeys; the others follow a transfer."""

    count: int
    origin: Ints
    destination: Ints
    start_s: Floats
    """Infinite for a second leg, which starts `walk_s` after its rider alights."""
    next_leg: Ints
    walk_s: Floats
    pattern: Ints
    """Whose timetable brought it. It may ride another that serves its destination."""
    timed_for: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """By journey: the visit that a rider who goes by the timetable comes for, or NO_VISIT."""


class _SecondLegs(NamedTuple):
    """The riders who change, and the pattern stops where they board again and alight."""

    rider: Ints
    onward: Ints
    final: Ints
    walk_s: Floats

    def where(self, kept: Flags) -> "_SecondLegs":
        return _SecondLegs._make(column[kept] for column in self)


def draw_riders(
    scenario: Scenario, demand: float, drained: bool, random: np.random.Generator
) -> Riders:
    """Riders come in the scheduled gap before each trip, at the rate that it expects.

    They come at random, but for those in a surge and those who go by the timetable.
    """
    timetable, layout = scenario.timetable, scenario.network_index.layout
    boarding = np.concatenate([shares.sum(axis=1) for shares in scenario.network_index.journeys])
    rate = (
        timetable.riders[timetable.run]
        * boarding[timetable.pattern_stop]
        / timetable.mean_headway_s
    )
    from_s = timetable.departure_s - np.minimum(timetable.forward_target_s, LONGEST_HEADWAY_S)
    from_s = np.maximum(from_s, scenario.start_s)
    until_s = timetable.departure_s + timetable.last_bus * scenario.demand_tail_s
    window_s = np.maximum(np.minimum(until_s, scenario.end_s) - from_s, 0.0)
    visit: Ints = np.repeat(np.arange(len(rate)), random.poisson(demand * rate * window_s))
    random_s = np.ceil(from_s[visit] + window_s[visit] * random.random(len(visit)))
    origin = timetable.pattern_stop[visit]
    start_s = _gather_in_surges(scenario, origin, random_s.copy(), random)
    destination = _draw_destinations(scenario, origin, random)

    wraps = destination < origin
    keep = (~wraps | timetable.through[timetable.run[visit]]) & (start_s < scenario.end_s)
    last_bus_s = _last_buses_s(scenario)
    latest_s = np.full(len(visit), np.inf)
    if drained:
        latest_s = last_bus_s[wraps.astype(int), origin] - DRAIN_MARGIN_S
    keep &= start_s <= latest_s
    visit, origin, destination = (a[keep] for a in (visit, origin, destination))
    start_s, random_s, latest_s = (a[keep] for a in (start_s, random_s, latest_s))

    rider, onward, walk_s = _draw_changes(scenario, destination, boarding, random)
    final = _draw_destinations(scenario, onward, random)
    direct = np.zeros((len(layout.line), len(scenario.network.stops)), dtype=np.bool_)
    direct[layout.pattern, layout.stop] = True
    keep = ~direct[layout.pattern[origin[rider]], layout.stop[final]]
    ride = np.maximum(destination[rider] - origin[rider], 0)
    spare_s = last_bus_s[(final < onward).astype(int), onward]
    spare_s = spare_s - timetable.arrival_s[visit[rider] + ride] - walk_s
    keep &= spare_s >= (DRAIN_MARGIN_S + TRANSFER_MARGIN_S if drained else -scenario.demand_tail_s)

    timed_s = np.minimum(_time_to_timetable(scenario, visit, start_s, random), np.floor(latest_s))
    timed = (start_s == random_s) & (start_s != timed_s)  # A surge's riders stay in it.
    start_s = np.where(timed, timed_s, start_s)

    legs = _SecondLegs(rider[keep], onward[keep], final[keep], walk_s[keep])
    if timetable.connections:
        alights = np.where(destination > origin, visit + destination - origin, NO_VISIT)
        met = _draw_connections(scenario, alights, boarding, drained, random)
        met = met.where(~direct[layout.pattern[origin[met.rider]], layout.stop[met.final]])
        others = legs.where(~np.isin(legs.rider, met.rider))
        legs = _SecondLegs._make(map(np.concatenate, zip(others, met, strict=True)))

    count, changes = len(origin), len(legs.rider)
    next_leg = np.full(count + changes, NO_LEG)
    next_leg[legs.rider] = count + np.arange(changes)
    return Riders(
        count=count,
        origin=layout.stop[np.concatenate([origin, legs.onward])],
        destination=layout.stop[np.concatenate([destination, legs.final])],
        start_s=np.concatenate([start_s, np.full(changes, np.inf)]),
        next_leg=next_leg,
        walk_s=np.concatenate([np.zeros(count), legs.walk_s]),
        pattern=layout.pattern[np.concatenate([origin, legs.onward])],
        timed_for=np.where(timed, visit, NO_VISIT),
    )


def _time_to_timetable(
    scenario: Scenario, visit: Ints, start_s: Floats, random: np.random.Generator
) -> Floats:
    """Where buses are far apart, some riders are moved to just before their trip's departure."""
    timetable = scenario.timetable
    share = timing_share(timetable.forward_target_s[visit])
    departure_s = timetable.departure_s[visit]
    timed_s = np.ceil(departure_s - random.uniform(*TIMING_LEADS_S, len(visit)))
    moved = (random.random(len(visit)) < share) & timetable.timetabled[timetable.run[visit]]
    moved &= start_s <= np.ceil(departure_s)  # Those who come after the last bus still do.
    moved &= (scenario.start_s <= timed_s) & (timed_s < scenario.end_s)
    return np.where(moved, timed_s, start_s)


def _gather_in_surges(
    scenario: Scenario, origin: Ints, start_s: Floats, random: np.random.Generator
) -> Floats:
    """Each of a surge's riders is moved into the nearest one."""
    first_pattern_stop = scenario.network_index.layout.first_pattern_stop
    for index, pattern in enumerate(scenario.network.patterns):
        for surge in pattern.demand.surges:
            here = np.flatnonzero(origin == first_pattern_stop[index] + surge.position)
            moved = here[random.random(len(here)) < surge.share]
            number = np.round((start_s[moved] - surge.at_s) / surge.every_s)
            into_s = surge.length_s * random.random(len(moved))
            surge_s = np.ceil(surge.at_s + number * surge.every_s + into_s)
            start_s[moved] = np.where(surge_s < scenario.start_s, start_s[moved], surge_s)
    return start_s


def _draw_destinations(scenario: Scenario, origin: Ints, random: np.random.Generator) -> Ints:
    """The pattern stop at which each rider from the given ones alights."""
    layout = scenario.network_index.layout
    draws, destination = random.random(len(origin)), np.zeros_like(origin)
    pattern = layout.pattern[origin]
    for index in np.unique(pattern):
        chosen = np.flatnonzero(pattern == index)
        cumulative = scenario.network_index.journeys[index].cumsum(axis=1)[
            layout.position[origin[chosen]]
        ]
        position = (cumulative <= draws[chosen, None] * cumulative[:, -1:]).sum(axis=1)
        destination[chosen] = layout.first_pattern_stop[index] + position
    return destination


def _last_buses_s(scenario: Scenario) -> Floats:
    """By pattern stop: the last scheduled departure, and the last to run past a loop's start."""
    timetable = scenario.timetable
    last_s = np.full((2, len(scenario.network_index.pattern_stops)), -np.inf)
    through = timetable.through[timetable.run]
    np.maximum.at(last_s[0], timetable.pattern_stop, timetable.departure_s)
    np.maximum.at(last_s[1], timetable.pattern_stop[through], timetable.departure_s[through])
    return last_s


def _draw_changes(
    scenario: Scenario, destination: Ints, boarding: Floats, random: np.random.Generator
) -> tuple[Ints, Ints, Floats]:
    """The riders who change to another route, the pattern stop where each boards, and the walks."""
    network, layout, timetable = scenario.network, scenario.network_index.layout, scenario.timetable
    daily = np.bincount(timetable.pattern, timetable.riders, len(network.patterns))[layout.pattern]
    usable = np.flatnonzero((layout.platform != NO_PLATFORM) & (boarding > 0) & (daily > 0))
    route = [network.patterns[pattern].route for pattern in layout.pattern.tolist()]
    by_stop: defaultdict[int, list[int]] = defaultdict(list)
    for pattern_stop, stop in zip(usable.tolist(), layout.stop[usable].tolist(), strict=True):
        by_stop[stop].append(pattern_stop)
    walks = {stop: [(stop, 0.0)] for stop in range(len(network.stops))}
    for transfer in network.transfers:
        walks[transfer.from_stop].append((transfer.to_stop, transfer.walk_s))

    willing = np.flatnonzero(random.random(len(destination)) < network.operations.transfer_share)
    onward, walk_s = np.full(len(willing), -1), np.zeros(len(willing))
    draws = random.random(len(willing))
    for arrival in np.unique(destination[willing]).tolist():
        options = [
            (pattern_stop, walk)
            for stop, walk in walks[int(layout.stop[arrival])]
            for pattern_stop in by_stop[stop]
            if route[pattern_stop] != route[arrival]
        ]
        if options:
            pattern_stops, times_s = (np.array(column) for column in zip(*options, strict=True))
            here, cumulative = destination[willing] == arrival, daily[pattern_stops].cumsum()
            choice = np.searchsorted(cumulative, draws[here] * cumulative[-1])
            onward[here], walk_s[here] = pattern_stops[choice], times_s[choice]
    changing = onward >= 0
    return willing[changing], onward[changing], np.ceil(walk_s[changing])


def _draw_connections(
    scenario: Scenario, alights: Ints, boarding: Floats, drained: bool, random: np.random.Generator
) -> _SecondLegs:
    """Those who go on by a timed transfer. `alights` has the visit at which each rider gets off.

    With drained demand none counts on a last bus, since only the horizon would price missing it.
    """
    timetable = scenario.timetable
    connections = sorted(timetable.connections, key=lambda each: each.feeder_visit)
    feeder_visit = np.array([each.feeder_visit for each in connections])
    first, end = (np.searchsorted(feeder_visit, alights, side) for side in ("left", "right"))
    rider = np.flatnonzero((first < end) & (random.random(len(alights)) < CHANGING_SHARE))
    chosen = random.integers(first[rider], end[rider])
    visit = np.array([each.onward_visit for each in connections])[chosen]
    walk_s = np.ceil([each.change_s for each in connections])[chosen]
    onward = timetable.pattern_stop[visit]
    keep = (boarding[onward] > 0) & ~(drained & timetable.last_bus[visit])
    rider, visit, onward, walk_s = (a[keep] for a in (rider, visit, onward, walk_s))
    final = _draw_destinations(scenario, onward, random)
    reached = (final > onward) | timetable.through[timetable.run[visit]]
    return _SecondLegs(rider, onward, final, walk_s).where(reached)
