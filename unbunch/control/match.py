"""The run and position that an event was found to be about, or why there is none."""

from dataclasses import dataclass

from unbunch.control.board import Board, Posting
from unbunch.control.decisions import Reason
from unbunch.control.events import StopEvent
from unbunch.control.schedule import Slot
from unbunch.core.headways import SILENT_S
from unbunch.core.tables import ARRIVAL, DEPARTURE, NONE, READY
from unbunch.network.model import Trip

KINDS = {"arrival": ARRIVAL, "ready": READY, "departure": DEPARTURE}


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


def in_slot(board: Board, event: StopEvent, slot: Slot, position: int) -> Match:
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


def stop_named(event: StopEvent) -> str:
    given = {"stop_id": event.stop_id, "stop_sequence": event.stop_sequence}
    named = [f"{name} {value!r}" for name, value in given.items() if value is not None]
    return " with ".join(named) or "a stop that has neither stop_id nor stop_sequence"
