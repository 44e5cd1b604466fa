"""`unbunch replay`."""

from dataclasses import replace
from typing import Annotated
from uuid import uuid4

import typer
from rich.console import Console
from rich.progress import Progress

from unbunch.client import ServiceClient
from unbunch.control.decisions import Status
from unbunch.control.events import EventType
from unbunch.errors import ServiceError
from unbunch.visits import options
from unbunch.visits.records import read_records
from unbunch.visits.replay import print_summary, recorded_events, replay

PATIENCE_S = 60.0
"""A replay outlasts a restart of the service that takes up to this long."""

app = typer.Typer(add_completion=False)


@app.command("replay")
def replay_visits(
    records: options.RecordsPath,
    url: Annotated[str, typer.Option(help="A service that was started with --clock events.")],
    events: Annotated[EventType | None, typer.Option(help="Send only this type of event.")] = None,
    no_loads: Annotated[bool, typer.Option("--no-loads", help="Leave out the loads.")] = False,
    key: Annotated[str | None, typer.Option(help="A feed key, if the service has keys.")] = None,
    dates: options.Dates = None,
    exclude_dates: options.ExcludedDates = None,
    column: options.Columns = None,
    local_times: options.LocalTimes = False,
    simulation: options.Simulation = None,
) -> None:
    """Post recorded service to a running Unbunch in time order, and summarise its advice."""
    chosen = options.record_options(
        dates=dates,
        exclude_dates=exclude_dates,
        column=column,
        local_times=local_times,
        simulation=simulation,
    )
    with ServiceClient(url, f"replay-{uuid4().hex}", key=key, patience_s=PATIENCE_S) as client:
        served = client.model()
        if served["clock"] != "events":
            raise ServiceError(
                f"the service at {url} is on the wall clock, where recorded visits are too old "
                "to use: start one with --clock events"
            )
        found = read_records(records, client.network(), replace(chosen, any_date=True))
        options.print_notes(found.notes)
        to_send = recorded_events(found.visits, events, loads=not no_loads)
        terminal = Console(stderr=True)
        with Progress(console=terminal, transient=True, disable=not terminal.is_terminal) as bar:
            task = bar.add_task("Replaying", total=len(to_send))
            summary = replay(to_send, client.handle, lambda sent: bar.advance(task, sent))

    console = Console(highlight=False, markup=False, emoji=False)
    sent = f"{len(found.visits):,} visits as {len(to_send):,} events"
    console.print(f"Replayed {sent} to {served['model']}")
    print_summary(summary, console)
    if all(status is Status.REJECTED for status, _ in summary.outcomes):
        raise ServiceError("the service rejected every event")
