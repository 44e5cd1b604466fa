"""Keeps each pattern's list of the runs that can be a leader or a follower."""

from unbunch.core.forecast import due_s, is_finished
from unbunch.core.kernel import kernel
from unbunch.core.tables import FORGET_S, NONE, Fleet

FINISHED_KEPT = 3
"""So many finished runs stay listed, and any that ended within LEADS_S or began within the hour."""
LEADS_S = 600.0


@kernel
def list_run(fleet: Fleet, index: int) -> None:
    """At the end, so that a search meets the nearest followers first and can skip the rest."""
    run = fleet.runs[index]
    if run.listed:
        return
    run.next_listed, run.listed = NONE, True
    active = fleet.active_runs[run.pattern]
    if active.first_run == NONE:
        active.first_run = index
        return
    last = fleet.runs[active.first_run]
    while last.next_listed != NONE:
        last = fleet.runs[last.next_listed]
    last.next_listed = index


@kernel
def unlist_run(fleet: Fleet, index: int) -> None:
    run = fleet.runs[index]
    if not run.listed:
        return
    run.listed = False
    active = fleet.active_runs[run.pattern]
    if active.first_run == index:
        active.first_run = run.next_listed
        return
    before = fleet.runs[active.first_run]
    while before.next_listed != index:
        before = fleet.runs[before.next_listed]
    before.next_listed = run.next_listed


@kernel
def drop_old_runs(fleet: Fleet, pattern: int, now_s: float) -> None:
    """Those that can be neither a leader nor evidence of how many buses report."""
    finished = 0
    following = fleet.active_runs[pattern].first_run
    while following != NONE:
        finished += is_finished(fleet.runs[following])
        following = fleet.runs[following].next_listed
    following = fleet.active_runs[pattern].first_run
    while following != NONE:
        index, run = following, fleet.runs[following]
        following = run.next_listed
        if run.position == NONE:
            end_s = fleet.visits.scheduled_s[run.first_visit + run.last_position]
            if now_s > max(end_s, due_s(fleet, run, now_s)) + FORGET_S:
                unlist_run(fleet, index)
        elif is_finished(run) and (run.closed or not run.circling):
            old = run.start_s <= now_s - FORGET_S and run.reported_s < now_s - LEADS_S
            if old and finished > FINISHED_KEPT:
                unlist_run(fleet, index)
                finished -= 1
