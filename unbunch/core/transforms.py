"""Calibration and the completion reserve, after Zhang, Zhang and Zheng (arXiv:2609.39868)."""

from dataclasses import dataclass, replace

from unbunch.core.kernel import clip, kernel
from unbunch.core.observation import Observation


@dataclass(slots=True)
class Transforms:
    """The defaults are the published constants."""

    floor_share: float = 0.125
    """This share of a proposal always passes. The rest needs uneven headways to justify it."""
    balance_cap_s: float = 60.0
    cutoff_fraction: float = 0.75
    """From this share of the day on, only the floor passes."""
    reserve_s: float = 60.0
    reserve_from: float = 0.15
    parent_reserve_s: float = 20.0
    parent_reserve_from: float = 0.5
    reserve_until: float = 0.75
    reserve_load_share: float = 0.25
    count_scheduled: bool = False
    """Whether a follower that has yet to start counts as present."""


PAPER = Transforms()
RAW = replace(PAPER, floor_share=1.0, reserve_s=0.0, parent_reserve_s=0.0)
"""These change no proposal."""
PUBLISHED = {
    "paper": PAPER,
    "parent": replace(PAPER, reserve_s=0.0),
    "raw": RAW,
    "scheduled": replace(PAPER, count_scheduled=True),
}
"""By the suffix that selects them."""


@kernel
def imbalance_s(obs: Observation, follower: bool) -> float:
    """(Ib (Hb - Hb*) - If (Hf - Hf*)) / 2"""
    behind_s = obs.backward_headway_s - obs.backward_target_s if follower else 0.0
    ahead_s = obs.forward_headway_s - obs.forward_target_s if obs.has_leader else 0.0
    return (behind_s - ahead_s) / 2.0


@kernel
def calibrate_s(constants: Transforms, obs: Observation, proposal_s: float) -> float:
    floor_s = constants.floor_share * proposal_s
    if floor_s >= proposal_s or obs.day_fraction >= constants.cutoff_fraction:
        return floor_s
    balance_s = clip(imbalance_s(obs, _follower(constants, obs)), 0.0, constants.balance_cap_s)
    return min(proposal_s, max(floor_s, balance_s))


@kernel
def reserve_s(constants: Transforms, obs: Observation) -> float:
    """The least hold for a lightly loaded bus with none behind it, so that late riders catch it."""
    if (
        _follower(constants, obs)
        or not obs.has_leader
        or obs.day_fraction >= constants.reserve_until
    ):
        return 0.0
    light = obs.capacity > 0 and obs.load <= constants.reserve_load_share * obs.capacity
    if not (light and obs.arrival_rate > 0):
        return 0.0
    final_s = constants.reserve_s if obs.day_fraction >= constants.reserve_from else 0.0
    parent_s = (
        constants.parent_reserve_s if obs.day_fraction >= constants.parent_reserve_from else 0.0
    )
    return max(final_s, parent_s)


@kernel
def _follower(constants: Transforms, obs: Observation) -> bool:
    return obs.has_follower if constants.count_scheduled else obs.follower_on_road
