"""`unbunch replay`."""

from pathlib import Path
from typing import Annotated
from uuid import uuid4

import typer
from rich.console import Console
from rich.progress import Progress

from unbunch.control.events import EventType
from unbunch.errors import ServiceError

PATIENCE_S = 60.0
"""A replay outlasts a restart of the service that takes up to this long."""

app = typer.Typer(add_completion=False)


@app.command("replay")
def replay_visits(
    visits: Annotated[Path, typer.Argument(help="TIDES stop visits, as CSV or Parquet.")],
    url: Annotated[str, typer.Option(help="A service that was started with --clock events.")],
    events: Annotated[EventType | None, typer.Option(help="Send only this type of event.")] = None,
    no_loads: Annotated[bool, typer.Option("--no-loads", help="Leave out the loads.")] = False,
    key: Annotated[str | None, typer.Option(help="A feed key, if the service has keys.")] = None,
) -> None:
    """Post recorded stop visits to a service in time order, and summarise its advice."""
    # Imported here, so that --help does not wait for Polars.
    from unbunch.client import ServiceClient
    from unbunch.visits.reader import read_visits
    from unbunch.visits.replay import print_summary, recorded_events, replay

    with ServiceClient(url, f"replay-{uuid4().hex}", key=key, patience_s=PATIENCE_S) as client:
        served = client.model()
        if served["clock"] != "events":
            raise ServiceError(
                f"the service at {url} is on the wall clock, where recorded visits are too old "
                "to use: start one with --clock events"
            )
        table = read_visits(visits, served["timezone"])
        to_send = recorded_events(table, events, loads=not no_loads)
        terminal = Console(stderr=True)
        with Progress(console=terminal, transient=True, disable=not terminal.is_terminal) as bar:
            task = bar.add_task("Replaying", total=len(to_send))
            summary = replay(to_send, client.handle, lambda sent: bar.advance(task, sent))

    console = Console(highlight=False, markup=False, emoji=False)
    console.print(f"Replayed {len(table):,} visits as {len(to_send):,} events to {served['model']}")
    if untimed := (table["arrival"].is_null() & table["departure"].is_null()).sum():
        console.print(f"Visits with no time, and so no event: {untimed:,}")
    print_summary(summary, console)
