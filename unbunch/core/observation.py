"""What a model is told about a bus that is ready to leave, and how it is estimated."""

from dataclasses import dataclass

from unbunch.core.headways import (
    GHOST_S,
    LOOKAHEAD_S,
    SILENT_S,
    break_s,
    is_finished,
    neighbours,
    planned_s,
    service_is_over,
    time_at,
    turnaround_s,
)
from unbunch.core.kernel import clip, kernel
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
    Visit,
)
from unbunch.core.unheard import expected_gap_s, find_unheard, trust

PASSED_S = 15.0
"""A bus that should have left our stop this long before we came may have done so unreported."""
SPARE_S = 900.0
"""A layover longer than this is as good as no next trip."""
EARLY_HEADWAY_S = 720.0
"""With buses further apart, some riders come by the timetable and would miss an early one."""


@dataclass(slots=True)
class Observation:
    """A missing bus's headway is its target, with its flag false."""

    line: int = NONE
    stop: int = NONE
    position: int = NONE
    ready_s: float = 0.0
    provisional: bool = False
    """The bus has yet to reach the stop, so `ready_s` is a forecast."""
    first_stop: bool = False
    wait: int = NO_WAIT
    """What puts `ready_s` later than the bus could leave."""
    now_s: float = 0.0
    standing: bool = False
    """The bus is at the stop, or is laying over before it comes there."""
    revising: bool = False
    """It has advice for this stop already, of `advised_s` from `ready_s`."""
    advised_s: float = 0.0
    early_s: float = 0.0
    """How long before `ready_s` it may be sent off."""

    has_leader: bool = False
    has_follower: bool = False
    """On the road, or scheduled and not overdue."""
    follower_on_road: bool = False
    leader_known: bool = False
    """There is a bus ahead that is not merely assumed."""
    follower_known: bool = False
    leader_assumed: bool = False
    """The gap ahead allows for a run that has not been heard from."""
    follower_assumed: bool = False
    trust: float = 1.0
    """How far the gaps can be relied on, given the buses that do not report."""
    last_bus: bool = False
    """No later bus of the line will come here today."""
    forward_headway_s: float = 0.0
    backward_headway_s: float = 0.0
    forward_target_s: float = 0.0
    backward_target_s: float = 0.0
    mean_headway_s: float = 1.0
    leader_headway_s: float = 0.0
    """The gap in front of the leader."""
    second_backward_s: float = 0.0
    """From this bus to its second follower, and to its third."""
    third_backward_s: float = 0.0
    followers: int = 0
    """How many of those three are known."""
    useful_forward_s: float = 0.0
    """The gaps to any bus that a rider could take, averaged over the riders here and ahead."""
    useful_backward_s: float = 0.0
    shared: float = 0.0
    """The share of those riders that the closest common line serves."""
    forward_spacing: float = 1.0
    """The distance to the bus ahead, over the usual distance between buses."""
    backward_spacing: float = 1.0

    load: float = 0.0
    capacity: float = 0.0
    leader_load: float = 0.0
    follower_load: float = 0.0
    load_trend: float = 0.0
    """The usual change in load over the next few stops."""
    waiting: float = 0.0
    """Riders left behind at the stop that the bus last reported from."""
    gap_ratio: float = 1.0
    dwell_s: float = 0.0
    board_s: float = 0.0
    arrival_rate: float = 0.0
    """Riders a second whom this bus could carry."""
    downstream_rate: float = 0.0
    ahead_rate: float = 0.0
    """`downstream_rate`, with far stops counting less."""

    day_fraction: float = 0.0
    progress: float = 0.0
    timetabled: bool = False
    by_frequency: bool = False
    lateness_s: float = 0.0
    """0 without a timetable."""
    layover_s: float = 0.0
    """The time that the bus is expected to have spare before its next trip, within SPARE_S."""
    spare_s: float = NEVER
    """The same with no bound, and NEVER where no layover is planned."""
    slack_s: float = NEVER
    """Under terminal dispatch, the hold from which the bus's next trip would start late."""
    next_control_s: float = 60.0
    """The running time to the next control stop, or to the end of the trip."""
    compliance: float = 0.9
    control_share: float = 1.0
    """Of the trip's later stops, those where it can be held."""
    variance_s: float = 0.0
    loss: float = 0.0

    max_hold_s: float = 0.0
    allowance_s: float = 0.0
    """What is left of the longest hold at this visit."""
    held_s: float = 0.0
    """The trip's holds so far."""
    trip_allowance_s: float = NEVER
    min_hold_s: float = 0.0
    in_hours: bool = True
    wait_weight: float = 0.0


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
    line, visit = fleet.lines[run.line], fleet.visits[run.first_visit + position]
    here = fleet.pattern_stops[run.first_pattern_stop + position]
    obs.line, obs.stop, obs.position = run.line, here.stop, position
    obs.provisional, obs.first_stop = position > run.position, position == 0
    obs.now_s = now_s
    able_s = _observe_readiness(fleet, run, obs)
    obs.forward_target_s, obs.backward_target_s = visit.forward_target_s, visit.backward_target_s
    obs.mean_headway_s = visit.mean_headway_s
    obs.variance_s, obs.loss, obs.compliance = line.variance_s, line.loss, line.compliance
    _observe_own_line(fleet, index, obs)
    _observe_common_lines(fleet, index, obs)
    _observe_riders(fleet, run, obs)
    _observe_trip(fleet, run, obs)

    limits, obs.early_s = fleet.limits[run.line], 0.0
    if obs.wait == LAYOVER and obs.mean_headway_s <= EARLY_HEADWAY_S and not obs.last_bus:
        obs.early_s = clip(obs.ready_s - max(able_s, now_s), 0.0, limits.max_early_departure_s)
    # At a terminal, advice is given many times over, and each must follow on from the last.
    obs.revising = position == 0 and limits.terminal_dispatch and run.advised_s != 0
    obs.advised_s = run.advised_s if obs.revising else 0.0


@kernel
def _observe_readiness(fleet: Fleet, run: Run, obs: Observation) -> float:
    """When the bus will be ready. Gives when it could leave, but for the timetable."""
    visit = fleet.visits[run.first_visit + obs.position]
    obs.ready_s, obs.wait, obs.standing = run.ready_s, run.wait, not obs.provisional
    if run.position == NONE:
        before = fleet.runs[run.previous]
        arrived = before.position == before.last_position
        back_s = before.turn_s if arrived else time_at(fleet, before, before.last_position)
        able_s = max(back_s + turnaround_s(fleet, before), obs.now_s)
        obs.ready_s, obs.standing = max(able_s, visit.scheduled_s), is_finished(before)
        on_break = arrived and break_s(fleet, before) > 0
        obs.wait = LAYOVER if visit.scheduled_s > able_s else BREAK if on_break else NO_WAIT
        return able_s
    if obs.provisional:
        obs.ready_s = time_at(fleet, run, obs.position)
        waits = visit.wait_s > 0 and run.timetabled and obs.ready_s <= visit.scheduled_s
        obs.wait = TIMETABLED_WAIT if waits else NO_WAIT
    return run.able_s


@kernel
def stood_s(visit: Visit, obs: Observation) -> float:
    """How much of an earlier hold at this visit the bus has stood already."""
    return min(obs.max_hold_s - obs.allowance_s, visit.held_s)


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
    visit = fleet.visits[run.first_visit + obs.position]
    obs.day_fraction = clip((obs.ready_s - run.service_start_s) / run.service_length_s, 0.0, 1.0)
    obs.progress = obs.position / run.last_position
    obs.timetabled, obs.by_frequency = run.timetabled, run.by_frequency
    obs.lateness_s = obs.ready_s - visit.scheduled_s if run.timetabled else 0.0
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
    held_s = 0.0
    for earlier in range(run.first_visit, run.first_visit + obs.position):
        held_s += fleet.visits[earlier].held_s
    obs.held_s = held_s + stood_s(visit, obs)
    obs.trip_allowance_s = min(limits.max_trip_hold_s - obs.held_s, NEVER)
    obs.min_hold_s = limits.min_hold_s


@kernel
def _observe_own_line(fleet: Fleet, index: int, obs: Observation) -> None:
    run = fleet.runs[index]
    visit = fleet.visits[run.first_visit + obs.position]
    now_s, at_s = obs.now_s, obs.ready_s
    turn_s = before_s = at_s
    if not obs.provisional:
        turn_s = run.turn_s
        before_s = turn_s if obs.first_stop else min(turn_s - PASSED_S, run.forecast_s)
    platform = fleet.pattern_stops[run.first_pattern_stop + obs.position].platform
    leader, ahead_1, ahead_2, follower, behind_1, behind_2, behind_3, doubt = neighbours(
        fleet, index, platform, at_s, turn_s, before_s, now_s
    )
    run.leader, run.follower, run.reviewed_s = leader, follower, now_s
    if follower == NONE and not visit.last_bus:
        # The next trip may be scheduled beyond the runs that are listed.
        next_start_s = run.start_s + visit.backward_target_s
        if next_start_s > now_s + LOOKAHEAD_S - GHOST_S:
            behind_1 = visit.scheduled_s + visit.backward_target_s

    forward_s, backward_s = clip(at_s - ahead_1, 0.0, DAY_S), clip(behind_1 - at_s, 0.0, DAY_S)
    obs.leader_known, obs.follower_known = leader != NONE, behind_1 < NEVER
    obs.leader_assumed, obs.follower_assumed, obs.trust = False, False, 1.0
    if doubt:
        unheard = find_unheard(fleet, index, platform, visit.scheduled_s, at_s, now_s)
        expected_s = expected_gap_s(forward_s, unheard.ahead_s, unheard)
        obs.leader_assumed, forward_s = expected_s < forward_s, expected_s
        expected_s = expected_gap_s(backward_s, unheard.behind_s, unheard)
        obs.follower_assumed, backward_s = expected_s < backward_s, expected_s
        obs.trust = trust(unheard, obs.leader_assumed or obs.follower_assumed)

    obs.has_leader = leader != NONE or obs.leader_assumed
    obs.forward_headway_s = forward_s if obs.has_leader else visit.forward_target_s
    known = ahead_2 > -NEVER and not obs.leader_assumed
    obs.leader_headway_s = ahead_1 - ahead_2 if known else visit.mean_headway_s
    obs.leader_load = fleet.runs[leader].load if leader != NONE else 0.0
    obs.follower_load = fleet.runs[follower].load if follower != NONE else 0.0
    obs.follower_on_road = follower != NONE and fleet.runs[follower].position != NONE
    if obs.leader_assumed:
        obs.leader_load = run.load
    if obs.follower_assumed:
        obs.follower_load, obs.follower_on_road = run.load, True
        behind_1, behind_2, behind_3 = at_s + backward_s, NEVER, NEVER

    obs.has_follower = behind_1 < NEVER
    obs.last_bus = visit.last_bus or (
        not obs.has_follower and service_is_over(fleet, index, platform)
    )
    obs.followers = int(behind_1 < NEVER) + int(behind_2 < NEVER) + int(behind_3 < NEVER)
    behind_1 = behind_1 if behind_1 < NEVER else at_s + visit.backward_target_s
    behind_2 = behind_2 if behind_2 < NEVER else behind_1 + visit.mean_headway_s
    behind_3 = behind_3 if behind_3 < NEVER else behind_2 + visit.mean_headway_s
    obs.backward_headway_s = max(behind_1 - at_s, 0.0)
    obs.second_backward_s = max(behind_2 - at_s, 0.0)
    obs.third_backward_s = max(behind_3 - at_s, 0.0)


@kernel
def _observe_common_lines(fleet: Fleet, index: int, obs: Observation) -> None:
    """Riders whom one common line serves are taken to be served by all with a larger share too.

    That is exact on a corridor which lines leave one by one.
    """
    run = fleet.runs[index]
    pattern_stop = fleet.pattern_stops[run.first_pattern_stop + obs.position]
    first, end = pattern_stop.first_common_line, pattern_stop.end_common_line
    here_s = fleet.visits[run.first_visit + obs.position].scheduled_s
    forward_s = obs.useful_forward_s = obs.forward_headway_s
    backward_s = obs.useful_backward_s = obs.backward_headway_s
    obs.shared = fleet.common_lines[first].share if end > first else 0.0
    for entry in range(first, end):
        common_line = fleet.common_lines[entry]
        scheduled_s = fleet.visits[run.first_visit + common_line.position].scheduled_s
        at_s = obs.ready_s + fleet.lines[run.line].pace * (scheduled_s - here_s)
        turn_s = run.turn_s if common_line.position == run.position else at_s
        _, ahead_s, _, _, behind_s, _, _, doubt = neighbours(
            fleet, index, common_line.platform, at_s, turn_s, turn_s, obs.now_s
        )
        ahead_s, behind_s = min(at_s - ahead_s, DAY_S), min(behind_s - at_s, DAY_S)
        if doubt:
            # Another line's unheard bus could be anywhere, so on average it is half a headway off.
            unheard = find_unheard(fleet, index, common_line.platform, scheduled_s, at_s, obs.now_s)
            if unheard.ahead_s < ahead_s:
                ahead_s = expected_gap_s(ahead_s, unheard.headway_s / 2.0, unheard)
            if unheard.behind_s < behind_s:
                behind_s = expected_gap_s(behind_s, unheard.headway_s / 2.0, unheard)
        nearer_s = clip(ahead_s, 0.0, forward_s)
        obs.useful_forward_s -= common_line.share * (forward_s - nearer_s)
        forward_s = nearer_s
        nearer_s = clip(behind_s, 0.0, backward_s)
        obs.useful_backward_s -= common_line.share * (backward_s - nearer_s)
        backward_s = nearer_s
    found = obs.useful_forward_s * pattern_stop.competition / obs.mean_headway_s
    obs.gap_ratio = clip(found, 0.1, 3.0) if obs.has_leader else 1.0


@kernel
def observe_spacing(fleet: Fleet, index: int, obs: Observation) -> None:
    """Add the distances to the buses ahead and behind: 1 as usual, and where there is no bus."""
    own = fleet.runs[index]
    here, end = fleet.pattern_stops[own.first_pattern_stop + obs.position], own.last_position
    length_m = fleet.pattern_stops[own.first_pattern_stop + end].distance_m
    forward_m = backward_m = NEVER
    platform = fleet.platforms[here.platform]
    for entry in range(platform.first_stop, platform.end_stop):
        position = fleet.platform_stops[entry].position
        following = fleet.active_runs[fleet.platform_stops[entry].pattern].first_run
        while following != NONE:
            other, run = following, fleet.runs[following]
            following = run.next_listed
            if other == index or run.closed or not 0 <= run.position < run.last_position:
                continue
            if obs.now_s > time_at(fleet, run, run.position + 1) + SILENT_S:
                continue
            stop_m = fleet.pattern_stops[run.first_pattern_stop + position].distance_m
            gap_m = abs(_distance_m(fleet, run, obs.ready_s) - stop_m)
            round_m = max(length_m - gap_m, 0.0) if here.loop else NEVER
            came_first = gap_m > 0 or obs.provisional or run.turn_s < own.turn_s
            if run.position > position or (run.position == position and came_first):
                forward_m, backward_m = min(forward_m, gap_m), min(backward_m, round_m)
            else:
                forward_m, backward_m = min(forward_m, round_m), min(backward_m, gap_m)
    trip_s = fleet.visits[own.first_visit + end].scheduled_s - own.start_s
    usual_m = max(length_m * obs.mean_headway_s / max(trip_s, 1.0), 1.0)
    obs.forward_spacing = forward_m / usual_m if forward_m < NEVER else 1.0
    obs.backward_spacing = backward_m / usual_m if backward_m < NEVER else 1.0


@kernel
def _distance_m(fleet: Fleet, run: Run, time_s: float) -> float:
    """It has driven on since it left its last stop, but not past the next."""
    left_s = fleet.visits[run.first_visit + run.position].left_s
    link_s = max(time_at(fleet, run, run.position + 1) - left_s, 1.0)
    from_m = fleet.pattern_stops[run.first_pattern_stop + run.position].distance_m
    to_m = fleet.pattern_stops[run.first_pattern_stop + run.position + 1].distance_m
    return from_m + (to_m - from_m) * clip((time_s - left_s) / link_s, 0.0, 1.0)
