"""Writes a journal as CSV: stop visits, decisions or commands."""

import csv
import io
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from service.answers import GivenCommand, command_of, local_time
from service.journal.closures import CommandHistory
from service.journal.entries import (
    CommandEntry,
    ReloadEntry,
)
from service.journal.opening import chosen_fleet, open_journal
from service.journal.runs import (
    Answered,
    acknowledged_s,
    acknowledgements,
    latest_advice,
    reported_visits,
    run_visits,
    runs_in,
)
from service.journal.store import Journal, LostEntries, checked_header, entries_after
from unbunch.control.schedule import start_seconds
from unbunch.delimited import FORMULA_START
from unbunch.errors import JournalError
from unbunch.files import replacing
from unbunch.visits.journal import JournalCancellation, JournalRecord
from unbunch.visits.stop_visits import ADVICE_COLUMNS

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
COMMAND_COLUMNS = ("entry", "stored_at", "by", "simulation_id", *GivenCommand.__annotations__)
_FORMULA = re.compile(FORMULA_START)
Rows = Iterator[Sequence[object]]

log = logging.getLogger(__name__)


def journal_visits(state: str, simulation_id: str | None) -> Iterator[JournalRecord]:
    """For the reader of recorded service, which finds this by its entry point."""
    with closing(open_journal(state, writing=False)) as journal:
        checked_header(journal)
        history = CommandHistory(journal, fleet := chosen_fleet(journal, simulation_id))
        for run in runs_in(journal, fleet, gaps := LostEntries(), history.take):
            yield from run_visits(run)
    yield from history.closures()
    for trip_id, day, start_time in sorted(history.commands.cancelled, key=repr):
        if trip_id and day:
            yield JournalCancellation(day, trip_id, start_seconds(start_time))
    if gaps:
        log.warning(left_out(gaps))


def left_out(gaps: LostEntries) -> str:
    return f"Part of the journal is left out: {'; '.join(gaps.describe())}"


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
    visits = reported_visits(run)
    latest, seen = latest_advice(run), acknowledgements(run)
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
            _time(acknowledged_s(seen, decision), zone),
        )


def _time(time_s: float | None, zone: ZoneInfo) -> str | None:
    return None if time_s is None else local_time(time_s, zone)


def run_rows(
    journal: Journal,
    gaps: LostEntries,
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


def command_rows(journal: Journal, gaps: LostEntries) -> Rows:
    zone = _zone(journal)
    for entry_id, entry in entries_after(journal, gaps=gaps):
        cells: dict[str, object]
        if isinstance(entry, CommandEntry):
            cells = {**command_of(entry.command, zone), "simulation_id": entry.simulation_id}
            cells["stop_ids"] = ";".join(entry.command.stop_ids or ())
        elif isinstance(entry, ReloadEntry):
            cells = {"type": "reload"}
        else:
            continue
        cells |= {"entry": entry_id.number, "stored_at": _time(entry_id.stored_s, zone)}
        yield [(cells | {"by": entry.by}).get(column) for column in COMMAND_COLUMNS]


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
