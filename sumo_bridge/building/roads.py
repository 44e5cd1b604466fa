"""Lays out the roads that a network's buses need, and how fast to drive them.

Each stop has a short street of its own, with a lane for passing, and perhaps a signal at its end.
A link joins two such streets wherever some bus goes from one to the other.
"""

from dataclasses import dataclass

import numpy as np

from unbunch.arrays import Flags, Floats, Ints
from unbunch.scenarios.disturbances import mean_run_s
from unbunch.scenarios.scenario import Scenario

STREET_M = 100.0
STOP_FROM_M, STOP_TO_M = 10.0, 70.0
"""Room for four buses."""
MIN_LINK_M = 10.0
SPEED_LIMIT_MPS = 14.0
TOP_SPEED_MPS = 35.0
ACCEL_MPS2, DECEL_MPS2 = 1.5, 4.0
RAMP_S_PER_MPS = (1.0 / ACCEL_MPS2 + 1.0 / DECEL_MPS2) / 2.0
"""Time lost in starting and stopping, for each m/s of cruising speed."""
FRICTION_S = 0.3
"""What 1 s steps and other buses add to the mean run from stop to stop, as measured."""
FAST_RUN_SHARE = 0.7
"""A road is shortened if a bus could not drive it in this share of its mean time."""

GREEN_S, AMBER_S, RED_S = 39, 3, 18
CYCLE_S = GREEN_S + AMBER_S + RED_S
SIGNAL_DELAY_S = 4.1
"""The mean over buses that come at any time of the cycle, as measured."""
MIN_SIGNALLED_RUN_S = 40.0
"""On a shorter run a bus could not make up for the signal."""


@dataclass(frozen=True)
class Roads:
    links: dict[tuple[int, int], float]
    """The length of each, by its two stops."""
    signalled: Flags
    """By stop."""
    distance_m: Floats
    """By visit: from the stop before."""
    allowance_s: Floats
    """By visit: the part of the run from the stop before that is not free driving."""


def street(stop: int) -> str:
    """The id of a stop and of its street. Users' ids may hold characters that SUMO forbids."""
    return f"s{stop}"


def link(from_stop: int, to_stop: int) -> str:
    return f"s{from_stop}-s{to_stop}"


def lay_roads(scenario: Scenario) -> Roads:
    """Every second stop has a signal."""
    network, layout, timetable = scenario.network, scenario.network_index.layout, scenario.timetable
    driven = np.flatnonzero(layout.position[timetable.call] > 0)
    call = timetable.call[driven]
    ends = np.stack([layout.stop[call - 1], layout.stop[call]], axis=1)
    pairs, index = np.unique(ends, axis=0, return_inverse=True)
    along_m = np.concatenate([pattern.distance_m for pattern in network.patterns])
    run_s = _mean_by(index, mean_run_s(scenario)[driven])
    fast_s = FAST_RUN_SHARE * run_s
    peak_mps = np.minimum(fast_s / (2.0 * RAMP_S_PER_MPS), TOP_SPEED_MPS)
    drivable_m = peak_mps * (fast_s - RAMP_S_PER_MPS * peak_mps)
    apart_m = np.minimum(_mean_by(index, along_m[call] - along_m[call - 1]), drivable_m)
    link_m = np.maximum(apart_m - STREET_M, MIN_LINK_M).round(2)

    signalled = np.zeros(len(network.stops), dtype=np.bool_)
    signalled[pairs[:, 0]] = pairs[:, 0] % 2 == 0
    signalled[pairs[run_s < MIN_SIGNALLED_RUN_S, 0]] = False
    distance_m, allowance_s = np.zeros((2, len(timetable.run)))
    distance_m[driven] = STREET_M + link_m[index]
    allowance_s[driven] = FRICTION_S + SIGNAL_DELAY_S * signalled[ends[:, 0]]
    links = dict(zip(map(tuple, pairs.tolist()), link_m.tolist(), strict=True))
    return Roads(links, signalled, distance_m, allowance_s)


def speed_factors(roads: Roads, run_s: Floats) -> Floats:
    """By visit: the share of the speed limit at which a bus gets there in `run_s`, on average."""
    free_s = np.maximum(run_s - roads.allowance_s, 1.0)
    # The slower root of: free_s = distance / speed + RAMP_S_PER_MPS * speed.
    spare = free_s**2 - 4.0 * RAMP_S_PER_MPS * roads.distance_m
    speed_mps = 2.0 * roads.distance_m / (free_s + np.sqrt(np.maximum(spare, 0.0)))
    # SUMO takes a vehicle slower than 0.1 m/s to be stuck.
    factors: Floats = np.clip(speed_mps, 0.2, TOP_SPEED_MPS) / SPEED_LIMIT_MPS
    return factors


def _mean_by(group: Ints, values: Floats) -> Floats:
    return np.bincount(group, values) / np.bincount(group)
