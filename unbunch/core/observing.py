"""Finds the stop that a report asks about, and builds the observation of the bus there."""

from unbunch.core.forecast import (
    break_s,
    driving_s,
    earliest_s,
    end_position,
    is_finished,
    onward_s,
    rested_s,
    turnaround_s,
    turned_s,
    wait_kind,
)
from unbunch.core.gaps import observe_common_lines, observe_own_line
from unbunch.core.kernel import clip, kernel, total
from unbunch.core.observation import SPARE_S, Observation
from unbunch.core.tables import (
    BREAK,
    DAY_S,
    DEPARTURE,
    LAYOVER,
    LOOKAHEAD_S,
    NEVER,
    NO_WAIT,
    NONE,
    RELIEF_LATENESS_S,
    Fleet,
    Limits,
    Run,
    Span,
)
from unbunch.network.layout import NO_PLATFORM


@kernel
def _takes_riders(fleet: Fleet, run: Run, position: int) -> bool:
    boards = fleet.pattern_stops[run.first_pattern_stop + position].platform != NO_PLATFORM
    served = not fleet.visits.skipped[run.first_visit + position]
    return boards and served and position < end_position(run)


@kernel
def is_control(fleet: Fleet, run: Run, position: int) -> bool:
    """A skipped control stop's hold moves to the next open stop, or with none, to the last."""
    stops, first = fleet.pattern_stops, run.first_pattern_stop
    if not run.diverted:
        return stops[first + position].control
    if not _takes_riders(fleet, run, position):
        return False
    start, end = position, position + 1
    while start > 0 and not _takes_riders(fleet, run, start - 1):
        start -= 1
    while end < end_position(run) and not _takes_riders(fleet, run, end):
        end += 1
    control = False
    for at in range(start, end if end == end_position(run) else position + 1):
        control = control or stops[first + at].control
    return control


@kernel
def next_control(fleet: Fleet, run: Run, position: int) -> int:
    """The first control stop after a position that the run serves, or NONE."""
    if not run.diverted:
        return fleet.pattern_stops[run.first_pattern_stop + position].next_control
    for later in range(position + 1, end_position(run)):
        if is_control(fleet, run, later):
            return later
    return NONE


@kernel
def wait_target(fleet: Fleet, run: Run) -> int:
    """Where a bus must be told to keep its time before it can be advised, or NONE.

    After a departure that is the next such stop, since a feed may report nothing until it leaves.
    """
    if run.kind != DEPARTURE:
        return run.position if run.wait != NO_WAIT else NONE
    if not run.timetabled or run.position >= end_position(run):
        return NONE
    control, found = next_control(fleet, run, run.position), NONE
    before = end_position(run) if control == NONE else control
    wait = fleet.visits.last_wait[run.first_visit + before - 1]
    while wait > run.position:
        found = found if fleet.visits.skipped[run.first_visit + wait] else wait
        wait = fleet.visits.last_wait[run.first_visit + wait - 1]
    return found


@kernel
def advice_target(fleet: Fleet, index: int) -> tuple[int, int]:
    """The run and control stop that a run's latest report asks about. The position may be NONE.

    With no control stop left, under terminal dispatch it is the start of the bus's next run.
    """
    run = fleet.runs[index]
    if run.kind != DEPARTURE and is_control(fleet, run, run.position):
        return index, run.position
    if wait_target(fleet, run) != NONE:
        return index, NONE
    position = next_control(fleet, run, run.position)
    if position != NONE:
        return index, position if run.kind == DEPARTURE else NONE
    if _next_is_due(fleet, index):
        onward = fleet.runs[run.next]
        if fleet.limits[onward.line].terminal_dispatch and is_control(fleet, onward, 0):
            return run.next, 0
    return index, NONE


@kernel
def told_wait(fleet: Fleet, index: int) -> tuple[int, int]:
    """With no `advice_target`: the run and stop whose wait the bus is told of. That may be NONE.

    With none left on its run, it is the start of its next, if that is a timed transfer.
    """
    run = fleet.runs[index]
    position = wait_target(fleet, run)
    if position == NONE and run.connects and _next_is_due(fleet, index):
        onward = fleet.runs[run.next]
        meets = onward.starts_at_connection and earliest_s(fleet, onward, 0) > -NEVER
        if meets and next_control(fleet, run, run.position) == NONE:
            return run.next, 0
    return index, position


@kernel
def _next_is_due(fleet: Fleet, index: int) -> bool:
    """Whether a run's bus is soon to start another, which no bus has taken."""
    run = fleet.runs[index]
    if run.next == NONE or not run.timetabled:
        return False
    onward = fleet.runs[run.next]
    awaited = onward.position == NONE and not onward.closed and onward.previous == index
    return awaited and onward.start_s <= run.reported_s + LOOKAHEAD_S


@kernel
def observe(fleet: Fleet, index: int, position: int, now_s: float, obs: Observation) -> None:
    """Fill in `obs` for a run at its `advice_target`."""
    observe_gaps(fleet, index, position, now_s, obs)
    observe_rest(fleet, index, obs)


@kernel
def observe_gaps(fleet: Fleet, index: int, position: int, now_s: float, obs: Observation) -> None:
    """The first half: when the bus is ready, and its gaps on its own line."""
    run = fleet.runs[index]
    visits, visit, limits = fleet.visits, run.first_visit + position, fleet.limits[run.line]
    obs.line, obs.position, obs.now_s = run.line, position, now_s
    obs.provisional, obs.first_stop = position > run.position, position == 0
    free_s = _observe_readiness(fleet, run, obs)
    obs.forward_target_s = visits.forward_target_s[visit]
    obs.backward_target_s = visits.backward_target_s[visit]
    obs.mean_headway_s = visits.mean_headway_s[visit]
    observe_own_line(fleet, index, obs)
    obs.early_s = 0.0
    if obs.wait == LAYOVER and not (run.keeps_time or obs.last_bus or _follows_meal(limits, run)):
        obs.early_s = clip(obs.ready_s - max(free_s, now_s), 0.0, limits.max_early_departure_s)


@kernel
def observe_rest(fleet: Fleet, index: int, obs: Observation) -> None:
    run, position = fleet.runs[index], obs.position
    line, limits, visit = fleet.lines[run.line], fleet.limits[run.line], run.first_visit + position
    obs.stop = fleet.pattern_stops[run.first_pattern_stop + position].stop
    obs.longest_gap_s, obs.skew_s = fleet.visits.longest_gap_s[visit], fleet.visits.skew_s[visit]
    obs.variance_s, obs.loss, obs.compliance = line.variance_s, line.loss, line.compliance
    observe_common_lines(fleet, index, obs)
    _observe_riders(fleet, run, obs)
    _observe_trip(fleet, run, obs)
    # At a terminal, advice is given many times over, and each must follow on from the last.
    obs.advised_s = _countdown_s(run, obs) if position == 0 and limits.terminal_dispatch else 0.0
    obs.revising = obs.advised_s != 0


@kernel
def _follows_meal(limits: Limits, run: Run) -> bool:
    """Whether the layover is the driver's own time. With no duties known, a long one is a meal."""
    if run.has_duty or run.rest_s == NEVER:
        return run.rest_s == NEVER
    # Where the timetable has no trip before this, the bus may have come from another route.
    rest_s = run.rest_s or run.start_s - run.first_report_s
    return rest_s >= limits.meal_break_from_s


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
    obs.ready_s, obs.wait, obs.standing = run.ready_s, run.wait, not obs.provisional
    if run.position == NONE:
        before = fleet.runs[run.previous]
        free_s = max(turned_s(fleet, run, obs.now_s), obs.now_s)
        kept_s = fleet.visits.scheduled_s[visit] + fleet.visits.connection_s[visit]
        obs.ready_s, obs.standing = max(free_s, kept_s), is_finished(before)
        on_break = before.position == before.last_position and break_s(fleet, before) > 0
        obs.wait = BREAK if on_break else NO_WAIT
        if kept_s > free_s:
            obs.wait = wait_kind(fleet, run, obs.position)
        return free_s
    if obs.provisional:
        free_s = rested_s(fleet, run, obs.position, obs.now_s)
        kept_s = earliest_s(fleet, run, obs.position)
        obs.ready_s = max(free_s, kept_s)
        obs.wait = wait_kind(fleet, run, obs.position) if kept_s >= free_s else NO_WAIT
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
    obs.overfull = run.overfull
    obs.timing_riders = riders * fleet.visits.timing[run.first_visit + obs.position]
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
    limits = fleet.limits[run.line]
    end_s = obs.ready_s + onward_s(fleet, run, obs.position, run.last_position)
    spare_s = run.next_start_s - end_s
    obs.layover_s = clip(spare_s, -SPARE_S, SPARE_S)
    obs.spare_s = spare_s if run.next_start_s < NEVER and not run.through else NEVER
    obs.slack_s = NEVER
    if limits.terminal_dispatch and run.next_start_s < NEVER:
        obs.slack_s = spare_s - turnaround_s(fleet, run)
    control = run.last_position if here.next_control == NONE else here.next_control
    obs.next_control_s = driving_s(fleet, run, obs.position, control)
    obs.next_lateness_s = obs.end_lateness_s = 0.0
    if run.timetabled:
        there_s = obs.ready_s + obs.next_control_s
        obs.next_lateness_s = there_s - visits.scheduled_s[run.first_visit + control]
        obs.end_lateness_s = end_s - visits.scheduled_s[run.first_visit + run.last_position]
    obs.relief_room_s = _relief_room_s(fleet, run, obs, end_s)
    obs.priority = limits.priority
    obs.on_time_from_s, obs.on_time_until_s = limits.on_time_from_s, limits.on_time_until_s
    obs.control_share = (here.controls_left + 1.0) / (run.last_position - obs.position)
    obs.in_hours = in_hours(limits, fleet.spans, obs.ready_s + run.clock_offset_s)

    obs.max_hold_s = obs.allowance_s = here.max_hold_s
    if not obs.provisional and run.deadline_s < obs.ready_s + obs.max_hold_s:
        obs.allowance_s = max(run.deadline_s - obs.ready_s, 0.0)
    obs.held_s = total(visits.held_s, run.first_visit, visit) + stood_s(visits.held_s[visit], obs)
    obs.trip_allowance_s = min(limits.max_trip_hold_s - obs.held_s, NEVER)
    obs.min_hold_s = limits.min_hold_s


@kernel
def _relief_room_s(fleet: Fleet, run: Run, obs: Observation, end_s: float) -> float:
    """The longest hold that leaves the bus no later than allowed at each relief still ahead."""
    allowed_s = fleet.limits[run.line].max_relief_lateness_s
    if allowed_s == NONE:
        allowed_s = RELIEF_LATENESS_S if run.has_duty else NEVER
    if allowed_s >= NEVER or not run.timetabled:
        return NEVER
    room_s = run.later_relief_s - end_s
    for at in range(obs.position + 1, run.last_relief + 1):
        if fleet.visits.relief[run.first_visit + at]:
            there_s = obs.ready_s + driving_s(fleet, run, obs.position, at)
            room_s = min(room_s, relief_due_s(fleet, run, at) - there_s)
    return min(room_s + allowed_s, NEVER)


@kernel
def relief_due_s(fleet: Fleet, run: Run, position: int) -> float:
    """A driver who is relieved at a timetabled wait is due off at its start."""
    visit = run.first_visit + position
    due_s = fleet.visits.scheduled_s[visit]
    if fleet.visits.last_wait[visit] != position:
        return due_s
    link_s = fleet.visits.expected_s[visit] - fleet.visits.expected_s[visit - 1]
    return min(due_s, fleet.visits.scheduled_s[visit - 1] + link_s)
