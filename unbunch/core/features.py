"""An observation as an actor's inputs: about unit size, and with nothing particular to a route.

Bundles name the features that they read, so a feature whose meaning changes needs a new name.
"""

import math
from collections.abc import MutableSequence

from unbunch.core.kernel import clip, kernel
from unbunch.core.observation import Observation
from unbunch.core.rules import equalising_hold_s, load_cost_s

UNIT_S = 60.0

FEATURES = (
    "welfare",
    "own_evening",
    "useful_evening",
    "load_cost",
    "forward_gap",
    "backward_gap",
    "leader_gap",
    "second_gap",
    "third_gap",
    "useful_forward_gap",
    "target_skew",
    "log_headway",
    "no_leader",
    "no_follower",
    "follower_not_started",
    "shared",
    "load",
    "leader_load",
    "follower_load",
    "load_trend",
    "rate_here",
    "rate_ahead",
    "instability",
    "progress",
    "first_stop",
    "lateness",
    "layover_shortfall",
    "few_controls",
    "noise",
    "loss",
    "provisional",
    "nearly_full",
)


@kernel
def fill_features(observation: Observation, out: MutableSequence[float]) -> None:
    """Write the features in the order of FEATURES. It also runs over columns."""
    per_headway, per_place = (
        1.0 / max(observation.mean_headway_s, 1.0),
        1.0 / max(observation.capacity, 1.0),
    )
    cost_s = load_cost_s(observation, 0.5)
    near_rate = observation.arrival_rate + observation.ahead_rate + 1e-9
    out[0] = clip((equalising_hold_s(observation, 0.7) - cost_s) / UNIT_S, -3.0, 3.0)
    out[1] = clip(equalising_hold_s(observation, 0.0) / (2.0 * UNIT_S), -3.0, 3.0)
    out[2] = clip(equalising_hold_s(observation, 1.0) / (2.0 * UNIT_S), -3.0, 3.0)
    out[3] = min(cost_s / (2.0 * UNIT_S), 3.0)
    out[4] = _gap(observation.forward_headway_s * per_headway)
    out[5] = _gap(observation.backward_headway_s * per_headway)
    out[6] = _gap(observation.leader_headway_s * per_headway)
    out[7] = _gap((observation.second_backward_s - observation.backward_headway_s) * per_headway)
    out[8] = _gap((observation.third_backward_s - observation.second_backward_s) * per_headway)
    out[9] = _gap(observation.useful_forward_s * per_headway)
    out[10] = clip(
        (observation.backward_target_s - observation.forward_target_s) * per_headway, -2.0, 2.0
    )
    out[11] = clip(-math.log(360.0 * per_headway), -2.0, 2.0)
    out[12] = 1.0 - observation.has_leader
    out[13] = 1.0 - observation.has_follower
    out[14] = observation.has_follower * (1.0 - observation.follower_on_road)
    out[15] = observation.shared
    out[16] = _load(observation.load * per_place)
    out[17] = _load(observation.leader_load * per_place)
    out[18] = _load(observation.follower_load * per_place)
    out[19] = clip(observation.load_trend / (observation.load + 5.0) * 2.0, -2.0, 2.0)
    out[20] = min(5.0 * observation.arrival_rate / near_rate, 3.0) - 0.5
    out[21] = 2.0 * observation.ahead_rate / (observation.downstream_rate + 1e-9) - 1.0
    out[22] = min(2.0 * observation.board_s * near_rate, 3.0) - 0.5
    out[23] = 2.0 * observation.progress - 1.0
    out[24] = 1.0 * observation.first_stop
    out[25] = clip(observation.lateness_s / 300.0, -2.0, 2.0)
    out[26] = clip(1.0 - observation.layover_s / 300.0, 0.0, 2.0)
    out[27] = 1.0 - observation.control_share
    out[28] = min(math.sqrt(observation.variance_s) / 2.0, 3.0) - 1.0
    out[29] = min(5.0 * observation.loss, 2.0)
    out[30] = 1.0 * observation.provisional
    out[31] = clip(4.0 * observation.load * per_place - 3.0, 0.0, 1.0)


@kernel
def _gap(headways: float) -> float:
    return 1.5 * (min(headways, 3.0) - 1.0)


@kernel
def _load(share: float) -> float:
    return 3.0 * min(share, 1.2) - 1.0
