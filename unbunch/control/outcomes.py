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
    # With no hold left, a wait is what sets the departure time.
    waits = advice.cause <= RESERVE or (obs.wait and advice.depart_at_s == obs.ready_s)
    raised = advice.hold_s > max(advice.calibrated_s, 0.0) and not obs.revising
    return Decision(
        status=Status.ADVISED,
        reason=reason,
        model=model,
        vehicle_id=vehicle_id,
        route_id=route_id,
        stop_id=stop_id,
        stop_sequence=stop_sequence,
        provisional=obs.provisional,
        hold_s=advice.hold_s,
        depart_at=None if stop_sequence is None else advice.depart_at_s,
        proposal_s=advice.proposal_s,
        calibrated_s=advice.calibrated_s,
        reserve=advice.cause == RESERVE or raised,
        forward_headway_s=obs.forward_headway_s if obs.leader_known else None,
        backward_headway_s=obs.backward_headway_s if obs.follower_known else None,
        forward_target_s=obs.forward_target_s,
        backward_target_s=obs.backward_target_s,
        detail=failure,
        neutral_embedding=neutral_embedding,
        adjusted_by=WAITS[obs.wait] if waits else CAUSES[advice.cause],
        leader_assumed=obs.leader_assumed,
        follower_assumed=obs.follower_assumed,
        wait=wait_of(obs.wait, obs.ready_s),
        next_trip_id=next_trip_id,
        ready_at=None if stop_sequence is None else obs.ready_s,
    )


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
