"""Puts a feed's files together as a network, with assumed demand: GTFS counts no riders."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from unbunch.errors import FeedError, NetworkError
from unbunch.gtfs.connections import read_other_stops, with_connections
from unbunch.gtfs.feed import Feed, Note, among
from unbunch.gtfs.routes import read_agency, read_calendars, read_frequencies, read_routes
from unbunch.gtfs.stops import find_transfers, read_stop_table, served_stops
from unbunch.gtfs.trips import (
    Schedule,
    build_schedule,
    find_loops,
    read_stop_times,
    read_trip_table,
)
from unbunch.network.calendar import busiest_weekday
from unbunch.network.checks import check_network
from unbunch.network.demand import journey_shares, possible_rides
from unbunch.network.model import Demand, Network, Pattern, Route

PEAK_LOAD_SHARE = 0.5
"""Of capacity, on the busiest link of a trip in the busiest hour."""
HOURLY_SHARE = (
    *(0.2, 0.15, 0.1, 0.1, 0.2, 0.4),
    *(0.7, 1.0, 1.0, 0.7, 0.6, 0.6),
    *(0.6, 0.6, 0.7, 0.9, 1.0, 1.0),
    *(0.8, 0.6, 0.5, 0.4, 0.3, 0.25),
    0.2,
)
"""Riders a trip as a share of the peak's, from midnight. The last is for 24:00 and later."""

NO_DEMAND = Demand((0.0,), (), ())


def import_gtfs(path: str | Path, routes: Sequence[str] = ()) -> Network:
    """The network of a GTFS zip or folder: the named routes, or else all its bus routes."""
    return import_gtfs_with_notes(path, routes)[0]


def import_gtfs_with_notes(
    path: str | Path, routes: Sequence[str] = ()
) -> tuple[Network, list[Note]]:
    """As `import_gtfs`, together with what was repaired or left out."""
    feed = Feed(Path(path))
    name, timezone = read_agency(feed)
    chosen, all_route_ids = read_routes(feed, [routes] if isinstance(routes, str) else routes)
    stop_table = read_stop_table(feed)

    trips = read_trip_table(feed, all_route_ids)
    calendars = read_calendars(feed, trips.frame["service_id"].unique())
    all_trip_ids = trips.frame["trip_id"]
    other_stops = read_other_stops(feed, trips, stop_table, chosen)
    trips = trips.keep(among("route_id", chosen))
    trips.refers("service_id", calendars, "calendar.txt or calendar_dates.txt")
    trip_ids = trips.frame["trip_id"]
    frequencies = read_frequencies(feed, all_trip_ids, trip_ids)
    stop_times = read_stop_times(feed, all_trip_ids, trip_ids, stop_table.frame["stop_id"])
    trips = trips.leave_out(
        ~among("trip_id", stop_times.frame["trip_id"].unique()),
        "trips with fewer than two timetabled stops left out",
    )
    if trips.frame.is_empty():
        raise FeedError("stop_times.txt has no trip of two or more stops on the chosen routes")

    stops = served_stops(stop_table, stop_times.frame["stop_id"].unique())
    schedule = build_schedule(trips, stop_times, stops, frequencies)
    running_ids = {stop_pattern.route_id for stop_pattern in schedule.stop_patterns}
    running = {route_id: route for route_id, route in chosen.items() if route_id in running_ids}
    patterns = _patterns(schedule, running)
    network = Network(
        name=name,
        timezone=timezone,
        stops=with_connections(stops, other_stops),
        routes=tuple(running.values()),
        patterns=patterns,
        timings=tuple(schedule.timings),
        calendars=tuple(calendars[service_id] for service_id in schedule.service_ids),
        trips=tuple(schedule.trips),
        transfers=find_transfers(feed, stop_table, stops, patterns),
    )
    try:
        check_network(network)
        busiest_weekday(network)  # Raises where nothing ever runs.
    except NetworkError as error:
        raise FeedError(f"{path} does not make a usable network: {error}") from None
    return network, list(feed.notes)


def _patterns(schedule: Schedule, routes: Mapping[str, Route]) -> tuple[Pattern, ...]:
    loops = find_loops(schedule)
    route_index = {route_id: i for i, route_id in enumerate(routes)}
    # A feed in which every time is exact singles out no stop.
    marked = any(
        len(positions) < len(stop_pattern.stops)
        for positions, stop_pattern in zip(schedule.timepoints, schedule.stop_patterns, strict=True)
    )
    patterns = []
    for i, stop_pattern in enumerate(schedule.stop_patterns):
        pattern = Pattern(
            route=route_index[stop_pattern.route_id],
            direction_id=stop_pattern.direction_id,
            stops=stop_pattern.stops,
            distance_m=schedule.distances_m[i],
            pickup=stop_pattern.pickup,
            drop_off=stop_pattern.drop_off,
            demand=NO_DEMAND,
            loop=i in loops,
            timepoints=schedule.timepoints[i] if marked else None,
        )
        patterns.append(with_assumed_demand(pattern, routes[stop_pattern.route_id].capacity))
    return tuple(patterns)


def with_assumed_demand(pattern: Pattern, capacity: int) -> Pattern:
    """Every stop that riders can use is equally busy. A loop's terminal is counted once."""
    rides = possible_rides(pattern)
    even = Demand((1.0,), tuple(rides.max(axis=1).tolist()), tuple(rides.max(axis=0).tolist()))
    shares = journey_shares(replace(pattern, demand=even))
    aboard_at_start = np.tril(shares).sum()
    peak_load = float(aboard_at_start + np.cumsum(shares.sum(axis=1) - shares.sum(axis=0)).max())
    riders = PEAK_LOAD_SHARE * capacity / peak_load if peak_load else 0.0
    by_hour = tuple(round(riders * share, 1) for share in HOURLY_SHARE)
    return replace(pattern, demand=replace(even, riders_per_trip=by_hour))
