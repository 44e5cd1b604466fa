"""Finds the run and the position that an event is about."""

from collections.abc import Sequence

from unbunch.control.decisions import Reason
from unbunch.control.events import KINDS, StopEvent
from unbunch.control.runs import KEEP_S, Match, RunRegistry, TrackedRun
from unbunch.control.schedule import Schedule, ScheduledRun, ServiceDay, start_seconds
from unbunch.core.forecast import planned_s
from unbunch.core.tables import ARRIVAL, DAY_S, DEPARTURE, GHOST_S, LOST_S, NONE, Fleet, Run
from unbunch.network.model import Trip

PLAUSIBLE_S = 900.0
"""A bus that names no run may be making one that is scheduled within this."""
EARLY_S = 180.0
"""Unless it is further ahead of that run than this, and nearer to one that is taken."""

Candidate = tuple[Trip, int]
"""A position on the pattern that a trip stands for."""


class Unusable(Exception):
    """An event is rejected. It never leaves the controller."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def match_scheduled(
    registry: RunRegistry, event: StopEvent, scheduled: ScheduledRun, position: int
) -> Match:
    """The bus's own tracked run, or else one that is free. A second bus on a trip gets its own."""
    match = Match(scheduled, registry.schedule.network.trips[scheduled.trip], position)
    for tracked in registry.at(scheduled):
        run = tracked.run
        if tracked.vehicle_id == event.vehicle_id:
            match.tracked = tracked
            break
        given_up = run.closed or event.time > run.ready_s + LOST_S
        if run.position == NONE or (given_up and run.position <= position):
            match.tracked = tracked
    return match


def stop_named(event: StopEvent) -> str:
    given = {"stop_id": event.stop_id, "stop_sequence": event.stop_sequence}
    named = [f"{name} {value!r}" for name, value in given.items() if value is not None]
    return " with ".join(named) or "a stop that has neither stop_id nor stop_sequence"


def match_event(registry: RunRegistry, event: StopEvent) -> Match:
    schedule = registry.schedule
    index = schedule.trip_index_at(event.trip_id, event.time, event.service_date)
    if index is None and event.start_time is not None:
        index = _trip_by_start(schedule, event)
    if index is None:
        match = follow_vehicle(registry, event, candidates_on_route(registry, event))
    else:
        trip = schedule.network.trips[index]
        positions = schedule.positions(trip, event.stop_id, event.stop_sequence)
        if not positions:
            raise Unusable(
                Reason.UNKNOWN_STOP, f"trip {trip.id} does not call at {stop_named(event)}"
            )
        match = _by_name(registry, event, index, positions) or follow_vehicle(
            registry, event, [(trip, position) for position in positions]
        )
    return _roll_over(registry, event, match)


def _trip_by_start(schedule: Schedule, event: StopEvent) -> int | None:
    """The trip of the event's route that starts at its `start_time`, if it calls at the stop."""
    if event.route_id is None or (start_s := start_seconds(event.start_time)) is None:
        return None
    day = schedule.date_of_run(event.time, start_s, event.service_date)
    trip = schedule.trip_starting(event.route_id, event.direction_id, start_s, day)
    calls = trip and schedule.positions(trip, event.stop_id, event.stop_sequence)
    return schedule.index_of(trip) if trip and calls else None


def _by_name(
    registry: RunRegistry, event: StopEvent, index: int, positions: list[int]
) -> Match | None:
    """None where the event does not say which run of a frequency trip it means."""
    trip, bus = registry.schedule.network.trips[index], registry.buses.get(event.vehicle_id)
    if trip.frequencies and event.start_time is None:
        return None
    for known in (bus.current, bus.previous) if bus else ():
        if (
            known is not None
            and known.trip is trip
            and (known.start_time == event.start_time if trip.frequencies else not known.guessed)
            and abs(event.time - known.run.reported_s) < KEEP_S
            and registry.is_on(known, event.vehicle_id)
        ):
            kind = KINDS[event.type]
            position = pick_position(registry.fleet, known.run, positions, kind, event.time)
            return Match(known.scheduled, trip, position, known, known.guessed)

    offsets_s = registry.schedule.timing(trip).departure_s
    start_s = start_seconds(event.start_time) if trip.frequencies else trip.start_s
    if start_s is None:
        return None
    day = _day(registry, event, trip, start_s + offsets_s[positions[0]])
    scheduled = day.nearest(day.plan.by_trip[index], day.origin_s + start_s)
    if abs(scheduled.start_s - day.origin_s - start_s) >= 1.0:
        return None  # Headway-based runs start when they start.
    if len(positions) > 1:
        for tracked in registry.at(scheduled):
            if tracked.vehicle_id == event.vehicle_id:
                kind = KINDS[event.type]
                positions = [
                    pick_position(registry.fleet, tracked.run, positions, kind, event.time)
                ]
    if len(positions) > 1:
        too_early_s = scheduled.start_s + min(offsets_s[positions[1]] / 2, GHOST_S)
        if positions[0] != 0 or event.time > too_early_s:
            raise Unusable(
                Reason.AMBIGUOUS_STOP,
                f"trip {trip.id} calls more than once at {stop_named(event)}: give stop_sequence",
            )
    return match_scheduled(registry, event, scheduled, positions[0])


def _roll_over(registry: RunRegistry, event: StopEvent, match: Match) -> Match:
    """A last stop that runs straight into the next trip is that trip's first."""
    pattern = registry.schedule.network.patterns[match.trip.pattern]
    if match.position < len(pattern.stops) - 1:
        return match
    through = match.scheduled.day.plan.timetable.through[match.scheduled.run]
    if not through or (match.guessed and not pattern.loop):
        return match
    if registry.blocks.after(match.scheduled) != match.scheduled.after:
        return match  # A dispatcher has given its bus other work.
    bus = registry.buses.get(event.vehicle_id)
    if (
        bus
        and match.tracked is not None
        and match.tracked is bus.previous
        and registry.is_on(bus.current, event.vehicle_id)
    ):
        following = Match(
            bus.current.scheduled, bus.current.trip, 0, bus.current, bus.current.guessed
        )
    elif match.guessed:
        following = claim_run(registry, event, [(match.trip, 0)])
    else:
        following = match_scheduled(registry, event, match.scheduled.after, 0)
    following.rolled_over = True
    return following


def _day(registry: RunRegistry, event: StopEvent, trip: Trip, scheduled_s: float) -> ServiceDay:
    schedule = registry.schedule
    date = schedule.date_of_run(event.time, scheduled_s, event.service_date)
    day = registry.line_day(schedule.line_of[trip.pattern], date)
    return day if trip.calendar in day.calendars else schedule.service_day(date, trip.calendar)


def candidates_on_route(registry: RunRegistry, event: StopEvent) -> list[Candidate]:
    schedule = registry.schedule
    if event.route_id is None:
        named = "no trip_id is given" if event.trip_id is None else "this trip_id is not known"
        raise Unusable(Reason.UNKNOWN_TRIP, f"{named}, and there is no route_id to go by")
    if event.route_id not in schedule.route_patterns:
        raise Unusable(Reason.UNKNOWN_ROUTE, "this route_id is not in the network")
    trips = schedule.typical_trips(event.route_id, event.direction_id, event.time)
    # With no trip to count along, a stop_sequence that fits no pattern is set aside.
    for sequence in (event.stop_sequence, None):
        if candidates := [
            (t, at) for t in trips for at in schedule.positions(t, event.stop_id, sequence)
        ]:
            return candidates
    way = "" if event.direction_id is None else f" in direction {event.direction_id}"
    raise Unusable(
        Reason.UNKNOWN_STOP, f"route {event.route_id} does not call at {stop_named(event)}{way}"
    )


def follow_vehicle(registry: RunRegistry, event: StopEvent, candidates: list[Candidate]) -> Match:
    """Carry on along the bus's run if the report allows it. Otherwise, start it on another."""
    bus, kind, fleet = registry.buses.get(event.vehicle_id), KINDS[event.type], registry.fleet
    timing = registry.schedule.timing
    starts = [(t, at) for t, at in candidates if at < len(timing(t).departure_s) - 1] or candidates
    if not bus or not registry.is_on(bus.current, event.vehicle_id):
        return claim_run(registry, event, starts)

    tracked, run = bus.current, bus.current.run
    elapsed_s = event.time - run.reported_s
    left_s = planned_s(fleet, run, run.position, run.last_position)

    def via_terminal_s(candidate: Candidate) -> float:
        return left_s + timing(candidate[0]).departure_s[candidate[1]]

    positions = [at for trip, at in candidates if trip.pattern == run.pattern]
    if positions and (tracked.extra or not _is_extra(event)):
        position = pick_position(fleet, run, positions, kind, event.time)
        if elapsed_s <= 0:
            carries_on = True
        elif position < run.position:
            carries_on = elapsed_s < min(map(via_terminal_s, starts)) / 4  # A stray report.
        elif position == run.last_position and starts[0][1] == 0:
            # It is leaving the terminal, unless it has had no time yet to lay over there.
            coming_in = kind == ARRIVAL and position > run.position
            carries_on = coming_in or elapsed_s < left_s + fleet.parameters[0].min_layover_s
        else:
            carries_on = could_be_same_run(fleet, run, position, event.time)
        if carries_on and not (position == 0 and _leaves_too_early(registry, event, tracked)):
            return Match(tracked.scheduled, tracked.trip, position, tracked, guessed=True)

    if 0 < elapsed_s < KEEP_S:
        terminal = registry.schedule.network.patterns[run.pattern].stops[-1]
        patterns = registry.schedule.network.patterns
        if onward := [
            candidate for candidate in starts if patterns[candidate[0].pattern].stops[0] == terminal
        ]:
            soonest = _platform(registry, min(onward, key=via_terminal_s))
            starts = [
                candidate for candidate in onward if _platform(registry, candidate) == soonest
            ]
    return claim_run(registry, event, starts)


def claim_run(registry: RunRegistry, event: StopEvent, candidates: list[Candidate]) -> Match:
    """Take the nearest run that no bus is on, which would otherwise be this bus's own follower."""
    if len({_platform(registry, candidate) for candidate in candidates}) > 1:
        raise Unusable(
            Reason.AMBIGUOUS_STOP,
            f"the route calls more than once at {stop_named(event)}: "
            "give trip_id, or direction_id and stop_id with stop_sequence",
        )
    if assigned := _assigned_run(registry, event, candidates):
        return assigned
    free: list[tuple[float, Match]] = []
    models: list[tuple[float, Match]] = []
    for trip, position in candidates:
        start_s = event.time - registry.schedule.timing(trip).departure_s[position]
        named = trip.id == event.trip_id
        for day, runs in _runs_like(registry, trip, named, start_s):
            model = day.nearest(runs, start_s)
            lays_over = position == 0 and event.type == "arrival"
            for scheduled in day.starting(runs, start_s - PLAUSIBLE_S, start_s + PLAUSIBLE_S):
                unseen = all(tracked.run.position == NONE for tracked in registry.at(scheduled))
                early_s = scheduled.start_s - start_s
                plausible = early_s <= EARLY_S or scheduled == model or lays_over
                if unseen and plausible and not registry.is_cancelled(scheduled):
                    free.append(
                        (abs(early_s), match_scheduled(registry, event, scheduled, position))
                    )
            extra = Match(model, registry.schedule.network.trips[model.trip], position)
            extra.extra_start_s = start_s
            models.append((abs(model.start_s - start_s), extra))
    _, match = min(free if free and not _is_extra(event) else models, key=lambda option: option[0])
    match.guessed = True
    return match


def _assigned_run(
    registry: RunRegistry, event: StopEvent, candidates: list[Candidate]
) -> Match | None:
    """One that a dispatcher has given the bus, and that is due or under way."""
    for scheduled, vehicle_id in registry.blocks.assigned.items():
        due = scheduled.start_s - PLAUSIBLE_S <= event.time <= scheduled.end_s + PLAUSIBLE_S
        pattern = registry.schedule.network.trips[scheduled.trip].pattern
        positions = [at for trip, at in candidates if trip.pattern == pattern]
        begun = any(each.vehicle_id == vehicle_id for each in registry.at(scheduled))
        if vehicle_id == event.vehicle_id and due and positions and not begun:
            match = match_scheduled(registry, event, scheduled, positions[0])
            match.guessed = True
            return match
    return None


def _is_extra(event: StopEvent) -> bool:
    return event.hints is not None and event.hints.extra


def _leaves_too_early(registry: RunRegistry, event: StopEvent, tracked: TrackedRun) -> bool:
    """Whether a bus that seemed to be laying over for a scheduled run is an added one after all."""
    scheduled, day = tracked.scheduled, tracked.scheduled.day
    if event.type == "arrival" or tracked.extra or not tracked.guessed:
        return False
    nearest = day.nearest(day.plan.by_pattern[tracked.trip.pattern], event.time)
    return (
        tracked.run.position == 0
        and scheduled.start_s - event.time > EARLY_S
        and nearest != scheduled
    )


def _runs_like(
    registry: RunRegistry, trip: Trip, named: bool, start_s: float
) -> list[tuple[ServiceDay, Sequence[int]]]:
    """The runs of a named trip, or else of its pattern, on the service days around a time."""
    schedule = registry.schedule

    def runs(day: ServiceDay) -> Sequence[int]:
        if named:
            return day.plan.by_trip.get(schedule.index_of(trip), [])
        return day.plan.by_pattern.get(trip.pattern, [])

    line = schedule.line_of[trip.pattern]
    dates = list(schedule.dates_starting(start_s - PLAUSIBLE_S, start_s + PLAUSIBLE_S))
    dates = dates or [schedule.nearest_date(start_s, DAY_S / 2)]
    days = [registry.line_day(line, date) for date in dates]
    if not any(map(runs, days)):
        days = [schedule.service_day(date, trip.calendar) for date in dates]
    return [(day, runs(day)) for day in days if runs(day)]


def _platform(registry: RunRegistry, candidate: Candidate) -> int:
    network_index = registry.schedule.network_index
    return network_index.pattern_stops[
        int(network_index.layout.first_pattern_stop[candidate[0].pattern]) + candidate[1]
    ].platform


def pick_position(fleet: Fleet, run: Run, positions: list[int], kind: int, time_s: float) -> int:
    """Which of its visits to one stop a run is reporting. Behind it, if there is none ahead."""
    if len(positions) == 1:
        return positions[0]
    elapsed_s = time_s - run.reported_s
    ahead = [position for position in positions if position > run.position]
    behind = [position for position in positions if position <= run.position]
    if behind and ahead and behind[-1] == run.position:
        laying_over = run.position == 0 and run.kind != DEPARTURE
        too_soon = elapsed_s < planned_s(fleet, run, run.position, ahead[0]) / 2
        if elapsed_s >= 0 and (kind > run.kind or laying_over or too_soon):
            return run.position
    likely = (behind or ahead) if elapsed_s < 0 else (ahead or behind)
    return min(likely, key=lambda at: abs(planned_s(fleet, run, run.position, at) - elapsed_s))


def could_be_same_run(fleet: Fleet, run: Run, position: int, time_s: float) -> bool:
    """False once the bus has had time to go round and come to this position again."""
    overdue_s = time_s - run.ready_s - planned_s(fleet, run, run.position, position)
    laying_over = run.position == 0 and run.kind != DEPARTURE
    round_s = 0.75 * planned_s(fleet, run, 0, run.last_position)
    return overdue_s < max(round_s, LOST_S) + (2 * LOST_S if laying_over else 0.0)
