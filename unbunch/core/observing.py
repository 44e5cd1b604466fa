"""Builds a run's observation from the fleet's state."""

from unbunch.core.headways import GHOST_S, LOOKAHEAD_S, neighbours, time_at
from unbunch.core.kernel import clip, kernel
from unbunch.core.observation import Observation
from unbunch.core.tables import DEPARTURE, NEVER, NONE, Fleet

PASSED_S = 15.0
"""A bus that should have left our stop this long before we came may have done so unreported."""
SPARE_S = 900.0
"""A layover longer than this is as good as no next trip."""


@kernel
def advice_position(fleet: Fleet, index: int) -> int:
    """The control stop that a run's latest report asks about, or NONE."""
    run = fleet.runs[index]
    call = fleet.calls[run.first_call + run.position]
    if run.kind == DEPARTURE:
        return call.next_control
    return run.position if call.control else NONE


@kernel
def observe(fleet: Fleet, index: int, position: int, seen: Observation) -> None:
    """Fill in `seen` for a run at its `advice_position`, as of its latest report."""
    run, terms = fleet.runs[index], fleet.terms[0]
    line = fleet.lines[run.line]
    call = fleet.calls[run.first_call + position]
    visit = fleet.visits[run.first_visit + position]
    seen.line, seen.stop, seen.position = run.line, call.stop, position
    seen.provisional, seen.first_stop = position > run.position, position == 0
    seen.ready_s = time_at(fleet, run, position) if seen.provisional else run.ready_s
    seen.forward_target_s = visit.forward_target_s
    seen.backward_target_s = visit.backward_target_s
    seen.mean_headway_s = visit.mean_headway_s
    _observe_own_line(fleet, index, seen)
    _observe_rivals(fleet, index, seen)

    riders = run.riders * line.demand
    seen.load, seen.waiting, seen.capacity = run.load, run.waiting, run.capacity
    for at in range(run.position + 1, position + 1):
        coming = fleet.calls[run.first_call + at]
        staying = seen.load * (1.0 - coming.alighting_share)
        seen.load = min(staying + riders * seen.gap_ratio * coming.boarding, run.capacity)
    seen.load_trend = riders * (call.load_ahead - call.load)
    seen.dwell_s, seen.board_s = run.dwell_s, terms.board_s
    rate = riders / visit.mean_headway_s
    seen.arrival_rate = rate * call.eligible
    seen.downstream_rate, seen.ahead_rate = rate * call.downstream, rate * call.ahead

    seen.day_fraction = clip((seen.ready_s - run.service_start_s) / run.service_length_s, 0.0, 1.0)
    seen.progress = position / run.last_position
    seen.lateness_s = seen.ready_s - visit.scheduled_s if run.timetabled else 0.0
    spare_s = run.next_start_s - time_at(fleet, run, run.last_position)
    seen.layover_s = clip(spare_s, -SPARE_S, SPARE_S)
    seen.control_share = (call.controls_left + 1.0) / (run.last_position - position)
    seen.variance_s, seen.loss = line.variance_s, line.loss
    seen.max_hold_s, seen.wait_weight = terms.max_hold_s, terms.wait_weight
    seen.allowance_s = terms.max_hold_s
    if not seen.provisional and run.deadline_s < seen.ready_s + terms.max_hold_s:
        seen.allowance_s = max(run.deadline_s - seen.ready_s, 0.0)


@kernel
def _observe_own_line(fleet: Fleet, index: int, seen: Observation) -> None:
    run = fleet.runs[index]
    visit = fleet.visits[run.first_visit + seen.position]
    now_s, at_s = run.reported_s, seen.ready_s
    turn_s = before_s = at_s
    if not seen.provisional:
        turn_s = run.turn_s
        before_s = turn_s if seen.first_stop else min(turn_s - PASSED_S, run.forecast_s)
    platform = fleet.calls[run.first_call + seen.position].platform
    leader, ahead_1, ahead_2, follower, behind_1, behind_2, behind_3 = neighbours(
        fleet, index, platform, at_s, turn_s, before_s, now_s
    )

    seen.has_leader = leader != NONE
    seen.forward_headway_s = max(at_s - ahead_1, 0.0) if leader != NONE else visit.forward_target_s
    seen.leader_headway_s = ahead_1 - ahead_2 if ahead_2 > -NEVER else visit.mean_headway_s
    seen.leader_load = fleet.runs[leader].load if leader != NONE else 0.0

    if follower == NONE and not visit.last_bus:
        # The next trip may be scheduled beyond the runs that are listed.
        next_start_s = run.start_s + visit.backward_target_s
        if next_start_s > now_s + LOOKAHEAD_S - GHOST_S:
            behind_1 = visit.scheduled_s + visit.backward_target_s
    seen.has_follower = behind_1 < NEVER
    seen.followers = int(behind_1 < NEVER) + int(behind_2 < NEVER) + int(behind_3 < NEVER)
    seen.follower_on_road = follower != NONE and fleet.runs[follower].position != NONE
    seen.follower_load = fleet.runs[follower].load if follower != NONE else 0.0
    behind_1 = behind_1 if behind_1 < NEVER else at_s + visit.backward_target_s
    behind_2 = behind_2 if behind_2 < NEVER else behind_1 + visit.mean_headway_s
    behind_3 = behind_3 if behind_3 < NEVER else behind_2 + visit.mean_headway_s
    seen.backward_headway_s = max(behind_1 - at_s, 0.0)
    seen.second_backward_s = max(behind_2 - at_s, 0.0)
    seen.third_backward_s = max(behind_3 - at_s, 0.0)


@kernel
def _observe_rivals(fleet: Fleet, index: int, seen: Observation) -> None:
    """Riders whom a rival serves are taken to be served by every rival with a larger share too.

    That is exact on a corridor which lines leave one by one.
    """
    run = fleet.runs[index]
    call = fleet.calls[run.first_call + seen.position]
    here_s = fleet.visits[run.first_visit + seen.position].scheduled_s
    forward_s = seen.useful_forward_s = seen.forward_headway_s
    backward_s = seen.useful_backward_s = seen.backward_headway_s
    seen.shared = fleet.rivals[call.first_rival].share if call.end_rival > call.first_rival else 0.0
    for entry in range(call.first_rival, call.end_rival):
        rival = fleet.rivals[entry]
        planned_s = fleet.visits[run.first_visit + rival.position].scheduled_s - here_s
        at_s = seen.ready_s + fleet.lines[run.line].pace * planned_s
        present = rival.position == run.position
        turn_s = run.turn_s if present else at_s
        _, ahead_s, _, _, behind_s, _, _ = neighbours(
            fleet, index, rival.platform, at_s, turn_s, turn_s, run.reported_s
        )
        nearer_s = clip(at_s - ahead_s, 0.0, forward_s)
        seen.useful_forward_s -= rival.share * (forward_s - nearer_s)
        forward_s = nearer_s
        nearer_s = clip(behind_s - at_s, 0.0, backward_s)
        seen.useful_backward_s -= rival.share * (backward_s - nearer_s)
        backward_s = nearer_s
    found = seen.useful_forward_s * call.competition / seen.mean_headway_s
    seen.gap_ratio = clip(found, 0.1, 3.0) if seen.has_leader else 1.0
