"""Finds the stop that a report asks about, and builds the observation of the bus there."""

from unbunch.core.gaps import observe_common_lines, observe_own_line
from unbunch.core.headways import (
    LOOKAHEAD_S,
    break_s,
    is_finished,
    planned_s,
    time_at,
    turnaround_s,
)
from unbunch.core.kernel import clip, kernel
from unbunch.core.observation import SPARE_S, Observation
from unbunch.core.tables import (
    BREAK,
    DAY_S,
    DEPARTURE,
    LAYOVER,
    NEVER,
    NO_WAIT,
    NONE,
    TIMETABLED_WAIT,
    Fleet,
    Limits,
    Run,
    Span,
)

EARLY_HEADWAY_S = 720.0
"""With buses further apart, some riders come by the timetable and would miss an early one."""


@kernel
def advice_target(fleet: Fleet, index: int) -> tuple[int, int]:
    """The run and control stop that a run's latest report asks about. The position may be NONE.

    With no control stop left, under terminal dispatch it is the start of the bus's next run.
    """
    run = fleet.runs[index]
    here = fleet.pattern_stops[run.first_pattern_stop + run.position]
    if run.kind != DEPARTURE and here.control:
        return index, run.position
    if here.next_control != NONE:
        return index, here.next_control if run.kind == DEPARTURE else NONE
    if run.next == NONE or not run.timetabled:
        return index, NONE
    onward = fleet.runs[run.next]
    awaited = onward.position == NONE and not onward.closed and onward.previous == index
    soon = onward.start_s <= run.reported_s + LOOKAHEAD_S
    control = fleet.pattern_stops[onward.first_pattern_stop].control
    if awaited and soon and control and fleet.limits[onward.line].terminal_dispatch:
        return run.next, 0
    return index, NONE


@kernel
def observe(fleet: Fleet, index: int, position: int, now_s: float, obs: Observation) -> None:
    """Fill in `obs` for a run at its `advice_target`."""
    run = fleet.runs[index]
    line, visits, visit = fleet.lines[run.line], fleet.visits, run.first_visit + position
    here = fleet.pattern_stops[run.first_pattern_stop + position]
    obs.line, obs.stop, obs.position = run.line, here.stop, position
    obs.provisional, obs.first_stop = position > run.position, position == 0
    obs.now_s = now_s
    able_s = _observe_readiness(fleet, run, obs)
    obs.forward_target_s = visits.forward_target_s[visit]
    obs.backward_target_s = visits.backward_target_s[visit]
    obs.mean_headway_s = visits.mean_headway_s[visit]
    obs.variance_s, obs.loss, obs.compliance = line.variance_s, line.loss, line.compliance
    observe_own_line(fleet, index, obs)
    observe_common_lines(fleet, index, obs)
    _observe_riders(fleet, run, obs)
    _observe_trip(fleet, run, obs)

    limits, obs.early_s = fleet.limits[run.line], 0.0
    if obs.wait == LAYOVER and obs.mean_headway_s <= EARLY_HEADWAY_S and not obs.last_bus:
        obs.early_s = clip(obs.ready_s - max(able_s, now_s), 0.0, limits.max_early_departure_s)
    # At a terminal, advice is given many times over, and each must follow on from the last.
    obs.advised_s = _countdown_s(run, obs) if position == 0 and limits.terminal_dispatch else 0.0
    obs.revising = obs.advised_s != 0


@kernel
def _countdown_s(run: Run, obs: Observation) -> float:
    """Earlier advice, from `ready_s`. A bus that stood for it keeps its time, and not its hold."""
    if run.advised_s <= 0 or run.advised_from_s == NEVER:
        return run.advised_s
    left_s = run.advised_s - (obs.ready_s - run.advised_from_s)
    return left_s if left_s >= obs.min_hold_s else 0.0


@kernel
def _observe_readiness(fleet: Fleet, run: Run, obs: Observation) -> float:
    """When the bus will be ready. Gives when it could leave, but for the timetable."""
    visit = run.first_visit + obs.position
    scheduled_s = fleet.visits.scheduled_s[visit]
    obs.ready_s, obs.wait, obs.standing = run.ready_s, run.wait, not obs.provisional
    if run.position == NONE:
        before = fleet.runs[run.previous]
        arrived = before.position == before.last_position
        back_s = before.turn_s if arrived else time_at(fleet, before, before.last_position)
        able_s = max(back_s + turnaround_s(fleet, before), obs.now_s)
        obs.ready_s, obs.standing = max(able_s, scheduled_s), is_finished(before)
        on_break = arrived and break_s(fleet, before) > 0
        obs.wait = LAYOVER if scheduled_s > able_s else BREAK if on_break else NO_WAIT
        return able_s
    if obs.provisional:
        obs.ready_s = time_at(fleet, run, obs.position)
        waits = fleet.visits.wait_s[visit] > 0 and run.timetabled and obs.ready_s <= scheduled_s
        obs.wait = TIMETABLED_WAIT if waits else NO_WAIT
    return run.able_s


@kernel
def stood_s(held_s: float, obs: Observation) -> float:
    """How much of an earlier hold at this visit the bus has stood already."""
    return min(obs.max_hold_s - obs.allowance_s, held_s)


@kernel
def in_hours(limits: Limits, spans: list[Span], clock_s: float) -> bool:
    if limits.first_span == NONE:
        return True
    at_s = clock_s % DAY_S
    for entry in range(limits.first_span, limits.end_span):
        from_s, until_s = spans[entry].from_s, spans[entry].until_s
        if from_s <= at_s < until_s if from_s < until_s else not until_s <= at_s < from_s:
            return True
    return False


@kernel
def _observe_riders(fleet: Fleet, run: Run, obs: Observation) -> None:
    here = fleet.pattern_stops[run.first_pattern_stop + obs.position]
    riders, load = run.riders * fleet.lines[run.line].demand, run.load
    for at in range(run.position + 1, obs.position + 1):
        coming = fleet.pattern_stops[run.first_pattern_stop + at]
        staying = load * (1.0 - coming.alighting_share)
        load = min(staying + riders * obs.gap_ratio * coming.boarding, run.capacity)
    obs.load, obs.waiting, obs.capacity = load, run.waiting, run.capacity
    obs.load_trend = riders * (here.load_ahead - here.load)
    obs.dwell_s, obs.board_s = run.dwell_s, fleet.parameters[0].board_s
    obs.wait_weight = fleet.parameters[0].wait_weight
    rate = riders / obs.mean_headway_s
    obs.arrival_rate = rate * here.eligible
    obs.downstream_rate, obs.ahead_rate = rate * here.downstream, rate * here.ahead


@kernel
def _observe_trip(fleet: Fleet, run: Run, obs: Observation) -> None:
    """How far the trip has come, and what room it has left for holding."""
    here = fleet.pattern_stops[run.first_pattern_stop + obs.position]
    visits, visit = fleet.visits, run.first_visit + obs.position
    obs.day_fraction = clip((obs.ready_s - run.service_start_s) / run.service_length_s, 0.0, 1.0)
    obs.progress = obs.position / run.last_position
    obs.timetabled, obs.by_frequency = run.timetabled, run.by_frequency
    obs.lateness_s = obs.ready_s - visits.scheduled_s[visit] if run.timetabled else 0.0
    pace, limits = fleet.lines[run.line].pace, fleet.limits[run.line]
    end_s = obs.ready_s + pace * planned_s(fleet, run, obs.position, run.last_position)
    spare_s = run.next_start_s - end_s
    obs.layover_s = clip(spare_s, -SPARE_S, SPARE_S)
    obs.spare_s = spare_s if run.next_start_s < NEVER and not run.through else NEVER
    obs.slack_s = NEVER
    if limits.terminal_dispatch and run.next_start_s < NEVER:
        obs.slack_s = spare_s - turnaround_s(fleet, run)
    next_control = run.last_position if here.next_control == NONE else here.next_control
    obs.next_control_s = pace * planned_s(fleet, run, obs.position, next_control)
    obs.control_share = (here.controls_left + 1.0) / (run.last_position - obs.position)
    obs.in_hours = in_hours(limits, fleet.spans, obs.ready_s + run.clock_offset_s)

    obs.max_hold_s = obs.allowance_s = here.max_hold_s
    if not obs.provisional and run.deadline_s < obs.ready_s + obs.max_hold_s:
        obs.allowance_s = max(run.deadline_s - obs.ready_s, 0.0)
    obs.held_s = sum(visits.held_s[run.first_visit : visit]) + stood_s(visits.held_s[visit], obs)
    obs.trip_allowance_s = min(limits.max_trip_hold_s - obs.held_s, NEVER)
    obs.min_hold_s = limits.min_hold_s
