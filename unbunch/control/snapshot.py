"""Writes a fleet's state as bytes, and reads it back into an empty one.

A snapshot holds indices into the network's tables, so it is good only for the same network,
control stops and LAYOUT. The standing orders are not in it: they outlast all three.
"""

from array import array
from collections import deque
from datetime import date
from typing import Any

import msgspec
import numpy as np

from unbunch.control.board import NO_VISIT, Board, Bus, Posting
from unbunch.control.packing import DECISIONS, Packing, encode
from unbunch.control.retries import Identity
from unbunch.control.schedule import ServiceDay, Slot
from unbunch.control.state import FleetState
from unbunch.core.tables import Line, Roster, Run

_RUNS: Packing[Run] = Packing(Run)

_Day = tuple[date, frozenset[int]]


class _Posting(msgspec.Struct, array_like=True):
    index: int
    day: int
    slot: int
    extra: bool
    shift_s: float
    vehicle_id: str | None
    guessed: bool
    start_time: str | None
    measured: int
    holds_s: dict[int, float]
    run: bytes
    left_s: bytes | None
    """As doubles. None: it has been taken down, and only a bus still points to it."""


class _Board(msgspec.Struct):
    days: list[_Day]
    postings: list[_Posting]
    buses: dict[str, tuple[int, int | None, float, bytes | None]]
    rosters: list[Roster]
    lines: list[Line]
    steps: dict[int, list[int]]
    stand_ins: list[tuple[int, _Day]]
    next_run: int
    visits: int
    vacant: dict[int, list[int]]


class _State(msgspec.Struct):
    board: _Board
    clock: msgspec.Raw
    expired_at_s: float
    answers: list[tuple[Identity, tuple[float, bytes]]]
    headways: dict[str, list[tuple[float, float]]]
    census: bytes | None


LAYOUT = repr([msgspec.inspect.type_info(_State), _RUNS.names, DECISIONS.names])
"""Changes whenever a record gains or loses a field."""


def dump_state(state: FleetState) -> bytes:
    return encode(
        _State(
            _dump_board(state.board),
            msgspec.Raw(encode(state.clock)),
            state.expired_at_s,
            list(state.answers.given.items()),
            {route_id: list(recent) for route_id, recent in state.regularity.recent.items()},
            state.census.platforms.tobytes() if state.census else None,
        )
    )


def restore_state(state: FleetState, snapshot: bytes) -> None:
    saved = msgspec.msgpack.decode(snapshot, type=_State)
    _restore_board(state.board, saved.board)
    kind: Any = type(state.clock)
    state.clock = msgspec.msgpack.decode(saved.clock, type=kind)
    state.expired_at_s = saved.expired_at_s
    state.answers.given.update(saved.answers)
    for route_id, recent in saved.headways.items():
        state.regularity.recent[route_id].extend(recent)
    if state.census and saved.census:
        state.census.platforms[:] = np.frombuffer(saved.census).reshape(4, -1)


def _dump_board(board: Board) -> _Board:
    days: dict[ServiceDay, int] = {}
    known = dict(board.postings)
    for bus in board.buses.values():
        known.update((posting.index, posting) for posting in (bus.current, bus.previous) if posting)
    postings = [
        _Posting(
            index,
            days.setdefault(posting.slot.day, len(days)),
            posting.slot.run,
            posting.extra,
            posting.shift_s,
            posting.vehicle_id,
            posting.guessed,
            posting.start_time,
            posting.measured,
            posting.holds_s,
            _RUNS.pack(posting.run),
            _left_times(board, posting.run) if index in board.postings else None,
        )
        for index, posting in known.items()
    ]
    buses = {
        vehicle_id: (
            bus.current.index,
            bus.previous.index if bus.previous else None,
            bus.time_s,
            DECISIONS.pack(bus.advice) if bus.advice else None,
        )
        for vehicle_id, bus in board.buses.items()
    }
    return _Board(
        [(day.date, day.calendars) for day in days],
        postings,
        buses,
        board.fleet.rosters,
        board.fleet.lines,
        {line: list(steps) for line, steps in board.steps.items()},
        [(line, (day.date, day.calendars)) for (line, _), day in board.stand_ins.items()],
        board.next_run,
        len(board.fleet.visits),
        board.vacant,
    )


def _left_times(board: Board, run: Run) -> bytes:
    """The rest of a visit is in the timetable."""
    return array(
        "d", [visit.left_s for visit in board.visits_of(run)[: run.position + 1]]
    ).tobytes()


def _restore_board(board: Board, saved: _Board) -> None:
    schedule = board.schedule
    days = [schedule.day_running(*day) for day in saved.days]
    board.fleet.visits[:] = [NO_VISIT] * saved.visits
    board.vacant.update(saved.vacant)
    known: dict[int | None, Posting] = {}
    for each in saved.postings:
        slot = Slot(days[each.day], each.slot)
        known[each.index] = posting = Posting(
            each.index,
            _RUNS.unpack(each.run),
            slot,
            schedule.network.trips[slot.trip],
            each.extra,
            each.shift_s,
            each.vehicle_id,
            each.guessed,
            each.start_time,
            each.measured,
            each.holds_s,
        )
        if each.left_s is not None:
            _, visits = board.scheduled(slot, each.shift_s)
            for visit, left_s in zip(visits, array("d", each.left_s), strict=False):
                visit.left_s = left_s
            board.enter(posting, visits)
    for vehicle_id, (current, previous, time_s, advice) in saved.buses.items():
        told = DECISIONS.unpack(advice) if advice else None
        board.buses[vehicle_id] = Bus(known[current], known.get(previous), time_s, told)
    board.fleet.rosters[:], board.fleet.lines[:] = saved.rosters, saved.lines
    for line, steps in saved.steps.items():
        board.steps[line] = deque(steps, board.steps[line].maxlen)
    board.stand_ins = {(line, day[0]): schedule.day_running(*day) for line, day in saved.stand_ins}
    board.next_run = saved.next_run
