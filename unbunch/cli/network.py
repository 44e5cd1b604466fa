"""The `unbunch network` commands."""

from datetime import datetime
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from unbunch.cli import LazyCommands
from unbunch.gtfs.options import Strict
from unbunch.gtfs.summary import summarise
from unbunch.gtfs.versions import import_versions
from unbunch.network.carry_over import carry_over
from unbunch.network.store import load_network, save_network


class NetworkCommands(LazyCommands):
    group = "unbunch.network_commands"


app = typer.Typer(cls=NetworkCommands, no_args_is_help=True)


@app.callback()
def network_commands() -> None:
    """Make a network file from a GTFS feed or from records, and fit it to recorded visits."""


@app.command("import")
def import_feed(
    gtfs: Annotated[
        list[Path],
        typer.Argument(metavar="FEED...", help="A GTFS zip or folder, or several versions of one."),
    ],
    out: Annotated[Path, typer.Option(help="The network file to write.")],
    route: Annotated[
        list[str] | None,
        typer.Option(help="A route's id or short name; repeat for more. Default: all bus routes."),
    ] = None,
    calibration_from: Annotated[
        str | None,
        typer.Option(
            metavar="NETWORK", help="Keep this network's calibration, tuned rules and edits."
        ),
    ] = None,
    duties: Annotated[
        Path | None,
        typer.Option(help="A folder or zip with drivers' runs, as TODS run_events.txt."),
    ] = None,
    strict: Strict = False,
) -> None:
    """Turn a GTFS feed into a network file, and say what was found, repaired and assumed."""
    earlier = load_network(calibration_from) if calibration_from else None
    network, notes, dates = import_versions(gtfs, route or (), strict, duties)
    network, carried = carry_over(network, earlier) if earlier else (network, [])
    today = datetime.now(ZoneInfo(network.timezone)).date()
    summary = summarise(network, notes, today, dates, carried)
    save_network(network, out)
    typer.echo(f"{summary}\n\nWrote {out}")
