"""An observation as an actor's inputs: about unit size, and with nothing particular to a route.

Bundles name the features that they read, so a feature whose meaning changes needs a new name.
"""

import math
from collections.abc import MutableSequence

from unbunch.core.kernel import clip, kernel
from unbunch.core.observation import Observation
from unbunch.core.rules import evening_hold_s, load_cost_s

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
def fill_features(seen: Observation, out: MutableSequence[float]) -> None:
    """Write the features in the order of FEATURES. It also runs over columns."""
    per_headway, per_place = 1.0 / max(seen.mean_headway_s, 1.0), 1.0 / max(seen.capacity, 1.0)
    cost_s = load_cost_s(seen, 0.5)
    near_rate = seen.arrival_rate + seen.ahead_rate + 1e-9
    out[0] = clip((evening_hold_s(seen, 0.7) - cost_s) / UNIT_S, -3.0, 3.0)
    out[1] = clip(evening_hold_s(seen, 0.0) / (2.0 * UNIT_S), -3.0, 3.0)
    out[2] = clip(evening_hold_s(seen, 1.0) / (2.0 * UNIT_S), -3.0, 3.0)
    out[3] = min(cost_s / (2.0 * UNIT_S), 3.0)
    out[4] = _gap(seen.forward_headway_s * per_headway)
    out[5] = _gap(seen.backward_headway_s * per_headway)
    out[6] = _gap(seen.leader_headway_s * per_headway)
    out[7] = _gap((seen.second_backward_s - seen.backward_headway_s) * per_headway)
    out[8] = _gap((seen.third_backward_s - seen.second_backward_s) * per_headway)
    out[9] = _gap(seen.useful_forward_s * per_headway)
    out[10] = clip((seen.backward_target_s - seen.forward_target_s) * per_headway, -2.0, 2.0)
    out[11] = clip(-math.log(360.0 * per_headway), -2.0, 2.0)
    out[12] = 1.0 - seen.has_leader
    out[13] = 1.0 - seen.has_follower
    out[14] = seen.has_follower * (1.0 - seen.follower_on_road)
    out[15] = seen.shared
    out[16] = _load(seen.load * per_place)
    out[17] = _load(seen.leader_load * per_place)
    out[18] = _load(seen.follower_load * per_place)
    out[19] = clip(seen.load_trend / (seen.load + 5.0) * 2.0, -2.0, 2.0)
    out[20] = min(5.0 * seen.arrival_rate / near_rate, 3.0) - 0.5
    out[21] = 2.0 * seen.ahead_rate / (seen.downstream_rate + 1e-9) - 1.0
    out[22] = min(2.0 * seen.board_s * near_rate, 3.0) - 0.5
    out[23] = 2.0 * seen.progress - 1.0
    out[24] = 1.0 * seen.first_stop
    out[25] = clip(seen.lateness_s / 300.0, -2.0, 2.0)
    out[26] = clip(1.0 - seen.layover_s / 300.0, 0.0, 2.0)
    out[27] = 1.0 - seen.control_share
    out[28] = min(math.sqrt(seen.variance_s) / 2.0, 3.0) - 1.0
    out[29] = min(5.0 * seen.loss, 2.0)
    out[30] = 1.0 * seen.provisional
    out[31] = clip(4.0 * seen.load * per_place - 3.0, 0.0, 1.0)


@kernel
def _gap(headways: float) -> float:
    return 1.5 * (min(headways, 3.0) - 1.0)


@kernel
def _load(share: float) -> float:
    return 3.0 * min(share, 1.2) - 1.0
