"""One service day's runs and their scheduled visits, with blocks and target headways."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from heapq import heappop, heappush
from itertools import chain
from typing import Any

import numpy as np

from unbunch.arrays import Flags, Floats, Ints
from unbunch.network.calendar import calendars_on, day_start_s, departures
from unbunch.network.connections import Connection, Meetings, find_connections, index_connections
from unbunch.network.demand import riders_per_trip
from unbunch.network.distances import between_m
from unbunch.network.layout import NO_PLATFORM, Layout
from unbunch.network.model import Network, Timing, Trip

NO_RUN = -1
STRAIGHT_ON_S = 120.0
"""With no longer a layover than this at one stop, a trip runs straight into the next."""
LOOP_LAYOVER_S = 900.0
"""On a loop, riders sit out a layover of up to this."""
SAME_TERMINAL_M = 300.0
"""A bus without a block may start its next trip this far from where it ended the last."""
LONGEST_SPARE_S = 1800.0
"""A bus without a block that would stand this long beyond its turnaround leaves service."""
TIMETABLED_WAIT_S = 120.0
"""A departure at least this long after the arrival, in mid-trip, is one that a bus waits for."""
LONE_HEADWAY_S = 600.0
"""The target at a platform that the timetable serves only once."""
LONGEST_HEADWAY_S = 1800.0
"""A longer gap is a break in service, and draws no more riders than this one would."""
SMOOTHING_TRIPS = 3
"""The mean headway is taken over this many trips on each side."""

Column = Callable[[int, float], Any]


@dataclass(frozen=True)
class Timetable:
    """Runs are in order of start. Times are seconds of the service day."""

    day: date
    day_start_s: float
    """POSIX time of the day's second 0."""
    # By run
    trip: Ints
    pattern: Ints
    first_pattern_stop: Ints
    timing: list[Timing]
    start_s: Floats
    end_s: Floats
    timetabled: Flags
    """False for the nominal runs of a headway-based trip."""
    previous: Ints
    """The run that the same bus makes before this one, or NO_RUN."""
    next: Ints
    through: Flags
    """It runs straight into the next: its last stop is that run's first."""
    inferred: Flags
    """Its link to the next is a guess from the timetable, for want of a block."""
    has_duty: Flags
    """Drivers' runs are known for it."""
    break_s: Floats
    """The driver's scheduled break between it and its bus's next, or 0."""
    riders: Floats
    service_start_s: Floats
    """The route's service day, or the scenario's horizon, by which `day_fraction` is measured."""
    service_length_s: Floats
    first_visit: Ints
    """With one more entry at the end."""
    # By visit
    forward_target_s: Floats
    backward_target_s: Floats
    mean_headway_s: Floats
    last_bus: Flags
    """No later run is scheduled at the platform."""
    relief: Flags
    """A driver's work on this bus ends on reaching it: by the duties, or at the end of a block."""
    mid_trip_break_s: Floats
    """The driver's scheduled break there, or 0."""
    connections: tuple[Connection, ...]
    """The day's timed transfers, in order of onward visit."""

    @cached_property
    def meetings(self) -> Meetings:
        return index_connections(self.connections, self.first_visit, self.next)

    # By visit too, but made on demand: they would double what a large service holds.
    @cached_property
    def run(self) -> Ints:
        return np.repeat(np.arange(len(self.trip)), np.diff(self.first_visit))

    @cached_property
    def pattern_stop(self) -> Ints:
        return (self.first_pattern_stop - self.first_visit[:-1])[self.run] + np.arange(
            len(self.run)
        )

    @cached_property
    def arrival_s(self) -> Floats:
        return self._times_s(s for timing in self.timing for s in timing.arrival_s)

    @cached_property
    def departure_s(self) -> Floats:
        return self._times_s(s for timing in self.timing for s in timing.departure_s)

    def _times_s(self, offsets_s: Iterator[float]) -> Floats:
        return self.start_s[self.run] + np.fromiter(offsets_s, np.float64)


def build_timetable(
    network: Network,
    layout: Layout,
    day: date,
    turnarounds: Mapping[int, float] | None = None,
    column: Column = np.full,
) -> Timetable:
    """`turnarounds` has, by route index, the least seconds between trips that have no block.

    Such trips are linked only on the routes that it names. `column` makes the columns of
    targets, from a length and a first value.
    """
    running = calendars_on(network, day)
    runs = [
        (start_s, index, timetabled)
        for index, trip in enumerate(network.trips)
        if trip.calendar in running
        for start_s, timetabled in departures(trip)
    ]
    # They are in order of trip already. Sorting tuples would keep other threads waiting.
    runs = [runs[at] for at in np.argsort([run[0] for run in runs], kind="stable").tolist()]
    trips = [network.trips[index] for _, index, _ in runs]
    start_s = np.array([run[0] for run in runs], dtype=np.float64)
    pattern = np.array([trip.pattern for trip in trips], dtype=np.int64)
    first_visit = np.concatenate([[0], np.cumsum(np.diff(layout.first_pattern_stop)[pattern])])
    timings = [network.timings[trip.timing] for trip in trips]
    end_s = start_s + np.array([timing.arrival_s[-1] for timing in timings])

    trip = np.array([run[1] for run in runs], dtype=np.int64)
    previous, following, through = _chain_blocks(network, trip, start_s, end_s)
    inferred = np.zeros(len(trips), dtype=np.bool_)
    for before, after in _infer_turnarounds(network, trips, start_s, end_s, turnarounds or {}):
        previous[after], following[before], inferred[before] = before, after, True
    service_start_s, service_length_s = _service_hours(network, pattern, start_s, end_s)
    forward_s, backward_s, mean_s, last_bus = _targets(
        layout, pattern, start_s, timings, first_visit, column
    )
    relief, break_s, mid_trip_break_s = _duties(trips, first_visit, column)
    connections: tuple[Connection, ...] = ()
    if network.timed_transfers:
        timed = {run: trips[run] for run, (_, _, timetabled) in enumerate(runs) if timetabled}
        connections = find_connections(network, running, timed, start_s, first_visit, following)
    riders = [
        riders_per_trip(network.patterns[trip.pattern].demand, start)
        for trip, start in zip(trips, start_s.tolist(), strict=True)
    ]
    return Timetable(
        day=day,
        day_start_s=day_start_s(day, network.timezone),
        trip=trip,
        pattern=pattern,
        first_pattern_stop=layout.first_pattern_stop[pattern],
        timing=timings,
        start_s=start_s,
        end_s=end_s,
        timetabled=np.array([run[2] for run in runs], dtype=np.bool_),
        previous=previous,
        next=following,
        through=through,
        inferred=inferred,
        has_duty=np.array([trip.duty is not None for trip in trips], dtype=np.bool_),
        break_s=break_s,
        riders=np.array(riders, dtype=np.float64),
        service_start_s=service_start_s,
        service_length_s=service_length_s,
        first_visit=first_visit,
        forward_target_s=forward_s,
        backward_target_s=backward_s,
        mean_headway_s=mean_s,
        last_bus=last_bus,
        relief=relief,
        mid_trip_break_s=mid_trip_break_s,
        connections=connections,
    )


def routes_without_blocks(network: Network) -> list[str]:
    """The ids of routes with any trip whose bus's next trip can only be inferred."""
    routes = {network.patterns[t.pattern].route for t in network.trips if _unchained(network, t)}
    return [network.routes[route].id for route in sorted(routes)]


def _block_id(trip: Trip) -> str | None:
    """The runs of a frequency-based trip take many buses, whatever block it names."""
    return None if trip.frequencies else trip.block_id


def _unchained(network: Network, trip: Trip) -> bool:
    return _block_id(trip) is None and not network.patterns[trip.pattern].loop


def _chain_blocks(
    network: Network, trips: Ints, start_s: Floats, end_s: Floats
) -> tuple[Ints, Ints, Flags]:
    """Link each run to its bus's next. On a loop with no blocks, the first bus back goes next."""
    previous, following = np.full((2, len(trips)), NO_RUN)
    through = np.zeros(len(trips), dtype=np.bool_)
    buses: defaultdict[str | int, deque[int]] = defaultdict(deque)
    for run, index in enumerate(trips.tolist()):
        trip = network.trips[index]
        pattern = network.patterns[trip.pattern]
        if (block_id := _block_id(trip)) is not None:
            queue = buses[block_id]
        elif pattern.loop:
            queue = buses[trip.pattern]
        else:
            continue
        while queue and _gone_by(network.trips[trips[queue[0]]], start_s[run]):
            queue.popleft()
        if queue and end_s[queue[0]] <= start_s[run]:
            before = queue.popleft()
            previous[run], following[before] = before, run
            earlier = network.patterns[network.trips[trips[before]].pattern]
            longest_s = LOOP_LAYOVER_S if earlier.loop and pattern.loop else STRAIGHT_ON_S
            through[before] = (
                earlier.stops[-1] == pattern.stops[0] and start_s[run] - end_s[before] <= longest_s
            )
        queue.append(run)
    return previous, following, through


def _gone_by(trip: Trip, time_s: float) -> bool:
    """Whether its bus has gone on to a trip that is not in the network."""
    return trip.left_out_s is not None and trip.left_out_s <= time_s


def _duties(trips: list[Trip], first_visit: Ints, column: Column) -> tuple[Flags, Floats, Floats]:
    """Reliefs by visit, and breaks: by run for those at its end, and by visit for the rest."""
    relief = np.zeros(first_visit[-1], dtype=np.bool_)
    break_s, mid_trip_s = np.zeros(len(trips)), column(first_visit[-1], 0.0)
    last_runs = {_block_id(trip): run for run, trip in enumerate(trips)}
    for block_id, run in last_runs.items():
        if block_id is not None and trips[run].left_out_s is None:
            relief[first_visit[run + 1] - 1] = True
    for run, trip in enumerate(trips):
        for position in trip.duty.reliefs if trip.duty else ():
            relief[first_visit[run] + position] = True
        for each in trip.duty.breaks if trip.duty else ():
            if (visit := first_visit[run] + each.position) == first_visit[run + 1] - 1:
                break_s[run] = each.length_s
            else:
                mid_trip_s[np.array([visit])] = np.array([each.length_s])
    return relief, break_s, mid_trip_s


def _infer_turnarounds(
    network: Network,
    trips: list[Trip],
    start_s: Floats,
    end_s: Floats,
    turnarounds: Mapping[int, float],
) -> Iterator[tuple[int, int]]:
    """Pairs of runs that one bus makes in turn: at each terminal, first in, first out."""
    # By route and last stop, a heap of the runs that end there, by when their bus is ready.
    ended: defaultdict[int, dict[int, list[tuple[float, int]]]] = defaultdict(dict)
    for pattern in network.patterns:
        ended[pattern.route][pattern.stops[-1]] = []

    @cache
    def queues_near(route: int, stop: int) -> list[list[tuple[float, int]]]:
        stops = network.stops
        return [
            queue
            for last, queue in ended[route].items()
            if last == stop
            or (network.located and between_m(stops[last], stops[stop]) <= SAME_TERMINAL_M)
        ]

    for run, trip in enumerate(trips):
        pattern = network.patterns[trip.pattern]
        if pattern.route not in turnarounds or not _unchained(network, trip):
            continue
        queues = queues_near(pattern.route, pattern.stops[0])
        for queue in queues:
            while queue and queue[0][0] < start_s[run] - LONGEST_SPARE_S:
                heappop(queue)
        if ready := [queue for queue in queues if queue and queue[0][0] <= start_s[run]]:
            _, before = heappop(min(ready, key=lambda queue: queue[0]))
            yield before, run
        ready_s = float(end_s[run]) + turnarounds[pattern.route]
        heappush(ended[pattern.route][pattern.stops[-1]], (ready_s, run))


def _service_hours(
    network: Network, pattern: Ints, start_s: Floats, end_s: Floats
) -> tuple[Floats, Floats]:
    if study := network.study:
        return np.full(len(pattern), study.start_s), np.full(len(pattern), study.horizon_s)
    route = np.array([p.route for p in network.patterns])[pattern]
    first_s, last_s = np.full(len(network.routes), np.inf), np.zeros(len(network.routes))
    np.minimum.at(first_s, route, start_s)
    np.maximum.at(last_s, route, end_s)
    return first_s[route], np.maximum(last_s[route] - first_s[route], 1.0)


def _targets(
    layout: Layout,
    pattern: Ints,
    start_s: Floats,
    timings: list[Timing],
    first_visit: Ints,
    column: Column,
) -> tuple[Floats, Floats, Floats, Flags]:
    """Scheduled gaps on each side of every visit. The first and last buses mirror their one gap."""
    forward_s, backward_s, mean_s = (column(first_visit[-1], LONE_HEADWAY_S) for _ in range(3))
    last_bus = np.zeros(first_visit[-1], dtype=np.bool_)
    last_key = b""
    for visits, departure_s in _platform_visits(layout, pattern, start_s, timings, first_visit):
        last_bus[visits[-1:]] = True
        if len(visits) < 2:
            continue
        gaps_s = departure_s[1:] - departure_s[:-1]
        # Where trips share their running times, stop after stop has the same gaps.
        if (key := gaps_s.tobytes()) != last_key:
            last_key, targets_s = key, _targets_from(gaps_s)
        forward_s[visits], backward_s[visits], mean_s[visits] = targets_s
    return forward_s, backward_s, mean_s, last_bus


def _targets_from(gaps_s: Floats) -> tuple[Floats, Floats, Floats]:
    total_s = np.concatenate([[0.0], np.cumsum(np.minimum(gaps_s, LONGEST_HEADWAY_S))])
    low = np.maximum(np.arange(len(total_s)) - SMOOTHING_TRIPS, 0)
    high = np.minimum(np.arange(len(total_s)) + SMOOTHING_TRIPS, len(gaps_s))
    mean_s = np.maximum((total_s[high] - total_s[low]) / (high - low), 30.0)
    return np.concatenate([gaps_s[:1], gaps_s]), np.concatenate([gaps_s, gaps_s[-1:]]), mean_s


def _platform_visits(
    layout: Layout, pattern: Ints, start_s: Floats, timings: list[Timing], first_visit: Ints
) -> Iterator[tuple[Ints, Floats]]:
    """Each platform's visits and their departures, in order. A line at a time, to save memory."""
    for runs in _groups(layout.line[pattern], np.arange(len(pattern))):
        counts = first_visit[runs + 1] - first_visit[runs]
        run = np.repeat(runs, counts)
        position = np.arange(len(run)) - np.repeat(np.cumsum(counts) - counts, counts)
        offsets_s = np.fromiter(chain(*(timings[r].departure_s for r in runs.tolist())), float)
        visit, departure_s = first_visit[run] + position, start_s[run] + offsets_s
        platform = layout.platform[layout.first_pattern_stop[pattern[run]] + position]
        for at_platform in _groups(platform, departure_s):
            if platform[at_platform[0]] != NO_PLATFORM:
                yield visit[at_platform], departure_s[at_platform]


def _groups(key: Ints, within: Ints | Floats) -> list[Ints]:
    """The indices that share each key, sorted by `within`."""
    order = np.lexsort((within, key))
    return np.split(order, np.flatnonzero(np.diff(key[order])) + 1) if len(order) else []
