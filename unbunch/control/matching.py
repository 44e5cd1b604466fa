"""Finds the run and the position that an event is about. Changes nothing."""

import re
from dataclasses import dataclass

from unbunch.control.board import KEEP_S, Board, Posting
from unbunch.control.decisions import Reason
from unbunch.control.events import StopEvent
from unbunch.control.progress import could_be_same_run, pick_position, planned_s
from unbunch.control.schedule import DAY_S, ServiceDay, Slot
from unbunch.core.headways import GHOST_S, SILENT_S
from unbunch.core.tables import ARRIVAL, DEPARTURE, NONE, READY
from unbunch.network.model import Trip

KINDS = {"arrival": ARRIVAL, "ready": READY, "departure": DEPARTURE}
PLAUSIBLE_S = 900.0
"""A bus that names no run may be making one that is scheduled within this."""
_START_TIME = re.compile(r"([0-9]{1,3}):([0-5][0-9])(?::([0-5][0-9]))?")

Call = tuple[Trip, int]
"""A position on the pattern that a trip stands for."""


class Unusable(Exception):
    """An event is rejected. It never leaves the controller."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


@dataclass(slots=True)
class Match:
    slot: Slot
    trip: Trip
    position: int
    posting: Posting | None = None
    """None: the bus needs a run put up for it."""
    guessed: bool = False
    extra_start_s: float | None = None
    rolled_over: bool = False
    """The event named the last stop of the run before."""


def match_event(board: Board, event: StopEvent) -> Match:
    schedule = board.schedule
    index = None if event.trip_id is None else schedule.trip_index.get(event.trip_id)
    if index is None:
        match = _by_vehicle(board, event, _calls_on_route(board, event))
    else:
        trip = schedule.network.trips[index]
        positions = schedule.positions(trip, event.stop_id, event.stop_sequence)
        if not positions:
            raise Unusable(Reason.UNKNOWN_STOP, f"trip {trip.id} does not call at {_stop(event)}")
        match = _by_name(board, event, index, positions) or _by_vehicle(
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
    start_s = _seconds(event.start_time) if trip.frequencies else trip.start_s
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
                f"trip {trip.id} calls more than once at {_stop(event)}: give stop_sequence",
            )
    return _in_slot(board, event, slot, positions[0])


def _in_slot(board: Board, event: StopEvent, slot: Slot, position: int) -> Match:
    """The bus's own posting, or else one that is free. A second bus on a trip gets its own."""
    match = Match(slot, board.schedule.network.trips[slot.trip], position)
    for posting in board.at(slot):
        run = posting.run
        if posting.vehicle_id == event.vehicle_id:
            match.posting = posting
            break
        given_up = run.closed or event.time > run.ready_s + SILENT_S
        if run.position == NONE or (given_up and run.position <= position):
            match.posting = posting
    return match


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
        following = _claim(board, event, [(match.trip, 0)])
    else:
        following = _in_slot(board, event, match.slot.after, 0)
    following.rolled_over = True
    return following


def _calls_on_route(board: Board, event: StopEvent) -> list[Call]:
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
        Reason.UNKNOWN_STOP, f"route {event.route_id} does not call at {_stop(event)}{way}"
    )


def _by_vehicle(board: Board, event: StopEvent, calls: list[Call]) -> Match:
    """Carry on along the bus's run if the report allows it. Otherwise, start it on another."""
    bus, kind, fleet = board.buses.get(event.vehicle_id), KINDS[event.type], board.fleet
    timing = board.schedule.timing
    starts = [(t, at) for t, at in calls if at < len(timing(t).departure_s) - 1] or calls
    if not bus or not board.holds(bus.current, event.vehicle_id):
        return _claim(board, event, starts)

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
        elif position == run.last_position and kind != ARRIVAL and starts[0][1] == 0:
            carries_on = False  # It is leaving the terminal.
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
    return _claim(board, event, starts)


def _claim(board: Board, event: StopEvent, calls: list[Call]) -> Match:
    """Take the nearest run that no bus is on, which would otherwise be this bus's own follower."""
    if len({_platform(board, call) for call in calls}) > 1:
        raise Unusable(
            Reason.AMBIGUOUS_STOP,
            f"the route calls more than once at {_stop(event)}: "
            "give trip_id, or direction_id and stop_id with stop_sequence",
        )
    free: list[tuple[float, Match]] = []
    models: list[tuple[float, Match]] = []
    for trip, position in calls:
        start_s = event.time - board.schedule.timing(trip).departure_s[position]
        named = trip.id == event.trip_id
        for day, runs in _runs_like(board, trip, named, start_s):
            for slot in day.starting(runs, start_s - PLAUSIBLE_S, start_s + PLAUSIBLE_S):
                if all(posting.run.position == NONE for posting in board.at(slot)):
                    free.append(
                        (abs(slot.start_s - start_s), _in_slot(board, event, slot, position))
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


def _day(board: Board, event: StopEvent, trip: Trip, scheduled_s: float) -> ServiceDay:
    """A given date that is a day out is the calendar's, mistaken for the service date."""
    schedule = board.schedule
    nearest = schedule.nearest_date(event.time, scheduled_s)
    late = schedule.nearest_date(event.time - DAY_S / 4, scheduled_s)
    date = late if event.service_date == late else nearest
    day = board.line_day(schedule.line_of[trip.pattern], date)
    return day if trip.calendar in day.calendars else schedule.service_day(date, trip.calendar)


def _platform(board: Board, call: Call) -> int:
    chart = board.schedule.chart
    return chart.calls[chart.layout.first_call[call[0].pattern] + call[1]].platform


def _seconds(start_time: str | None) -> float | None:
    if parts := _START_TIME.fullmatch((start_time or "").strip()):
        hours, minutes, seconds = map(int, parts.groups("0"))
        return 3600.0 * hours + 60.0 * minutes + seconds
    return None


def _stop(event: StopEvent) -> str:
    given = {"stop_id": event.stop_id, "stop_sequence": event.stop_sequence}
    named = [f"{name} {value!r}" for name, value in given.items() if value is not None]
    return " with ".join(named) or "a stop that has neither stop_id nor stop_sequence"
