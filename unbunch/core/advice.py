"""The one path from a model's proposal to a departure time, a hold and its reason.

The service, `/v1/decisions`, both simulators and the learners all call `advise`.

An operating limit is a setting in `Limits`, and a function marked `@limit` that gives the longest
hold which the setting allows. A decision gives the function's name as `adjusted_by`.
"""

from collections.abc import Callable
from typing import NamedTuple

from unbunch.core.kernel import kernel
from unbunch.core.observation import Observation
from unbunch.core.tables import NEVER, Limits
from unbunch.core.transforms import Transforms, calibrate_s, reserve_s

FREQUENT_HEADWAY_S = 1500.0
"""With buses further apart than this, riders go by the timetable and even gaps gain nothing."""
STEADY_S = 20.0
"""A countdown is not changed by less than this."""
LOCKED_S = 10.0
"""Nor is one with no more than this left."""

CAUSES = [
    *("policy", "reserve", "max_hold", "infrequent", "outside_hours", "last_bus"),
    *("unheard_buses", "min_hold", "early_departure"),
]
"""What can settle a departure time. Each limit adds its own name."""
POLICY, RESERVE, MAX_HOLD, INFREQUENT, OUTSIDE_HOURS, LAST_BUS, UNHEARD, MIN_HOLD, EARLY = range(9)

Room = Callable[[Limits, Observation], float]
Tightest = Callable[[Limits, Observation], tuple[float, int]]
_LIMITS: list[Room] = []
_tightest: Tightest


class Advice(NamedTuple):
    depart_at_s: float
    hold_s: float
    """Never below 0: an early departure shows only in `depart_at_s`."""
    cause: int
    """An index into CAUSES."""
    proposal_s: float
    calibrated_s: float


def _least_of(limits: list[Room]) -> Tightest:
    """Numba cannot loop over functions, so this joins the limits into one kernel, by halves."""
    if len(limits) == 1:
        room_s, cause = limits[0], CAUSES.index(limits[0].__name__)
        return kernel(lambda settings, obs: (room_s(settings, obs), cause))
    half = len(limits) // 2
    first, second = _least_of(limits[:half]), _least_of(limits[half:])

    def tighter(settings: Limits, obs: Observation) -> tuple[float, int]:
        one, other = first(settings, obs), second(settings, obs)
        return other if other[0] < one[0] else one

    return kernel(tighter)


def limit(room_s: Room) -> Room:
    global _tightest
    CAUSES.append(room_s.__name__)
    _LIMITS.append(kernel(room_s))
    _tightest = _least_of(_LIMITS)
    return room_s


@limit
def max_stop_hold(limits: Limits, obs: Observation) -> float:
    return limits.max_stop_hold_s - (obs.max_hold_s - obs.allowance_s)


@limit
def max_trip_hold(limits: Limits, obs: Observation) -> float:
    return limits.max_trip_hold_s - obs.held_s


@limit
def max_lateness(limits: Limits, obs: Observation) -> float:
    return limits.max_lateness_s - obs.lateness_s if obs.timetabled else NEVER


@limit
def min_layover(limits: Limits, obs: Observation) -> float:
    return obs.spare_s - limits.min_layover_s


@limit
def full_bus(limits: Limits, obs: Observation) -> float:
    full = obs.load >= limits.full_load_share * max(obs.capacity, 1.0)
    return 0.0 if full or (obs.overfull and limits.full_load_share < NEVER) else NEVER


@limit
def max_relief_lateness(limits: Limits, obs: Observation) -> float:
    return obs.relief_room_s


@limit
def timetable(limits: Limits, obs: Observation) -> float:
    """Where riders here or ahead come by the timetable, a bus is held only until it is on time."""
    sparse = max(obs.mean_headway_s, obs.longest_gap_s) > limits.timetable_headway_s
    return -obs.lateness_s if sparse and not obs.by_frequency else NEVER


@kernel
def advise(
    limits: Limits,
    transforms: Transforms,
    obs: Observation,
    proposal_s: float,
    by_gaps: bool = True,
) -> Advice:
    """A rule's hold, or a learner's, comes with the RAW transforms, which change nothing.

    `by_gaps` is false for a model that goes by the timetable alone.
    """
    proposal_s = max(proposal_s, -obs.early_s) + 0.0
    if not obs.in_hours:
        return Advice(obs.ready_s, 0.0, OUTSIDE_HOURS, proposal_s, proposal_s)
    calibrated_s = calibrate_s(transforms, obs, proposal_s) if proposal_s > 0 else proposal_s
    change_s, cause = calibrated_s, POLICY
    if by_gaps and obs.trust < 1 and change_s != 0:
        # An early bus can wait for its time without knowing its gaps.
        sure_s = min(max(-obs.lateness_s, 0.0), max(change_s, 0.0))
        if sure_s != change_s:
            change_s, cause = sure_s + obs.trust * (change_s - sure_s), UNHEARD
    if obs.last_bus and change_s > limits.max_last_bus_hold_s:
        change_s, cause = limits.max_last_bus_hold_s, LAST_BUS
    least_s = reserve_s(transforms, obs)
    if least_s > max(change_s, 0.0):
        change_s, cause = least_s, RESERVE
    kept = obs.revising and _keeps_countdown(obs, change_s)
    if kept:
        change_s = max(obs.advised_s, -obs.early_s)

    if obs.mean_headway_s > FREQUENT_HEADWAY_S:
        change_s, cause = 0.0, INFREQUENT
    if change_s > obs.allowance_s:
        change_s, cause = obs.allowance_s, MAX_HOLD
    if change_s > 0:
        room_s, tightest = _tightest(limits, obs)
        if change_s > room_s:
            change_s, cause, kept = max(room_s, 0.0), tightest, False
    if 0 < abs(change_s) < limits.min_hold_s and not kept:
        change_s, cause = 0.0, MIN_HOLD if cause in (POLICY, RESERVE) else cause
    if change_s < 0:
        return Advice(obs.ready_s + change_s, 0.0, EARLY, proposal_s, calibrated_s)
    if obs.revising:  # What it has stood already cannot be taken back.
        change_s = max(change_s, min(obs.now_s - obs.ready_s, obs.advised_s))
    return Advice(obs.ready_s + change_s, change_s + 0.0, cause, proposal_s, calibrated_s)


@kernel
def _keeps_countdown(obs: Observation, change_s: float) -> bool:
    ending = obs.advised_s < 0 and obs.ready_s + obs.advised_s <= obs.now_s + LOCKED_S
    return ending or abs(change_s - obs.advised_s) < STEADY_S
