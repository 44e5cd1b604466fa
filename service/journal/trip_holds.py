"""Reads back from the journal how long each bus has been held on its current trip.

A fleet that is rebuilt for another timetable folds only recent events, and under other control
stops it finds no place for some of their holds. The journal's decisions name their own stops, so
they give a trip's holds whatever has changed.
"""

from dataclasses import dataclass, field
from math import inf

import msgspec

from service.journal.entries import BatchEntry, CommandEntry
from service.journal.store import Journal, entries_backwards
from service.slices import Steps
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision, Reason, Reported
from unbunch.control.keeping import KEEP_S, StopName, restore_holds, vehicle_ids
from unbunch.core.kernel import clip
from unbunch.core.tables import DAY_S

BUSES_AT_ONCE = 50
_MAY_BE_OF_AN_EARLIER_TRIP = (Reason.OUT_OF_ORDER, Reason.LAST_STOP)


class _Advice(msgspec.Struct, gc=False):
    """Only what is needed of a decision, since a large fleet has some 200,000."""

    stop: StopName
    hold_s: float
    issued: bool
    provisional: bool
    ready_s: float
    """When the hold began, or was expected to."""
    boarded: bool
    """It answered a `ready`."""


@dataclass(slots=True)
class _Trip:
    """One bus's latest trip, as far back as it has been read."""

    at: Reported
    earliest_s: float
    advice: list[_Advice] = field(default_factory=list)
    """Newest first."""
    left_s: dict[StopName, float] = field(default_factory=dict)
    """The departures that were reported."""


def restore_trip_holds(fleet: Controller, journal: Journal, until: int) -> Steps[None]:
    """Correct the holds of a live fleet that is folded up to an entry. Yields after each entry.

    It reads back only until every bus is on an earlier trip or silent, and never over a day.
    """
    unread, trips = vehicle_ids(fleet), dict[str, _Trip]()
    latest_s = checked_s = None
    stops: dict[StopName, StopName] = {}  # So that the buses of a line share its names.
    for entry_id, entry in entries_backwards(journal):
        yield
        if not unread:
            break
        if entry_id.number > until or not isinstance(entry, BatchEntry | CommandEntry):
            continue
        if entry.simulation_id is not None or (now_s := entry.now_s) is None:
            continue
        for time_s, type_, decision in reversed(_advice_in(entry, now_s)):
            if decision.next_trip_id:  # It is no hold on the trip that the bus is on.
                continue
            vehicle_id, at = decision.vehicle_id or "", decision.reported
            if vehicle_id in unread and at and decision.reason not in _MAY_BE_OF_AN_EARLIER_TRIP:
                trip = trips.setdefault(vehicle_id, _Trip(at, time_s))
                if at[:3] != trip.at[:3]:
                    unread.remove(vehicle_id)
                    continue
                trip.earliest_s = time_s
                if type_ == "departure":
                    trip.left_s[at.stop_id, at.stop_sequence] = time_s
                if decision.forward_target_s is not None:  # The model was asked.
                    stop = decision.stop_id, decision.stop_sequence
                    stop = stops.setdefault(stop, stop)
                    trip.advice.append(_advice_of(decision, stop, time_s, type_))
        latest_s, checked_s = latest_s or now_s, checked_s or now_s
        if now_s < checked_s - KEEP_S / 10:
            checked_s = now_s
            unread = {
                id_
                for id_ in unread
                if (trips[id_].earliest_s if id_ in trips else latest_s) - now_s <= KEEP_S
                and latest_s - now_s <= DAY_S
            }
    for done, (vehicle_id, trip) in enumerate(trips.items(), 1):
        restore_holds(fleet, vehicle_id, trip.at.trip_id, _holds_s(trip))
        trip.advice.clear()
        if not done % BUSES_AT_ONCE:
            yield


def _advice_of(decision: Decision, stop: StopName, time_s: float, type_: str | None) -> _Advice:
    issued = decision.hold_s > 0
    ready_s = (decision.depart_at or time_s) - decision.hold_s
    hold_s = decision.shadow_hold_s or decision.hold_s
    return _Advice(stop, hold_s, issued, decision.provisional, ready_s, type_ == "ready")


def _advice_in(
    entry: BatchEntry | CommandEntry, now_s: float
) -> list[tuple[float, str | None, Decision]]:
    """Each with its time and the type of its event. A revision has no type."""
    if isinstance(entry, CommandEntry):
        return [(now_s, None, decision) for decision in entry.revisions()]
    return [
        (event.time, event.type if each is decision else None, each)
        for event, decision in zip(*entry.unpack(), strict=True)
        for each in (decision, *(decision.revised or ()))
    ]


def _holds_s(trip: _Trip) -> dict[StopName, float]:
    """By stop: the latest hold, and what the bus had stood of an earlier one when that began.

    As in `unbunch/core/tracking.py`, boarding is no hold, and nor is what a departure cut short.
    """
    held_s: dict[StopName, float] = {}
    began_s: dict[StopName, float] = {}
    boarded = set[StopName]()
    for advice in reversed(trip.advice):
        stop, stood_s, room_s = advice.stop, 0.0, inf
        if advice.boarded and stop not in boarded:
            boarded.add(stop)
            began_s.pop(stop, None)
        if not advice.provisional:
            stood_s = clip(advice.ready_s - began_s.get(stop, inf), 0.0, held_s.get(stop, 0.0))
            if advice.issued:
                began_s[stop] = min(advice.ready_s, began_s.get(stop, inf))
        if advice.issued:
            room_s = max(trip.left_s.get(stop, inf) - advice.ready_s + stood_s, 0.0)
        held_s[stop] = min(stood_s + advice.hold_s, room_s)
    return held_s
