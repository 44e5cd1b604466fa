"""Decides how long a bus waits for the riders of a late feeder, at a timed transfer.

The wait is added to the time that the bus keeps at the stop, so the forecast and the advice treat
it as they do any other. It is worked out again whenever either bus reports.
"""

from math import ceil, sqrt

from unbunch.core.advice import STEADY_S
from unbunch.core.forecast import (
    able_from_s,
    able_s,
    able_unseen_s,
    due_s,
    earliest_s,
    end_position,
    has_bus,
    is_finished,
    is_lost,
    is_silent,
    is_standing,
    left_s,
    next_served,
    reports_its_end,
    turned_s,
    usual_dwell_s,
)
from unbunch.core.headways import service_is_over
from unbunch.core.kernel import clip, kernel
from unbunch.core.observing import advice_target, told_wait
from unbunch.core.revision import UNCHANGED
from unbunch.core.tables import DEPARTURE, LOOKAHEAD_S, NEVER, NONE, Fleet, Run
from unbunch.core.tracking import set_readiness
from unbunch.network.connections import Feeder

SPARE_S = 15.0
"""Beyond the time to change, and that for all the feeder's riders to get off."""
LAST_MARGIN_S = 90.0
"""A last bus allows for its feeder being this much later than forecast."""
CLOSE_S = 300.0
"""It counts on a feeder that is not in yet only if the riders should have this long to spare."""
PROMPT_S = 30.0
"""A bus that leaves within this long of its time had been waiting for it."""


@kernel
def plan_waits(
    fleet: Fleet, index: int, feeders: list[Feeder], first: int, end: int, now_s: float, told: bool
) -> int:
    """Set a run's waits for the feeders from `first` to `end`. None, if it would not be `told`.

    Gives the run that its bus last reported on if the bus needs new advice, or else NONE.
    """
    run, changed = fleet.runs[index], NONE
    if run.closed or not run.timetabled or run.start_s > now_s + LOOKAHEAD_S:
        return NONE
    run.release_s = NEVER
    while first < end:
        position = feeders[first].onward_position
        ahead, until_s, release_s = not has_left(fleet, run, position, now_s), -NEVER, -NEVER
        while first < end and feeders[first].onward_position == position:
            if ahead and told:
                latest_s, soonest_s = wait_for(fleet, index, feeders[first], now_s)
                until_s, release_s = max(until_s, latest_s), max(release_s, soonest_s)
            first += 1
        if until_s > now_s and _is_at(fleet, run, position):
            run.release_s = release_s if release_s < until_s else NEVER
        if ahead and _set_wait(fleet, run, position, until_s, now_s) and changed == NONE:
            changed = position
    return NONE if changed == NONE else _bus_to_tell(fleet, index, changed)


@kernel
def wait_for(fleet: Fleet, index: int, feeder: Feeder, now_s: float) -> tuple[float, float]:
    """Until when a run waits for one feeder, and when it is likely to be freed: a last bus, sooner.

    Both are -NEVER if it does not wait. A bus that is not the last weighs the wait for the next,
    which those who change are spared, against the time that those aboard lose.
    """
    run, position = fleet.runs[index], feeder.onward_position
    visit, longest_s = run.first_visit + position, fleet.limits[run.line].max_transfer_hold_s
    in_s = comes_in_s(fleet, feeder, now_s)
    if in_s == -NEVER or longest_s == 0 or earliest_s(fleet, run, position) == -NEVER:
        return -NEVER, -NEVER
    bringing, free_s = fleet.runs[feeder.run], _free_s(fleet, run, position, now_s)
    latest_s, changed_s = free_s + longest_s, in_s + feeder.change_s
    coming = bringing.position < feeder.position and not bringing.closed
    heard = coming and _reports_coming(fleet, bringing, feeder.position)
    platform = fleet.pattern_stops[run.first_pattern_stop + position].platform
    last = fleet.visits.last_bus[visit] != 0 or service_is_over(fleet, index, platform)

    there = fleet.pattern_stops[bringing.first_pattern_stop + feeder.position]
    alighting = bringing.riders * fleet.lines[bringing.line].demand * there.alighting
    until_s = changed_s + alighting * fleet.parameters[0].alight_s + SPARE_S
    if last and heard and changed_s + CLOSE_S > free_s and _is_at(fleet, run, position):
        # The feeder's report ends the wait, and its silence does not.
        return latest_s, clip(changed_s, free_s, latest_s)
    if changed_s <= free_s:
        return -NEVER, -NEVER
    if coming and last:
        until_s = max(until_s, in_s + LAST_MARGIN_S)
    elif coming:  # By one standard deviation, since the feeder may be a little later yet.
        until_s += sqrt(fleet.lines[bringing.line].variance_s * max(in_s - now_s, 0.0))
    until_s = min(until_s, latest_s)
    if not last:
        silent = coming and bringing.position != NONE and is_silent(fleet, bringing, now_s)
        next_bus_s = fleet.visits.scheduled_s[visit] + fleet.visits.backward_target_s[visit]
        spared_s = max(feeder.share * alighting, 1.0) * (next_bus_s - until_s)
        lost_s = run.load * max(until_s - max(free_s, now_s), 0.0)
        worth = run.load < run.capacity and fleet.parameters[0].wait_weight * spared_s > lost_s
        if silent or changed_s > latest_s or not worth:
            return -NEVER, -NEVER
    return until_s, until_s


@kernel
def comes_in_s(fleet: Fleet, feeder: Feeder, now_s: float) -> float:
    """When a feeder's riders got off, or will. -NEVER if long ago, or if none can be expected."""
    if feeder.run == NONE:
        return -NEVER
    run, position = fleet.runs[feeder.run], feeder.position
    visit = run.first_visit + position
    if run.withdrawn or fleet.visits.skipped[visit]:
        return -NEVER
    dwell_s = usual_dwell_s(fleet, run, position)
    if run.position == position and run.reports_arriving:
        return run.arrived_s
    if run.position >= position:
        done_s = run.arrived_s if run.position == position else fleet.visits.left_s[visit]
        waited = done_s <= earliest_s(fleet, run, position) + PROMPT_S
        return -NEVER if waited else done_s - dwell_s
    if run.position == NONE:
        soon = run.start_s <= now_s + LOOKAHEAD_S
        if not (soon and has_bus(fleet, run)) or is_lost(fleet, fleet.runs[run.previous], now_s):
            return -NEVER
        return able_unseen_s(fleet, run, position, max(due_s(fleet, run, now_s), now_s)) - dwell_s

    heard = _reports_coming(fleet, run, position)
    unheard_s = able_from_s(fleet, run, run.position, left_s(fleet, run, now_s), position) - dwell_s
    if run.closed:  # Its bus is on another trip, and may have said so as it came in.
        if not is_finished(run):
            return -NEVER
        next_s = NEVER if run.next == NONE else fleet.runs[run.next].first_report_s
        return next_s if heard and next_s < NEVER else min(unheard_s, next_s)
    if is_lost(fleet, run, now_s):
        return -NEVER
    if not heard and next_served(fleet, run) == position:
        return unheard_s
    return max(able_s(fleet, run, position, now_s) - dwell_s, now_s if heard else -NEVER)


@kernel
def _reports_coming(fleet: Fleet, run: Run, position: int) -> bool:
    """Whether a bus will be heard from as it comes to a position."""
    return reports_its_end(fleet, run) if position == end_position(run) else run.reports_arriving


@kernel
def _free_s(fleet: Fleet, run: Run, position: int, now_s: float) -> float:
    """When a bus would leave with no wait for a feeder. Standing there makes this no later."""
    scheduled_s = fleet.visits.scheduled_s[run.first_visit + position]
    if run.position == position:
        return max(scheduled_s, run.arrived_s, run.rested_s)
    if run.position != NONE:
        gone_s = left_s(fleet, run, now_s)
        return max(scheduled_s, able_from_s(fleet, run, run.position, gone_s, position))
    if position > run.joins_at:
        return max(scheduled_s, able_unseen_s(fleet, run, position, due_s(fleet, run, now_s)))
    return max(scheduled_s, turned_s(fleet, run, now_s)) if has_bus(fleet, run) else scheduled_s


@kernel
def _is_at(fleet: Fleet, run: Run, position: int) -> bool:
    """A bus at its terminal may still name the trip before."""
    if run.position != NONE or position != run.joins_at:
        return run.position == position
    return has_bus(fleet, run) and is_finished(fleet.runs[run.previous])


@kernel
def has_left(fleet: Fleet, run: Run, position: int, now_s: float) -> bool:
    if run.position != position:
        return run.position > position
    due = now_s > fleet.visits.left_s[run.first_visit + position]
    return run.kind == DEPARTURE or (due and not is_standing(run))


@kernel
def _set_wait(fleet: Fleet, run: Run, position: int, until_s: float, now_s: float) -> bool:
    """Whether that changed it. What the bus has stood already is not taken back."""
    visits, visit = fleet.visits, run.first_visit + position
    before_s, stood_s = visits.connection_s[visit], now_s - visits.scheduled_s[visit]
    wait_s = until_s - visits.scheduled_s[visit] if until_s > now_s else min(before_s, stood_s)
    wait_s = float(ceil(max(wait_s, 0.0) - 1e-3))  # Whole seconds are the same on any clock.
    if wait_s == before_s or (until_s > now_s and 0 < before_s - wait_s < STEADY_S):
        return False
    visits.connection_s[visit] = wait_s
    if run.position == position:
        run.deadline_s = NEVER
        set_readiness(fleet, run)
    return True


@kernel
def _bus_to_tell(fleet: Fleet, index: int, position: int) -> int:
    """The run that a bus last reported on, if its advice is about this position of this run."""
    run, on = fleet.runs[index], index
    if run.position == NONE:
        if not has_bus(fleet, run):
            return NONE
        on = run.previous
    about, at = advice_target(fleet, on)
    if at == NONE:
        about, at = told_wait(fleet, on)
    if (about != index or at != position) and run.position != position:
        return NONE
    run.mark = UNCHANGED  # Its gaps are looked at with its wait.
    return on
