"""Small networks whose times are easy to work out by hand.

Stops are S0, S1, ..., a minute and 400 m apart, with `stop_sequence` = position + 1. Trips are
T0, T1, ..., every 5 minutes from 08:00, on every day of 2026. The route is R.
"""

from dataclasses import replace
from datetime import UTC, date, datetime

from unbunch.network.model import (
    Calendar,
    Demand,
    Frequency,
    Network,
    Operations,
    Pattern,
    Route,
    Stop,
    TimedTransfer,
    Timing,
    Trip,
)

DAY = date(2026, 6, 2)
START_S = 8 * 3600.0
EIGHT = datetime(2026, 6, 2, 8, tzinfo=UTC).timestamp()
"""POSIX time of T0's departure on DAY."""
LINK_S = 60.0
HEADWAY_S = 300.0
DAILY = Calendar("daily", tuple(range(7)), date(2026, 1, 1), date(2026, 12, 31))


def pattern(stops, route=0, direction_id=0, riders=30.0, loop=False):
    stops = tuple(stops)
    ones, yes = (1.0,) * len(stops), (True,) * len(stops)
    distance_m = tuple(400.0 * n for n in range(len(stops)))
    demand = Demand((riders,), ones, ones)
    return Pattern(route, direction_id, stops, distance_m, yes, yes, demand, loop)


def network_of(patterns, trips, routes=("R",), **changes):
    """Each pattern gets the timing of the same index."""
    stops = range(max(max(p.stops) for p in patterns) + 1)
    times = [tuple(LINK_S * n for n in range(len(p.stops))) for p in patterns]
    network = Network(
        name="test",
        timezone="UTC",
        stops=tuple(Stop(f"S{n}", f"Stop {n}", 0.0, 0.0036 * n) for n in stops),
        routes=tuple(Route(route, route) for route in routes),
        patterns=tuple(patterns),
        timings=tuple(Timing(t, t, tuple(range(1, len(t) + 1))) for t in times),
        calendars=(DAILY,),
        trips=tuple(trips),
    )
    return replace(network, **changes)


def trips_of(index, count, prefix="T", start_s=START_S, headway_s=HEADWAY_S):
    """Evenly spaced trips of the pattern at `index`."""
    return [Trip(f"{prefix}{n}", index, index, 0, start_s + n * headway_s) for n in range(count)]


def line_network(stops=20, trips=12, start_s=START_S, headway_s=HEADWAY_S, riders=30.0, **changes):
    """One route in one direction, with no blocks."""
    runs = trips_of(0, trips, "T", start_s, headway_s)
    return network_of([pattern(range(stops), riders=riders)], runs, **changes)


def two_way_network(stops=11, trips=12, layover_s=300.0, **changes):
    """Trip Tn goes out, and after a layover its bus comes back as Un."""
    back_s = START_S + (stops - 1) * LINK_S + layover_s
    runs = [
        replace(trip, block_id=f"B{trip.id[1:]}")
        for trip in trips_of(0, trips) + trips_of(1, trips, "U", back_s)
    ]
    patterns = [pattern(range(stops)), pattern(reversed(range(stops)), direction_id=1)]
    return network_of(patterns, runs, **changes)


def loop_network(stops=15, trips=12, frequencies=False, **changes):
    """S0 round to S0 in 15 minutes, so three buses circle. With `frequencies`, the trip is F."""
    runs = trips_of(0, trips)
    if frequencies:
        window = Frequency(START_S, START_S + trips * HEADWAY_S, HEADWAY_S)
        runs = [Trip("F", 0, 0, 0, 0.0, frequencies=(window,))]
    return network_of([pattern([*range(stops), 0], loop=True)], runs, **changes)


def corridor_network(stops=20, trips=12, **changes):
    """Route Q serves R's stops too. Its trips Q0, Q1, ... leave 150 s after R's."""
    patterns = [pattern(range(stops)), pattern(range(stops), route=1)]
    runs = trips_of(0, trips) + trips_of(1, trips, "Q", START_S + HEADWAY_S / 2)
    return network_of(patterns, runs, routes=("R", "Q"), **changes)


def separate_network(routes=4, stops=10, trips=12, **changes):
    """Routes R0, R1, ... that share nothing. The trips of R1 are R1-0, R1-1, ..."""
    patterns = [pattern(range(r * stops, (r + 1) * stops), route=r) for r in range(routes)]
    runs = [trip for r in range(routes) for trip in trips_of(r, trips, f"R{r}-")]
    return network_of(patterns, runs, routes=[f"R{r}" for r in range(routes)], **changes)


def hub_network(trips=4, headway_s=3600.0, position=0, riders=30.0, **changes):
    """Fn of route F runs from S0 to S5, where Tn of route R is timed to leave 2 minutes later.

    S5 is at this `position` among R's six stops. Its others are from S6 on. F0 is due at 08:05.
    """
    stops = [6, 7, 8, 9, 10]
    stops.insert(position, 5)
    patterns = [pattern(range(6), route=1, riders=riders), pattern(stops, riders=riders)]
    start_s = START_S + (7 - position) * LINK_S
    runs = trips_of(0, trips, "F", START_S, headway_s) + trips_of(1, trips, "T", start_s, headway_s)
    timed = (TimedTransfer(5, 5, from_route=1, to_route=0),)
    return network_of(patterns, runs, routes=("R", "F"), timed_transfers=timed, **changes)


def pulse_network(trips=8, headway_s=600.0):
    """Erratic buses of R and F meet at their terminal S5, and F's at S2 feed R's at S8 before."""
    ways = (10, 9, 8, 7, 6, 5), (0, 1, 2, 3, 4, 5)
    patterns, runs = [], []
    for route, stops in enumerate(ways):
        for way, start_s in enumerate((START_S - 30 * route, START_S + 400)):
            own = trips_of(len(patterns), trips, "TUFG"[len(patterns)], start_s, headway_s)
            runs += [replace(trip, block_id=f"{route}-{trip.id[1:]}") for trip in own]
            patterns.append(pattern(stops[:: 1 - 2 * way], route, direction_id=way))
    return network_of(
        patterns,
        runs,
        routes=("R", "F"),
        timed_transfers=(TimedTransfer(5, 5), TimedTransfer(2, 8, from_route=1, to_route=0)),
        operations=Operations(run_cv=0.5, dispatch_sd_s=90.0, min_layover_s=30.0),
    )


def with_wait(network, position, wait_s):
    """Every trip is timetabled to stand at a position. What follows is that much later."""
    timings = [
        replace(
            timing,
            arrival_s=tuple(s + wait_s * (at > position) for at, s in enumerate(timing.arrival_s)),
            departure_s=tuple(
                s + wait_s * (at >= position) for at, s in enumerate(timing.departure_s)
            ),
        )
        for timing in network.timings
    ]
    return replace(network, timings=tuple(timings))


def with_timepoints(network, *positions):
    patterns = tuple(replace(each, timepoints=positions) for each in network.patterns)
    return replace(network, patterns=patterns)


def without_blocks(network):
    return replace(network, trips=tuple(replace(trip, block_id=None) for trip in network.trips))
