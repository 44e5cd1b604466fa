"""Estimates the distances along the route to the buses ahead and behind, from their last events."""

from unbunch.core.headways import SILENT_S, time_at
from unbunch.core.kernel import clip, kernel
from unbunch.core.observation import Observation
from unbunch.core.tables import NEVER, NONE, Fleet, Run


@kernel
def observe_spacing(fleet: Fleet, index: int, seen: Observation) -> None:
    """Add them to an observation. Each is 1 at the usual spacing, and where there is no bus."""
    own = fleet.runs[index]
    here, end = fleet.calls[own.first_call + seen.position], own.last_position
    length_m = fleet.calls[own.first_call + end].distance_m
    forward_m = backward_m = NEVER
    platform = fleet.platforms[here.platform]
    for entry in range(platform.first_peer, platform.end_peer):
        position = fleet.peers[entry].position
        following = fleet.rosters[fleet.peers[entry].pattern].first_run
        while following != NONE:
            other, run = following, fleet.runs[following]
            following = run.next_listed
            if other == index or run.closed or not 0 <= run.position < run.last_position:
                continue
            if own.reported_s > time_at(fleet, run, run.position + 1) + SILENT_S:
                continue
            stop_m = fleet.calls[run.first_call + position].distance_m
            gap_m = abs(_distance_m(fleet, run, seen.ready_s) - stop_m)
            round_m = max(length_m - gap_m, 0.0) if here.loop else NEVER
            came_first = gap_m > 0 or seen.provisional or run.turn_s < own.turn_s
            if run.position > position or (run.position == position and came_first):
                forward_m, backward_m = min(forward_m, gap_m), min(backward_m, round_m)
            else:
                forward_m, backward_m = min(forward_m, round_m), min(backward_m, gap_m)
    trip_s = fleet.visits[own.first_visit + end].scheduled_s - own.start_s
    usual_m = max(length_m * seen.mean_headway_s / max(trip_s, 1.0), 1.0)
    seen.forward_spacing = forward_m / usual_m if forward_m < NEVER else 1.0
    seen.backward_spacing = backward_m / usual_m if backward_m < NEVER else 1.0


@kernel
def _distance_m(fleet: Fleet, run: Run, time_s: float) -> float:
    """It has driven on since it left its last stop, but not past the next."""
    left_s = fleet.visits[run.first_visit + run.position].left_s
    link_s = max(time_at(fleet, run, run.position + 1) - left_s, 1.0)
    from_m = fleet.calls[run.first_call + run.position].distance_m
    to_m = fleet.calls[run.first_call + run.position + 1].distance_m
    return from_m + (to_m - from_m) * clip((time_s - left_s) / link_s, 0.0, 1.0)
