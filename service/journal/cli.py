"""`unbunch journal`."""

from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import date, datetime
from pathlib import Path
from typing import Annotated

import typer

from service.journal import export
from service.journal.opening import open_journal
from service.journal.store import Journal, LostEntries
from service.journal.timetables import stored_network
from unbunch.errors import JournalError
from unbunch.network.calendar import DATE_FORMATS
from unbunch.visits.options import print_notes
from unbunch.visits.records import RecordOptions, store_records
from unbunch.visits.tides import write_package

app = typer.Typer(
    add_completion=False, no_args_is_help=True, help="Export a journal. Its service may be running."
)

State = Annotated[str, typer.Option(help="The journal: a file, or redis://...")]
Out = Annotated[Path, typer.Option(help="The CSV file to write.")]
First = Annotated[
    datetime | None, typer.Option("--from", formats=DATE_FORMATS, help="First service date.")
]
Last = Annotated[
    datetime | None, typer.Option("--until", formats=DATE_FORMATS, help="Last service date.")
]
Simulation = Annotated[
    str | None, typer.Option(help="A simulation_id, in place of the live fleet.")
]


@app.command()
def visits(
    state: State,
    out: Annotated[Path, typer.Option(help="A .csv file, or a folder for a TIDES package.")],
    first: First = None,
    last: Last = None,
    simulation: Simulation = None,
) -> None:
    """TIDES stop visits, for `unbunch fit --visits`."""
    if out.is_dir() or not out.suffix:
        _export_package(state, out, _span(first, last), simulation)
        return
    choice = export.visit_rows, simulation, *_span(first, last)
    _export(
        state,
        out,
        export.VISIT_COLUMNS,
        lambda journal, gaps: export.run_rows(journal, gaps, *choice),
    )


@app.command()
def decisions(
    state: State, out: Out, first: First = None, last: Last = None, simulation: Simulation = None
) -> None:
    """Every decision and revision, with the advised hold against the actual one."""
    choice = export.decision_rows, simulation, *_span(first, last)
    _export(
        state,
        out,
        export.DECISION_COLUMNS,
        lambda journal, gaps: export.run_rows(journal, gaps, *choice),
    )


@app.command()
def commands(state: State, out: Out) -> None:
    """Every command and reload, with the name of the key that sent it."""
    _export(state, out, export.COMMAND_COLUMNS, export.command_rows)


def _span(first: datetime | None, last: datetime | None) -> tuple[date, date]:
    if first and last and first > last:
        raise JournalError("--from is after --until")
    return first.date() if first else date.min, last.date() if last else date.max


def _export_package(state: str, out: Path, span: tuple[date, date], simulation: str | None) -> None:
    network = stored_network(state, None, simulation)
    records = store_records(state, network, RecordOptions((span,), simulation_id=simulation))
    write_package(records, network, out)
    print_notes(records.notes)
    typer.echo(f"Wrote {records.notes.used:,} stop visits to {out}")


def _export(
    state: str,
    out: Path,
    columns: Sequence[str],
    rows: Callable[[Journal, LostEntries], export.Rows],
) -> None:
    if out.suffix.lower() != ".csv" or out.resolve() == Path(state).resolve():
        raise JournalError("--out must name a .csv file")
    with closing(open_journal(state, writing=False)) as journal:
        count = export.write_csv(out, columns, rows(journal, gaps := LostEntries()))
    typer.echo(f"Wrote {count:,} rows to {out}")
    if gaps:
        typer.echo(export.left_out(gaps), err=True)
