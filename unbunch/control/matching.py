"""Finds the run and the position that an event is about. Changes nothing."""

from unbunch.control.board import KEEP_S, Board
from unbunch.control.claims import calls_on_route, claim_run, follow_vehicle
from unbunch.control.decisions import Reason
from unbunch.control.events import StopEvent
from unbunch.control.match import KINDS, Match, Unusable, in_slot, stop_named
from unbunch.control.progress import pick_position
from unbunch.control.schedule import DAY_S, ServiceDay, start_seconds
from unbunch.core.headways import GHOST_S
from unbunch.network.model import Trip


def match_event(board: Board, event: StopEvent) -> Match:
    schedule = board.schedule
    index = None if event.trip_id is None else schedule.trip_index.get(event.trip_id)
    if index is None:
        match = follow_vehicle(board, event, calls_on_route(board, event))
    else:
        trip = schedule.network.trips[index]
        positions = schedule.positions(trip, event.stop_id, event.stop_sequence)
        if not positions:
            raise Unusable(
                Reason.UNKNOWN_STOP, f"trip {trip.id} does not call at {stop_named(event)}"
            )
        match = _by_name(board, event, index, positions) or follow_vehicle(
            board, event, [(trip, position) for position in positions]
        )
    return _roll_over(board, event, match)


def _by_name(board: Board, event: StopEvent, index: int, positions: list[int]) -> Match | None:
    """None where the event does not say which run of a frequency trip it means."""
    trip, bus = board.schedule.network.trips[index], board.buses.get(event.vehicle_id)
    if trip.frequencies and event.start_time is None:
        return None
    for known in (bus.current, bus.previous) if bus else ():
        if (
            known is not None
            and known.trip is trip
            and (known.start_time == event.start_time if trip.frequencies else not known.guessed)
            and abs(event.time - known.run.reported_s) < KEEP_S
            and board.holds(known, event.vehicle_id)
        ):
            kind = KINDS[event.type]
            position = pick_position(board.fleet, known.run, positions, kind, event.time)
            return Match(known.slot, trip, position, known, known.guessed)

    offsets_s = board.schedule.timing(trip).departure_s
    start_s = start_seconds(event.start_time) if trip.frequencies else trip.start_s
    if start_s is None:
        return None
    day = _day(board, event, trip, start_s + offsets_s[positions[0]])
    slot = day.nearest(day.plan.by_trip[index], day.origin_s + start_s)
    if abs(slot.start_s - day.origin_s - start_s) >= 1.0:
        return None  # Headway-based runs start when they start.
    if len(positions) > 1:
        for posting in board.at(slot):
            if posting.vehicle_id == event.vehicle_id:
                kind = KINDS[event.type]
                positions = [pick_position(board.fleet, posting.run, positions, kind, event.time)]
    if len(positions) > 1:
        too_early_s = slot.start_s + min(offsets_s[positions[1]] / 2, GHOST_S)
        if positions[0] != 0 or event.time > too_early_s:
            raise Unusable(
                Reason.AMBIGUOUS_STOP,
                f"trip {trip.id} calls more than once at {stop_named(event)}: give stop_sequence",
            )
    return in_slot(board, event, slot, positions[0])


def _roll_over(board: Board, event: StopEvent, match: Match) -> Match:
    """A last stop that runs straight into the next trip is that trip's first."""
    pattern = board.schedule.network.patterns[match.trip.pattern]
    if match.position < len(pattern.stops) - 1:
        return match
    through = match.slot.day.plan.timetable.through[match.slot.run]
    if not through or (match.guessed and not pattern.loop):
        return match
    bus = board.buses.get(event.vehicle_id)
    if (
        bus
        and match.posting is not None
        and match.posting is bus.previous
        and board.holds(bus.current, event.vehicle_id)
    ):
        following = Match(bus.current.slot, bus.current.trip, 0, bus.current, bus.current.guessed)
    elif match.guessed:
        following = claim_run(board, event, [(match.trip, 0)])
    else:
        following = in_slot(board, event, match.slot.after, 0)
    following.rolled_over = True
    return following


def _day(board: Board, event: StopEvent, trip: Trip, scheduled_s: float) -> ServiceDay:
    """A given date that is a day out is the calendar's, mistaken for the service date."""
    schedule = board.schedule
    nearest = schedule.nearest_date(event.time, scheduled_s)
    late = schedule.nearest_date(event.time - DAY_S / 4, scheduled_s)
    date = late if event.service_date == late else nearest
    day = board.line_day(schedule.line_of[trip.pattern], date)
    return day if trip.calendar in day.calendars else schedule.service_day(date, trip.calendar)
