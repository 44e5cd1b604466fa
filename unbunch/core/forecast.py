"""The one forecast: when a bus will be at each of its remaining stops.

A bus drives each link in the time that its timetable or the calibration expects, plus what
`links.py` has learned there, at its own pace. It makes the holds that it has been advised, and
elsewhere those that buses have lately made. It takes its breaks, and keeps its waits if its line's
buses have been doing so. And it is never where it would have been heard from, but has not been.

Three times at a stop follow from each other: the bus is *able* to leave once its riders are on,
*ready* once any wait is over too, and *leaves* after any hold.
"""

from collections.abc import Iterator
from math import sqrt
from typing import NamedTuple

from unbunch.core.kernel import kernel
from unbunch.core.tables import (
    ARRIVAL,
    CONNECTION,
    DEPARTURE,
    FORGET_S,
    LAYOVER,
    NEVER,
    NONE,
    TIMETABLED_WAIT,
    Fleet,
    Run,
)
from unbunch.network.running import dwell_s

LOSSY = 0.03
"""With more of its stops unreported than this, a line's overdue bus has likely just passed."""
UNSEEN_STOPS = 2
"""On such a line, how many stops it may have passed."""
MISJUDGED_S = 60.0
"""A bus may well come this much sooner than forecast, and its break be over so much sooner."""
SOONER = 0.55
"""Riders' apps are given a time this many standard deviations before the mean. Running times are
skewed, and a rider loses more by a bus that comes early than by one that comes late."""

kernel(dwell_s)


@kernel
def end_position(run: Run) -> int:
    """Where its bus leaves it."""
    return run.last_position - run.cut_stops


@kernel
def planned_s(fleet: Fleet, run: Run, start: int, end: int) -> float:
    scheduled_s, first = fleet.visits.scheduled_s, run.first_visit
    return scheduled_s[first + end] - scheduled_s[first + start]


@kernel
def onward_s(fleet: Fleet, run: Run, start: int, end: int) -> float:
    """From leaving one position to leaving another, with the likely holds and with no waits."""
    expected_s, visit = fleet.visits.expected_s, run.first_visit
    gained_s, stop = fleet.links.gained_s, run.first_pattern_stop
    learned_s = gained_s[stop + end] - gained_s[stop + start]
    return run.pace * (expected_s[visit + end] - expected_s[visit + start] + learned_s)


@kernel
def driving_s(fleet: Fleet, run: Run, start: int, end: int) -> float:
    """The same until the bus is able to leave the later one."""
    return onward_s(fleet, run, start, end) - fleet.links.hold_s[run.first_pattern_stop + end]


@kernel
def keeps_waits(fleet: Fleet, run: Run) -> bool:
    """Whether the bus can be expected to wait for its time in mid-trip, as it is told to."""
    return run.timetabled and fleet.lines[run.line].keeping >= 0.5


@kernel
def able_from_s(fleet: Fleet, run: Run, start: int, left_s: float, end: int) -> float:
    """When a bus that leaves `start` at `left_s` is able to leave a later position."""
    visits, visit = fleet.visits, run.first_visit
    holds_s, stop, planned = fleet.links.hold_s, run.first_pattern_stop, run.plan_position
    time_s, replaced_s = left_s + onward_s(fleet, run, start, end), 0.0
    if start < planned < end:  # Advice takes the place of the likely hold.
        replaced_s = holds_s[stop + planned]
        time_s = max(time_s - replaced_s, run.plan_s + onward_s(fleet, run, planned, end))
    wait = visits.last_wait[visit + end - 1]
    while wait > start and keeps_waits(fleet, run):
        if not visits.skipped[visit + wait]:
            held_s = holds_s[stop + wait] - (replaced_s if wait <= planned else 0.0)
            kept_s = visits.scheduled_s[visit + wait] + visits.connection_s[visit + wait]
            time_s = max(time_s, kept_s + held_s + onward_s(fleet, run, wait, end))
        wait = visits.last_wait[visit + wait - 1]
    return time_s - holds_s[stop + end]


@kernel
def earliest_s(fleet: Fleet, run: Run, position: int) -> float:
    """The time that the bus must keep at a position, if any."""
    visit = run.first_visit + position
    keeps = position == run.joins_at or fleet.visits.last_wait[visit] == position
    if (
        keeps
        and run.timetabled
        and not fleet.visits.skipped[visit]
        and position < end_position(run)
    ):
        return fleet.visits.scheduled_s[visit] + fleet.visits.connection_s[visit]
    return -NEVER


@kernel
def wait_kind(fleet: Fleet, run: Run, position: int) -> int:
    """Why the bus must keep that time."""
    if fleet.visits.connection_s[run.first_visit + position] > 0:
        return CONNECTION
    return LAYOVER if position == 0 else TIMETABLED_WAIT


@kernel
def told_s(fleet: Fleet, run: Run, position: int) -> float:
    """The time before which a wait or advice keeps the bus at a position that it is coming to."""
    advised_s = run.plan_s if position == run.plan_position else -NEVER
    kept_s = earliest_s(fleet, run, position)
    return kept_s if kept_s > advised_s and position > 0 and keeps_waits(fleet, run) else advised_s


@kernel
def is_standing(run: Run) -> bool:
    """Whether a bus that has been seen is still at its stop, since it would report leaving."""
    return run.kind != DEPARTURE and run.reports_leaving and run.position < end_position(run)


@kernel
def left_s(fleet: Fleet, run: Run, now_s: float) -> float:
    """When a bus left the stop that it last reported from, or will."""
    time_s = fleet.visits.left_s[run.first_visit + run.position]
    if run.wait == TIMETABLED_WAIT and time_s == run.ready_s and not keeps_waits(fleet, run):
        time_s = run.able_s
    return now_s if now_s > time_s and is_standing(run) else time_s


@kernel
def reports_its_end(fleet: Fleet, run: Run) -> bool:
    """Whether the bus will be heard from when it comes to its terminal."""
    heard = fleet.lines[run.line].ends_heard
    return heard == 1 or (heard == NONE and run.reports_arriving)


@kernel
def next_served(fleet: Fleet, run: Run) -> int:
    """The position that a bus will report from next. It may be past the last."""
    position = run.position + 1
    while position <= run.last_position and fleet.visits.skipped[run.first_visit + position]:
        position += 1
    return position


@kernel
def _unreached(fleet: Fleet, run: Run) -> int:
    """The first position that a bus cannot have come to unheard. It may be past the last."""
    unreached = next_served(fleet, run) + (
        UNSEEN_STOPS if fleet.lines[run.line].loss > LOSSY else 0
    )
    return unreached + (unreached == end_position(run) and not reports_its_end(fleet, run))


@kernel
def _soonest_s(fleet: Fleet, run: Run, now_s: float) -> float:
    """A bus that is not there by the line's latest report will take a little longer yet."""
    line = fleet.lines[run.line]
    return max(now_s, min(line.heard_s, now_s) + line.slip_s)


@kernel
def able_s(fleet: Fleet, run: Run, position: int, now_s: float) -> float:
    """When a run that has been seen is able to leave a later position."""
    time_s = able_from_s(fleet, run, run.position, left_s(fleet, run, now_s), position)
    unreached = _unreached(fleet, run)
    if position < unreached:
        return time_s
    held_s = fleet.links.hold_s[run.first_pattern_stop + unreached]
    soonest_s = _soonest_s(fleet, run, now_s) + held_s
    return max(time_s, soonest_s + driving_s(fleet, run, unreached, position))


@kernel
def rested_s(fleet: Fleet, run: Run, position: int, now_s: float) -> float:
    """`able_s`, as it is told to a driver, whose break there is no shorter for a brisk pace."""
    lost_s = max(1.0 - run.pace, 0.0) * fleet.visits.break_s[run.first_visit + position]
    return able_s(fleet, run, position, now_s) + lost_s


@kernel
def is_overdue(fleet: Fleet, run: Run, now_s: float, by_s: float) -> bool:
    """Whether a run that has been seen is that late at its next stop, or else at its last."""
    gone_s = fleet.visits.left_s[run.first_visit + run.position]
    if now_s <= gone_s + by_s:
        return False
    position = next_served(fleet, run)
    if position > run.last_position:
        return True
    time_s = gone_s + driving_s(fleet, run, run.position, position)
    return now_s > max(time_s, told_s(fleet, run, position)) + by_s


@kernel
def is_silent(fleet: Fleet, run: Run, now_s: float) -> bool:
    """Whether a bus should have been heard from by now. It may have lost its radio."""
    after_s = fleet.limits[run.line].silent_after_s
    return is_overdue(fleet, run, now_s, after_s) and _is_awaited(fleet, run)


@kernel
def is_lost(fleet: Fleet, run: Run, now_s: float) -> bool:
    """Whether it has been silent for so long that nothing is forecast from its last report."""
    after_s = fleet.limits[run.line].lost_after_s
    return is_overdue(fleet, run, now_s, after_s) and _is_awaited(fleet, run)


@kernel
def _is_awaited(fleet: Fleet, run: Run) -> bool:
    position = next_served(fleet, run)
    end = end_position(run)
    return position < end or (position == end and reports_its_end(fleet, run))


@kernel
def is_finished(run: Run) -> bool:
    """Many feeds never report the last stop."""
    return run.position >= end_position(run) - 1


@kernel
def ends_s(fleet: Fleet, run: Run, now_s: float) -> float:
    """When a run that has been seen came to its last stop, or will. A lost one went on unheard."""
    if run.position >= end_position(run):
        return run.arrived_s
    return able_s(fleet, run, end_position(run), -NEVER if is_lost(fleet, run, now_s) else now_s)


@kernel
def break_s(fleet: Fleet, run: Run) -> float:
    """The driver's, after a run."""
    return max(min(fleet.limits[run.line].min_break_s, run.longest_break_s), run.duty_break_s)


@kernel
def break_ends_s(came_s: float, length_s: float, kind: int, time_s: float) -> float:
    """For a bus that was forecast to come at `came_s`, and whose first report there is this.

    It may have stood unheard, or its last link was slow. In doubt, the break is the longer.
    """
    over = kind != ARRIVAL and time_s >= came_s + length_s - min(MISJUDGED_S, length_s / 3.0)
    return (came_s if over else time_s) + length_s


@kernel
def turnaround_s(fleet: Fleet, run: Run) -> float:
    """The least time from the end of a run to the start of its bus's next."""
    layover_s = 0.0 if run.through else fleet.parameters[0].min_layover_s
    return max(layover_s, break_s(fleet, run))


@kernel
def has_bus(fleet: Fleet, run: Run) -> bool:
    """Whether a bus is on the trip before a run that has not been seen."""
    if run.previous == NONE:
        return False
    before = fleet.runs[run.previous]
    return before.position != NONE and not before.closed


@kernel
def turned_s(fleet: Fleet, run: Run, now_s: float) -> float:
    """When the bus that is on the trip before a run will be able to start it."""
    before = fleet.runs[run.previous]
    return ends_s(fleet, before, now_s) + turnaround_s(fleet, before)


@kernel
def begins_s(fleet: Fleet, run: Run) -> float:
    """When the timetable has a run leave the position where it begins."""
    return fleet.visits.scheduled_s[run.first_visit + run.joins_at] if run.joins_at else run.start_s


@kernel
def told_start_s(fleet: Fleet, run: Run) -> float:
    """When a run that has not been seen is to start, if its bus is there in time."""
    if run.plan_position == run.joins_at and run.plan_s > -NEVER and has_bus(fleet, run):
        return run.plan_s
    return begins_s(fleet, run) + fleet.visits.connection_s[run.first_visit + run.joins_at]


@kernel
def due_s(fleet: Fleet, run: Run, now_s: float) -> float:
    """When it should start, given where its bus is."""
    start_s = told_start_s(fleet, run)
    if not has_bus(fleet, run) or fleet.runs[run.previous].reported_s < now_s - FORGET_S:
        return start_s
    return max(start_s, turned_s(fleet, run, now_s))


@kernel
def likely_hold_s(fleet: Fleet, run: Run, position: int) -> float:
    """At a position for which the bus has no advice yet."""
    unadvised = position != run.plan_position
    return fleet.links.hold_s[run.first_pattern_stop + position] if unadvised else 0.0


@kernel
def able_unseen_s(fleet: Fleet, run: Run, position: int, start_s: float) -> float:
    """For a run that is ready to start at `start_s`."""
    first = run.joins_at
    if position <= first:
        return start_s
    return able_from_s(fleet, run, first, start_s + likely_hold_s(fleet, run, first), position)


def ready_s(fleet: Fleet, run: Run, position: int, now_s: float) -> float:
    """When any run will be ready at a position that it has yet to come to."""
    if run.position != NONE:
        time_s = able_s(fleet, run, position, now_s)
    elif position > run.joins_at:
        time_s = able_unseen_s(fleet, run, position, max(due_s(fleet, run, now_s), now_s))
    else:
        time_s = max(
            turned_s(fleet, run, now_s) if has_bus(fleet, run) else -NEVER, run.start_s, now_s
        )
    return max(time_s, earliest_s(fleet, run, position))


@kernel
def usual_dwell_s(fleet: Fleet, run: Run, position: int) -> float:
    """At a stop that the bus is coming to, with any break there. None at its last."""
    stop, visit = run.first_pattern_stop + position, run.first_visit + position
    if position == run.last_position or fleet.visits.skipped[visit]:
        return 0.0
    here, riders = fleet.pattern_stops[stop], run.riders * fleet.lines[run.line].demand
    open_s: float = dwell_s(fleet.parameters[0], riders * here.boarding, riders * here.alighting)
    return max(open_s + fleet.links.dwell_s[stop], fleet.visits.break_s[visit])


class Call(NamedTuple):
    """A bus at one of its stops. The first two times are means."""

    position: int
    arrival_s: float
    departure_s: float
    served: bool
    shown_arrival_s: float
    """For riders' apps: a little sooner, but never before a time that the bus will keep."""
    shown_departure_s: float


def walk(fleet: Fleet, run: Run, now_s: float) -> Iterator[Call]:
    """The stop that a run last reported from, or its first, and each one after. Times never fall.

    For a run that has not been seen, the first arrival is that of its bus at the terminal.
    """
    visit, skipped = run.first_visit, fleet.visits.skipped
    if run.position == NONE:
        start, unreached = run.joins_at, NONE
        shown_s = arrival_s = max(due_s(fleet, run, now_s), now_s)
        departure_s = shown_s + likely_hold_s(fleet, run, start)
        if has_bus(fleet, run):
            arrival_s = ends_s(fleet, fleet.runs[run.previous], now_s)
        for position in range(start):
            yield Call(position, arrival_s, arrival_s, False, arrival_s, arrival_s)
    else:
        start, unreached = run.position, _unreached(fleet, run)
        arrival_s = run.arrived_s
        shown_s = departure_s = max(left_s(fleet, run, now_s), arrival_s)
        if start >= end_position(run):
            shown_s = departure_s = arrival_s
    if run.release_s < shown_s and (run.position == NONE or run.kind != DEPARTURE):
        shown_s = min(max(run.release_s, arrival_s, now_s), shown_s)
    yield Call(start, arrival_s, departure_s, not skipped[visit + start], arrival_s, shown_s)

    spread = SOONER**2 * fleet.lines[run.line].spread_s
    for position in range(start + 1, run.last_position + 1):
        time_s = able_from_s(fleet, run, position - 1, departure_s, position)
        if position == unreached:
            time_s = max(time_s, _soonest_s(fleet, run, now_s))
        arrival_s = max(time_s - usual_dwell_s(fleet, run, position), departure_s)
        driven_s = max(arrival_s - max(departure_s, now_s), 0.0)
        sooner_s = sqrt((departure_s - shown_s) ** 2 + spread * driven_s)
        shown_arrival_s = max(arrival_s - sooner_s, shown_s, now_s)
        kept_s = told_s(fleet, run, position)
        departure_s = max(time_s, kept_s, arrival_s) + likely_hold_s(fleet, run, position)
        shown_s = max(time_s - sooner_s, kept_s, shown_arrival_s)
        if kept_s < shown_s:
            shown_s = max(departure_s - sooner_s, shown_arrival_s)
        served = not skipped[visit + position]
        yield Call(position, arrival_s, departure_s, served, shown_arrival_s, shown_s)
