"""Finds the waiting buses whose advice a report or a command has put out of date."""

from unbunch.core.advice import LOCKED_S
from unbunch.core.kernel import kernel
from unbunch.core.observation import Observation
from unbunch.core.observing import observe_gaps, observe_rest
from unbunch.core.tables import NEVER, NONE, Fleet

REVIEW_S = 60.0
"""A waiting bus is looked at again this often, since its neighbours' silence is news too."""

UNCHANGED, CHECK, REVISE = range(3)
"""What a waiting run is marked for: nothing, a look at its gaps, or new advice in any case."""


@kernel
def mark_waiting(fleet: Fleet, pattern: int, reporter: int, now_s: float) -> bool:
    """Mark the runs on a pattern's line that news may concern. `reporter` is NONE for a command."""
    marked, on, runs, locked_s = False, pattern, fleet.runs, now_s + LOCKED_S
    while True:
        for index in fleet.listed[on]:
            run = runs[index]
            if run.waits_until_s <= locked_s or run.closed:
                continue
            if reporter != NONE and reporter in (index, run.previous):
                continue
            if fleet.limits[run.line].revise_gap_s >= NEVER:
                return False
            if reporter == NONE:
                run.mark, marked = REVISE, True
            elif (
                reporter in (run.leader, run.follower)
                or fleet.runs[reporter].first_report_s == now_s
                or now_s >= run.reviewed_s + REVIEW_S
            ):
                run.mark, marked = CHECK, True
        on = fleet.patterns[on].next_pattern
        if on == pattern:
            return marked


@kernel
def next_revision(fleet: Fleet, pattern: int, now_s: float, obs: Observation) -> int:
    """A marked run whose gaps have changed, with its observation in `obs`. NONE if none is left."""
    on = pattern
    while True:
        for index in fleet.listed[on]:
            run = fleet.runs[index]
            if run.mark == UNCHANGED:
                continue
            mark, run.mark = run.mark, UNCHANGED
            if run.position == NONE and (run.previous == NONE or fleet.runs[run.previous].closed):
                continue
            observe_gaps(fleet, index, max(run.position, 0), now_s, obs)
            run.leader, run.follower, run.reviewed_s = obs.leader, obs.follower, now_s
            change_s = max(
                abs(obs.forward_headway_s - run.advised_forward_s),
                abs(obs.backward_headway_s - run.advised_backward_s),
            )
            if mark == REVISE or change_s >= fleet.limits[run.line].revise_gap_s:
                observe_rest(fleet, index, obs)
                obs.revising, obs.advised_s = True, run.advised_s
                return index
        on = fleet.patterns[on].next_pattern
        if on == pattern:
            return NONE
