"""Puts a bus on the run that its event was matched to, and takes it off the one before."""

from unbunch.control.clocks import JUMP_S
from unbunch.control.events import KINDS, StopEvent
from unbunch.control.runs import Match, RunRegistry, TrackedBus, TrackedRun
from unbunch.core.forecast import end_position, planned_s
from unbunch.core.handover import assume_break, hand_over
from unbunch.core.tables import LOST_S, NEVER, NONE, Fleet
from unbunch.network.promises import EARLY_GAP_S

PLAIN_SHARE = 1 / 3
"""A bus within this share of a long gap from a trip's time is plainly on that trip."""


def is_history(registry: RunRegistry, event: StopEvent, match: Match, stale: bool) -> bool:
    """Whether the report is of a run that the bus has since left."""
    bus, tracked = registry.buses.get(event.vehicle_id), match.tracked
    if bus is None or tracked is bus.current:
        return False
    left = tracked if tracked is bus.previous else None
    if left and (event.time == bus.time_s or match.position == left.run.last_position):
        return True
    # A bus whose last time is far ahead of this good one had a wrong clock.
    return event.time < bus.time_s and (stale or bus.time_s - event.time < JUMP_S)


def assign_run(
    registry: RunRegistry, event: StopEvent, match: Match, stale: bool
) -> tuple[TrackedRun, float]:
    """Put the bus on its run. Also gives the end of any hold that it had here on another."""
    tracked = match.tracked
    bus = registry.buses.get(event.vehicle_id)
    if tracked is not None and not stale and _starts_over(tracked, match.position, event.time):
        match.extra_start_s = tracked.run.start_s if tracked.extra else None
        registry.remove(tracked)
        tracked = None
    if bus is None or tracked is not bus.current or tracked.vehicle_id != event.vehicle_id:
        tracked = _take(registry, event, match, tracked)
        deadline_s = _change_run(registry, event, tracked, match.position)
    else:
        deadline_s = NEVER
    if event.start_time is not None and not match.rolled_over:
        tracked.start_time = event.start_time
    if tracked.guessed and not match.guessed:  # The bus now names the run that it was given.
        _set_guessed(registry.fleet, tracked, event, match)
    return tracked, deadline_s


def _take(
    registry: RunRegistry, event: StopEvent, match: Match, tracked: TrackedRun | None
) -> TrackedRun:
    if tracked is None:
        line = registry.schedule.line_of[match.trip.pattern]
        registry.adopt_day(line, match.scheduled.day)
        registry.list_scheduled(line, event.time)
        unseen = [p for p in registry.at(match.scheduled) if p.run.position == NONE]
        free = unseen and match.extra_start_s is None
        tracked = unseen[0] if free else registry.add(match.scheduled, match.extra_start_s)
    tracked.vehicle_id = event.vehicle_id
    tracked.run.closed = tracked.run.withdrawn = False
    if tracked.run.diverted:
        registry.divert(tracked, match.position)
    _set_guessed(registry.fleet, tracked, event, match)
    return tracked


def _set_guessed(fleet: Fleet, tracked: TrackedRun, event: StopEvent, match: Match) -> None:
    """A bus is not kept to the times of a trip that it did not name, unless it is plainly on it."""
    timetable, index = tracked.scheduled.day.plan.timetable, tracked.scheduled.run
    visits, visit, guessed = fleet.visits, tracked.run.first_visit + match.position, match.guessed
    gap_s = min(visits.forward_target_s[visit], visits.backward_target_s[visit])
    plain = (
        gap_s > EARLY_GAP_S and abs(event.time - visits.scheduled_s[visit]) < PLAIN_SHARE * gap_s
    )
    unsure = guessed and (tracked.extra or (event.trip_id != tracked.trip.id and not plain))
    timetabled = bool(timetable.timetabled[index])
    tracked.guessed, tracked.run.timetabled = guessed, timetabled and not unsure
    # Its next lap is in the registry already, so it must not be predicted round as well.
    tracked.run.through = bool(timetable.through[index]) and not (timetabled and unsure)


def _change_run(registry: RunRegistry, event: StopEvent, new: TrackedRun, position: int) -> float:
    fleet = registry.fleet
    if event.vehicle_id not in registry.buses and position == 0 and event.type == "arrival":
        registry.add_previous(new)
        assume_break(fleet, new.index, event.time)
    bus = registry.buses.setdefault(event.vehicle_id, TrackedBus(new, None, event.time))
    old, bus.current = bus.current, new
    if old is new or not registry.is_on(old, event.vehicle_id):
        return NEVER
    if _was_mistaken(fleet, old, new, position, event.time):
        registry.withdraw(old)
        new.run.rested_s = old.run.rested_s
        was_at = fleet.pattern_stops[old.run.first_pattern_stop + old.run.position].stop
        here = was_at == fleet.pattern_stops[new.run.first_pattern_stop + position].stop
        return old.run.deadline_s if here and position > 0 else NEVER
    old.run.through = bool(old.scheduled.day.plan.timetable.through[old.scheduled.run])
    hand_over(fleet, old.index, new.index, position, KINDS[event.type], event.time)
    older, bus.previous = bus.previous, old
    if older and older.extra and older is not new and registry.is_on(older, event.vehicle_id):
        registry.remove(older)  # Or one bus could fill its line with extra runs.
    return NEVER


def _starts_over(tracked: TrackedRun, position: int, time_s: float) -> bool:
    """Whether what is known of a run must have come from a wrong log-on or clock."""
    run = tracked.run
    if run.position == NONE:
        return False
    elapsed_s = time_s - run.reported_s
    behind = position < run.position and (elapsed_s > LOST_S or (run.closed and elapsed_s > 0))
    return behind or elapsed_s < -JUMP_S


def _was_mistaken(
    fleet: Fleet, old: TrackedRun, new: TrackedRun, position: int, time_s: float
) -> bool:
    """Whether a bus that changes run is putting right its log-on, not starting its next trip.

    Left standing, the wrong run's passages would make the bus its own leader.
    """
    before, after = old.run, new.run
    if before.position >= end_position(before):
        return False
    half_trip_s = planned_s(fleet, before, 0, before.last_position) / 2
    elapsed_s = time_s - before.reported_s
    if before.position == 0 and before.last_position > 2 and elapsed_s < half_trip_s:
        return True
    was_at = fleet.pattern_stops[before.first_pattern_stop + before.position].platform
    return before.line == after.line and any(
        fleet.pattern_stops[after.first_pattern_stop + at].platform == was_at
        and elapsed_s < planned_s(fleet, after, at, position) + half_trip_s
        for at in range(position + 1)
        if was_at >= 0
    )
