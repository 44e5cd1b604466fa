"""Draws what happens to a day's buses: run times, late dispatch and missing trips."""

from dataclasses import dataclass

import numpy as np

from unbunch.arrays import Flags, Floats
from unbunch.scenarios.scenario import Scenario

TRAFFIC_SPELL_S = 1200.0
"""How long a link stays slow or fast for all the buses on it."""
MIN_DRIVING_SHARE = 0.3
"""However tight the timetable, at least this share of a link's time is driving."""


@dataclass(frozen=True)
class Disturbances:
    run_s: Floats
    """By visit: from leaving the stop before to reaching this one. 0 at a first stop."""
    dispatch_s: Floats
    """By run: how late the bus comes to its first stop, if its previous trip allows."""
    missed: Flags


def draw_disturbances(scenario: Scenario, random: np.random.Generator) -> Disturbances:
    timetable, operations = scenario.timetable, scenario.network.operations
    shared = operations.traffic_share
    noise = np.sqrt(shared) * _traffic(scenario, random)
    noise += np.sqrt(1.0 - shared) * _driving(scenario, random)
    run_cv: list[float] = []
    for pattern in scenario.network.patterns:
        seen = pattern.running
        run_cv += seen.run_cv if seen else [operations.run_cv] * len(pattern.stops)
    sigma = np.sqrt(np.log1p(np.square(run_cv)))[timetable.call]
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
    timetable, operations = scenario.timetable, scenario.network.operations
    rider_s = np.concatenate(
        [
            operations.board_s * shares.sum(axis=1) + operations.alight_s * shares.sum(axis=0)
            for shares in scenario.network_index.journeys
        ]
    )
    dwell_s = operations.door_s + timetable.riders[timetable.run] * rider_s[timetable.call]
    usual_s: Floats = np.maximum(dwell_s, operations.min_dwell_s)
    return usual_s


def mean_run_s(scenario: Scenario) -> Floats:
    """By visit: as was seen, or else the scheduled time less the usual dwell."""
    timetable, position = scenario.timetable, scenario.network_index.layout.position
    scheduled_s = np.diff(timetable.departure_s, prepend=0.0)
    run_s: Floats = np.maximum(
        scheduled_s - usual_dwell_s(scenario), np.maximum(MIN_DRIVING_SHARE * scheduled_s, 1.0)
    )
    for index, pattern in enumerate(scenario.network.patterns):
        if seen := pattern.running:
            own = np.flatnonzero(timetable.pattern[timetable.run] == index)
            last, at = len(seen.run_s) - 1, position[timetable.call[own]]
            hours = np.clip(timetable.arrival_s[own] / 3600 - 0.5 - seen.first_hour, 0, last)
            table, before = np.array([*seen.run_s, seen.run_s[-1]]), hours.astype(int)
            change_s = (hours - before) * (table[before + 1, at] - table[before, at])
            run_s[own] = np.maximum(table[before, at] + change_s, 1.0)
    run_s[timetable.first_visit[:-1]] = 0.0
    return run_s


def _dispatch_s(scenario: Scenario, random: np.random.Generator) -> Floats:
    """By run: exponential, or else the recorded delay of the same rank."""
    of_run = scenario.timetable.pattern
    drawn = random.exponential(size=len(of_run))
    delay_s = scenario.network.operations.dispatch_sd_s * drawn
    for index, pattern in enumerate(scenario.network.patterns):
        if seen_s := pattern.running and pattern.running.dispatch_s:
            rank = -np.expm1(-drawn[of_run == index]) * len(seen_s)
            delay_s[of_run == index] = np.take(seen_s, rank.astype(int), mode="clip")
    return delay_s


def _driving(scenario: Scenario, random: np.random.Generator) -> Floats:
    """Standard normal by visit, and autoregressive along each trip."""
    timetable, correlation = scenario.timetable, scenario.network.operations.run_correlation
    position = scenario.network_index.layout.position[timetable.call]
    noise = random.standard_normal((position.max() + 1, len(timetable.start_s)))
    for at in range(1, len(noise)):
        noise[at] = correlation * noise[at - 1] + np.sqrt(1.0 - correlation**2) * noise[at]
    by_visit: Floats = noise[position, timetable.run]
    return by_visit


def _traffic(scenario: Scenario, random: np.random.Generator) -> Floats:
    """Standard normal by visit, and alike for buses that reach a stop at about the same time."""
    timetable = scenario.timetable
    stop = scenario.network_index.layout.stop[timetable.call]
    part, spell = np.modf(np.maximum(timetable.arrival_s, 0.0) / TRAFFIC_SPELL_S)
    knots = random.standard_normal((stop.max() + 1, int(spell.max()) + 2))
    before, after = knots[stop, spell.astype(int)], knots[stop, spell.astype(int) + 1]
    blended: Floats = np.sqrt(1.0 - part) * before + np.sqrt(part) * after
    return blended
