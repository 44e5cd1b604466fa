"""Reads a journal a run at a time, so that its length costs no memory: decisions, and visits."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from service.journal.acknowledgements import is_same_advice
from service.journal.entries import (
    AcknowledgementEntry,
    BatchEntry,
    CommandEntry,
    EntryId,
    ReloadEntry,
)
from service.journal.store import Journal, LostEntries, entries_after
from unbunch.control.decisions import Decision, Reason, Reported, Status
from unbunch.control.events import StopEvent
from unbunch.visits.journal import JournalVisit

ENDED_S = 3 * 3600.0
"""A run is written out once its fleet's clock is this far past its last event."""
WITHDRAWN = (Reason.VEHICLE_OUT, Reason.TRIP_CANCELLED)


class Answered(NamedTuple):
    entry_id: EntryId
    time_s: float
    decision: Decision
    event: StopEvent | None = None
    """None for a revision."""
    cause: tuple[str | None, str | None] = (None, None)
    """Of a revision: the type of the event or command, and its vehicle, trip or route."""
    visited: bool = True
    """False where the event was reported on the run before."""
    listed: bool = True
    """False where the decision is listed with the run after."""
    acknowledged: bool = False
    """It is no new decision, but one that its driver said at this time that they had seen."""


def _answered(
    entry_id: EntryId, entry: BatchEntry | CommandEntry | AcknowledgementEntry
) -> Iterator[Answered]:
    if isinstance(entry, AcknowledgementEntry):
        time_s, seen = entry.now_s or entry_id.stored_s, _for_advised_run(entry.seen())
        yield Answered(entry_id, time_s, seen, visited=False, listed=False, acknowledged=True)
        return
    if isinstance(entry, CommandEntry):
        command = entry.command
        cause = command.type, command.vehicle_id or command.trip_id or command.route_id
        for revision in entry.revisions():
            yield Answered(entry_id, entry.now_s or entry_id.stored_s, revision, None, cause)
        return
    for event, decision in zip(*entry.unpack(), strict=True):
        answered = Answered(entry_id, event.time, decision, event)
        if decision.next_trip_id and decision.reported:
            # The event belongs to one run, and its advice to the next.
            yield answered._replace(listed=False)
            yield answered._replace(decision=_for_advised_run(decision), visited=False)
        else:
            yield answered
        for revision in decision.revised or ():
            yield Answered(entry_id, event.time, revision, None, (event.type, event.vehicle_id))


def _for_advised_run(decision: Decision) -> Decision:
    if not (at := decision.reported) or decision.next_trip_id in (None, at.trip_id):
        return decision
    return replace(decision, reported=at._replace(trip_id=str(decision.next_trip_id), start_s=None))


def runs_in(
    journal: Journal,
    simulation_id: str | None,
    gaps: LostEntries | None = None,
    on_command: Callable[[CommandEntry], object] = lambda _: None,
) -> Iterator[list[Answered]]:
    """Each bus's decisions on one run, in the order that they came. A rejected one is alone."""
    open_runs: OrderedDict[object, list[Answered]] = OrderedDict()
    for entry_id, entry in entries_after(journal, gaps=gaps):
        if isinstance(entry, ReloadEntry) or entry.simulation_id != simulation_id:
            continue
        if isinstance(entry, CommandEntry):
            on_command(entry)
        for answered in _answered(entry_id, entry):
            if (at := answered.decision.reported) is None:
                yield [answered]
                continue
            key = answered.decision.vehicle_id, at.service_date, at.trip_id, at.start_s
            open_runs.setdefault(key, []).append(answered)
            open_runs.move_to_end(key)
        while open_runs and entry.now_s is not None:
            if abs(entry.now_s - next(iter(open_runs.values()))[-1].time_s) < ENDED_S:
                break
            yield open_runs.popitem(last=False)[1]
    yield from open_runs.values()


@dataclass(slots=True)
class _Visit:
    at: Reported
    arrival_s: float | None = None
    ready_s: float | None = None
    departure_s: float | None = None
    load: float | None = None
    held: bool = False
    interpolated_over_s: float | None = None


def run_visits(run: list[Answered]) -> Iterator[JournalVisit]:
    """A time that was not reported stays empty. Advice never stands in for one."""
    vehicle_id, latest, seen = run[0].decision.vehicle_id, latest_advice(run), acknowledgements(run)
    visits = reported_visits([each for each in run if each.decision.reason not in WITHDRAWN])
    for sequence, visit in sorted(visits.items()):
        at, arrival_s, departure_s = visit.at, visit.arrival_s, visit.departure_s
        if departure_s is None and not visit.held:
            departure_s = visit.ready_s
        if arrival_s is None and departure_s is None:
            arrival_s = visit.ready_s
        parts = at.trip_id, at.start_s, vehicle_id
        performed = "_".join(str(part) for part in parts if part is not None)
        yield JournalVisit(
            *(at.service_date, performed, at.trip_id, at.start_s, vehicle_id, at.stop_id, sequence),
            *(arrival_s, departure_s, visit.load, visit.ready_s, visit.interpolated_over_s),
            *_advice(advice := latest.get(sequence)),
            acknowledged=acknowledged_s(seen, advice) is not None if advice else None,
            departure_reported=visit.departure_s is not None,
        )


def acknowledgements(run: list[Answered]) -> list[Answered]:
    return [each for each in run if each.acknowledged]


def acknowledged_s(seen: list[Answered], advice: Decision) -> float | None:
    """From a run's `acknowledgements`."""
    return next((each.time_s for each in seen if is_same_advice(each.decision, advice)), None)


def _advice(
    decision: Decision | None,
) -> tuple[float | None, float | None, bool | None, bool | None]:
    """The hold, the departure, and whether they were issued and provisional."""
    if decision and decision.status is Status.ADVISED:
        return decision.hold_s, decision.depart_at, True, decision.provisional
    if decision and (hold_s := decision.shadow_hold_s) is not None:
        departure_s = None if decision.ready_at is None else decision.ready_at + hold_s
        return hold_s, departure_s, False, decision.provisional
    return None, None, None, None


def latest_advice(run: list[Answered]) -> dict[int | None, Decision]:
    """By `stop_sequence`, the last decision for which the model was asked."""
    asked = (
        each.decision for each in run if each.listed and each.decision.forward_target_s is not None
    )
    return {decision.stop_sequence: decision for decision in asked}


def reported_visits(run: list[Answered]) -> dict[int, _Visit]:
    """By `stop_sequence`. Of several reports, the first arrival and the last of the rest count."""
    visits: dict[int, _Visit] = {}
    for _, _, decision, event, _, visited, listed, _ in sorted(run, key=lambda each: each.time_s):
        if (at := decision.reported) is None or event is None or not visited:
            continue
        visit = visits.setdefault(at.stop_sequence, _Visit(at))
        if event.type == "departure":
            visit.departure_s, visit.interpolated_over_s = event.time, event.interpolated_over_s
        elif event.type == "ready":
            visit.ready_s = event.time
            visit.held |= listed and (decision.depart_at or 0.0) > event.time
        elif visit.arrival_s is None:
            visit.arrival_s = event.time
        if event.type != "arrival" and event.load is not None and event.load >= 0:
            visit.load = event.load
    latest = latest_advice(run)
    for _, _, decision, event, *_ in run:
        if event is None and decision.reported and latest.get(decision.stop_sequence) is decision:
            revised = visits.get(decision.reported.stop_sequence)
            if revised and revised.ready_s is not None and decision.depart_at is not None:
                revised.held = decision.depart_at > revised.ready_s
    return visits
