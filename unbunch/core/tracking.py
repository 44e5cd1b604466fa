"""Folds stop reports, and the advice given for them, into the fleet's tables."""

from math import sqrt

from unbunch.core.compliance import CHECKED_HOLD_S, has_followed
from unbunch.core.forecast import (
    able_from_s,
    break_ends_s,
    driving_s,
    earliest_s,
    planned_s,
    usual_dwell_s,
    wait_kind,
)
from unbunch.core.kernel import clip, kernel
from unbunch.core.links import (
    FASTEST_PACE,
    ORDINARY_S,
    forget,
    learn_dwell,
    learn_hold,
    learn_stretch,
)
from unbunch.core.listing import drop_old_runs, list_run
from unbunch.core.observation import Observation
from unbunch.core.observing import stood_s
from unbunch.core.tables import (
    ARRIVAL,
    BREAK,
    DEPARTURE,
    FORGET_S,
    LINE_MEMORY,
    NEVER,
    NO_WAIT,
    NONE,
    READY,
    Fleet,
    Line,
    Run,
)
from unbunch.network.running import dwell_s

COMPLIANCE_MEMORY = 0.96
KEPT_WITHIN_S, KEEPING_WEIGHT = 30.0, 0.3
"""Once two buses running have left a wait over so much early, the forecast ignores waits."""
SURE = 2.5
"""A bus that comes this many standard deviations too soon has not made its hold."""
MAX_LOAD_RATIO = 2.0
"""A reported load above this many times the capacity is a counter's fault."""
LEAST_DEMAND, MOST_DEMAND = 0.02, 5.0
"""How far reported loads can correct the network's riders."""


@kernel
def record_report(
    fleet: Fleet, index: int, position: int, kind: int, time_s: float, load: float, waiting: float
) -> bool:
    """Move a run on. False if the report is older than what is known, and only filled in history.

    `load` and `waiting` are negative where unknown.
    """
    run = fleet.runs[index]
    line, visits, visit = fleet.lines[run.line], fleet.visits, run.first_visit + position
    if position < run.position:
        if kind == DEPARTURE and time_s <= run.reported_s:
            visits.left_s[visit] = time_s
        return False
    advanced = position > run.position
    if not advanced and (time_s < run.reported_s or (time_s == run.reported_s and kind < run.kind)):
        return False

    if time_s > line.heard_s + FORGET_S:
        forget(fleet, run.pattern, True)
    line.heard_s = max(line.heard_s, time_s)
    if load >= 0:
        run.overfull = load > MAX_LOAD_RATIO * run.capacity
        load = NONE if run.overfull else load
    finishing = run.position < run.last_position - 1 <= position
    if advanced:
        _exchange_riders(fleet, run, position, kind, load, waiting)
        _come_to(fleet, index, position, kind, time_s)
    if kind != ARRIVAL:
        run.load = load if load >= 0 else run.load
        run.waiting = waiting if waiting >= 0 else run.waiting
    if advanced and load >= 0:
        expected = run.riders * fleet.pattern_stops[run.first_pattern_stop + position].load
        _learn_demand(line, run.load, expected)

    if position == run.last_position:
        _time_stretch(fleet, run, time_s)
    elif kind == READY and not run.was_ready:
        _end_boarding(fleet, run, time_s, not advanced and run.kind == ARRIVAL)
        # Until now the bus was boarding, however long that took, so no hold has begun.
        run.was_ready, run.deadline_s = True, NEVER
    elif kind == DEPARTURE and (advanced or run.kind != DEPARTURE):
        _leave(fleet, run, time_s, not advanced)
    run.kind, run.reported_s = kind, time_s
    set_readiness(fleet, run)
    if finishing:
        drop_old_runs(fleet, run.pattern, time_s)
    return True


@kernel
def set_readiness(fleet: Fleet, run: Run) -> None:
    """When the bus is able and ready to leave, by its latest report."""
    position, kind, time_s = run.position, run.kind, run.reported_s
    kept_s = earliest_s(fleet, run, position)
    run.able_s = time_s + run.dwell_s if kind == ARRIVAL else time_s
    run.wait, run.waits_until_s = NO_WAIT, -NEVER
    if kind != DEPARTURE:
        if run.rested_s > run.able_s:
            run.able_s, run.wait = run.rested_s, BREAK
        if kept_s > run.able_s:
            run.wait = wait_kind(fleet, run, position)
    run.ready_s = max(run.able_s, kept_s)
    if kind == READY:
        max_hold_s = fleet.pattern_stops[run.first_pattern_stop + position].max_hold_s
        run.deadline_s = min(run.deadline_s, run.ready_s + max_hold_s)
    fleet.visits.left_s[run.first_visit + position] = time_s if kind == DEPARTURE else run.ready_s


@kernel
def _come_to(fleet: Fleet, index: int, position: int, kind: int, time_s: float) -> None:
    """End the visit before, and fill in the stops that went unreported."""
    run = fleet.runs[index]
    line, visits = fleet.lines[run.line], fleet.visits
    visit, before = run.first_visit + position, run.first_visit + run.position
    run.forecast_s, pace = time_s, 1.0
    if run.position == NONE:
        run.first_report_s, run.reports_leaving = time_s, line.reports_leaving
        list_run(fleet, index)
    else:
        scheduled_s = planned_s(fleet, run, run.position, position)
        if run.kind != DEPARTURE:
            visits.left_s[before] = _unheard_departure_s(fleet, run, position, kind, time_s)
            _time_stretch(fleet, run, run.able_s)
            _end_hold(fleet, run, visits.left_s[before])
            run.reports_leaving = line.reports_leaving = False
        run.forecast_s = able_from_s(fleet, run, run.position, visits.left_s[before], position)
        pace = max(time_s - visits.left_s[before], 0.0) / max(scheduled_s, 1.0)
        unheard = 0
        for missed in range(before + 1, visit):
            unheard += not visits.skipped[missed]
        line.loss += (1.0 - LINE_MEMORY) * (min(unheard, 3) - line.loss)
    for missed in range(before + 1, visit):
        late_s = visits.scheduled_s[visit] - visits.scheduled_s[missed]
        visits.left_s[missed] = time_s - pace * late_s
    if position > 0:
        run.rested_s = -NEVER
    if visits.break_s[visit] > 0:
        came_s = run.forecast_s - usual_dwell_s(fleet, run, position)
        run.rested_s = break_ends_s(came_s, visits.break_s[visit], kind, time_s)
    run.untimed_from, run.position, run.arrived_s = run.position, position, time_s
    run.turn_s = max(time_s, earliest_s(fleet, run, position))
    run.was_ready, run.deadline_s = False, NEVER
    run.reports_arriving |= kind == ARRIVAL


@kernel
def _unheard_departure_s(fleet: Fleet, run: Run, position: int, kind: int, time_s: float) -> float:
    """A bus left when it was told to, unless it could not have come this far so soon."""
    left_s = fleet.visits.left_s[run.first_visit + run.position]
    usual_s = max(driving_s(fleet, run, run.position, position), 1.0)
    if left_s > run.ready_s:
        able_s = time_s + (run.dwell_s if kind == ARRIVAL else 0.0)
        doubt_s = SURE * sqrt(fleet.lines[run.line].variance_s * usual_s)
        sooner_s, hold_s = left_s + usual_s - able_s, left_s - run.ready_s
        if sooner_s > doubt_s and not has_followed(hold_s, hold_s - sooner_s):
            left_s = run.ready_s
    return min(left_s, max(time_s - FASTEST_PACE * usual_s, run.reported_s))


@kernel
def _end_boarding(fleet: Fleet, run: Run, time_s: float, arrived: bool) -> None:
    """The bus is able to leave, or has left with no hold. `arrived`: its arrival was reported."""
    visit = run.first_visit + run.position
    connection_s = fleet.visits.connection_s[visit]
    kept_s = earliest_s(fleet, run, run.position) - connection_s - KEPT_WITHIN_S
    slow_s = (run.able_s if arrived else run.forecast_s) + ORDINARY_S
    if time_s >= min(kept_s, slow_s) and fleet.visits.last_wait[visit] == run.position:
        # It may have waited for its time, or for part of it, which says nothing about the road.
        if arrived:
            _time_stretch(fleet, run, run.able_s)
        elif run.forecast_s > fleet.visits.scheduled_s[visit] + connection_s:
            _time_stretch(fleet, run, time_s)
        run.untimed_from = NONE
        return
    if arrived and run.position > 0:
        learn_dwell(fleet, run.first_pattern_stop + run.position, time_s - run.able_s)
    _time_stretch(fleet, run, time_s)


@kernel
def _leave(fleet: Fleet, run: Run, time_s: float, seen: bool) -> None:
    """A departure. `seen`: the bus has reported from this stop before."""
    line, told_s = fleet.lines[run.line], fleet.visits.held_s[run.first_visit + run.position]
    if told_s >= CHECKED_HOLD_S and run.hold_from_s < NEVER:
        followed = has_followed(told_s, time_s - run.hold_from_s)
        line.compliance += (1.0 - COMPLIANCE_MEMORY) * (followed - line.compliance)
    kept_s = earliest_s(fleet, run, run.position) - KEPT_WITHIN_S
    if run.position > 0 and min(run.able_s if seen else run.forecast_s, time_s) < kept_s:
        line.keeping += KEEPING_WEIGHT * ((time_s >= kept_s) - line.keeping)
    held_s = _end_hold(fleet, run, time_s)
    if held_s > 0 and seen:
        _time_stretch(fleet, run, run.able_s)
    elif not run.was_ready:
        _end_boarding(fleet, run, time_s - held_s, seen)
    run.reports_leaving = line.reports_leaving = True


@kernel
def _time_stretch(fleet: Fleet, run: Run, able_s: float) -> None:
    """Learn, once, how long the bus took from the stop that it came from."""
    start, run.untimed_from = run.untimed_from, NONE
    if start != NONE:
        taken_s = able_s - fleet.visits.left_s[run.first_visit + start]
        learn_stretch(fleet, run, start, run.position, taken_s)


@kernel
def _end_hold(fleet: Fleet, run: Run, left_s: float) -> float:
    """How long the bus stood on advice. Only that counts toward the trip's total."""
    held_s, visit = fleet.visits.held_s, run.first_visit + run.position
    stop, stood_s = run.first_pattern_stop + run.position, 0.0
    if run.hold_from_s < NEVER:
        stood_s = held_s[visit] = clip(left_s - run.hold_from_s, 0.0, held_s[visit])
    if fleet.pattern_stops[stop].control:
        learn_hold(fleet, stop, stood_s)
    return stood_s


@kernel
def record_advice(
    fleet: Fleet, index: int, obs: Observation, depart_at_s: float, hold_s: float
) -> None:
    """Until later events say otherwise, the bus is taken to leave when it was told to.

    `hold_s` counts toward the trip's total. In shadow mode it does so though the bus is not told.
    """
    run = fleet.runs[index]
    visits, visit = fleet.visits, run.first_visit + obs.position
    before_s, changed = stood_s(visits.held_s[visit], obs), depart_at_s != obs.ready_s
    # Withheld advice does not take back what the bus has stood.
    since_s = min(obs.now_s - obs.ready_s, obs.advised_s) if obs.revising else 0.0
    visits.held_s[visit] = max(before_s + hold_s, since_s)
    run.hold_from_s = obs.ready_s - before_s if changed or hold_s == 0 else NEVER
    run.gap_ratio = obs.gap_ratio
    run.leader, run.follower, run.reviewed_s = obs.leader, obs.follower, obs.now_s
    if obs.provisional:
        run.plan_position, run.plan_s = obs.position, depart_at_s if changed else -NEVER
    else:
        visits.left_s[visit] = (
            max(depart_at_s, obs.ready_s + since_s) if since_s > 0 else depart_at_s
        )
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
    riders = run.riders * fleet.lines[run.line].demand * run.gap_ratio
    alighting = boarding = wanting = 0.0
    for at in range(run.position + 1, position + 1):
        pattern_stop = fleet.pattern_stops[run.first_pattern_stop + at]
        wanting = (
            0.0 if fleet.visits.skipped[run.first_visit + at] else riders * pattern_stop.boarding
        )
        if at == position and kind == ARRIVAL:
            run.load = load if load >= 0 else run.load
            wanting = min(waiting, MAX_LOAD_RATIO * run.capacity) if waiting >= 0 else wanting
        alighting = run.load * pattern_stop.alighting_share
        boarding = clip(run.capacity - run.load + alighting, 0.0, wanting)
        run.load += boarding - alighting
    run.waiting = wanting - boarding
    learned_s = fleet.links.dwell_s[run.first_pattern_stop + position]
    run.dwell_s = max(dwell_s(fleet.parameters[0], boarding, alighting) + learned_s, 0.0)


@kernel
def _learn_demand(line: Line, counted: float, expected: float) -> None:
    line.counted = LINE_MEMORY * line.counted + counted
    line.expected = LINE_MEMORY * line.expected + expected
    line.demand = clip((line.counted + 1.0) / (line.expected + 1.0), LEAST_DEMAND, MOST_DEMAND)
