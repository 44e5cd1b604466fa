"""Has the model answer callers who bring their own headways, before any limit or order."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from unbunch.bundle.batch import UNCOUNTED, SystemCounts
from unbunch.control.decisions import Decision, Reason, Status
from unbunch.control.events import Situation, StopEvent
from unbunch.control.issuing import advised
from unbunch.control.schedule import Schedule
from unbunch.control.situations import observe_columns, observe_situation
from unbunch.core.columns import over_columns
from unbunch.core.limits import is_frequent, limit_s
from unbunch.core.observation import Observation
from unbunch.policies import ActorPolicy, Advice, Policy

COLUMNS_FROM = 32
"""For fewer situations, NumPy's cost for each call outweighs its speed."""

_limit_s = over_columns(limit_s)


def advise_situations(
    policy: Policy, schedule: Schedule, given: Sequence[Situation]
) -> list[Decision]:
    routes = [one.route_id if one.route_id in schedule.route_patterns else None for one in given]
    if len(given) >= COLUMNS_FROM and isinstance(policy, ActorPolicy) and not policy.joint:
        with np.errstate(all="ignore"):
            if decisions := _by_columns(policy, schedule, given, routes):
                return decisions
    observations = [observe_situation(one, schedule) for one in given]
    answers = _by_instant(policy, given, observations) if policy.joint else None
    return [
        advised(observation, advice, policy.label, (one.vehicle_id, route_id, one.stop_id, None))
        for one, route_id, observation, advice in zip(
            given, routes, observations, answers or policy.advise(observations), strict=True
        )
    ]


def system_counts(reports: Sequence[StopEvent | Situation], estimate: SystemCounts) -> SystemCounts:
    """What an instant's reports say of the whole system, or else the estimate."""
    waiting = (one.system_waiting for one in reports if one.system_waiting is not None)
    aboard = (one.system_aboard for one in reports if one.system_aboard is not None)
    return SystemCounts(next(waiting, estimate.waiting), next(aboard, estimate.aboard))


def _by_instant(
    policy: Policy, given: Sequence[Situation], observation: list[Observation]
) -> list[Advice]:
    """Situations with the same `day_fraction` are one instant."""
    instants: defaultdict[float, list[int]] = defaultdict(list)
    for index in sorted(range(len(given)), key=lambda index: given[index].vehicle_id or ""):
        instants[given[index].day_fraction].append(index)
    answers: dict[int, Advice] = {}
    for indices in instants.values():
        counts = system_counts([given[index] for index in indices], UNCOUNTED)
        advice = policy.advise([observation[index] for index in indices], counts)
        answers.update(zip(indices, advice, strict=True))
    return [answers[index] for index in range(len(given))]


def _by_columns(
    policy: ActorPolicy, schedule: Schedule, given: Sequence[Situation], routes: list[str | None]
) -> list[Decision] | None:
    """What `advised` makes of each. None where some row needs a fallback."""
    observation: Any = observe_columns(given, schedule)
    if observation is None or not (advice := policy.advise_columns(observation)):
        return None
    proposal_s, calibrated_s, least_s, neutral = advice
    wanted_s = np.maximum(least_s, calibrated_s)
    hold_s = _limit_s(observation, wanted_s)
    reasons = np.array([Reason.POLICY] * len(given), object)
    reasons[least_s > calibrated_s] = Reason.RESERVE
    reasons[hold_s < wanted_s] = Reason.MAX_HOLD
    reasons[np.logical_not(is_frequent(observation))] = Reason.INFREQUENT
    return list(
        map(
            Decision,
            repeat(Status.ADVISED),
            reasons.tolist(),
            repeat(policy.label),
            [one.vehicle_id for one in given],
            routes,
            [one.stop_id for one in given],
            repeat(None),  # stop_sequence
            repeat(False),  # provisional
            hold_s.tolist(),
            repeat(None),  # depart_at
            proposal_s.tolist(),
            calibrated_s.tolist(),
            (hold_s > calibrated_s).tolist(),
            np.where(
                observation.has_leader, observation.forward_headway_s, np.array(None)
            ).tolist(),
            np.where(
                observation.has_follower, observation.backward_headway_s, np.array(None)
            ).tolist(),
            observation.forward_target_s.tolist(),
            observation.backward_target_s.tolist(),
            repeat(None),  # detail
            neutral.tolist(),
        )
    )
