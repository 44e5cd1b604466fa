"""The classic holding rules."""

from dataclasses import dataclass

from unbunch.core.kernel import clip, kernel
from unbunch.core.observation import Observation
from unbunch.core.tables import DAY_S
from unbunch.core.transforms import imbalance_s

NO_CONTROL, DAGANZO, SCHEDULE, TWO_WAY, PREDICTION, WELFARE = range(6)


@dataclass(slots=True)
class Rule:
    """A rule and its constants. Each rule reads only some of them."""

    kind: int
    gain: float = 0.0
    slack_s: float = 0.0
    threshold_s: float = 0.0
    followers: float = 1.0
    load_weight: float = 1.0
    downstream_share: float = 0.0
    shared: float = 0.0
    """0 looks at the bus's own line, and 1 at any bus that its riders could take."""
    late_start_weight: float = 0.5
    """The share that is dropped of a hold that would make the bus's next trip start late."""
    max_lateness_s: float = DAY_S
    """No hold makes a bus later than this by its timetable."""


DEFAULT_RULES = {
    "none": Rule(NO_CONTROL),
    "daganzo": Rule(DAGANZO, gain=0.1, slack_s=-5.0),
    "schedule": Rule(SCHEDULE, gain=1.0),
    "two-way": Rule(TWO_WAY, gain=0.4, threshold_s=10.0, shared=0.5),
    "prediction": Rule(PREDICTION, gain=0.4, threshold_s=10.0, followers=2.0),
    "welfare": Rule(WELFARE, gain=0.7, load_weight=1.0, downstream_share=0.5, shared=0.7),
}
"""For a network that carries no tuned constants."""

RULE_CONSTANTS = {
    "none": (),
    "daganzo": ("gain", "slack_s", "max_lateness_s"),
    "schedule": ("gain", "slack_s"),
    "two-way": ("gain", "threshold_s", "shared", "max_lateness_s"),
    "prediction": ("gain", "threshold_s", "followers", "max_lateness_s"),
    "welfare": (
        *("gain", "load_weight", "downstream_share", "shared"),
        *("late_start_weight", "max_lateness_s"),
    ),
}


@kernel
def rule_hold_s(rule: Rule, obs: Observation) -> float:
    """Below 0 for an early departure, where one is allowed."""
    wanted_s = threshold_s = 0.0
    if rule.kind == DAGANZO and obs.has_leader:
        wanted_s = rule.gain * (obs.forward_target_s - obs.forward_headway_s)
        threshold_s = -rule.slack_s
    elif rule.kind == SCHEDULE:
        return clip(rule.slack_s - rule.gain * obs.lateness_s, 0.0, obs.max_hold_s)
    elif rule.kind == TWO_WAY:
        balance_s = (1.0 - rule.shared) * imbalance_s(obs, obs.has_follower)
        balance_s += rule.shared * equalising_hold_s(obs, 1.0)
        wanted_s, threshold_s = rule.gain * balance_s, rule.threshold_s
    elif rule.kind == PREDICTION and obs.has_leader and obs.has_follower:
        wanted_s = rule.gain * _prediction_hold_s(obs, rule.followers)
        threshold_s = rule.threshold_s
    elif rule.kind == WELFARE and obs.has_follower:
        wanted_s = rule.gain * equalising_hold_s(obs, rule.shared)
        threshold_s = rule.gain * rule.load_weight * load_cost_s(obs, rule.downstream_share)

    hold_s = wanted_s - threshold_s
    if hold_s <= 0:
        return clip(wanted_s + abs(threshold_s), -obs.early_s, 0.0)
    if rule.kind == WELFARE:
        hold_s -= rule.late_start_weight * max(hold_s - max(obs.slack_s, 0.0), 0.0)
    if obs.timetabled:
        hold_s = min(hold_s, rule.max_lateness_s - obs.lateness_s)
    return clip(hold_s, 0.0, obs.max_hold_s)


@kernel
def equalising_hold_s(obs: Observation, shared: float) -> float:
    """(Hb - Hf) / 2: the hold that would make the two gaps equal, for the riders here and ahead."""
    own_s = obs.backward_headway_s - obs.forward_headway_s
    useful_s = obs.useful_backward_s - obs.useful_forward_s
    return (own_s + obs.skew_s + shared * (useful_s - own_s - obs.shared * obs.skew_s)) / 2.0


@kernel
def load_cost_s(obs: Observation, downstream_share: float) -> float:
    """load / (2 w λ): how far short of even gaps to stop, for the sake of those aboard.

    Riders who come by the timetable count with them, since they wait out a late bus's hold.
    """
    rate = obs.arrival_rate + downstream_share * obs.downstream_rate
    delayed = obs.load + obs.wait_weight * obs.timing_riders * (obs.lateness_s >= 0)
    return (delayed + 1e-3) / (2.0 * obs.wait_weight * rate + 1e-9)


@kernel
def _prediction_hold_s(obs: Observation, followers: float) -> float:
    """After Berrebi, Watkins and Laval (2015): the evenest headway that the followers allow."""
    counted = min(followers + 0.5, obs.followers)
    headway_s = (obs.forward_headway_s + obs.backward_headway_s) / 2.0
    if counted >= 2:
        headway_s = max(headway_s, (obs.forward_headway_s + obs.second_backward_s) / 3.0)
    if counted >= 3:
        headway_s = max(headway_s, (obs.forward_headway_s + obs.third_backward_s) / 4.0)
    return headway_s - obs.forward_headway_s
