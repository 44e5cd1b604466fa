"""Puts a feed's files together as a network, with assumed demand: GTFS counts no riders."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from unbunch.errors import FeedError, NetworkError
from unbunch.gtfs.blocks import FeedBlocks, block_times, in_blocks_of
from unbunch.gtfs.calendars import note_lost_service, read_calendars, read_feed_dates
from unbunch.gtfs.connections import find_other_stops, with_connections
from unbunch.gtfs.duties import read_run_events, with_duties
from unbunch.gtfs.feed import Feed
from unbunch.gtfs.notes import FeedNotes, Note
from unbunch.gtfs.plausibility import note_far_from_zone
from unbunch.gtfs.routes import read_routes
from unbunch.gtfs.schedule import FeedSchedule, build_schedule, find_loops
from unbunch.gtfs.stops import read_stop_table
from unbunch.gtfs.table import Table, among
from unbunch.gtfs.transfers import with_transfers
from unbunch.gtfs.trips import (
    chosen_trips,
    frequency_windows,
    of_known_trips,
    read_frequency_table,
    read_stop_time_table,
    read_trip_table,
    timetabled_stops,
)
from unbunch.network.assumed_demand import NO_DEMAND, with_assumed_demand
from unbunch.network.calendar import busiest_weekday, effective_date, expiry_date
from unbunch.network.checks import check_network
from unbunch.network.model import Network, Pattern, Route


def import_gtfs_with_notes(
    path: str | Path,
    routes: Sequence[str] = (),
    strict: bool = True,
    duties: Path | None = None,
    absent: list[str] | None = None,
) -> tuple[Network, list[Note]]:
    """The network of one feed, together with what was repaired, left out or doubted.

    Given `absent`, the feed need have only one of `routes`, and the rest are added to that list.
    """
    feed = Feed(Path(path), FeedNotes(strict), duties)
    found = read_routes(feed, routes, absent)
    stop_table, all_trips = read_stop_table(feed), read_trip_table(feed)
    trips = chosen_trips(all_trips, found)
    feed.notes.refuse_if_strict(trips.faults.values())  # Before the faults that follow from it.
    in_blocks = in_blocks_of(all_trips, trips)
    calendars, service_faults = read_calendars(feed, all_trips, trips, in_blocks["service_id"])
    trips = trips.inherit("service_id", service_faults)
    trips = trips.refers("service_id", calendars, "calendar.txt or calendar_dates.txt")

    def of_chosen(table: Table) -> Table:
        known = of_known_trips(table, all_trips.frame["trip_id"].drop_nulls(), found.all_wanted)
        return known.keep(among("trip_id", trips.frame["trip_id"]))

    frequencies, frequency_faults = frequency_windows(of_chosen(read_frequency_table(feed)))
    trips = trips.without(frequency_faults)
    stop_times = read_stop_time_table(feed)
    other_stops = find_other_stops(all_trips, stop_times, stop_table, found)
    all_times = stop_times.only("arrival_time", "departure_time")
    stop_times = of_chosen(stop_times)
    stop_times = timetabled_stops(stop_times, stop_table.frame["stop_id"], stop_table.faults)
    trips = trips.without(stop_times.faults).leave_out(
        ~among("trip_id", stop_times.frame["trip_id"].unique()),
        "trips with fewer than two timetabled stops left out",
        "trip_id",
    )
    buses = found.chosen.keys() - found.not_bus
    schedule = build_schedule(trips, stop_times, stop_table, frequencies, buses)
    trips = trips.without(schedule.faults)
    _note_bad_trips(trips, all_trips)
    blocks = FeedBlocks(block_times(in_blocks, all_times, schedule), calendars)

    route_ids = {stop_pattern.route_id for stop_pattern in schedule.stop_patterns}
    feed_start, feed_end = read_feed_dates(feed)
    served = found.table.leave_out(
        ~among("route_id", route_ids), "routes with no trip left out", "route_id"
    )
    running = {route_id: found.chosen[route_id] for route_id in served.frame["route_id"]}
    network = Network(
        name=found.network_name,
        timezone=found.timezone,
        stops=with_connections(schedule.stops, other_stops),
        routes=tuple(running.values()),
        patterns=_patterns(schedule, running),
        timings=tuple(schedule.timings),
        calendars=tuple(calendars[service_id] for service_id in schedule.service_ids),
        trips=tuple(blocks.with_left_out(schedule.trips)),
        feed_end=feed_end,
    )
    network = with_transfers(network, feed, stop_table)
    network = with_duties(network, read_run_events(feed, all_trips), all_trips, blocks)
    note_lost_service(network, feed.notes)
    note_far_from_zone(network, feed.notes)
    try:
        check_network(network)
        busiest_weekday(network)  # Raises where nothing ever runs.
    except NetworkError as error:
        causes = "".join(f"; {note}" for note in feed.notes if note.file.startswith("calendar"))
        raise FeedError(f"{path} does not make a usable network: {error}{causes}") from None
    if feed_start and effective_date(network) < feed_start <= expiry_date(network):
        network = replace(network, feed_start=feed_start)
    return network, list(feed.notes)


def _note_bad_trips(trips: Table, all_trips: Table) -> None:
    """Or refuse the feed, if the import is strict or no trip is left."""
    faults, notes = trips.faults, trips.notes
    if faults:
        rows = all_trips.frame.filter(among("trip_id", filter(None, faults)))["row"]
        notes.add_bad_trips(faults, trips.name, rows[0] if len(rows) else faults[None].row)
    if not trips.frame.is_empty():
        return
    causes = "".join(f"; {note}" for note in notes if note.names)
    if faults:
        raise FeedError(f"every trip is left out. The first fault: {next(iter(faults.values()))}")
    raise FeedError(f"stop_times.txt has no trip of two or more stops on the chosen routes{causes}")


def _patterns(schedule: FeedSchedule, routes: Mapping[str, Route]) -> tuple[Pattern, ...]:
    loops = find_loops(schedule)
    route_index = {route_id: i for i, route_id in enumerate(routes)}
    # A route on which every time is exact singles out no stop.
    marked = {
        stop_pattern.route_id
        for positions, stop_pattern in zip(schedule.timepoints, schedule.stop_patterns, strict=True)
        if len(positions) < len(stop_pattern.stops)
    }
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
            timepoints=schedule.timepoints[i] if stop_pattern.route_id in marked else None,
        )
        patterns.append(with_assumed_demand(pattern, routes[stop_pattern.route_id].capacity))
    return tuple(patterns)
