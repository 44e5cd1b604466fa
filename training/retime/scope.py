"""Cuts a network down to what is retimed, and says when its records are too weak to go by."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from training.fit.folder import NetworkOrigin
from training.fit.source import on_date
from training.retime.service import blocks_of
from unbunch.core.network_index import OperatingRules, index_network
from unbunch.errors import NetworkError
from unbunch.network.calendar import calendars_on
from unbunch.network.model import Network, Running, Trip
from unbunch.network.timetable import build_timetable, routes_without_blocks
from unbunch.scenarios.day import mean_run_s
from unbunch.scenarios.scenario import Scenario, prepare_scenario, simulated_date

MOST_TRIPS = 3000
"""In the day. The search's time grows faster than their number."""
FEWEST_DAYS = 5
"""Of records. Fewer may all have had the same weather or roadworks."""
LEAST_RECORDED = 0.9
"""The share of trips that must start in an hour that has records."""


def only_routes(network: Network, names: Sequence[str]) -> Network:
    """Those routes' trips, each marked where its bus comes from or goes on to another route."""
    if not names:
        return network
    routes = set()
    for name in names:
        if not (found := {n for n, r in enumerate(network.routes) if name in (r.id, r.name)}):
            known = ", ".join(route.id for route in network.routes[:20])
            raise NetworkError(f"the network has no route {name!r}: its routes are {known}")
        routes |= found
    return _keeping(network, routes)


def _keeping(network: Network, routes: Collection[int]) -> Network:
    day = simulated_date(network)
    running, trips = calendars_on(network, day), list(network.trips)

    def kept(trip: Trip) -> bool:
        return network.patterns[trip.pattern].route in routes

    linked = [n for n, trip in enumerate(trips) if trip.block_id and trip.calendar in running]
    linked.sort(key=lambda n: (trips[n].block_id, trips[n].start_s))
    for before, after in pairwise(linked):
        first, second = trips[before], trips[after]
        if first.block_id == second.block_id and kept(first) != kept(second):
            end_s = first.start_s + network.timings[first.timing].arrival_s[-1]
            trips[before] = replace(first, left_out_s=first.left_out_s or second.start_s)
            trips[after] = replace(second, left_out_until_s=second.left_out_until_s or end_s)
    if not (own := tuple(filter(kept, trips))):
        raise NetworkError("those routes have no trips")
    return on_date(replace(network, trips=own), day)


def with_blocks(network: Network, rules: OperatingRules) -> Network:
    """The day's trips that have no block get the one that their times suggest."""
    tables, trips = index_network(network, rules), list(network.trips)
    turnarounds = dict.fromkeys(range(len(network.routes)), network.operations.min_layover_s)
    day = simulated_date(network)
    timetable = build_timetable(network, tables.layout, day, turnarounds | tables.turnarounds)
    for number, block in enumerate(blocks_of(timetable), 1):
        for index in timetable.trip[block].tolist():
            if trips[index].block_id is None and not trips[index].frequencies:
                trips[index] = replace(trips[index], block_id=f"inferred-{number}")
    return replace(network, trips=tuple(trips))


def day_to_retime(network: Network) -> Network:
    """The simulated day's trips, on the routes whose running times are known.

    Every pattern gets running times by the clock, so that no timetable can change them.
    """
    day = simulated_date(network)
    running = calendars_on(network, day)
    today = [trip for trip in network.trips if trip.calendar in running]
    by_frequency = {network.patterns[trip.pattern].route for trip in today if trip.frequencies}
    timetabled = {network.patterns[trip.pattern].route for trip in today} - by_frequency
    if not timetabled:
        raise NetworkError(
            "these routes run by frequency, so they have no timetable to mend: use `unbunch fit`"
        )
    known = {p.route for p in network.patterns if p.running or p.demand.source == "scenario"}
    if not timetabled & known:
        raise NetworkError(
            "there are no recorded running times to retime by: give --visits, or a network from "
            "`unbunch network calibrate`"
        )
    network = _keeping(replace(on_date(network, day), trips=tuple(today)), timetabled & known)
    if len(network.trips) > MOST_TRIPS:
        raise NetworkError(
            f"{len(network.trips):,} trips pass the limit of {MOST_TRIPS:,}: choose a few routes "
            "with --route"
        )
    scenario = prepare_scenario(network)
    patterns = (
        replace(pattern, running=pattern.running or _running_by_timetable(scenario, index))
        for index, pattern in enumerate(network.patterns)
    )
    return replace(network, patterns=tuple(patterns))


def _running_by_timetable(scenario: Scenario, pattern: int) -> Running | None:
    timetable, network = scenario.timetable, scenario.network
    if not len(runs := np.flatnonzero(timetable.pattern == pattern)):
        return None
    visits = timetable.first_visit[runs, None] + np.arange(len(network.patterns[pattern].stops))
    times_s, run_s = timetable.arrival_s[visits], mean_run_s(scenario)[visits]
    hours = np.arange(times_s.min() // 3600, times_s.max() // 3600 + 1)
    by_position = [
        np.interp(3600 * (hours + 0.5), np.sort(at_s), own_s[np.argsort(at_s)]).round(1)
        for at_s, own_s in zip(times_s.T, run_s.T, strict=True)
    ]
    run_cv = (network.operations.run_cv,) * len(by_position)
    return Running(int(hours[0]), tuple(map(tuple, np.transpose(by_position).tolist())), run_cv)


def find_cautions(
    given: Network, calibrated: Network, day: Network, origin: NetworkOrigin
) -> list[str]:
    """`given` is as it was read, and `day` is what `day_to_retime` made of `calibrated`."""
    patterns = {trip.pattern for trip in day.trips}
    routes = {day.routes[day.patterns[pattern].route].id for pattern in patterns}
    running = calendars_on(calibrated, simulated_date(day))
    others = {day.patterns[t.pattern].route for t in calibrated.trips if t.calendar in running}
    unrecorded = sum(trip.start_s // 3600 not in (origin.hours or ()) for trip in day.trips)
    untimed = sum(calibrated.patterns[pattern].running is None for pattern in patterns)
    shared = sum(trip.left_out_s is not None for trip in day.trips)
    found = {
        f"There are records of only {origin.days} day{'s' * (origin.days != 1)}. Running times "
        "vary from week to week, so use two weeks or more before you publish a timetable.": (
            origin.days is not None and origin.days < FEWEST_DAYS
        ),
        f"{unrecorded} of {len(day.trips)} trips start in hours that have no records, so their "
        "running times are guessed from other hours.": (
            origin.hours is not None and unrecorded > (1 - LEAST_RECORDED) * len(day.trips)
        ),
        f"{untimed} of {len(patterns)} stop patterns have no recorded running times. Their "
        "timetable is taken to be right on average.": untimed,
        "Riders are assumed, not counted. The waits and the crowding, and the new headways, rest "
        "on that assumption: give counts with --visits or --stop-averages, or else --boardings.": (
            any(day.patterns[pattern].demand.source == "assumed" for pattern in patterns)
        ),
        "Some trips have no block_id, so today's buses are inferred from the times. Check that "
        "their number is right.": routes.intersection(routes_without_blocks(given)),
        f"Buses go on to a route that is not retimed, {shared} time{'s' * (shared != 1)} a day. "
        "Until then their trips start as they do today, and can only grow into their layovers. "
        "Routes that share buses gain more if they are retimed together.": shared,
    }
    if left := sorted({day.routes[route].id for route in others} - routes):
        found[f"Left as they are, for want of records or a timetable: {', '.join(left)}."] = True
    return [*origin.cautions, *(caution for caution, applies in found.items() if applies)]
