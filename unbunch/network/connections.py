"""Turns a network's timed transfers into one day's connections between runs."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from unbunch.arrays import Floats, Ints
from unbunch.network.model import Network, TimedTransfer, Trip

LONGEST_CONNECTION_S = 3600.0
"""A bus that is due out later than this after another is due in is not timed to meet it."""
LEAST_CHANGE_S = 20.0
"""To get off one bus and on to another, where the timetable leaves that long."""
CHANGING_SHARE = 0.3
"""Of the riders who alight at a timed transfer, those who go on by it. Assumed."""

Party = str | int | None
"""Whom a rule names on one side: a trip by its id, a route by its index, or any bus."""
Rules = Mapping[tuple[Party, Party], TimedTransfer]


class Connection(NamedTuple):
    """The onward bus is to wait for riders from the feeder."""

    feeder_run: int
    feeder_visit: int
    onward_run: int
    onward_visit: int
    change_s: float
    """The least time from the feeder's arrival to the onward departure. The timetable allows it."""


@dataclass(slots=True)
class Feeder:
    """A connection, as its onward run sees it."""

    run: int
    position: int
    onward_position: int
    change_s: float
    share: float
    """Of the feeder's riders who alight there, those who change to this run."""


class Meetings(NamedTuple):
    """A day's connections, by run. A run that has none is left out."""

    feeders: Mapping[int, list[Feeder]]
    """In order of onward position."""
    onward: Mapping[int, list[int]]
    """The runs that wait for it, or for the trip that its bus has just made."""


def index_connections(
    connections: Sequence[Connection], first_visit: Ints, following: Ints
) -> Meetings:
    feeders, onward = defaultdict[int, list[Feeder]](list), defaultdict[int, dict[int, None]](dict)
    choices = Counter(each.feeder_visit for each in connections)
    for each in connections:
        feeders[each.onward_run].append(
            Feeder(
                run=each.feeder_run,
                position=each.feeder_visit - int(first_visit[each.feeder_run]),
                onward_position=each.onward_visit - int(first_visit[each.onward_run]),
                change_s=each.change_s,
                share=CHANGING_SHARE / choices[each.feeder_visit],
            )
        )
        onward[each.feeder_run][each.onward_run] = None
        # Many feeds report the end of a trip as the start of the next.
        ends = each.feeder_visit + 1 == first_visit[each.feeder_run + 1]
        if ends and (after := int(following[each.feeder_run])) >= 0:
            onward[after][each.onward_run] = None
    return Meetings(dict(feeders), {run: list(runs) for run, runs in onward.items()})


class _Call(NamedTuple):
    time_s: float
    run: int
    visit: int
    trip_id: str
    route: int
    direction_id: int | None


def find_connections(
    network: Network,
    calendars: frozenset[int],
    runs: Mapping[int, Trip],
    start_s: Floats,
    first_visit: Ints,
    following: Ints,
) -> tuple[Connection, ...]:
    """In order of onward visit. `runs` are the timetabled ones, and `following` each one's next."""
    rules: defaultdict[tuple[int, int], dict[tuple[Party, Party], TimedTransfer]] = defaultdict(
        dict
    )
    for rule in network.timed_transfers:
        if rule.calendar is None or rule.calendar in calendars:
            parties = rule.from_trip_id or rule.from_route, rule.to_trip_id or rule.to_route
            rules[rule.from_stop, rule.to_stop][parties] = rule
    stops = {stop for ends in rules for stop in ends}
    arrivals, departures = _calls(network, stops, runs, start_s, first_visit)
    walks_s = {(each.from_stop, each.to_stop): each.walk_s for each in network.transfers}
    found = []
    for ends, own in rules.items():
        for feeder in arrivals[ends[0]]:
            for onward, rule in _meetings(feeder, departures[ends[1]], own):
                if onward.run != following[feeder.run]:
                    change_s = walks_s.get(ends, 0.0) if rule.change_s is None else rule.change_s
                    change_s = max(change_s, LEAST_CHANGE_S)
                    found.append(
                        Connection(
                            feeder_run=feeder.run,
                            feeder_visit=feeder.visit,
                            onward_run=onward.run,
                            onward_visit=onward.visit,
                            change_s=min(change_s, onward.time_s - feeder.time_s),
                        )
                    )
    return tuple(sorted(found, key=lambda each: (each.onward_visit, each.feeder_visit)))


def _calls(
    network: Network, stops: set[int], runs: Mapping[int, Trip], start_s: Floats, first_visit: Ints
) -> tuple[Mapping[int, list[_Call]], Mapping[int, list[_Call]]]:
    """By stop: the arrivals at which riders alight, and in order the departures that they board."""
    positions = [[n for n, stop in enumerate(p.stops) if stop in stops] for p in network.patterns]
    arrivals, departures = defaultdict[int, list[_Call]](list), defaultdict[int, list[_Call]](list)
    for run, trip in runs.items():
        pattern, timing = network.patterns[trip.pattern], network.timings[trip.timing]
        for n in positions[trip.pattern]:
            which = run, int(first_visit[run]) + n, trip.id, pattern.route, pattern.direction_id
            stop, from_s = pattern.stops[n], float(start_s[run])
            if n and pattern.drop_off[n]:
                arrivals[stop].append(_Call(from_s + timing.arrival_s[n], *which))
            if n < len(pattern.stops) - 1 and pattern.pickup[n]:
                departures[stop].append(_Call(from_s + timing.departure_s[n], *which))
    for calls in departures.values():
        calls.sort(key=_time_s)
    return arrivals, departures


def _time_s(call: _Call) -> float:
    return call.time_s


def _meetings(
    feeder: _Call, departures: Sequence[_Call], rules: Rules
) -> Iterator[tuple[_Call, TimedTransfer]]:
    """The first bus of each line that a rider can catch, and any that a rule names."""
    lines: set[tuple[int, int | None]] = set()
    for at in range(bisect_left(departures, feeder.time_s, key=_time_s), len(departures)):
        onward = departures[at]
        if (gap_s := onward.time_s - feeder.time_s) > LONGEST_CONNECTION_S:
            return
        if onward.run == feeder.run or not (rule := _most_specific(feeder, onward, rules)):
            continue
        line = onward.route, onward.direction_id
        if rule.to_trip_id is None:
            # A rule for any bus is not about catching the same route again.
            again = onward.route == feeder.route and rule.to_route is None
            if again or line in lines or gap_s < (rule.change_s or 0.0):
                continue
        lines.add(line)
        if rule.waits:
            yield onward, rule


def _most_specific(feeder: _Call, onward: _Call, rules: Rules) -> TimedTransfer | None:
    """As GTFS ranks them: one that names a trip comes before one that names two routes."""
    sides: list[list[tuple[int, Party]]] = [
        [(3, call.trip_id), (1, call.route), (0, None)] for call in (feeder, onward)
    ]
    found = [(a + b, rules[x, y]) for (a, x), (b, y) in product(*sides) if (x, y) in rules]
    return max(found, key=lambda each: each[0])[1] if found else None
