"""Limits that hold for every model, and how a driver follows the result."""

from unbunch.core.kernel import clip, kernel, where
from unbunch.core.observation import Observation

FREQUENT_HEADWAY_S = 1500.0
"""With buses further apart than this, riders go by the timetable and even gaps gain nothing."""


@kernel
def is_frequent(observation: Observation) -> bool:
    return observation.mean_headway_s <= FREQUENT_HEADWAY_S


@kernel
def limit_s(observation: Observation, hold_s: float) -> float:
    return where(is_frequent(observation), clip(hold_s, 0.0, observation.allowance_s), 0.0)


@kernel
def driver_hold_s(ready_s: float, advised_s: float, depart_at_s: float, max_hold_s: float) -> float:
    """How long a driver who is ready waits, given the latest advice for this stop."""
    return clip(depart_at_s - ready_s, 0.0, max_hold_s) if advised_s > 0 else 0.0
