"""Words a model's answer, or the lack of one, as a decision."""

from unbunch.control.decisions import WHY_SKIPPED, Decision, Reason, Status
from unbunch.control.steps import Step, wait_of
from unbunch.core.advice import CAUSES, RESERVE
from unbunch.core.observation import Observation
from unbunch.core.tables import WAITS
from unbunch.policies import ModelAnswer

_REASONS = [Reason(cause) for cause in CAUSES]


def advised(
    model: str,
    obs: Observation,
    answer: ModelAnswer,
    vehicle_id: str | None,
    route_id: str | None,
    stop_id: str | None,
    stop_sequence: int | None,
    next_trip_id: str | None = None,
) -> Decision:
    """A situation has no `stop_sequence`, and no place in time."""
    advice, failure, neutral_embedding = answer
    # A limit never hides a failing actor.
    reason = Reason.FALLBACK if failure and obs.in_hours else _REASONS[advice.cause]
    # By position: keywords would double the time that this takes.
    decision = Decision(
        Status.ADVISED,
        reason,
        model,
        vehicle_id,
        route_id,
        stop_id,
        stop_sequence,
        obs.provisional,
        advice.hold_s,
        None if stop_sequence is None else advice.depart_at_s,
        advice.proposal_s,
        advice.calibrated_s,
        advice.cause == RESERVE
        or (advice.hold_s > max(advice.calibrated_s, 0.0) and not obs.revising),
        obs.forward_headway_s if obs.leader_known else None,
        obs.backward_headway_s if obs.follower_known else None,
        obs.forward_target_s,
        obs.backward_target_s,
        failure,
        neutral_embedding,
    )
    decision.leader_assumed = obs.leader_assumed
    decision.follower_assumed = obs.follower_assumed
    decision.next_trip_id = next_trip_id
    decision.ready_at = None if stop_sequence is None else obs.ready_s
    if obs.wait:
        decision.wait = wait_of(obs.wait, obs.ready_s)
    # With no hold left, a wait is what sets the departure time.
    waits = advice.cause <= RESERVE or (obs.wait and advice.depart_at_s == obs.ready_s)
    decision.adjusted_by = WAITS[obs.wait] if waits else CAUSES[advice.cause]
    return decision


def unasked(model: str, step: Step) -> Decision:
    """The model has no say: there is nothing to advise, or a dispatcher holds the bus."""
    names = step.event.vehicle_id, step.route_id, step.stop_id, step.stop_sequence
    if hold := step.hold:
        return Decision(
            Status.ADVISED,
            Reason.DISPATCHER,
            model,
            *names,
            provisional=step.provisional,
            hold_s=hold.hold_s,
            depart_at=hold.leaves_s,
            followed=step.followed,
            reported=step.reported,
            adjusted_by=Reason.DISPATCHER.value,
            next_trip_id=step.next_trip_id,
            ready_at=hold.leaves_s - hold.hold_s,
            stay=step.stay,
        )
    return Decision(
        Status.SKIPPED,
        step.reason,
        model,
        *names,
        provisional=step.provisional,
        detail=WHY_SKIPPED[step.reason],
        followed=step.followed,
        reported=step.reported,
        depart_at=step.wait.until if step.wait else None,
        adjusted_by=step.wait.name if step.wait else None,
        wait=step.wait,
        next_trip_id=step.next_trip_id,
        stay=step.stay,
    )
