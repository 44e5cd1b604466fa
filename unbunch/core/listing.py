"""Keeps each pattern's list of the runs that can be a leader or a follower."""

from unbunch.core.forecast import due_s, is_finished
from unbunch.core.kernel import append, kernel, remove
from unbunch.core.tables import FORGET_S, NONE, Fleet

FINISHED_KEPT = 3
"""So many finished runs stay listed, and any that ended within LEADS_S or began within the hour."""
LEADS_S = 600.0


@kernel
def list_run(fleet: Fleet, index: int) -> None:
    """At the end, so that a search meets the nearest followers first and can skip the rest."""
    run = fleet.runs[index]
    if not run.listed:
        run.listed = True
        append(fleet.listed, run.pattern, index)


@kernel
def unlist_run(fleet: Fleet, index: int) -> None:
    run = fleet.runs[index]
    if run.listed:
        run.listed = False
        remove(fleet.listed, run.pattern, index)


@kernel
def drop_old_runs(fleet: Fleet, pattern: int, now_s: float) -> None:
    """Those that can be neither a leader nor evidence of how many buses report."""
    finished = kept = 0
    for index in fleet.listed[pattern]:
        finished += is_finished(fleet.runs[index])
    while kept < len(fleet.listed[pattern]):
        index = fleet.listed[pattern][kept]
        run, old = fleet.runs[index], False
        if run.position == NONE:
            end_s = fleet.visits.scheduled_s[run.first_visit + run.last_position]
            old = now_s > end_s + FORGET_S and now_s > due_s(fleet, run, now_s) + FORGET_S
        elif is_finished(run) and (run.closed or not run.circling) and finished > FINISHED_KEPT:
            old = run.start_s <= now_s - FORGET_S and run.reported_s < now_s - LEADS_S
            finished -= old
        if old:
            unlist_run(fleet, index)
        else:
            kept += 1
