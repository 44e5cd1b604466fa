"""The `unbunch network` commands."""

from datetime import datetime
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from unbunch.cli import LazyCommands
from unbunch.errors import FeedError
from unbunch.gtfs import import_gtfs_with_notes
from unbunch.gtfs.options import Strict
from unbunch.gtfs.summary import summarise
from unbunch.network.store import save_network


class NetworkCommands(LazyCommands):
    group = "unbunch.network_commands"


app = typer.Typer(cls=NetworkCommands, no_args_is_help=True)


@app.callback()
def network_commands() -> None:
    """Make a network file from a GTFS feed, and fit it to recorded visits."""


@app.command("import")
def import_feed(
    gtfs: Annotated[Path, typer.Argument(help="A GTFS zip or folder.")],
    out: Annotated[Path, typer.Option(help="The network file to write.")],
    route: Annotated[
        list[str] | None,
        typer.Option(help="A route's id or short name; repeat for more. Default: all bus routes."),
    ] = None,
    duties: Annotated[
        Path | None,
        typer.Option(help="A folder or zip with drivers' runs, as TODS run_events.txt."),
    ] = None,
    strict: Strict = False,
) -> None:
    """Turn a GTFS feed into a network file, and say what was found, repaired and assumed."""
    if out.resolve() == gtfs.resolve():
        raise FeedError(f"--out {out} would overwrite the feed")
    network, notes = import_gtfs_with_notes(gtfs, route or (), strict, duties)
    summary = summarise(network, notes, datetime.now(ZoneInfo(network.timezone)).date())
    save_network(network, out)
    typer.echo(f"{summary}\n\nWrote {out}")
