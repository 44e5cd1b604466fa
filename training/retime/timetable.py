"""Builds a plan's timetable, as a network with the same riders by the hour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

import numpy as np

from training.retime.blocks import Block, NewTrip, choose_blocks, run_blocks
from training.retime.departures import set_departures
from training.retime.plan import TimetablePlan
from training.retime.running_times import RunningTimes
from training.retime.service import Service, block_spans_s
from unbunch.arrays import Ints
from unbunch.network.demand import HOURS, riders_per_trip
from unbunch.network.model import Duty, Network, Pattern, Trip

EASINGS = 7


@dataclass(frozen=True)
class Retimed:
    network: Network
    """It has only the trips of the day that was retimed."""
    copied: Ints
    """By trip: the one of today's runs that it copies."""


@dataclass(frozen=True)
class Resources:
    buses: int
    """The most that may be out at once."""
    extra_hours: float
    """The share by which bus-hours may grow, so that trips get the time that they need. It buys
    no more trips than today's."""


def retime(
    service: Service, times: RunningTimes, plan: TimetablePlan, given: Resources
) -> Retimed | None:
    """A plan that asks too much of those resources is eased. None if that does not help."""
    if (today := choose_blocks(service, given.buses)) is not None:
        for _ in range(EASINGS):
            if blocks := _schedule(service, today, times, plan, given):
                return _as_network(service, blocks)
            plan = plan.eased()
    return None


def _schedule(
    service: Service,
    today: list[list[int]],
    times: RunningTimes,
    plan: TimetablePlan,
    given: Resources,
) -> list[Block] | None:
    if (blocks := run_blocks(service, today, times, plan)) is None:
        return None
    from_s, until_s = block_spans_s(service.scenario.timetable, today)
    no_more_trips = sum(map(len, blocks)) <= sum(map(len, today))
    bus_s = float((until_s - from_s).sum()) * (1.0 + given.extra_hours * no_more_trips)
    # Running times depend on the starts, and the starts on the running times.
    for _ in range(2):
        timed = [
            [replace(trip, timing=times.timing(trip.run, trip.start_s, plan)) for trip in block]
            for block in blocks
        ]
        if (blocks := set_departures(service, timed, plan, given.buses, bus_s)) is None:
            return None
    return blocks


def _as_network(service: Service, blocks: Sequence[Block]) -> Retimed:
    network, timetable = service.scenario.network, service.scenario.timetable
    trip_ids, block_ids = set[str](), set[str]()
    timings = {timing: None for block in blocks for timing in (trip.timing for trip in block)}
    index_of = {timing: len(network.timings) + n for n, timing in enumerate(timings)}
    trips: list[tuple[Trip, NewTrip]] = []
    for block in blocks:
        block_id = network.trips[timetable.trip[block[0].run]].block_id or ""
        if not service.shared[block[0].run]:
            block_id = unused_name(block_id, block_ids)
        for new in block:
            old = network.trips[timetable.trip[new.run]]
            trip = replace(
                old,
                id=unused_name(old.id, trip_ids),
                timing=index_of[new.timing],
                start_s=new.start_s,
                block_id=block_id,
                # The breaks stay with their trips. Where drivers change is for the new duties.
                duty=Duty(breaks=old.duty.breaks) if old.duty else None,
            )
            trips.append((trip, new))
    trips.sort(key=lambda each: each[0].start_s)
    listed = tuple(trip for trip, _ in trips)
    retimed = replace(
        network,
        trips=listed,
        timings=(*network.timings, *timings),
        patterns=tuple(_same_riders(service, n, listed) for n in range(len(network.patterns))),
    )
    return Retimed(retimed, np.array([new.run for _, new in trips]))


def unused_name(name: str, used: set[str]) -> str:
    """That name, or else it with a number. The one chosen is added to `used`."""
    names = chain([name], (f"{name}-{number}" for number in count(2)))
    used.add(chosen := next(each for each in names if each not in used))
    return chosen


def _same_riders(service: Service, index: int, trips: Sequence[Trip]) -> Pattern:
    """Each new trip gets the riders who came since the one before, at today's rate."""
    pattern, timetable = service.scenario.network.patterns[index], service.scenario.timetable
    if not (own := timetable.pattern == index).any():
        return pattern
    starts_s = np.array([trip.start_s for trip in trips if trip.pattern == index])
    totals = np.interp(starts_s, timetable.start_s[own], timetable.riders[own].cumsum())
    totals[-1] = timetable.riders[own].sum()
    hour = np.minimum(starts_s // 3600, HOURS - 1).astype(int)
    riders, made = (
        np.bincount(hour, np.diff(totals, prepend=0.0), HOURS),
        np.bincount(hour, None, HOURS),
    )
    before = [riders_per_trip(pattern.demand, 3600 * h) for h in range(HOURS)]
    by_hour = np.where(made > 0, riders / np.maximum(made, 1), before).round(3)
    return replace(pattern, demand=replace(pattern.demand, riders_per_trip=tuple(by_hour.tolist())))
