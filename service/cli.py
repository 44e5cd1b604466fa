"""`unbunch serve`."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer(add_completion=False)


@app.command()
def serve(
    context: typer.Context,
    network: Annotated[str, typer.Option(help="A built-in scenario or a network file.")],
    model: Annotated[str, typer.Option(help="A bundle's name or path, or a rule.")] = "general",
    embeddings: Annotated[
        str | None,
        typer.Option(
            help="From `unbunch stops embed`, or `none`. Default: a built-in scenario's own."
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    clock: Annotated[
        Literal["wall", "events"],
        typer.Option(help="Real time, or the events' own times for replay and simulation."),
    ] = "wall",
    state: Annotated[
        str | None,
        typer.Option(help="The journal: a file, or redis://... Default: unbunch-PORT.sqlite."),
    ] = None,
    retain_days: Annotated[float, typer.Option(help="How long the journal keeps entries.")] = 30.0,
    limits: Annotated[
        str | None,
        typer.Option(metavar="NAME_OR_FILE", help="Operating rules: street, or a limits file."),
    ] = None,
    shadow: Annotated[bool, typer.Option("--shadow", help="Record advice, issue none.")] = False,
    pilot: Annotated[
        Path | None, typer.Option(help="A pilot's plan: advise only the route-days that it drew.")
    ] = None,
    end_pilot: Annotated[
        bool, typer.Option("--end-pilot", help="Stop following the plan that the journal holds.")
    ] = False,
    keys: Annotated[Path | None, typer.Option(help="A TOML file of API keys and roles.")] = None,
    allow_anonymous: Annotated[
        bool, typer.Option("--allow-anonymous", help="Listen beyond loopback with no keys.")
    ] = False,
    gtfs_rt: Annotated[str | None, typer.Option(help="A VehiclePositions URL to poll.")] = None,
    gtfs_rt_trips: Annotated[
        str | None, typer.Option(help="A TripUpdates URL to poll for cancelled trips.")
    ] = None,
    gtfs_rt_header: Annotated[
        list[str] | None, typer.Option(help="Sent with each poll, as 'Name: value'. Repeatable.")
    ] = None,
    gtfs_rt_interval: Annotated[float, typer.Option(help="Seconds between polls.")] = 10.0,
    webhook: Annotated[str | None, typer.Option(help="A URL to push advice to.")] = None,
    webhook_secret: Annotated[
        str | None, typer.Option(help="Signs each push. Default: one is made, beside the journal.")
    ] = None,
    access_log: Annotated[bool, typer.Option("--access-log", help="Log every request.")] = False,
) -> None:
    """Answer stop events with holds, over HTTP."""
    # Imported here, so that --help does not wait for FastAPI and ONNX Runtime.
    from service import server
    from service.maintenance import Files
    from service.monitoring.logs import log_to_stderr

    log_to_stderr()
    source = context.get_parameter_source("gtfs_rt_header")
    if source and source.name == "ENVIRONMENT":  # One a line: Typer would split them at spaces.
        lines = os.environ["UNBUNCH_GTFS_RT_HEADER"].splitlines()
        gtfs_rt_header = [line for line in lines if line.strip()]
    options = server.Options(
        host=host,
        port=port,
        clock=clock,
        state=state,
        retain_days=retain_days,
        shadow=shadow,
        pilot=pilot,
        end_pilot=end_pilot,
        allow_anonymous=allow_anonymous,
        gtfs_rt=gtfs_rt,
        gtfs_rt_trips=gtfs_rt_trips,
        gtfs_rt_headers=gtfs_rt_header or [],
        gtfs_rt_interval_s=gtfs_rt_interval,
        webhook=webhook,
        webhook_secret=webhook_secret,
        access_log=access_log,
    )
    server.serve(Files(network, model, embeddings, limits, keys), options)
