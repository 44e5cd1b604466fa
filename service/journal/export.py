"""Writes a journal as CSV: stop visits, decisions or commands.

It goes a run at a time, so that the journal's length costs no memory.
"""

import csv
import io
import logging
import re
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import astuple, dataclass, fields, replace
from datetime import date, datetime
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from service.answers import local_time
from service.journal.acknowledgements import is_same_advice
from service.journal.entries import (
    NO_EVENTS,
    AcknowledgementEntry,
    BatchEntry,
    CommandEntry,
    EntryId,
    ReloadEntry,
)
from service.journal.opening import open_journal
from service.journal.store import Gaps, Journal, checked_header, entries_after
from unbunch.control.decisions import Decision, Reason, Reported, Status
from unbunch.control.events import StopEvent
from unbunch.delimited import FORMULA_START
from unbunch.dispatch.commands import Command
from unbunch.errors import JournalError
from unbunch.files import replacing
from unbunch.visits.journal import JournalVisit
from unbunch.visits.stop_visits import ADVICE_COLUMNS

ENDED_S = 3 * 3600.0
"""A run is written out once its fleet's clock is this far past its last event."""
SIMULATIONS_NAMED = 5
VISIT_COLUMNS = (
    "service_date",
    "trip_id_performed",
    "trip_stop_sequence",
    "scheduled_stop_sequence",
    "trip_id_scheduled",
    "vehicle_id",
    "stop_id",
    "actual_arrival_time",
    "actual_departure_time",
    "departure_load",
    *ADVICE_COLUMNS,
    "advice_acknowledged",
)
DECISION_COLUMNS = (
    "entry",
    "stored_at",
    "event_type",
    "event_time",
    "vehicle_id",
    "route_id",
    "trip_id",
    "service_date",
    "stop_id",
    "stop_sequence",
    "status",
    "reason",
    "provisional",
    "advised_hold_s",
    "actual_hold_s",
    "depart_at",
    "departed_at",
    "shadow_hold_s",
    "shadow_reason",
    "proposal_s",
    "calibrated_s",
    "forward_headway_s",
    "backward_headway_s",
    "model",
    "detail",
    "adjusted_by",
    "leader_assumed",
    "follower_assumed",
    "latest",
    "cause_type",
    "cause_id",
    "acknowledged_at",
)
WITHDRAWN = (Reason.VEHICLE_OUT, Reason.TRIP_CANCELLED)
COMMAND_COLUMNS = ("entry", "stored_at", "by", "simulation_id", *(f.name for f in fields(Command)))
_FORMULA = re.compile(FORMULA_START)
Rows = Iterator[Sequence[object]]

log = logging.getLogger(__name__)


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


def batches(journal: Journal) -> Iterator[tuple[EntryId, BatchEntry]]:
    for entry_id, entry in entries_after(journal):
        if isinstance(entry, BatchEntry) and entry.events != NO_EVENTS:
            yield entry_id, entry


def chosen_fleet(journal: Journal, simulation_id: str | None) -> str | None:
    """The one that was asked for, else the live one, else the only simulation."""
    found: dict[str | None, None] = {}
    for _, batch in batches(journal):
        if batch.simulation_id == simulation_id:
            return simulation_id
        found[batch.simulation_id] = None
    if simulation_id is None and len(found) == 1:
        return next(iter(found))
    message = f"the journal {journal.name} has no events"
    if found:
        latest = ", ".join([repr(id_) for id_ in found if id_][-SIMULATIONS_NAMED:]) or "none"
        whose = f"simulation {simulation_id!r}" if simulation_id else "the live fleet"
        message += f" of {whose}. The latest that --simulation could name: {latest}"
    raise JournalError(message)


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
    journal: Journal, simulation_id: str | None, gaps: Gaps | None = None
) -> Iterator[list[Answered]]:
    """Each bus's decisions on one run, in the order that they came. A rejected one is alone."""
    open_runs: OrderedDict[object, list[Answered]] = OrderedDict()
    for entry_id, entry in entries_after(journal, gaps=gaps):
        if isinstance(entry, ReloadEntry) or entry.simulation_id != simulation_id:
            continue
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


def journal_visits(state: str, simulation_id: str | None) -> Iterator[JournalVisit]:
    """For the reader of recorded service, which finds this by its entry point."""
    with closing(open_journal(state, writing=False)) as journal:
        checked_header(journal)
        for run in runs_in(journal, chosen_fleet(journal, simulation_id), gaps := Gaps()):
            yield from run_visits(run)
    if gaps:
        log.warning(left_out(gaps))


def left_out(gaps: Gaps) -> str:
    return f"Part of the journal is left out: {'; '.join(gaps.describe())}"


def run_visits(run: list[Answered]) -> Iterator[JournalVisit]:
    """A time that was not reported stays empty. Advice never stands in for one."""
    vehicle_id, latest = run[0].decision.vehicle_id, _latest(run)
    visits = _visits([each for each in run if each.decision.reason not in WITHDRAWN])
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
            acknowledged=advice and _acknowledged_s(run, advice) is not None,
            departure_reported=visit.departure_s is not None,
        )


def _acknowledged_s(run: list[Answered], advice: Decision) -> float | None:
    seen = (each for each in run if each.acknowledged and is_same_advice(each.decision, advice))
    return next((each.time_s for each in seen), None)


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


def visit_rows(run: list[Answered], zone: ZoneInfo) -> Iterator[tuple[object, ...]]:
    for order, visit in enumerate(run_visits(run), 1):
        times_s = visit.arrival, visit.departure
        yield (
            *(visit.service_date, visit.run_id, order, visit.stop_sequence, visit.trip_id),
            *(visit.vehicle_id, visit.stop_id),
            *(_time(None if time_s is None else round(time_s), zone) for time_s in times_s),
            None if visit.departure_load is None else round(visit.departure_load),
            *(_time(visit.ready, zone), visit.advised_hold_s, _time(visit.advised_departure, zone)),
            *(visit.issued, visit.provisional, visit.interpolated_over_s, visit.acknowledged),
        )


def decision_rows(run: list[Answered], zone: ZoneInfo) -> Iterator[tuple[object, ...]]:
    visits = _visits(run)
    latest = _latest(run)
    for entry_id, time_s, decision, event, cause, _, listed, _ in run:
        if not listed:
            continue
        at = decision.reported or event
        visit = None if decision.stop_sequence is None else visits.get(decision.stop_sequence)
        departure_s = visit.departure_s if visit else None
        # The moment that this advice counts its hold from.
        ready_s = time_s if event and event.type == "ready" and not decision.provisional else None
        if decision.depart_at is not None and not decision.provisional:
            ready_s = decision.depart_at - decision.hold_s
        actual_s = None if departure_s is None or ready_s is None else max(departure_s - ready_s, 0)
        yield (
            entry_id.number,
            _time(entry_id.stored_s, zone),
            event.type if event else "revision",
            _time(time_s, zone),
            decision.vehicle_id,
            decision.route_id,
            at.trip_id if at else None,
            at.service_date if at else None,
            decision.stop_id,
            decision.stop_sequence,
            decision.status,
            decision.reason,
            decision.provisional,
            decision.hold_s,
            actual_s,
            _time(decision.depart_at, zone),
            _time(departure_s, zone),
            decision.shadow_hold_s,
            decision.shadow_reason,
            decision.proposal_s,
            decision.calibrated_s,
            decision.forward_headway_s,
            decision.backward_headway_s,
            decision.model,
            decision.detail,
            decision.adjusted_by,
            decision.leader_assumed,
            decision.follower_assumed,
            latest.get(decision.stop_sequence) is decision,
            *cause,
            _time(_acknowledged_s(run, decision), zone),
        )


def _latest(run: list[Answered]) -> dict[int | None, Decision]:
    """By `stop_sequence`, the last decision for which the model was asked."""
    asked = (
        each.decision for each in run if each.listed and each.decision.forward_target_s is not None
    )
    return {decision.stop_sequence: decision for decision in asked}


def _visits(run: list[Answered]) -> dict[int, _Visit]:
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
    latest = _latest(run)
    for _, _, decision, event, *_ in run:
        if event is None and decision.reported and latest.get(decision.stop_sequence) is decision:
            revised = visits.get(decision.reported.stop_sequence)
            if revised and revised.ready_s is not None and decision.depart_at is not None:
                revised.held = decision.depart_at > revised.ready_s
    return visits


def _time(time_s: float | None, zone: ZoneInfo) -> str | None:
    return None if time_s is None else local_time(time_s, zone)


def run_rows(
    journal: Journal,
    gaps: Gaps,
    rows_of: Callable[[list[Answered], ZoneInfo], Rows],
    simulation_id: str | None,
    first: date,
    last: date,
) -> Rows:
    """Of the runs whose service date is from `first` to `last`."""
    zone, fleet = _zone(journal), chosen_fleet(journal, simulation_id)
    for run in runs_in(journal, fleet, gaps):
        at = run[0].decision.reported
        day = at.service_date if at else datetime.fromtimestamp(run[0].time_s, zone).date()
        if first <= day <= last:
            yield from rows_of(run, zone)


def command_rows(journal: Journal, gaps: Gaps) -> Rows:
    zone = _zone(journal)
    for entry_id, entry in entries_after(journal, gaps=gaps):
        when = entry_id.number, local_time(entry_id.stored_s, zone)
        if isinstance(entry, CommandEntry):
            yield *when, entry.by, entry.simulation_id, *astuple(entry.command)
        elif isinstance(entry, ReloadEntry):
            yield *when, entry.by, None, "reload", *(None for _ in fields(Command)[1:])


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> int:
    """Gives the number of rows."""
    count = 0
    with replacing(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="", write_through=True)
        try:
            writer = csv.writer(text)
            writer.writerow(columns)
            for row in rows:
                writer.writerow(map(_cell, row))
                count += 1
        finally:
            text.detach()
    return count


def _cell(value: object) -> object:
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"
    return round(value, 3) if isinstance(value, float) else value


def _zone(journal: Journal) -> ZoneInfo:
    if not (timezone := checked_header(journal).get("timezone")):
        raise JournalError(f"no service has written to {journal.name}")
    return ZoneInfo(timezone)
