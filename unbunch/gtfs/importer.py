"""Puts a feed's files together as a network."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from unbunch.errors import FeedError, NetworkError
from unbunch.gtfs.calendars import read_calendars
from unbunch.gtfs.demand import NO_DEMAND, with_assumed_demand
from unbunch.gtfs.feed import Feed
from unbunch.gtfs.frequencies import read_frequencies
from unbunch.gtfs.loops import find_loops
from unbunch.gtfs.notes import Note
from unbunch.gtfs.routes import read_agency, read_routes
from unbunch.gtfs.stops import read_stop_table, served_stops
from unbunch.gtfs.table import among
from unbunch.gtfs.transfers import find_transfers
from unbunch.gtfs.trips import Schedule, build_schedule, read_stop_times, read_trip_table
from unbunch.network.calendar import busiest_weekday
from unbunch.network.checks import check_network
from unbunch.network.model import Network, Pattern, Route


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
    running_ids = {course.route_id for course in schedule.courses}
    running = {route_id: route for route_id, route in chosen.items() if route_id in running_ids}
    patterns = _patterns(schedule, running)
    network = Network(
        name=name,
        timezone=timezone,
        stops=stops,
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
    patterns = []
    for i, course in enumerate(schedule.courses):
        pattern = Pattern(
            route=route_index[course.route_id],
            direction_id=course.direction_id,
            stops=course.stops,
            distance_m=schedule.distances_m[i],
            pickup=course.pickup,
            drop_off=course.drop_off,
            demand=NO_DEMAND,
            loop=i in loops,
        )
        patterns.append(with_assumed_demand(pattern, routes[course.route_id].capacity))
    return tuple(patterns)
