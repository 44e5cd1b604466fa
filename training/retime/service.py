"""Today's service as a search needs it: each trip's part in its block, and what must be kept."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from unbunch.arrays import Flags, Floats, Ints
from unbunch.network.demand import possible_rides
from unbunch.network.distances import between_m
from unbunch.network.timetable import NO_RUN, SAME_TERMINAL_M, Timetable
from unbunch.scenarios.scenario import Scenario


@dataclass(frozen=True)
class Market:
    """The riders of one line who can take the same set of stop patterns."""

    positions: dict[int, int]
    """By pattern: where it passes the stop in the middle of the market."""
    runs: Ints
    """Today's, in the order in which they pass that stop."""
    passes_s: Floats
    riders: Floats
    """The running total of those who have come by each of them."""


@dataclass(frozen=True)
class Service:
    """The arrays are by today's runs."""

    scenario: Scenario
    blocks: list[list[int]]
    """The runs that one bus makes in turn, until it leaves service or goes on to another route."""
    markets: list[Market]
    shared: Flags
    """Its bus goes on to another route."""
    fixed: Flags
    """Its bus makes it as today: it is shared, or it brings the bus to a line's first departure."""
    pinned: Flags
    """It starts as it does today: it is fixed, or it is the first or last bus for some riders."""
    hours_s: Floats
    """The earliest and latest that a copy of it may start: its line's first and last starts.

    A bus that comes from another route starts no earlier than it does today.
    """
    longest_s: Floats
    """Between two pinned starts of one bus, a trip can only grow into its layover."""
    least_layover_s: Floats
    """Before it."""
    recovers: Flags
    """Time to recover may be added to that. Not to a meal, or where riders stay aboard."""
    meal: Flags
    """It follows a meal, or a break that is in the drivers' duties."""

    @property
    def buses(self) -> int:
        return most_buses(*block_spans_s(self.scenario.timetable, self.blocks))[0]


def describe_service(scenario: Scenario) -> Service:
    """`scenario` has the operating rules whose breaks a new timetable must allow."""
    network, tables, timetable = scenario.network, scenario.network_index, scenario.timetable
    blocks = blocks_of(timetable)
    line = tables.layout.line[timetable.pattern]
    firsts = set(np.unique(line, return_index=True)[1].tolist())
    shared, fixed = np.zeros((2, len(timetable.trip)), np.bool_)
    for block in blocks:
        shared[block] = network.trips[timetable.trip[block[-1]]].left_out_s is not None
        fixed[block[: max((at for at, run in enumerate(block) if run in firsts), default=0)]] = True
    fixed |= shared
    hours_s = np.array([timetable.start_s[line == each][[0, -1]] for each in line])
    markets, pinned = list(_markets(scenario)), fixed | (timetable.start_s == hours_s.T).any(axis=0)
    for market in markets:
        pinned[market.runs[[0, -1]]] = True

    before, follows = timetable.previous, timetable.previous != NO_RUN
    limits = [tables.limits[each] for each in line[before]]
    layover_s = np.where(follows, timetable.start_s - timetable.end_s[before], 0.0)
    duty_s = timetable.break_s[before] * follows
    meal = layover_s >= [each.meal_break_from_s for each in limits]
    meal &= ~timetable.has_duty[before]
    through = follows & timetable.through[before]
    moves = np.array([_moves_empty(scenario, *pair) for pair in enumerate(before)])
    turn_s = np.maximum([each.min_break_s for each in limits], network.operations.min_layover_s)
    least_s = np.where(meal | through | moves, layover_s, np.maximum(turn_s, duty_s))
    tight = follows & pinned & pinned[before]
    least_s[tight] = np.minimum(least_s, layover_s)[tight]
    # The way to another route may take all the time that there is before its trip.
    longest_s = np.where(shared, timetable.end_s - timetable.start_s, np.inf)
    longest_s[before[tight]] = (timetable.start_s - least_s - timetable.start_s[before])[tight]
    loop = np.array([pattern.loop for pattern in network.patterns])[timetable.pattern]
    joins = [network.trips[trip].left_out_until_s is not None for trip in timetable.trip]
    hours_s[joins, 0] = timetable.start_s[joins]
    return Service(
        scenario=scenario,
        blocks=blocks,
        markets=markets,
        shared=shared,
        fixed=fixed,
        pinned=pinned,
        hours_s=hours_s,
        longest_s=longest_s,
        least_layover_s=least_s,
        recovers=~(meal | moves | (through & ~loop)),
        meal=meal | (duty_s > 0),
    )


def blocks_of(timetable: Timetable) -> list[list[int]]:
    blocks = [[run] for run in np.flatnonzero(timetable.previous == NO_RUN).tolist()]
    for block in blocks:
        while (following := int(timetable.next[block[-1]])) != NO_RUN:
            block.append(following)
    return blocks


def block_spans_s(timetable: Timetable, blocks: Sequence[list[int]]) -> tuple[Floats, Floats]:
    return timetable.start_s[[b[0] for b in blocks]], timetable.end_s[[b[-1] for b in blocks]]


def most_buses(from_s: Floats, until_s: Floats) -> tuple[int, float]:
    """Of the blocks with these spans: the most that are out at once, and the first such time."""
    out = np.searchsorted(np.sort(from_s), from_s, "right")
    out -= np.searchsorted(np.sort(until_s), from_s, "right")
    return int(out.max()), float(from_s[out == out.max()].min())


def _moves_empty(scenario: Scenario, run: int, before: int) -> bool:
    """How long a move between terminals takes is unknown, so it keeps the time that it has."""
    network, pattern = scenario.network, scenario.timetable.pattern
    if before == NO_RUN or not network.located:
        return False
    ends = network.patterns[pattern[before]].stops[-1], network.patterns[pattern[run]].stops[0]
    return between_m(*(network.stops[stop] for stop in ends)) > SAME_TERMINAL_M


def _markets(scenario: Scenario) -> Iterator[Market]:
    tables, timetable = scenario.network_index, scenario.timetable
    running = np.unique(timetable.pattern)
    for line in np.unique(tables.layout.line[running]):
        patterns = running[tables.layout.line[running] == line].tolist()
        by_choice = defaultdict[tuple[int, ...], dict[int, Floats]](dict)
        for pattern in patterns:
            for choice, boarding in _choices(scenario, pattern, patterns):
                by_choice[choice][pattern] = boarding
        yield from (_market(scenario, choice, each) for choice, each in by_choice.items())


def _choices(
    scenario: Scenario, pattern: int, others: list[int]
) -> Iterator[tuple[tuple[int, ...], Floats]]:
    """Each set of patterns that its riders can choose from, and those riders' share by position."""
    network = scenario.network
    stops, rides = network.patterns[pattern].stops, possible_rides(network.patterns[pattern]) > 0
    calls = np.array([np.isin(stops, network.patterns[other].stops) for other in others])
    serves = (calls[:, :, None] & calls[:, None, :])[:, rides]
    choices, of_ride = np.unique(serves, axis=1, return_inverse=True)
    origin, shares = np.nonzero(rides)[0], scenario.network_index.journeys[pattern][rides]
    for number, choice in enumerate(choices.T):
        # A trace of riders, so that a stop where nobody was counted keeps its first and last bus.
        own = (shares + 1e-9) * (of_ride.ravel() == number)
        boarding = np.bincount(origin, own, len(stops)).astype(np.float64)
        yield tuple(np.array(others)[choice].tolist()), boarding


def _market(scenario: Scenario, patterns: tuple[int, ...], boarding: dict[int, Floats]) -> Market:
    network, timetable = scenario.network, scenario.timetable
    main = max(boarding, key=lambda pattern: boarding[pattern].sum())
    middle = np.searchsorted(boarding[main].cumsum(), boarding[main].sum() / 2)
    stop = network.patterns[main].stops[middle]
    positions = {pattern: network.patterns[pattern].stops.index(stop) for pattern in patterns}
    runs = np.flatnonzero(np.isin(timetable.pattern, patterns))
    of_run = timetable.pattern[runs].tolist()
    visits = timetable.first_visit[runs] + np.array([positions[p] for p in of_run], np.int64)
    passes_s = timetable.departure_s[visits]
    shares = {pattern: each.sum() for pattern, each in boarding.items()}
    riders = timetable.riders[runs] * [shares.get(pattern, 0.0) for pattern in of_run]
    order = np.argsort(passes_s, kind="stable")
    return Market(positions, runs[order], passes_s[order], riders[order].cumsum())
