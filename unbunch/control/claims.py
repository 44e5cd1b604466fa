"""Matches a bus that does not name its run, by where it was before and where it is now."""

from unbunch.control.board import KEEP_S, Board
from unbunch.control.decisions import Reason
from unbunch.control.events import StopEvent
from unbunch.control.match import KINDS, Match, Unusable, in_slot, stop_named
from unbunch.control.progress import could_be_same_run, pick_position, planned_s
from unbunch.control.schedule import DAY_S, ServiceDay
from unbunch.core.tables import ARRIVAL, NONE
from unbunch.network.model import Trip

PLAUSIBLE_S = 900.0
"""A bus that names no run may be making one that is scheduled within this."""

Call = tuple[Trip, int]
"""A position on the pattern that a trip stands for."""


def calls_on_route(board: Board, event: StopEvent) -> list[Call]:
    schedule = board.schedule
    if event.route_id is None:
        named = "no trip_id is given" if event.trip_id is None else "this trip_id is not known"
        raise Unusable(Reason.UNKNOWN_TRIP, f"{named}, and there is no route_id to go by")
    if event.route_id not in schedule.route_patterns:
        raise Unusable(Reason.UNKNOWN_ROUTE, "this route_id is not in the network")
    trips = [
        schedule.pattern_trips[pattern][0]
        for pattern in schedule.route_patterns[event.route_id]
        if event.direction_id is None
        or schedule.network.patterns[pattern].direction_id in (None, event.direction_id)
    ]
    # With no trip to count along, a stop_sequence that fits no pattern is set aside.
    for sequence in (event.stop_sequence, None):
        if calls := [
            (t, at) for t in trips for at in schedule.positions(t, event.stop_id, sequence)
        ]:
            return calls
    way = "" if event.direction_id is None else f" in direction {event.direction_id}"
    raise Unusable(
        Reason.UNKNOWN_STOP, f"route {event.route_id} does not call at {stop_named(event)}{way}"
    )


def follow_vehicle(board: Board, event: StopEvent, calls: list[Call]) -> Match:
    """Carry on along the bus's run if the report allows it. Otherwise, start it on another."""
    bus, kind, fleet = board.buses.get(event.vehicle_id), KINDS[event.type], board.fleet
    timing = board.schedule.timing
    starts = [(t, at) for t, at in calls if at < len(timing(t).departure_s) - 1] or calls
    if not bus or not board.holds(bus.current, event.vehicle_id):
        return claim_run(board, event, starts)

    posting, run = bus.current, bus.current.run
    elapsed_s = event.time - run.reported_s
    left_s = planned_s(fleet, run, run.position, run.last_position)

    def via_terminal_s(call: Call) -> float:
        return left_s + timing(call[0]).departure_s[call[1]]

    if positions := [at for trip, at in calls if trip.pattern == run.pattern]:
        position = pick_position(fleet, run, positions, kind, event.time)
        if elapsed_s <= 0:
            carries_on = True
        elif position < run.position:
            carries_on = elapsed_s < min(map(via_terminal_s, starts)) / 4  # A stray report.
        elif position == run.last_position and starts[0][1] == 0:
            # It is leaving the terminal, unless it has had no time yet to lay over there.
            coming_in = kind == ARRIVAL and position > run.position
            carries_on = coming_in or elapsed_s < left_s + fleet.terms[0].min_layover_s
        else:
            carries_on = could_be_same_run(fleet, run, position, event.time)
        if carries_on:
            return Match(posting.slot, posting.trip, position, posting, guessed=True)

    if 0 < elapsed_s < KEEP_S:
        terminal = board.schedule.network.patterns[run.pattern].stops[-1]
        patterns = board.schedule.network.patterns
        if onward := [call for call in starts if patterns[call[0].pattern].stops[0] == terminal]:
            soonest = _platform(board, min(onward, key=via_terminal_s))
            starts = [call for call in onward if _platform(board, call) == soonest]
    return claim_run(board, event, starts)


def claim_run(board: Board, event: StopEvent, calls: list[Call]) -> Match:
    """Take the nearest run that no bus is on, which would otherwise be this bus's own follower."""
    if len({_platform(board, call) for call in calls}) > 1:
        raise Unusable(
            Reason.AMBIGUOUS_STOP,
            f"the route calls more than once at {stop_named(event)}: "
            "give trip_id, or direction_id and stop_id with stop_sequence",
        )
    free: list[tuple[float, Match]] = []
    models: list[tuple[float, Match]] = []
    for trip, position in calls:
        start_s = event.time - board.schedule.timing(trip).departure_s[position]
        named = trip.id == event.trip_id
        for day, runs in _runs_like(board, trip, named, start_s):
            for slot in day.starting(runs, start_s - PLAUSIBLE_S, start_s + PLAUSIBLE_S):
                unseen = all(posting.run.position == NONE for posting in board.at(slot))
                if unseen and not board.is_cancelled(slot):
                    free.append(
                        (abs(slot.start_s - start_s), in_slot(board, event, slot, position))
                    )
            model = day.nearest(runs, start_s)
            extra = Match(model, board.schedule.network.trips[model.trip], position)
            extra.extra_start_s = start_s
            models.append((abs(model.start_s - start_s), extra))
    _, match = min(free or models, key=lambda option: option[0])
    match.guessed = True
    return match


def _runs_like(
    board: Board, trip: Trip, named: bool, start_s: float
) -> list[tuple[ServiceDay, list[int]]]:
    """The runs of a named trip, or else of its pattern, on the service days around a time."""
    schedule = board.schedule

    def runs(day: ServiceDay) -> list[int]:
        if named:
            return day.plan.by_trip.get(schedule.trip_index[trip.id], [])
        return day.plan.by_pattern.get(trip.pattern, [])

    line = schedule.line_of[trip.pattern]
    dates = list(schedule.dates_starting(start_s - PLAUSIBLE_S, start_s + PLAUSIBLE_S))
    dates = dates or [schedule.nearest_date(start_s, DAY_S / 2)]
    days = [board.line_day(line, date) for date in dates]
    if not any(map(runs, days)):
        days = [schedule.service_day(date, trip.calendar) for date in dates]
    return [(day, runs(day)) for day in days if runs(day)]


def _platform(board: Board, call: Call) -> int:
    chart = board.schedule.chart
    return chart.calls[int(chart.layout.first_call[call[0].pattern]) + call[1]].platform
