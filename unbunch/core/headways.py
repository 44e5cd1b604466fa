"""Finds the buses ahead of and behind a given moment at a platform."""

from typing import NamedTuple

from unbunch.core.forecast import (
    able_s,
    able_unseen_s,
    driving_s,
    due_s,
    ends_s,
    is_lost,
    is_overdue,
    is_silent,
    is_standing,
    onward_s,
    told_s,
)
from unbunch.core.kernel import kernel
from unbunch.core.tables import FORGET_S, GHOST_S, LOOKAHEAD_S, NEVER, NONE, Fleet, Run

POSTDATED_S = 600.0
"""A passage dated this far after our own comes from a wrong clock."""
FAR_PAST = -NEVER


class Neighbours(NamedTuple):
    """The nearest runs, and the times of the two ahead and the three behind, nearest first."""

    leader: int
    ahead_1_s: float
    ahead_2_s: float
    follower: int
    behind_1_s: float
    behind_2_s: float
    behind_3_s: float
    doubt: bool
    """A run that is due here has not been heard from."""


@kernel
def neighbours(
    fleet: Fleet, own: int, platform: int, at_s: float, turn_s: float, before_s: float, now_s: float
) -> Neighbours:
    """Of another line, only the first follower is sought.

    Run `own` takes its turn at the platform at `turn_s` and is ready at `at_s`. A bus not yet
    reported there is ahead only if it is predicted before `before_s`.
    """
    doubt = False
    leader = follower = NONE
    ahead_1 = ahead_2 = FAR_PAST
    behind_1 = behind_2 = behind_3 = NEVER
    runs, visits, platform_stops = fleet.runs, fleet.visits, fleet.platforms[platform]
    left_s, skipped, own_line = visits.left_s, visits.skipped, runs[own].line
    from_s, until_s, far_s = at_s - FORGET_S, at_s + POSTDATED_S, NEVER
    for entry in range(platform_stops.end_stop - 1, platform_stops.first_stop - 1, -1):
        position = fleet.platform_stops[entry].position
        for index in fleet.listed[fleet.platform_stops[entry].pattern]:
            run = runs[index]
            visit, reached = run.first_visit + position, run.position
            if index == own or run.withdrawn or (run.diverted and skipped[visit]):
                continue
            ahead_s, behind_s = FAR_PAST, NEVER
            if reached >= position:
                time_s = left_s[visit]
                if reached == position:
                    # After long enough, it is likelier to have lost its radio than to be there.
                    overdue = 0 <= now_s - time_s <= fleet.limits[run.line].silent_after_s
                    stands = overdue and is_standing(run) and not run.closed
                    time_s = now_s if stands else time_s
                    stays = time_s > at_s or (stands and time_s == at_s)
                    if stays and _came_later(run, runs[own], turn_s):
                        behind_s = time_s
                if behind_s == NEVER:
                    if from_s < time_s < until_s:
                        ahead_s = time_s
                    if run.through and not run.timetabled and not run.closed:
                        behind_s = _time_round(fleet, run, position, now_s)
            elif run.closed:
                continue
            elif reached == NONE:
                if run.start_s > far_s or run.start_s > now_s + LOOKAHEAD_S:
                    continue
                if far_s < NEVER and run.start_s + onward_s(fleet, run, 0, position) > far_s:
                    continue
                start_s = due_s(fleet, run, now_s)
                late = now_s > start_s
                doubt = doubt or late
                if run.circling or now_s > start_s + GHOST_S:
                    continue
                time_s = able_unseen_s(fleet, run, position, max(now_s, start_s))
                time_s = max(time_s, told_s(fleet, run, position))
                if late and (time_s < before_s or _left_behind(run, runs[own])):
                    continue  # It is no leader to hold for, and no follower either.
                if time_s < before_s:
                    ahead_s = time_s
                else:
                    behind_s = time_s
            else:
                gone_s = left_s[run.first_visit + reached]
                if far_s < NEVER and gone_s + onward_s(fleet, run, reached, position) > far_s:
                    continue
                if now_s > gone_s + fleet.limits[run.line].silent_after_s:
                    doubt = doubt or is_silent(fleet, run, now_s)
                    if is_lost(fleet, run, now_s):
                        continue
                time_s = max(able_s(fleet, run, position, now_s), told_s(fleet, run, position))
                if time_s < before_s:
                    ahead_s = time_s
                else:
                    behind_s = time_s

            if ahead_s > FAR_PAST:
                if ahead_s >= ahead_1:
                    leader, ahead_1, ahead_2 = index, ahead_s, ahead_1
                elif ahead_s > ahead_2:
                    ahead_2 = ahead_s
            if behind_s < NEVER:
                if behind_s <= behind_1:
                    follower, behind_1, behind_2, behind_3 = index, behind_s, behind_1, behind_2
                elif behind_s < behind_2:
                    behind_2, behind_3 = behind_s, behind_2
                elif behind_s < behind_3:
                    behind_3 = behind_s
                # A run that is further off than the followers that are wanted needs no forecast.
                far_s = behind_3 if run.line == own_line else behind_1
                far_s = far_s if far_s > before_s else before_s
    return Neighbours(leader, ahead_1, ahead_2, follower, behind_1, behind_2, behind_3, doubt)


@kernel
def service_is_over(fleet: Fleet, own: int, platform: int) -> bool:
    """Whether the day's last scheduled run at a platform is cancelled or has gone ahead."""
    for entry in range(fleet.platforms[platform].first_stop, fleet.platforms[platform].end_stop):
        position = fleet.platform_stops[entry].position
        for index in fleet.listed[fleet.platform_stops[entry].pattern]:
            run = fleet.runs[index]
            last = index != own and fleet.visits.last_bus[run.first_visit + position] != 0
            if last and abs(run.start_s - fleet.runs[own].start_s) < FORGET_S:
                return run.withdrawn or run.position >= position
    return False


@kernel
def _left_behind(unseen: Run, own: Run) -> bool:
    """Whether a bus at its terminal is about to leave before an earlier trip has shown up."""
    return own.position <= 0 and unseen.line == own.line and unseen.start_s < own.start_s


@kernel
def _came_later(run: Run, own: Run, turn_s: float) -> bool:
    return run.turn_s > turn_s or (run.turn_s == turn_s and run.start_s >= own.start_s)


@kernel
def _time_round(fleet: Fleet, run: Run, position: int, now_s: float) -> float:
    """When a bus that circles with no timetable will be back at a stop that it has passed."""
    if is_overdue(fleet, run, now_s, fleet.limits[run.line].lost_after_s):
        return NEVER
    return max(ends_s(fleet, run, now_s), now_s) + driving_s(fleet, run, 0, position)
