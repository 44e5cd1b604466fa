"""Reads from the run registry where each bus is, and how far it is behind its leader."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from unbunch.control.clocks import STALE_S
from unbunch.control.controller import TRACKED_S
from unbunch.control.runs import RunRegistry, TrackedRun
from unbunch.core import forecast
from unbunch.core.advice import FREQUENT_HEADWAY_S
from unbunch.core.tables import DEPARTURE, FORGET_S, TIMETABLED_WAIT, Fleet, Run
from unbunch.network.layout import NO_PLATFORM

BUNCHED, GAPPED = 0.5, 1.5
FURTHEST = 0.9
"""Of the way to its next stop. Only a report puts a bus at a stop."""

Spacing = Literal["bunched", "even", "gapped"]
RunsByPattern = dict[int, list[TrackedRun]]
"""By pattern, the runs that a bus has reported on."""


@dataclass(frozen=True, slots=True)
class VehiclePosition:
    vehicle_id: str
    tracked_run: TrackedRun
    progress: float
    """The estimated share of the way from its last reported stop to the next."""
    silent: bool
    leader_id: str | None
    headway_s: float | None
    target_s: float
    spacing: Spacing | None
    """None with no leader, and where riders go by the timetable."""


def reported_runs(registry: RunRegistry, patterns: Iterable[int]) -> RunsByPattern:
    """On the patterns' lines."""
    runs: RunsByPattern = defaultdict(list)
    for tracked_run in registry.reported_runs({registry.schedule.line_of[at] for at in patterns}):
        runs[tracked_run.run.pattern].append(tracked_run)
    return runs


def vehicle_positions(
    registry: RunRegistry, runs: RunsByPattern, pattern: int, now_s: float
) -> list[VehiclePosition]:
    """The buses that are now on a pattern. `runs` must cover its whole line."""
    return [
        _locate(registry.fleet, runs, tracked_run, tracked_run.vehicle_id, now_s)
        for tracked_run in runs.get(pattern, ())
        if tracked_run.vehicle_id in registry.buses
        and registry.buses[tracked_run.vehicle_id].current is tracked_run
        and _on_the_road(registry.fleet, tracked_run.run, now_s)
    ]


def is_laying_over(run: Run) -> bool:
    """Whether it stands at its first stop, which it must not leave before the timetable says."""
    return run.position == 0 and run.timetabled and run.kind != DEPARTURE


def has_timetabled_wait(run: Run) -> bool:
    """Whether it stands at a later stop which it must not leave before the timetable says."""
    return run.wait == TIMETABLED_WAIT


def is_silent(fleet: Fleet, run: Run, now_s: float) -> bool:
    return forecast.is_silent(fleet, run, now_s)


def _on_the_road(fleet: Fleet, run: Run, now_s: float) -> bool:
    if run.position == run.last_position:
        return now_s - run.reported_s <= STALE_S
    # Many feeds never report the last stop, and such a bus is home, not lost.
    if run.position == run.last_position - 1 and is_silent(fleet, run, now_s):
        return False
    return now_s - max(run.reported_s, run.ready_s) <= TRACKED_S


def _locate(
    fleet: Fleet, runs: RunsByPattern, tracked_run: TrackedRun, vehicle_id: str, now_s: float
) -> VehiclePosition:
    run, progress = tracked_run.run, 0.0
    if run.position < run.last_position:
        left_s = fleet.visits.left_s[run.first_visit + run.position]
        link_s = max(forecast.driving_s(fleet, run, run.position, run.position + 1), 1.0)
        progress = min(max(now_s - left_s, 0.0) / link_s, FURTHEST)

    position = run.position
    while (
        position > 0
        and fleet.pattern_stops[run.first_pattern_stop + position].platform == NO_PLATFORM
    ):
        position -= 1
    target_s = fleet.visits.forward_target_s[run.first_visit + position]
    frequent = fleet.visits.mean_headway_s[run.first_visit + position] <= FREQUENT_HEADWAY_S
    leader_id, headway_s = _leader(fleet, runs, tracked_run, position)
    spacing: Spacing | None = None
    if headway_s is not None and frequent:
        bunched = headway_s < BUNCHED * target_s
        gapped = headway_s > GAPPED * target_s
        spacing = "bunched" if bunched else "gapped" if gapped else "even"
    silent = is_silent(fleet, run, now_s)
    return VehiclePosition(
        vehicle_id, tracked_run, progress, silent, leader_id, headway_s, target_s, spacing
    )


def _leader(
    fleet: Fleet, runs: RunsByPattern, own: TrackedRun, position: int
) -> tuple[str | None, float | None]:
    """The last bus of the line to leave this stop before ours, and by how long.

    From passages and not from decisions, so that a paused route shows its gaps too.
    """
    platform = fleet.pattern_stops[own.run.first_pattern_stop + position].platform
    if platform == NO_PLATFORM:
        return None, None
    left_s = fleet.visits.left_s[own.run.first_visit + position]
    leader, headway_s = None, FORGET_S
    peers = fleet.platforms[platform]
    for peer in fleet.platform_stops[peers.first_stop : peers.end_stop]:
        for other in runs.get(peer.pattern, ()):
            if other.run.position >= peer.position:
                gap_s = left_s - fleet.visits.left_s[other.run.first_visit + peer.position]
                if 0 < gap_s < headway_s or (gap_s == 0 and other.index < own.index):
                    leader, headway_s = other, gap_s
    return (leader.vehicle_id, headway_s) if leader else (None, None)
