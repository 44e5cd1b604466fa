"""Writes a fleet's state as bytes, and reads it back into an empty one.

A snapshot holds indices into the network's tables, so it is good only for the same network,
control stops and LAYOUT. The active commands are not in it: they outlast all three.
"""

from array import array
from collections import deque
from datetime import date
from typing import Any

import msgspec
import numpy as np

from unbunch.control.hold_checks import RecentHolds
from unbunch.control.packing import DECISIONS, EVENTS, Packing, encode
from unbunch.control.retries import Identity
from unbunch.control.runs import RunRegistry, TrackedBus, TrackedRun, new_run
from unbunch.control.schedule import ScheduledRun, ServiceDay
from unbunch.control.state import FleetState
from unbunch.core.tables import Line, Links, Run, Visits

_RUNS: Packing[Run] = Packing(Run, new_run)
_LEARNED = ("left_s", "held_s", "connection_s", "skipped")
"""The columns of visits that start at 0. The timetable gives the rest."""

_Day = tuple[date, frozenset[int]]


class _TrackedRun(msgspec.Struct, array_like=True):
    index: int
    day: int
    scheduled: int
    extra: bool
    shift_s: float
    vehicle_id: str | None
    guessed: bool
    start_time: str | None
    measured: int
    unissued: frozenset[int]
    run: bytes
    visits: list[bytes] | None
    """Its part of each _LEARNED column, less the last zeros. None: only a bus still has it."""


class _Registry(msgspec.Struct):
    days: list[_Day]
    tracked_runs: list[_TrackedRun]
    buses: dict[str, tuple[int, int | None, float, bytes | None]]
    listed: list[list[int]]
    lines: list[Line]
    links: dict[str, bytes]
    steps: dict[int, list[int]]
    stand_ins: list[tuple[int, _Day]]
    next_run: int
    visits: int
    vacant: dict[int, list[int]]


class _State(msgspec.Struct):
    registry: _Registry
    clock: msgspec.Raw
    expired_at_s: float
    answers: dict[Identity, tuple[float, bytes]]
    headways: dict[str, bytes]
    ridership: bytes | None
    recent_holds: RecentHolds
    set_aside: bytes


LAYOUT = repr(
    [msgspec.inspect.type_info(_State), _RUNS.names, DECISIONS.names, _LEARNED, *vars(Links())]
)
"""Changes whenever a record gains or loses a field."""


def dump_state(state: FleetState) -> bytes:
    """Runs and answers go to msgspec as they are: a forked copy pays for all that Python reads."""
    return encode(
        _State(
            registry=_dump_registry(state.registry),
            clock=msgspec.Raw(encode(state.clock)),
            expired_at_s=state.expired_at_s,
            answers=state.answers.given,
            headways={
                route_id: recent.tobytes() for route_id, recent in state.regularity.recent.items()
            },
            ridership=state.ridership.platforms.tobytes() if state.ridership else None,
            recent_holds=state.recent_holds,
            set_aside=EVENTS.pack_all(state.set_aside.values()),
        )
    )


def restore_state(state: FleetState, snapshot: bytes) -> None:
    saved = msgspec.msgpack.decode(snapshot, type=_State)
    state.answers.given.update(saved.answers)
    saved.answers.clear()  # So that what follows can use the memory, as it does that of each run.
    _restore_registry(state.registry, saved.registry)
    kind: Any = type(state.clock)
    state.clock = msgspec.msgpack.decode(saved.clock, type=kind)
    state.expired_at_s = saved.expired_at_s
    for route_id, recent in saved.headways.items():
        state.regularity.recent[route_id].frombytes(recent)
    state.recent_holds = saved.recent_holds
    state.set_aside = {event.vehicle_id: event for event in EVENTS.unpack_all(saved.set_aside)}
    if state.ridership and saved.ridership:
        state.ridership.platforms[:] = np.frombuffer(saved.ridership).reshape(4, -1)


def _dump_registry(registry: RunRegistry) -> _Registry:
    days: dict[ServiceDay, int] = {}
    known = dict(registry.tracked_runs)
    for bus in registry.buses.values():
        known.update((tracked.index, tracked) for tracked in (bus.current, bus.previous) if tracked)
    tracked_runs = [
        _TrackedRun(
            index=index,
            day=days.setdefault(tracked.scheduled.day, len(days)),
            scheduled=tracked.scheduled.run,
            extra=tracked.extra,
            shift_s=tracked.shift_s,
            vehicle_id=tracked.vehicle_id,
            guessed=tracked.guessed,
            start_time=tracked.start_time,
            measured=tracked.measured,
            unissued=tracked.unissued,
            run=encode(tracked.run),
            visits=_learned(registry, tracked.run) if index in registry.tracked_runs else None,
        )
        for index, tracked in known.items()
    ]
    buses = {
        vehicle_id: (
            bus.current.index,
            bus.previous.index if bus.previous else None,
            bus.time_s,
            DECISIONS.pack(bus.advice) if bus.advice else None,
        )
        for vehicle_id, bus in registry.buses.items()
    }
    return _Registry(
        days=[(day.date, day.calendars) for day in days],
        tracked_runs=tracked_runs,
        buses=buses,
        listed=registry.fleet.listed,
        lines=registry.fleet.lines,
        links={name: each.tobytes() for name, each in vars(registry.fleet.links).items()},
        steps={line: list(steps) for line, steps in registry.steps.items()},
        stand_ins=[
            (line, (day.date, day.calendars)) for (line, _), day in registry.stand_ins.items()
        ],
        next_run=registry.next_run,
        visits=len(registry.fleet.visits),
        vacant=registry.vacant,
    )


def _learned(registry: RunRegistry, run: Run) -> list[bytes]:
    columns = vars(registry.fleet.visits)
    span = slice(run.first_visit, run.first_visit + run.last_position + 1)
    return [columns[name][span].tobytes().rstrip(b"\0") for name in _LEARNED]


def _restore_registry(registry: RunRegistry, saved: _Registry) -> None:
    schedule = registry.schedule
    days = [schedule.day_running(*day) for day in saved.days]
    registry.fleet.visits = Visits(saved.visits)
    registry.vacant.update(saved.vacant)
    known: dict[int | None, TrackedRun] = {}
    saved.tracked_runs.reverse()
    while saved.tracked_runs:
        each = saved.tracked_runs.pop()
        scheduled = ScheduledRun(days[each.day], each.scheduled)
        known[each.index] = tracked = TrackedRun(
            index=each.index,
            run=_RUNS.unpack(each.run),
            scheduled=scheduled,
            trip=schedule.network.trips[scheduled.trip],
            extra=each.extra,
            shift_s=each.shift_s,
            vehicle_id=each.vehicle_id,
            guessed=each.guessed,
            start_time=each.start_time,
            measured=each.measured,
            unissued=each.unissued,
        )
        if each.visits is not None:
            _, visits = registry.records(scheduled, each.shift_s)
            for name, values in zip(_LEARNED, each.visits, strict=True):
                memoryview(getattr(visits, name)).cast("B")[: len(values)] = values
            registry.enter(tracked, visits)
    for vehicle_id, (current, previous, time_s, advice) in saved.buses.items():
        decision = DECISIONS.unpack(advice) if advice else None
        registry.buses[vehicle_id] = TrackedBus(
            known[current], known.get(previous), time_s, decision
        )
    registry.fleet.listed, registry.fleet.lines = saved.listed, saved.lines
    for name, column in vars(registry.fleet.links).items():
        column[:] = array(column.typecode, saved.links[name])
    for line, steps in saved.steps.items():
        registry.steps[line] = deque(steps, registry.steps[line].maxlen)
    registry.stand_ins = {
        (line, day[0]): schedule.day_running(*day) for line, day in saved.stand_ins
    }
    registry.next_run = saved.next_run
    registry.plan()
