"""Keeps each pattern's list of the runs that can still be someone's leader or follower."""

from unbunch.core.kernel import kernel
from unbunch.core.tables import NONE, Fleet

FINISHED_KEPT = 3
"""Finished runs stay listed as leaders until this many later ones have finished."""


@kernel
def list_run(fleet: Fleet, index: int) -> None:
    """At the end, so that a search meets the nearest followers first and can skip the rest."""
    run = fleet.runs[index]
    if run.listed:
        return
    run.next_listed, run.listed = NONE, True
    roster = fleet.rosters[run.pattern]
    if roster.first_run == NONE:
        roster.first_run = index
        return
    last = fleet.runs[roster.first_run]
    while last.next_listed != NONE:
        last = fleet.runs[last.next_listed]
    last.next_listed = index


@kernel
def unlist_run(fleet: Fleet, index: int) -> None:
    run = fleet.runs[index]
    if not run.listed:
        return
    run.listed = False
    roster = fleet.rosters[run.pattern]
    if roster.first_run == index:
        roster.first_run = run.next_listed
        return
    before = fleet.runs[roster.first_run]
    while before.next_listed != index:
        before = fleet.runs[before.next_listed]
    before.next_listed = run.next_listed


@kernel
def drop_oldest_finished(fleet: Fleet, pattern: int) -> None:
    finished, oldest = 0, NONE
    index = fleet.rosters[pattern].first_run
    while index != NONE:
        run = fleet.runs[index]
        if run.position >= run.last_position - 1 and (run.closed or not run.circling):
            finished += 1
            if oldest == NONE or run.reported_s <= fleet.runs[oldest].reported_s:
                oldest = index
        index = run.next_listed
    if finished > FINISHED_KEPT:
        unlist_run(fleet, oldest)


@kernel
def hand_over(fleet: Fleet, old: int, new: int) -> None:
    """A bus has moved on from one run to another. On a loop, its riders stay aboard."""
    before, after = fleet.runs[old], fleet.runs[new]
    before.closed = True
    if before.through and after.position == NONE:
        load = before.load
        for position in range(before.position + 1, before.last_position + 1):
            load *= 1.0 - fleet.calls[before.first_call + position].alighting_share
        after.load, after.gap_ratio = load, before.gap_ratio
