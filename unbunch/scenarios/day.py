"""Everything that chance decides, drawn from one seed before any policy or simulator runs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unbunch.arrays import Flags, Floats, Ints
from unbunch.control.events import StopEvent
from unbunch.network.calendar import gtfs_time
from unbunch.network.running import dwell_s, observed_run_s
from unbunch.network.timetable import NO_RUN, TIMETABLED_WAIT_S, Timetable
from unbunch.scenarios.riders import Riders, draw_riders
from unbunch.scenarios.scenario import EVENT_TYPES, Conditions, Scenario

# The ranges of seeds are kept apart, so that nothing is confirmed on a day that shaped it.
TUNING_SEEDS = 500_000_000
"""Confirmation uses seeds below this. Tuning and calibration draw their days from here up."""
TRAINING_SEEDS = 1_000_000_000
"""Learners draw their networks and days from here up."""

TRAFFIC_SPELL_S = 1200.0
"""How long a link stays slow or fast for all the buses on it."""
MIN_DRIVING_SHARE = 0.3
"""However tight the timetable, at least this share of a link's time is driving."""


@dataclass(frozen=True)
class Disturbances:
    run_s: Floats
    """By visit: from leaving the stop before to reaching this one. 0 at a first stop."""
    dispatch_s: Floats
    """By run: how late the bus comes to its first stop, if its previous trip allows.

    Below 0, it leaves that much before the timetable.
    """
    missed: Flags


class RunNames(NamedTuple):
    """What a run's reports call its bus, its trip and its stops."""

    vehicle_id: str
    trip_id: str
    start_time: str | None
    stop_ids: list[str]
    stop_sequences: tuple[int, ...]


@dataclass(frozen=True)
class Day:
    scenario: Scenario
    conditions: Conditions
    seed: int
    riders: Riders
    disturbances: Disturbances
    complies: Flags
    """By visit: whether the driver follows the advice there."""
    reported: Flags
    """By visit and event type: whether the event reaches the controller."""
    next_run: Ints
    """By run: its bus's next, or NO_RUN. A missed trip breaks its block in two."""
    bus: Ints
    """By run: the first run of that stretch of block, which names the vehicle."""

    @cached_property
    def names(self) -> list[RunNames]:
        """By run."""
        network, timetable = self.scenario.network, self.scenario.timetable
        stop_ids = [[network.stops[stop].id for stop in each.stops] for each in network.patterns]
        trips = (network.trips[trip] for trip in timetable.trip.tolist())
        return [
            RunNames(
                f"bus-{bus}",
                trip.id,
                gtfs_time(start_s) if trip.frequencies else None,
                stop_ids[trip.pattern],
                network.timings[trip.timing].stop_sequence,
            )
            for trip, bus, start_s in zip(trips, self.bus, timetable.start_s, strict=True)
        ]


def draw_day(
    scenario: Scenario, seed: int, conditions: Conditions | None = None, missed: Flags | None = None
) -> Day:
    """Each kind of chance has a stream of its own: other conditions, same disturbances.

    `missed` gives the runs that do not run, where those are known.
    """
    conditions = conditions or Conditions()
    for_riders, for_buses = np.random.default_rng(seed).spawn(2)
    disturbances = draw_disturbances(scenario, for_buses)
    if missed is not None:
        disturbances = replace(disturbances, missed=missed)
    riders = draw_riders(scenario, conditions.demand, conditions.drained, for_riders)
    return day_with(scenario, seed, conditions, riders, disturbances)


def day_with(
    scenario: Scenario,
    seed: int,
    conditions: Conditions,
    riders: Riders,
    disturbances: Disturbances,
) -> Day:
    """Draws only what the drivers follow and the feed reports."""
    *_, for_feed, for_radios = np.random.default_rng(seed).spawn(4)
    timetable, missed = scenario.timetable, disturbances.missed
    next_run = np.where(missed | missed[timetable.next], NO_RUN, timetable.next)
    bus = np.arange(len(next_run))
    for run in np.flatnonzero(next_run != NO_RUN):
        bus[next_run[run]] = bus[run]
    chances = for_feed.random((len(timetable.run), 1 + len(EVENT_TYPES)))
    has_radio = _draw_radios(bus, missed, conditions.reporting, for_radios)
    return Day(
        scenario=scenario,
        conditions=conditions,
        seed=seed,
        riders=riders,
        disturbances=disturbances,
        complies=chances[:, 0] < conditions.compliance,
        reported=(chances[:, 1:] >= conditions.event_loss)
        & np.isin(EVENT_TYPES, conditions.events)
        & has_radio[timetable.run, None],
        next_run=next_run,
        bus=bus,
    )


def _draw_radios(bus: Ints, missed: Flags, share: float, random: np.random.Generator) -> Flags:
    """By run. Vehicles are equipped in one random order, so a larger share only adds to them."""
    vehicles = random.permutation(np.unique(bus[~missed]))
    equipped = int(share * len(vehicles) + random.random())  # Rounded up or down without bias.
    return ~np.isin(bus, vehicles[equipped:])


def stop_event(
    day: Day, run: int, position: int, kind: int, time_s: float, load: float
) -> StopEvent:
    """What an AVL system would send for a simulated bus."""
    timetable, names = day.scenario.timetable, day.names[run]
    return StopEvent(
        EVENT_TYPES[kind],
        timetable.day_start_s + time_s,
        names.vehicle_id,
        names.trip_id,
        start_time=names.start_time,
        stop_id=names.stop_ids[position],
        stop_sequence=names.stop_sequences[position],
        load=load if day.conditions.loads else None,
        service_date=timetable.day,
    )


def draw_disturbances(scenario: Scenario, random: np.random.Generator) -> Disturbances:
    timetable, operations = scenario.timetable, scenario.network.operations
    shared = operations.traffic_share
    noise = np.sqrt(shared) * _traffic(scenario, random)
    noise += np.sqrt(1.0 - shared) * _driving(scenario, random)
    run_cv: list[float] = []
    for pattern in scenario.network.patterns:
        observed = pattern.running
        run_cv += observed.run_cv if observed else [operations.run_cv] * len(pattern.stops)
    sigma = np.sqrt(np.log1p(np.square(run_cv)))[timetable.pattern_stop]
    runs = len(timetable.start_s)
    last_trip = np.bincount(timetable.run, timetable.last_bus, runs) > 0
    return Disturbances(
        run_s=mean_run_s(scenario) * np.exp(sigma * noise - sigma**2 / 2.0),
        dispatch_s=_dispatch_s(scenario, random),
        # A missing last trip would strand riders for the rest of the horizon, under any policy.
        missed=(random.random(runs) < operations.missed_trip_share) & ~last_trip,
    )


def usual_dwell_s(scenario: Scenario) -> Floats:
    """By visit."""
    timetable, columns = scenario.timetable, scenario.network_index.stop_columns
    boarding = np.concatenate([stops.boarding for stops in columns])[timetable.pattern_stop]
    alighting = np.concatenate([stops.alighting for stops in columns])[timetable.pattern_stop]
    riders = timetable.riders[timetable.run]
    usual_s: Floats = dwell_s(scenario.network.operations, riders * boarding, riders * alighting)
    return usual_s


def timetabled_waits(timetable: Timetable) -> Flags:
    """By visit: whether the timetable has the bus wait there, in mid-trip."""
    waits: Flags = timetable.departure_s - timetable.arrival_s >= TIMETABLED_WAIT_S
    waits &= timetable.timetabled[timetable.run]
    waits[timetable.first_visit[:-1]] = waits[timetable.first_visit[1:] - 1] = False
    return waits


def mean_run_s(scenario: Scenario) -> Floats:
    """By visit: as observed, or else as scheduled, less the usual dwell or a timetabled wait."""
    timetable, position = scenario.timetable, scenario.network_index.layout.position
    scheduled_s = np.diff(timetable.departure_s, prepend=0.0)
    wait_s = timetable.departure_s - timetable.arrival_s
    waits = timetabled_waits(timetable)
    driving_s = np.maximum(scheduled_s - usual_dwell_s(scenario), MIN_DRIVING_SHARE * scheduled_s)
    run_s: Floats = np.maximum(np.where(waits, scheduled_s - wait_s, driving_s), 1.0)
    for index, pattern in enumerate(scenario.network.patterns):
        if observed := pattern.running:
            own = np.flatnonzero(timetable.pattern[timetable.run] == index)
            at = position[timetable.pattern_stop[own]]
            run_s[own] = observed_run_s(observed, at, timetable.arrival_s[own])
    run_s[timetable.first_visit[:-1]] = 0.0
    return run_s


def _dispatch_s(scenario: Scenario, random: np.random.Generator) -> Floats:
    """By run: exponential, or else the recorded delay of the same rank."""
    of_run = scenario.timetable.pattern
    drawn = random.exponential(size=len(of_run))
    delay_s = scenario.network.operations.dispatch_sd_s * drawn
    for index, pattern in enumerate(scenario.network.patterns):
        if observed_s := pattern.running and pattern.running.dispatch_s:
            rank = -np.expm1(-drawn[of_run == index]) * len(observed_s)
            delay_s[of_run == index] = np.take(observed_s, rank.astype(int), mode="clip")
    return delay_s


def _driving(scenario: Scenario, random: np.random.Generator) -> Floats:
    """Standard normal by visit, and autoregressive along each trip."""
    timetable, correlation = scenario.timetable, scenario.network.operations.run_correlation
    position = scenario.network_index.layout.position[timetable.pattern_stop]
    noise = random.standard_normal((position.max() + 1, len(timetable.start_s)))
    for at in range(1, len(noise)):
        noise[at] = correlation * noise[at - 1] + np.sqrt(1.0 - correlation**2) * noise[at]
    by_visit: Floats = noise[position, timetable.run]
    return by_visit


def _traffic(scenario: Scenario, random: np.random.Generator) -> Floats:
    """Standard normal by visit, and alike for buses that reach a stop at about the same time."""
    timetable = scenario.timetable
    stop = scenario.network_index.layout.stop[timetable.pattern_stop]
    part, spell = np.modf(np.maximum(timetable.arrival_s, 0.0) / TRAFFIC_SPELL_S)
    knots = random.standard_normal((stop.max() + 1, int(spell.max()) + 2))
    before, after = knots[stop, spell.astype(int)], knots[stop, spell.astype(int) + 1]
    blended: Floats = np.sqrt(1.0 - part) * before + np.sqrt(part) * after
    return blended
