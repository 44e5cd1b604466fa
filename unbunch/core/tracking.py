"""Folds stop reports, and the advice given for them, into the fleet's tables."""

from unbunch.core.headways import FORGET_S, break_s, due_s, is_finished, planned_s, time_at
from unbunch.core.kernel import clip, kernel
from unbunch.core.observation import Observation
from unbunch.core.observing import stood_s
from unbunch.core.tables import (
    ARRIVAL,
    BREAK,
    DEPARTURE,
    LAYOVER,
    NEVER,
    NO_WAIT,
    NONE,
    READY,
    TIMETABLED_WAIT,
    Fleet,
    Line,
    Run,
)

MEMORY = 0.995
"""A line's estimates forget over about 200 reports."""
COMPLIANCE_MEMORY = 0.96
CHECKED_HOLD_S = 20.0
"""Whether a shorter hold was followed says little."""
FASTEST_PACE = 0.5
"""No bus covers a link in less than this share of its scheduled time."""
MAX_LOAD_RATIO = 2.0
"""A reported load above this many times the capacity is a counter's fault."""
FINISHED_KEPT = 3
"""So many finished runs stay listed, and any that ended within LEADS_S or began within the hour."""
LEADS_S = 600.0


@kernel
def record_report(
    fleet: Fleet, index: int, position: int, kind: int, time_s: float, load: float, waiting: float
) -> bool:
    """Move a run on. False if the report is older than what is known, and only filled in history.

    `load` and `waiting` are negative where unknown.
    """
    run = fleet.runs[index]
    visits, visit = fleet.visits, run.first_visit + position
    if position < run.position:
        if kind == DEPARTURE and time_s <= run.reported_s:
            visits.left_s[visit] = time_s
        return False
    advanced = position > run.position
    if not advanced and (time_s < run.reported_s or (time_s == run.reported_s and kind < run.kind)):
        return False

    if load > MAX_LOAD_RATIO * run.capacity:
        load = NONE
    if advanced:
        _exchange_riders(fleet, run, position, kind, load, waiting)
    if load >= 0 and kind != ARRIVAL:
        run.load = load
    if waiting >= 0 and kind != ARRIVAL:
        run.waiting = waiting

    if kind == DEPARTURE and visits.held_s[visit] >= CHECKED_HOLD_S:
        _learn_compliance(fleet.lines[run.line], run, position, visits.held_s[visit], time_s)
    keeps_time = run.timetabled and (position == 0 or visits.wait_s[visit] > 0)
    earliest_s = visits.scheduled_s[visit] if keeps_time else -NEVER
    run.able_s = time_s + run.dwell_s if kind == ARRIVAL else time_s
    run.wait, run.waits_until_s = NO_WAIT, -NEVER
    if position == 0 and kind != DEPARTURE and run.rested_s > run.able_s:
        run.able_s, run.wait = run.rested_s, BREAK
    if earliest_s > run.able_s and kind != DEPARTURE:
        run.wait = LAYOVER if position == 0 else TIMETABLED_WAIT
    ready_s = max(run.able_s, earliest_s)
    if run.position == NONE:
        run.first_report_s = time_s
        list_run(fleet, index)
    if advanced:
        if load >= 0:
            expected = run.riders * fleet.pattern_stops[run.first_pattern_stop + position].load
            _learn_demand(fleet.lines[run.line], run.load, expected)
        _pass_stops(fleet, run, position, time_s, ready_s)
        run.turn_s, run.deadline_s = max(time_s, earliest_s), NEVER
    if kind == READY:
        max_hold_s = fleet.pattern_stops[run.first_pattern_stop + position].max_hold_s
        run.deadline_s = min(run.deadline_s, ready_s + max_hold_s)
    finishing = run.position < run.last_position - 1 <= position
    run.position, run.kind, run.reported_s, run.ready_s = position, kind, time_s, ready_s
    visits.left_s[visit] = time_s if kind == DEPARTURE else ready_s
    if finishing:
        _drop_old_runs(fleet, run.pattern, time_s)
    return True


@kernel
def record_advice(
    fleet: Fleet, index: int, obs: Observation, depart_at_s: float, hold_s: float
) -> None:
    """Until later events say otherwise, the bus is taken to leave when it was told to.

    `hold_s` counts toward the trip's total. In shadow mode it does so though the bus is not told.
    """
    run = fleet.runs[index]
    visits, visit = fleet.visits, run.first_visit + obs.position
    visits.held_s[visit] = stood_s(visits.held_s[visit], obs) + hold_s
    if obs.revising:  # Withheld advice does not take back what the bus has stood.
        visits.held_s[visit] = max(
            visits.held_s[visit], min(obs.now_s - obs.ready_s, obs.advised_s)
        )
    run.gap_ratio, changed = obs.gap_ratio, depart_at_s != obs.ready_s
    if obs.provisional:
        run.plan_position, run.plan_s = obs.position if changed else NONE, depart_at_s
    else:
        visits.left_s[visit] = depart_at_s
        if depart_at_s > obs.ready_s:
            run.deadline_s = min(run.deadline_s, obs.ready_s + obs.max_hold_s)
    run.advised_s = hold_s if depart_at_s > obs.ready_s else depart_at_s - obs.ready_s
    run.advised_from_s = obs.ready_s if obs.standing else NEVER
    if obs.standing:
        run.waits_until_s = depart_at_s if changed or obs.wait != NO_WAIT else -NEVER
        run.advised_forward_s = obs.forward_headway_s
        run.advised_backward_s = obs.backward_headway_s


@kernel
def _exchange_riders(
    fleet: Fleet, run: Run, position: int, kind: int, load: float, waiting: float
) -> None:
    """Estimate who got off and on at each stop since the last report, and this stop's dwell."""
    parameters = fleet.parameters[0]
    riders = run.riders * fleet.lines[run.line].demand * run.gap_ratio
    alighting = boarding = wanting = 0.0
    for at in range(run.position + 1, position + 1):
        pattern_stop = fleet.pattern_stops[run.first_pattern_stop + at]
        wanting = riders * pattern_stop.boarding
        if at == position and kind == ARRIVAL:
            run.load = load if load >= 0 else run.load
            wanting = min(waiting, MAX_LOAD_RATIO * run.capacity) if waiting >= 0 else wanting
        alighting = run.load * pattern_stop.alighting_share
        boarding = clip(run.capacity - run.load + alighting, 0.0, wanting)
        run.load += boarding - alighting
    run.waiting = wanting - boarding
    run.dwell_s = max(
        parameters.min_dwell_s,
        parameters.door_s + parameters.board_s * boarding + parameters.alight_s * alighting,
    )


@kernel
def _pass_stops(fleet: Fleet, run: Run, position: int, time_s: float, ready_s: float) -> None:
    """Fill in the stops that went unreported, and learn from the time that the stretch took."""
    line = fleet.lines[run.line]
    visits, visit, before = fleet.visits, run.first_visit + position, run.first_visit + run.position
    scheduled_s, left_s = visits.scheduled_s, visits.left_s
    run.forecast_s, pace = time_s, line.pace
    if run.position != NONE:
        planned_s = scheduled_s[visit] - scheduled_s[before]
        if run.kind != DEPARTURE:
            # It could not be here yet had it held as advised.
            latest_s = max(time_s - FASTEST_PACE * planned_s, run.reported_s)
            left_s[before] = min(left_s[before], latest_s)
        run.forecast_s = left_s[before] + line.pace * planned_s
        pace = max(time_s - left_s[before], 0.0) / max(planned_s, 1.0)
        waited = visits.last_wait[visit] > run.position
        skipped = position - run.position - 1
        line.loss += (1.0 - MEMORY) * (min(skipped, 3) - line.loss)
        if run.position > 0 and planned_s > 0 and not waited:
            _learn_pace(line, ready_s - left_s[before], planned_s)
    for missed in range(before + 1, visit):
        left_s[missed] = time_s - pace * (scheduled_s[visit] - scheduled_s[missed])


@kernel
def _learn_pace(line: Line, driven_s: float, planned_s: float) -> None:
    driven_s = clip(driven_s, 0.0, 3.0 * planned_s + 60.0)  # A breakdown says little of the road.
    error_s = driven_s - line.pace * planned_s
    line.variance_s += (1.0 - MEMORY) * (error_s * error_s / max(planned_s, 30.0) - line.variance_s)
    line.driven_s = MEMORY * line.driven_s + driven_s
    line.planned_s = MEMORY * line.planned_s + planned_s
    line.pace = clip(line.driven_s / line.planned_s, FASTEST_PACE, 2.0)


@kernel
def _learn_compliance(line: Line, run: Run, position: int, hold_s: float, time_s: float) -> None:
    """A driver who stands for half of a hold has followed it."""
    planned = run.position < position == run.plan_position
    advised_s = run.plan_s if planned else run.waits_until_s if run.position == position else -NEVER
    if advised_s > -NEVER and run.advised_s > 0:
        followed = time_s >= advised_s - hold_s / 2.0
        line.compliance += (1.0 - COMPLIANCE_MEMORY) * (followed - line.compliance)


@kernel
def _learn_demand(line: Line, counted: float, expected: float) -> None:
    line.counted = MEMORY * line.counted + counted
    line.expected = MEMORY * line.expected + expected
    line.demand = clip((line.counted + 1.0) / (line.expected + 1.0), 0.2, 5.0)


@kernel
def list_run(fleet: Fleet, index: int) -> None:
    """At the end, so that a search meets the nearest followers first and can skip the rest."""
    run = fleet.runs[index]
    if run.listed:
        return
    run.next_listed, run.listed = NONE, True
    active = fleet.active_runs[run.pattern]
    if active.first_run == NONE:
        active.first_run = index
        return
    last = fleet.runs[active.first_run]
    while last.next_listed != NONE:
        last = fleet.runs[last.next_listed]
    last.next_listed = index


@kernel
def unlist_run(fleet: Fleet, index: int) -> None:
    run = fleet.runs[index]
    if not run.listed:
        return
    run.listed = False
    active = fleet.active_runs[run.pattern]
    if active.first_run == index:
        active.first_run = run.next_listed
        return
    before = fleet.runs[active.first_run]
    while before.next_listed != index:
        before = fleet.runs[before.next_listed]
    before.next_listed = run.next_listed


@kernel
def _drop_old_runs(fleet: Fleet, pattern: int, now_s: float) -> None:
    """Those that can be neither a leader nor evidence of how many buses report."""
    finished = 0
    following = fleet.active_runs[pattern].first_run
    while following != NONE:
        finished += is_finished(fleet.runs[following])
        following = fleet.runs[following].next_listed
    following = fleet.active_runs[pattern].first_run
    while following != NONE:
        index, run = following, fleet.runs[following]
        following = run.next_listed
        if run.position == NONE:
            end_s = fleet.visits.scheduled_s[run.first_visit + run.last_position]
            if now_s > max(end_s, due_s(fleet, run)) + FORGET_S:
                unlist_run(fleet, index)
        elif is_finished(run) and (run.closed or not run.circling):
            old = run.start_s <= now_s - FORGET_S and run.reported_s < now_s - LEADS_S
            if old and finished > FINISHED_KEPT:
                unlist_run(fleet, index)
                finished -= 1


@kernel
def hand_over(fleet: Fleet, old: int, new: int, kind: int, time_s: float) -> None:
    """A report shows that a bus has moved on to another run. On a loop, its riders stay aboard."""
    before, after = fleet.runs[old], fleet.runs[new]
    before.closed = True
    if before.position != NONE and break_s(fleet, before) > 0:
        after.rested_s = _arrival_s(fleet, before, kind, time_s) + break_s(fleet, before)
    if before.through and after.position == NONE:
        load = before.load
        for position in range(before.position + 1, before.last_position + 1):
            load *= 1.0 - fleet.pattern_stops[before.first_pattern_stop + position].alighting_share
        after.load, after.gap_ratio = load, before.gap_ratio


@kernel
def _arrival_s(fleet: Fleet, run: Run, kind: int, time_s: float) -> float:
    """When a run reached its terminal, given the first report of its bus's next."""
    if run.position == run.last_position:
        return run.turn_s
    expected_s = time_at(fleet, run, run.last_position)
    # Many feeds report that arrival under the next trip. In doubt, the break is the longer.
    laid_over = is_finished(run) and not run.through and time_s > expected_s + break_s(fleet, run)
    return time_s if kind == ARRIVAL and not laid_over else min(expected_s, time_s)


@kernel
def assume_break(fleet: Fleet, index: int, time_s: float) -> None:
    """A bus is first heard as it arrives for a run. It may have just made the one before."""
    run = fleet.runs[index]
    if run.previous == NONE:
        return
    before = fleet.runs[run.previous]
    unheard = before.position == NONE and not before.withdrawn
    if unheard and break_s(fleet, before) > 0 and not _was_missed(fleet, before):
        run.rested_s = time_s + break_s(fleet, before)


@kernel
def _was_missed(fleet: Fleet, unheard: Run) -> bool:
    """Whether its pattern's other runs were being heard by the time that it was half-way."""
    halfway_s = unheard.start_s + planned_s(fleet, unheard, 0, unheard.last_position) / 2.0
    following = fleet.active_runs[unheard.pattern].first_run
    while following != NONE:
        if fleet.runs[following].first_report_s <= halfway_s:
            return True
        following = fleet.runs[following].next_listed
    return False
