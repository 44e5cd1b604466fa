"""Puts a bus on the run that its event was matched to, and takes it off its last."""

from unbunch.control.board import Board, Bus, Posting
from unbunch.control.clocks import JUMP_S
from unbunch.control.events import StopEvent
from unbunch.control.match import Match
from unbunch.control.progress import was_mistaken
from unbunch.core.headways import SILENT_S
from unbunch.core.roster import hand_over
from unbunch.core.tables import NEVER, NONE


def is_history(board: Board, event: StopEvent, match: Match, stale: bool) -> bool:
    """Whether the report is of a run that the bus has since left."""
    bus, posting = board.buses.get(event.vehicle_id), match.posting
    if bus is None or posting is bus.current:
        return False
    left = posting if posting is bus.previous else None
    if left and (event.time == bus.time_s or match.position == left.run.last_position):
        return True
    # A bus whose last time is far ahead of this good one had a wrong clock.
    return event.time < bus.time_s and (stale or bus.time_s - event.time < JUMP_S)


def assign_run(board: Board, event: StopEvent, match: Match, stale: bool) -> tuple[Posting, float]:
    """Put the bus on its run. Also gives the end of any hold that it had here on another."""
    posting = match.posting
    bus = board.buses.get(event.vehicle_id)
    if posting is not None and not stale and _starts_over(posting, match.position, event.time):
        match.extra_start_s = posting.run.start_s if posting.extra else None
        board.take_down(posting)
        posting = None
    if bus is None or posting is not bus.current or posting.vehicle_id != event.vehicle_id:
        posting = _take(board, event, match, posting)
        deadline_s = _change_run(board, event, posting, match.position)
    else:
        deadline_s = NEVER
    if event.start_time is not None and not match.rolled_over:
        posting.start_time = event.start_time
    if posting.guessed and not match.guessed:  # The bus now names the run that it was given.
        _set_guessed(posting, event, guessed=False)
    return posting, deadline_s


def _take(board: Board, event: StopEvent, match: Match, posting: Posting | None) -> Posting:
    if posting is None:
        line = board.schedule.line_of[match.trip.pattern]
        board.adopt_day(line, match.slot.day)
        board.list_scheduled(line, event.time)
        unseen = [p for p in board.at(match.slot) if p.run.position == NONE]
        free = unseen and match.extra_start_s is None
        posting = unseen[0] if free else board.post(match.slot, match.extra_start_s)
    posting.vehicle_id, posting.run.closed = event.vehicle_id, False
    _set_guessed(posting, event, match.guessed)
    return posting


def _set_guessed(posting: Posting, event: StopEvent, guessed: bool) -> None:
    """A bus is not kept to the times of a trip that it did not name."""
    timetable, index = posting.slot.day.plan.timetable, posting.slot.run
    unsure = guessed and (posting.extra or event.trip_id != posting.trip.id)
    timetabled = bool(timetable.timetabled[index])
    posting.guessed, posting.run.timetabled = guessed, timetabled and not unsure
    # Its next lap is on the board already, so it must not be predicted round as well.
    posting.run.through = bool(timetable.through[index]) and not (timetabled and unsure)


def _change_run(board: Board, event: StopEvent, new: Posting, position: int) -> float:
    fleet = board.fleet
    bus = board.buses.setdefault(event.vehicle_id, Bus(new, None, event.time))
    old, bus.current = bus.current, new
    if old is new or not board.holds(old, event.vehicle_id):
        return NEVER
    if was_mistaken(fleet, old, new, position, event.time):
        board.withdraw(old)
        was_at = fleet.calls[old.run.first_call + old.run.position].stop
        here = was_at == fleet.calls[new.run.first_call + position].stop
        return old.run.deadline_s if here and position > 0 else NEVER
    old.run.through = bool(old.slot.day.plan.timetable.through[old.slot.run])
    hand_over(fleet, old.index, new.index)
    older, bus.previous = bus.previous, old
    if older and older.extra and older is not new and board.holds(older, event.vehicle_id):
        board.take_down(older)  # Or one bus could fill its line with extra runs.
    return NEVER


def _starts_over(posting: Posting, position: int, time_s: float) -> bool:
    """Whether what is known of a run must have come from a wrong log-on or clock."""
    run = posting.run
    if run.position == NONE:
        return False
    elapsed_s = time_s - run.reported_s
    behind = position < run.position and (elapsed_s > SILENT_S or (run.closed and elapsed_s > 0))
    return behind or elapsed_s < -JUMP_S
