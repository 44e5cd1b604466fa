"""A route whose buses need more time than its timetable gives them.

It runs S0 to S10 and back, every 5 minutes from 07:00. The timetable allows 10 minutes each way and
5 at each end, so six buses make a round trip in 30 minutes.
"""

from dataclasses import replace

from tests.networks import network_of, pattern
from unbunch.network.model import Operations, Running, Trip

START_S, HEADWAY_S, BUSES = 7 * 3600.0, 300.0, 6


def shuttle(link_s=75.0, rounds=5, run_cv=0.3):
    """With no time at stops, a trip takes ten times `link_s`."""
    running = Running(7, ((0.0, *[link_s] * 10),), (run_cv,) * 11)
    patterns = [pattern(range(11)), pattern(reversed(range(11)), direction_id=1)]
    patterns = [
        replace(
            each, running=running, timepoints=(0, 5), demand=replace(each.demand, source="counted")
        )
        for each in patterns
    ]
    trips = [
        Trip(f"{'TU'[way]}{n}", way, way, 0, START_S + n * HEADWAY_S + way * 900, f"B{n % BUSES}")
        for n in range(BUSES * rounds)
        for way in (0, 1)
    ]
    no_dwell = Operations(0.0, 0.0, 0.0, 0.0, dispatch_sd_s=20.0, missed_trip_share=0.0)
    network = network_of(patterns, trips, operations=no_dwell)
    return replace(network, stops=tuple(replace(stop, lat=1.0) for stop in network.stops))


def interlined(network):
    """Bus B0 makes a trip of route Q in place of its third round trip."""
    other = replace(network.patterns[0], route=1)
    trips = [trip for trip in network.trips if trip.id not in ("T12", "U12")]
    return replace(
        network,
        routes=(*network.routes, replace(network.routes[0], id="Q", name="Q")),
        patterns=(*network.patterns, other),
        trips=(*trips, Trip("Q0", 2, 0, 0, START_S + 3600, "B0")),
    )
