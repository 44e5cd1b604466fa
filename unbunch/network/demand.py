"""Turns a pattern's demand into journeys, and finds which riders other lines could carry."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from unbunch.arrays import Floats
from unbunch.network.calendar import day_types, departures
from unbunch.network.layout import NO_PLATFORM, Layout
from unbunch.network.model import Demand, Network, Pattern

HOURS = 48
MIN_COINCIDENCE = 0.01
"""A line that carries less than this share of another's riders at the same hours is ignored."""


def riders_per_trip(demand: Demand, start_s: float) -> float:
    return demand.riders_per_trip[min(int(start_s // 3600), len(demand.riders_per_trip) - 1)]


def journey_shares(pattern: Pattern) -> Floats:
    """The share of a trip's riders who ride from each position to each other: a gravity model.

    An entry below the diagonal is a ride on a loop, past its start.
    """
    distance = np.array(pattern.distance_m)
    ride_m = (distance[None, :] - distance[:, None]) % max(distance[-1], 1.0)
    ride_m[0, -1] = distance[-1]
    pull = np.array(pattern.demand.alighting) * np.exp(-ride_m / pattern.demand.ride_m)
    pull *= possible_rides(pattern)
    reach = pull.sum(axis=1, keepdims=True)
    boarding = np.array(pattern.demand.boarding)[:, None]
    shares: Floats = boarding * pull / np.where(reach > 0, reach, 1.0)
    return shares / float(shares.sum() or 1.0)


def possible_rides(pattern: Pattern) -> Floats:
    """1 where a rider can board at the row's position and alight at the column's."""
    stops = np.array(pattern.stops)
    rides = np.ones((len(stops), len(stops)))
    if not pattern.loop:
        rides = np.triu(rides)
    rides[-1, :] = rides[:, 0] = 0.0
    rides[stops[:, None] == stops[None, :]] = 0.0
    return rides * np.outer(pattern.pickup, pattern.drop_off)


@dataclass(frozen=True)
class Sharing:
    """By pattern stop, counted for each rider of its own trip."""

    eligible: Floats
    """Riders at the stop whom this bus could carry, whichever line's timetable brought them."""
    shared: list[dict[int, float]]
    """Of those, the ones that each other line's platform serves too."""


def find_sharing(network: Network, layout: Layout, journeys: list[Floats]) -> Sharing:
    weights = _relative_ridership(network, layout)
    rides = [possible_rides(pattern) for pattern in network.patterns]
    stops = [np.array(pattern.stops) for pattern in network.patterns]
    by_stop: defaultdict[int, list[int]] = defaultdict(list)
    for pattern_stop in np.flatnonzero(layout.platform != NO_PLATFORM).tolist():
        by_stop[layout.stop[pattern_stop]].append(pattern_stop)

    sharing = Sharing(np.zeros(len(layout.stop)), [{} for _ in layout.stop])
    for pattern_stops in by_stop.values():
        patterns = layout.pattern[pattern_stops]
        destinations = np.unique(np.concatenate([stops[p] for p in patterns]))
        wanted, served = np.zeros((2, len(pattern_stops), len(destinations)))
        for row, (pattern, position) in enumerate(
            zip(patterns, layout.position[pattern_stops], strict=True)
        ):
            columns = np.searchsorted(destinations, stops[pattern])
            np.add.at(wanted[row], columns, journeys[pattern][position])
            served[row, columns[rides[pattern][position] > 0]] = 1.0
        lines = layout.line[patterns]
        others = weights[np.ix_(lines, patterns)] * (lines[:, None] != lines[None, :])
        eligible = (wanted + others @ wanted) * served
        sharing.eligible[pattern_stops] = eligible.sum(axis=1)
        both = (eligible @ served.T) * (others > MIN_COINCIDENCE)
        for row, column in zip(*np.nonzero(both), strict=True):
            shared, platform = (
                sharing.shared[pattern_stops[row]],
                int(layout.platform[pattern_stops[column]]),
            )
            shared[platform] = max(shared.get(platform, 0.0), float(both[row, column]))
    return sharing


def _relative_ridership(network: Network, layout: Layout) -> Floats:
    """A pattern's riders for each rider of a line, over the days and hours when that line runs.

    So a night route does not inherit the riders of the day routes that share its stops.
    """
    by_calendar: defaultdict[int, list[tuple[int, int, float]]] = defaultdict(list)
    for trip in network.trips:
        demand = network.patterns[trip.pattern].demand
        by_calendar[trip.calendar] += [
            (trip.pattern, int(start_s // 3600) % HOURS, riders_per_trip(demand, start_s))
            for start_s, _ in departures(trip)
        ]
    tables = {calendar: np.array(rows).T for calendar, rows in by_calendar.items() if rows}
    together = np.zeros((len(layout.lines), len(network.patterns)))
    for running, days in day_types(network).items():
        of_pattern = np.zeros((len(network.patterns), HOURS))
        for patterns, hours, riders in (tables[c] for c in running if c in tables):
            np.add.at(of_pattern, (patterns.astype(int), hours.astype(int)), riders)
        of_line = np.zeros((len(layout.lines), HOURS))
        np.add.at(of_line, layout.line, of_pattern)
        together += len(days) * of_line @ of_pattern.T
    own = np.bincount(layout.line, together[layout.line, np.arange(len(network.patterns))])
    relative: Floats = together / np.where(own > 0, own, 1.0)[:, None]
    return relative
