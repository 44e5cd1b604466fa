"""`unbunch replay`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated
from urllib.parse import urlsplit
from uuid import uuid4
from zoneinfo import ZoneInfo

import typer
from rich.console import Console
from rich.progress import Progress

from unbunch.client import ServiceClient
from unbunch.control.decisions import Decision, Status
from unbunch.control.events import EventType, StopEvent
from unbunch.errors import ServiceError
from unbunch.scenarios.watching import open_browser, paced
from unbunch.visits import options
from unbunch.visits.predictions import Judge
from unbunch.visits.records import read_records
from unbunch.visits.replay import first_time_at, print_summary, recorded_events, replay

PATIENCE_S = 60.0
"""A replay outlasts a restart of the service that takes up to this long."""
WATCH_SPEED = 10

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
    watch: Annotated[
        bool, typer.Option("--watch", help="Open the console, and slow the replay to follow it.")
    ] = False,
    speed: Annotated[
        int | None,
        typer.Option(min=1, help="With --watch: times real speed.", show_default=str(WATCH_SPEED)),
    ] = None,
    watch_from: Annotated[
        datetime | None,
        typer.Option(
            "--from",
            formats=["%H:%M"],
            metavar="HH:MM",
            help="With --watch: run at full speed until this time of the first day.",
        ),
    ] = None,
) -> None:
    """Post recorded service to a running Unbunch, and summarise its advice and predictions."""
    if not watch and (speed or watch_from):
        raise typer.BadParameter("it needs --watch", param_hint="--speed" if speed else "--from")
    chosen = options.record_options(
        dates=dates,
        exclude_dates=exclude_dates,
        column=column,
        local_times=local_times,
        simulation=simulation,
    )
    simulation_id = f"replay-{uuid4().hex[:12]}"
    with ServiceClient(url, simulation_id, key=key, patience_s=PATIENCE_S) as client:
        client.wait_until_ready()
        served = client.model()
        if served["clock"] != "events":
            raise ServiceError(
                f"the service at {url} is on the wall clock, where recorded visits are too old "
                "to use: start one with --clock events"
            )
        network = client.network()
        found = read_records(records, network, replace(chosen, any_date=True))
        options.print_notes(found.notes)
        to_send = recorded_events(found.visits, events, loads=not no_loads)
        from_s = -math.inf if watch else math.inf
        if watch_from:
            from_s = first_time_at(to_send, watch_from.time(), ZoneInfo(network.timezone))
        slowed = paced(client.handle, speed or WATCH_SPEED)

        def handle(batch: Sequence[StopEvent]) -> Sequence[Decision]:
            return slowed(batch) if batch[0].time >= from_s else client.handle(batch)

        address = _console_address(url, simulation_id)
        typer.echo(f"Console: {address}", err=True)
        if watch:
            open_browser(address)
        terminal = Console(stderr=True)
        with Progress(console=terminal, transient=True, disable=not terminal.is_terminal) as bar:
            task = bar.add_task("Replaying", total=len(to_send))
            judged = Judge(found.visits), client.trip_updates
            summary = replay(to_send, handle, lambda sent: bar.advance(task, sent), from_s, judged)

    console = Console(highlight=False, markup=False, emoji=False)
    sent = f"{len(found.visits):,} visits as {len(to_send):,} events"
    console.print(f"Replayed {sent} to {served['model']}")
    print_summary(summary, console)
    if all(status is Status.REJECTED for status, _ in summary.outcomes):
        raise ServiceError("the service rejected every event")


def _console_address(url: str, simulation_id: str) -> str:
    """Without any password that `url` holds."""
    parts = urlsplit(url)
    root = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")
    return f"{root}/console?simulation_id={simulation_id}"
