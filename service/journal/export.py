"""Writes what a journal holds as CSV, a run at a time, so that its length costs no memory."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, fields
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from service.http.answers import local_time
from service.journal.entries import Order, Reload, read_entry
from service.journal.runs import Answered, batches, chosen_fleet, runs_in
from service.journal.store import Journal, checked_heading, rows_after
from unbunch.delimited import FORMULA_START
from unbunch.dispatch.commands import Command
from unbunch.errors import JournalError
from unbunch.files import replacing

COMMAND_COLUMNS = ("entry", "stored_at", "by", "simulation_id", *(f.name for f in fields(Command)))
_FORMULA = re.compile(FORMULA_START)

Rows = Iterator[Sequence[object]]


def run_rows(
    journal: Journal,
    rows_of: Callable[[list[Answered], ZoneInfo], Rows],
    simulation_id: str | None,
    first: date,
    last: date,
) -> Rows:
    """Of the runs whose service date is from `first` to `last`."""
    zone, fleet = _zone(journal), chosen_fleet(journal, simulation_id)
    for run in runs_in(each for each in batches(journal) if each[1].simulation_id == fleet):
        _, event, told = run[0]
        at = told.reported
        day = at.service_date if at else datetime.fromtimestamp(event.time, zone).date()
        if first <= day <= last:
            yield from rows_of(run, zone)


def command_rows(journal: Journal) -> Rows:
    zone = _zone(journal)
    for mark, body in rows_after(journal, 0):
        entry, when = read_entry(body), (mark.number, local_time(mark.stored_s, zone))
        if isinstance(entry, Order):
            yield *when, entry.by, entry.simulation_id, *astuple(entry.command)
        elif isinstance(entry, Reload):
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
    if not (timezone := checked_heading(journal).get("timezone")):
        raise JournalError(f"no service has written to {journal.name}")
    return ZoneInfo(timezone)
