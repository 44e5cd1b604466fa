"""Observes the gaps ahead of and behind a bus: on its own line, on common lines, and in metres."""

from unbunch.core.forecast import driving_s, is_lost, left_s, onward_s
from unbunch.core.headways import neighbours, service_is_over
from unbunch.core.kernel import clip, kernel
from unbunch.core.observation import Observation
from unbunch.core.tables import DAY_S, GHOST_S, LOOKAHEAD_S, NEVER, NONE, Fleet, Run
from unbunch.core.unheard import expected_gap_s, find_unheard, trust

PASSED_S = 15.0
"""A bus that should have left our stop this long before we came may have done so unreported."""


@kernel
def observe_own_line(fleet: Fleet, index: int, obs: Observation) -> None:
    run = fleet.runs[index]
    scheduled_s = fleet.visits.scheduled_s[run.first_visit + obs.position]
    last_bus = fleet.visits.last_bus[run.first_visit + obs.position] != 0
    now_s, at_s = obs.now_s, obs.ready_s
    turn_s = before_s = at_s
    if not obs.provisional:
        turn_s = run.turn_s
        before_s = turn_s if obs.first_stop else min(turn_s - PASSED_S, run.forecast_s)
    platform = fleet.pattern_stops[run.first_pattern_stop + obs.position].platform
    leader, ahead_1, ahead_2, follower, behind_1, behind_2, behind_3, doubt = neighbours(
        fleet, index, platform, at_s, turn_s, before_s, now_s
    )
    obs.leader, obs.follower = leader, follower
    if follower == NONE and not last_bus:
        # The next trip may be scheduled beyond the runs that are listed.
        next_start_s = run.start_s + obs.backward_target_s
        if next_start_s > now_s + LOOKAHEAD_S - GHOST_S:
            behind_1 = scheduled_s + obs.backward_target_s

    # A hold that every bus makes here spreads none. This bus and its follower are taken to make
    # it too, or each bus would be held for its leader's hold.
    common_s = fleet.links.common_hold_s[run.first_pattern_stop + obs.position]
    forward_s = clip(at_s + common_s - ahead_1, 0.0, DAY_S)
    backward_s = clip(behind_1 - at_s, 0.0, DAY_S)
    obs.leader_known, obs.follower_known = leader != NONE, behind_1 < NEVER
    obs.leader_assumed, obs.follower_assumed, obs.trust = False, False, 1.0
    if doubt:
        unheard = find_unheard(fleet, index, platform, scheduled_s, at_s, now_s)
        expected_s = expected_gap_s(forward_s, unheard.ahead_s, unheard)
        obs.leader_assumed, forward_s = expected_s < forward_s, expected_s
        expected_s = expected_gap_s(backward_s, unheard.behind_s, unheard)
        obs.follower_assumed, backward_s = expected_s < backward_s, expected_s
        obs.trust = trust(unheard, obs.leader_assumed or obs.follower_assumed)

    obs.has_leader = leader != NONE or obs.leader_assumed
    obs.forward_headway_s = forward_s if obs.has_leader else obs.forward_target_s
    known = ahead_2 > -NEVER and not obs.leader_assumed
    obs.leader_headway_s = ahead_1 - ahead_2 if known else obs.mean_headway_s
    obs.leader_load = fleet.runs[leader].load if leader != NONE else 0.0
    obs.follower_load = fleet.runs[follower].load if follower != NONE else 0.0
    obs.follower_on_road = follower != NONE and fleet.runs[follower].position != NONE
    if obs.leader_assumed:
        obs.leader_load = run.load
    if obs.follower_assumed:
        obs.follower_load, obs.follower_on_road = run.load, True
        behind_1, behind_2, behind_3 = at_s + backward_s, NEVER, NEVER

    obs.has_follower = behind_1 < NEVER
    obs.last_bus = last_bus or (not obs.has_follower and service_is_over(fleet, index, platform))
    obs.followers = int(behind_1 < NEVER) + int(behind_2 < NEVER) + int(behind_3 < NEVER)
    behind_1 = behind_1 if behind_1 < NEVER else at_s + obs.backward_target_s
    behind_2 = behind_2 if behind_2 < NEVER else behind_1 + obs.mean_headway_s
    behind_3 = behind_3 if behind_3 < NEVER else behind_2 + obs.mean_headway_s
    obs.backward_headway_s = max(behind_1 - at_s, 0.0)
    obs.second_backward_s = max(behind_2 - at_s, 0.0)
    obs.third_backward_s = max(behind_3 - at_s, 0.0)


@kernel
def observe_common_lines(fleet: Fleet, index: int, obs: Observation) -> None:
    """Riders whom one common line serves are taken to be served by all with a larger share too.

    That is exact on a corridor which lines leave one by one.
    """
    run = fleet.runs[index]
    pattern_stop = fleet.pattern_stops[run.first_pattern_stop + obs.position]
    first, end = pattern_stop.first_common_line, pattern_stop.end_common_line
    forward_s = obs.useful_forward_s = obs.forward_headway_s
    backward_s = obs.useful_backward_s = obs.backward_headway_s
    obs.shared = fleet.common_lines[first].share if end > first else 0.0
    for entry in range(first, end):
        common_line = fleet.common_lines[entry]
        scheduled_s = fleet.visits.scheduled_s[run.first_visit + common_line.position]
        at_s = obs.ready_s + onward_s(fleet, run, obs.position, common_line.position)
        turn_s = run.turn_s if common_line.position == run.position else at_s
        near = neighbours(fleet, index, common_line.platform, at_s, turn_s, turn_s, obs.now_s)
        ahead_s, behind_s = min(at_s - near.ahead_1_s, DAY_S), min(near.behind_1_s - at_s, DAY_S)
        if near.doubt:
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
        for other in fleet.listed[fleet.platform_stops[entry].pattern]:
            run = fleet.runs[other]
            if other == index or run.closed or not 0 <= run.position < run.last_position:
                continue
            if is_lost(fleet, run, obs.now_s):
                continue
            stop_m = fleet.pattern_stops[run.first_pattern_stop + position].distance_m
            gap_m = abs(_distance_m(fleet, run, obs.ready_s, obs.now_s) - stop_m)
            round_m = max(length_m - gap_m, 0.0) if here.loop else NEVER
            came_first = gap_m > 0 or obs.provisional or run.turn_s < own.turn_s
            if run.position > position or (run.position == position and came_first):
                forward_m, backward_m = min(forward_m, gap_m), min(backward_m, round_m)
            else:
                forward_m, backward_m = min(forward_m, round_m), min(backward_m, gap_m)
    trip_s = fleet.visits.scheduled_s[own.first_visit + end] - own.start_s
    usual_m = max(length_m * obs.mean_headway_s / max(trip_s, 1.0), 1.0)
    obs.forward_spacing = forward_m / usual_m if forward_m < NEVER else 1.0
    obs.backward_spacing = backward_m / usual_m if backward_m < NEVER else 1.0


@kernel
def _distance_m(fleet: Fleet, run: Run, time_s: float, now_s: float) -> float:
    """It has driven on since it left its last stop, but not past the next."""
    link_s = max(driving_s(fleet, run, run.position, run.position + 1), 1.0)
    from_m = fleet.pattern_stops[run.first_pattern_stop + run.position].distance_m
    to_m = fleet.pattern_stops[run.first_pattern_stop + run.position + 1].distance_m
    return from_m + (to_m - from_m) * clip((time_s - left_s(fleet, run, now_s)) / link_s, 0.0, 1.0)
