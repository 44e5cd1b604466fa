"""Turns a model's advice into a decision: through the limits, then the dispatchers' orders."""

from dataclasses import replace

from unbunch.control.decisions import Decision, Reason, Status
from unbunch.control.state import Step
from unbunch.core.limits import is_frequent, limit_s
from unbunch.core.observation import Observation
from unbunch.dispatch.limits import RouteLimits, TripSoFar, tightest
from unbunch.policies import Advice

Names = tuple[str | None, str | None, str | None, int | None]
"""Vehicle, route, stop and `stop_sequence`. A situation has no sequence, and no place in time."""

WHY_SKIPPED = {
    Reason.LAST_STOP: "the trip has no stop left to hold at",
    Reason.NOT_CONTROL_STOP: "there is no control stop to advise for",
    Reason.STALE: "the report is too old to act on",
    Reason.OUT_OF_ORDER: "the bus has already reported from further on",
    Reason.OUTSIDE_HOURS: "this route is not held at this time of day",
    Reason.PAUSED: "a dispatcher has paused holding",
    Reason.SHADOW: "in shadow mode, advice is recorded and not issued",
    Reason.TRIP_CANCELLED: "a dispatcher has cancelled this trip",
    Reason.VEHICLE_OUT: "a dispatcher has taken this vehicle out of service",
}


def advised(
    observation: Observation, advice: Advice, model: str, names: Names, step: Step | None = None
) -> Decision:
    """Within the limits that hold on every network."""
    reason, wanted_s, proposal_s, calibrated_s, detail, neutral_embedding = advice
    hold_s = limit_s(observation, wanted_s)
    if reason is not Reason.FALLBACK:
        if not is_frequent(observation):
            reason = Reason.INFREQUENT
        elif hold_s < wanted_s:
            reason = Reason.MAX_HOLD
    vehicle_id, route_id, stop_id, stop_sequence = names
    # By position: keywords would double the time that this takes.
    decision = Decision(
        Status.ADVISED,
        reason,
        model,
        vehicle_id,
        route_id,
        stop_id,
        stop_sequence,
        observation.provisional,
        hold_s,
        None if stop_sequence is None else observation.ready_s + hold_s,
        proposal_s,
        calibrated_s,
        hold_s > calibrated_s,  # Only the reserve can raise it.
        observation.forward_headway_s if observation.has_leader else None,
        observation.backward_headway_s if observation.has_follower else None,
        observation.forward_target_s,
        observation.backward_target_s,
        detail,
        neutral_embedding,
    )
    if step:
        decision.followed, decision.reported = step.followed, step.reported
    return decision


def limited(
    decision: Decision, limits: RouteLimits, observation: Observation, trip: TripSoFar
) -> Decision:
    """A fallback keeps its reason, so that a limit never hides a failing actor."""
    room_s, reason = tightest(limits, observation, trip)
    if decision.hold_s <= room_s:
        return decision
    return replace(
        decision,
        reason=decision.reason if decision.reason is Reason.FALLBACK else reason,
        hold_s=room_s,
        depart_at=None if decision.depart_at is None else observation.ready_s + room_s,
        reserve=decision.reserve and room_s > (decision.calibrated_s or 0.0),
    )


def withheld(decision: Decision, reason: Reason) -> Decision:
    """The bus is told nothing. Shadow mode alone keeps what it would have been told."""
    if reason is Reason.SHADOW:
        decision = replace(decision, shadow_hold_s=decision.hold_s, shadow_reason=decision.reason)
    else:
        decision = replace(decision, proposal_s=None, calibrated_s=None)
    return replace(
        decision,
        status=Status.SKIPPED,
        reason=reason,
        hold_s=0.0,
        depart_at=None,
        reserve=False,
        detail=WHY_SKIPPED[reason],
    )
