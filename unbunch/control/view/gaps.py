"""Reads a bus's gaps as a decision would: on its own line, and on a street that routes share."""

from collections.abc import Iterator

from unbunch.control.runs import RunRegistry, TrackedRun
from unbunch.control.view.records import CorridorBus, GapKind, Gaps
from unbunch.core.advice import FREQUENT_HEADWAY_S
from unbunch.core.forecast import end_position, next_served, ready_s
from unbunch.core.gaps import observe_own_line
from unbunch.core.headways import neighbours
from unbunch.core.observation import Observation
from unbunch.core.tables import DEPARTURE, NONE, Fleet, Run
from unbunch.network import spacing
from unbunch.network.corridors import Corridor
from unbunch.network.layout import NO_PLATFORM


def gaps_of(registry: RunRegistry, tracked: TrackedRun, now_s: float) -> Gaps:
    fleet, run = registry.fleet, tracked.run
    obs = _observe(fleet, tracked, now_s)
    ahead_s = obs.forward_headway_s if obs.leader_known else None
    return Gaps(
        position=obs.position,
        ahead_s=ahead_s,
        behind_s=obs.backward_headway_s if obs.follower_known else None,
        leader_id=_vehicle_of(registry, obs.leader),
        follower_id=_vehicle_of(registry, obs.follower),
        leader_assumed=obs.leader_assumed,
        follower_assumed=obs.follower_assumed,
        usual_s=obs.mean_headway_s,
        spacing=_spacing(fleet, run, ahead_s, obs.mean_headway_s, obs.forward_target_s),
    )


def _observe(fleet: Fleet, tracked: TrackedRun, now_s: float) -> Observation:
    run, visits = tracked.run, fleet.visits
    obs = Observation(position=_measured_at(fleet, run), now_s=now_s)
    visit = run.first_visit + obs.position
    obs.first_stop, obs.provisional = obs.position == 0, obs.position > run.position
    obs.ready_s = _ready_s(fleet, run, obs.position, now_s)
    obs.forward_target_s = visits.forward_target_s[visit]
    obs.backward_target_s = visits.backward_target_s[visit]
    obs.mean_headway_s = visits.mean_headway_s[visit]
    observe_own_line(fleet, tracked.index, obs)
    return obs


def _measured_at(fleet: Fleet, run: Run) -> int:
    """Where nobody boards, as at the end of a trip, buses have no headway."""
    coming = run.position == NONE or run.kind == DEPARTURE
    position = min(next_served(fleet, run) if coming else run.position, end_position(run))
    while position > 0 and _platform(fleet, run, position) == NO_PLATFORM:
        position -= 1
    return position


def _platform(fleet: Fleet, run: Run, position: int) -> int:
    return fleet.pattern_stops[run.first_pattern_stop + position].platform


def _ready_s(fleet: Fleet, run: Run, position: int, now_s: float) -> float:
    """When it could leave with no hold, or did leave."""
    if position > run.position:
        return ready_s(fleet, run, position, now_s)
    standing = position == run.position and run.kind != DEPARTURE
    return run.ready_s if standing else fleet.visits.left_s[run.first_visit + position]


def _vehicle_of(registry: RunRegistry, index: int) -> str | None:
    """For a run that has not begun, the bus that is coming to make it."""
    tracked = registry.tracked_runs.get(index)
    if tracked and tracked.vehicle_id is None:
        tracked = registry.tracked_runs.get(tracked.run.previous)
    return tracked.vehicle_id if tracked else None


def _spacing(
    fleet: Fleet, run: Run, ahead_s: float | None, usual_s: float, target_s: float
) -> GapKind | None:
    if ahead_s is None or usual_s > FREQUENT_HEADWAY_S:
        return None
    judge = spacing.Spacing(fleet.limits[run.line].bunched_share)
    if judge.is_bunched(ahead_s, usual_s):
        return "bunched"
    return "gapped" if judge.is_gap(ahead_s, usual_s, target_s) else "even"


def on_corridor(
    registry: RunRegistry, corridor: Corridor, tracked: TrackedRun, progress: float, now_s: float
) -> CorridorBus | None:
    """None for a run that is elsewhere. Its leader is the nearest of each line's."""
    fleet, run, route_of = registry.fleet, tracked.run, registry.schedule.route_of
    position = _measured_at(fleet, run)
    platform = _platform(fleet, run, position)
    at = next((n for n, each in enumerate(corridor.platforms) if platform in each), None)
    if at is None or not 0 <= position - run.position <= 1 or (at == 0 and position > run.position):
        return None
    at_s = _ready_s(fleet, run, position, now_s)
    turn_s = run.turn_s if position == run.position else at_s
    leader, leader_s, buses_a_second = NONE, -float("inf"), 0.0
    for each in corridor.platforms[at]:
        ahead, ahead_s, *_ = neighbours(fleet, tracked.index, each, at_s, turn_s, turn_s, now_s)
        if ahead != NONE and ahead_s > leader_s:
            leader, leader_s = ahead, ahead_s
        buses_a_second += (
            1 / min(_usual_headways_s(fleet, each, at_s), default=(0, float("inf")))[1]
        )
    gap_s = None if leader == NONE else max(at_s - leader_s, 0.0)
    usual_s = 1 / buses_a_second
    return CorridorBus(
        vehicle_id=tracked.vehicle_id or "",
        route_id=route_of[run.pattern],
        place=at - (position - run.position) + progress,
        leader_id=_vehicle_of(registry, leader),
        leader_route_id=None if leader == NONE else route_of[fleet.runs[leader].pattern],
        ahead_s=gap_s,
        usual_s=usual_s,
        spacing=_spacing(fleet, run, gap_s, usual_s, usual_s),
    )


def _usual_headways_s(fleet: Fleet, platform: int, at_s: float) -> Iterator[tuple[float, float]]:
    """For each listed run at a platform: how far from a time it is due, and the usual headway."""
    span = fleet.platforms[platform]
    for stop in fleet.platform_stops[span.first_stop : span.end_stop]:
        for index in fleet.listed[stop.pattern]:
            visit = fleet.runs[index].first_visit + stop.position
            yield abs(fleet.visits.scheduled_s[visit] - at_s), fleet.visits.mean_headway_s[visit]
