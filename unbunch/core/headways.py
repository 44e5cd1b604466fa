"""Finds the buses ahead of and behind a given moment at a platform."""

from unbunch.core.kernel import kernel
from unbunch.core.tables import NEVER, NONE, Fleet, Run

LOOKAHEAD_S = 1800.0
"""A scheduled run counts as a follower from this long before its start."""
GHOST_S = 300.0
"""A run not seen by this long after it should have started is no known follower."""
SILENT_S = 600.0
"""Nor is one that is this overdue at its next stop."""
OVERDUE_S = 180.0
"""A bus this overdue at its next stop may have lost its radio."""
FORGET_S = 3600.0
"""A bus that passed longer ago than this is nobody's leader."""
POSTDATED_S = 600.0
"""A passage dated this far after our own comes from a wrong clock."""
LOSSY = 0.03
"""With more of its stops unreported than this, a line's overdue bus has likely just passed."""
UNSEEN_STOPS = 2
"""On such a line, how many stops it may have passed."""
FAR_PAST = -NEVER


@kernel
def planned_s(fleet: Fleet, run: Run, start: int, end: int) -> float:
    scheduled_s, first = fleet.visits.scheduled_s, run.first_visit
    return scheduled_s[first + end] - scheduled_s[first + start]


@kernel
def time_at(fleet: Fleet, run: Run, position: int) -> float:
    """When a run that has been seen will leave a later position, if all goes as it has lately."""
    visits, first, pace = fleet.visits, run.first_visit, fleet.lines[run.line].pace
    scheduled_s, last, there = visits.scheduled_s, first + run.position, first + position
    if visits.last_wait[there] <= run.position or not run.timetabled:
        return visits.left_s[last] + pace * (scheduled_s[there] - scheduled_s[last])
    wait = first + visits.last_wait[there]
    driving_s = pace * (scheduled_s[wait] - visits.wait_s[wait] - scheduled_s[last])
    leaves_s = max(visits.left_s[last] + driving_s, scheduled_s[wait])
    return leaves_s + pace * (scheduled_s[there] - scheduled_s[wait])


@kernel
def due_s(fleet: Fleet, run: Run) -> float:
    """When a run that has not been seen should start, given where its bus is."""
    if run.previous == NONE:
        return run.start_s
    before = fleet.runs[run.previous]
    if before.position == NONE or before.closed:
        return run.start_s
    start_s = run.plan_s if run.plan_position == 0 else run.start_s
    return max(start_s, time_at(fleet, before, before.last_position) + turnaround_s(fleet, before))


@kernel
def break_s(fleet: Fleet, run: Run) -> float:
    """The driver's, after a run."""
    return min(fleet.limits[run.line].min_break_s, run.longest_break_s)


@kernel
def turnaround_s(fleet: Fleet, run: Run) -> float:
    """The least time from the end of a run to the start of its bus's next."""
    layover_s = 0.0 if run.through else fleet.parameters[0].min_layover_s
    return max(layover_s, break_s(fleet, run))


@kernel
def is_finished(run: Run) -> bool:
    """Many feeds never report the last stop."""
    return run.position >= run.last_position - 1


@kernel
def is_overdue(fleet: Fleet, run: Run, now_s: float, by_s: float) -> bool:
    """Whether a run that has been seen is that late at its next stop, or else at its last."""
    # Most buses left too lately to need a forecast.
    return now_s > fleet.visits.left_s[run.first_visit + run.position] + by_s and (
        now_s > time_at(fleet, run, min(run.position + 1, run.last_position)) + by_s
    )


@kernel
def _predict_seen(fleet: Fleet, run: Run, position: int, time_s: float, now_s: float) -> float:
    """Corrects a run's `time_at` a position for its next hold, and for being overdue."""
    line, scheduled_s, first = fleet.lines[run.line], fleet.visits.scheduled_s, run.first_visit
    if run.position < run.plan_position <= position:
        onward_s = planned_s(fleet, run, run.plan_position, position)
        time_s = max(time_s, run.plan_s + line.pace * onward_s)
    unreached = run.position + 1 + (UNSEEN_STOPS if line.loss > LOSSY else 0)
    if position >= unreached:
        soonest_s = now_s + line.pace * (
            scheduled_s[first + position] - scheduled_s[first + unreached]
        )
        if soonest_s > time_s:
            return soonest_s
    return time_s


@kernel
def neighbours(
    fleet: Fleet, own: int, platform: int, at_s: float, turn_s: float, before_s: float, now_s: float
) -> tuple[int, float, float, int, float, float, float, bool]:
    """The leader and its time, the bus before it, the follower and its time, the next two times,
    and whether any run that is due here has not been heard from.

    Run `own` takes its turn at the platform at `turn_s` and is ready at `at_s`. A bus not yet
    reported there is ahead only if it is predicted before `before_s`.
    """
    doubt = False
    leader = follower = NONE
    ahead_1 = ahead_2 = FAR_PAST
    behind_1 = behind_2 = behind_3 = NEVER
    runs, visits, platform_stops = fleet.runs, fleet.visits, fleet.platforms[platform]
    scheduled_s, left_s = visits.scheduled_s, visits.left_s
    from_s, until_s = at_s - FORGET_S, at_s + POSTDATED_S
    for entry in range(platform_stops.end_stop - 1, platform_stops.first_stop - 1, -1):
        position = fleet.platform_stops[entry].position
        following = fleet.active_runs[fleet.platform_stops[entry].pattern].first_run
        pace = 1.0 if following == NONE else fleet.lines[runs[following].line].pace
        while following != NONE:
            index, run = following, runs[following]
            following = run.next_listed
            if index == own or run.withdrawn:
                continue
            visit, reached = run.first_visit + position, run.position
            ahead_s, behind_s = FAR_PAST, NEVER
            if reached >= position:
                time_s = left_s[visit]
                if reached == position and time_s > at_s and _came_later(run, runs[own], turn_s):
                    behind_s = time_s
                elif from_s < time_s < until_s:
                    ahead_s = time_s
                if run.through and not run.timetabled and not run.closed and behind_s == NEVER:
                    behind_s = _time_round(fleet, run, scheduled_s[visit], now_s)
            elif run.closed:
                continue
            elif reached == NONE:
                driving_s = pace * (scheduled_s[visit] - run.start_s)
                time_s = run.start_s + driving_s
                # A prediction is never sooner than `time_s`, so a far bus needs none.
                if (time_s > behind_3 and time_s >= before_s) or run.start_s > now_s + LOOKAHEAD_S:
                    continue
                start_s = due_s(fleet, run)
                late = now_s > start_s
                doubt = doubt or late
                time_s = max(now_s, start_s) + driving_s
                if run.circling or now_s > start_s + GHOST_S:
                    continue
                if late and (time_s < before_s or _left_behind(run, runs[own])):
                    continue  # It is no leader to hold for, and no follower either.
                if time_s < before_s:
                    ahead_s = time_s
                else:
                    behind_s = time_s
            else:
                last = run.first_visit + reached
                time_s = left_s[last] + pace * (scheduled_s[visit] - scheduled_s[last])
                if visits.last_wait[visit] > reached:
                    time_s = time_at(fleet, run, position)
                if time_s > behind_3 and time_s >= before_s:
                    continue
                if now_s > left_s[last] + OVERDUE_S and is_overdue(fleet, run, now_s, OVERDUE_S):
                    doubt = True
                    if is_overdue(fleet, run, now_s, SILENT_S):
                        continue
                time_s = _predict_seen(fleet, run, position, time_s, now_s)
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
    return leader, ahead_1, ahead_2, follower, behind_1, behind_2, behind_3, doubt


@kernel
def service_is_over(fleet: Fleet, own: int, platform: int) -> bool:
    """Whether the day's last scheduled run at a platform is cancelled or has gone ahead."""
    for entry in range(fleet.platforms[platform].first_stop, fleet.platforms[platform].end_stop):
        position = fleet.platform_stops[entry].position
        following = fleet.active_runs[fleet.platform_stops[entry].pattern].first_run
        while following != NONE:
            index, run = following, fleet.runs[following]
            following = run.next_listed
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
def _time_round(fleet: Fleet, run: Run, scheduled_s: float, now_s: float) -> float:
    """When a bus that circles with no timetable will be back at a stop that it has passed."""
    if is_overdue(fleet, run, now_s, SILENT_S):
        return NEVER
    back_s = max(time_at(fleet, run, run.last_position), now_s)
    return back_s + fleet.lines[run.line].pace * (scheduled_s - run.start_s)
