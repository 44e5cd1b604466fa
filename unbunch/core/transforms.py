"""Calibration and the completion reserve, after Zhang, Zhang and Zheng (arXiv:2609.39868)."""

from dataclasses import dataclass, replace

from unbunch.core.kernel import clip, kernel, where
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
PUBLISHED = {
    "paper": PAPER,
    "parent": replace(PAPER, reserve_s=0.0),
    "raw": replace(PAPER, floor_share=1.0, reserve_s=0.0, parent_reserve_s=0.0),
}
"""By the suffix that selects them."""


@kernel
def imbalance_s(observation: Observation, follower: bool) -> float:
    """(Ib (Hb - Hb*) - If (Hf - Hf*)) / 2"""
    behind_s = where(follower, observation.backward_headway_s - observation.backward_target_s, 0.0)
    ahead_s = where(
        observation.has_leader, observation.forward_headway_s - observation.forward_target_s, 0.0
    )
    return (behind_s - ahead_s) / 2.0


@kernel
def calibrate_s(constants: Transforms, observation: Observation, proposal_s: float) -> float:
    floor_s = constants.floor_share * proposal_s
    balance_s = clip(
        imbalance_s(observation, _follower(constants, observation)), 0.0, constants.balance_cap_s
    )
    late = observation.day_fraction >= constants.cutoff_fraction
    return where(late, floor_s, min(proposal_s, max(floor_s, balance_s)))


@kernel
def reserve_s(constants: Transforms, observation: Observation) -> float:
    """The least hold for a lightly loaded bus with none behind it, so that late riders catch it."""
    guard = (
        (observation.day_fraction < constants.reserve_until)
        & observation.has_leader
        & (_follower(constants, observation) ^ True)
        & (observation.arrival_rate > 0)
        & (observation.capacity > 0)
        & (observation.load <= constants.reserve_load_share * observation.capacity)
    )
    final = guard & (observation.day_fraction >= constants.reserve_from)
    parent = guard & (observation.day_fraction >= constants.parent_reserve_from)
    return max(final * constants.reserve_s, parent * constants.parent_reserve_s)


@kernel
def _follower(constants: Transforms, observation: Observation) -> bool:
    return observation.has_follower if constants.count_scheduled else observation.follower_on_road
