"""`unbunch network calibrate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from training.visit_calibration.calibration import calibrate_network
from training.visit_calibration.section import calibration_page
from unbunch.errors import FeedError
from unbunch.files import write_atomically
from unbunch.network.store import load_network, save_network

app = typer.Typer()

Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="TIDES=YOURS",
        help="The visits' own name for a column, as in stop_id=STOP. Repeat for several.",
    ),
]


@app.command()
def calibrate(
    network: Annotated[str, typer.Argument(help="A network file, or a built-in name.")],
    visits: Annotated[Path, typer.Argument(help="TIDES stop visits, as CSV or Parquet.")],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The network file to write.")],
    column: Columns = None,
) -> None:
    """Fit run times, dwell and demand to recorded stop visits, and check them on left-out days."""
    page = out.with_name(f"{out.stem}-check.html")
    if visits.resolve() in (out.resolve(), page.resolve()):
        raise FeedError(f"--out {out} would overwrite the visits")
    calibrated = calibrate_network(load_network(network), visits, read_columns(column))
    save_network(calibrated.network, out)
    write_atomically(page, calibration_page(calibrated))
    print_calibration(calibrated.facts(), calibrated.cautions)
    typer.echo(f"Wrote {out}, and plots of recorded against simulated headways in {page}")


def read_columns(given: Sequence[str] | None) -> dict[str, str]:
    columns = {}
    for pair in given or ():
        name, _, theirs = pair.partition("=")
        if not theirs.strip():
            raise FeedError(f"--column {pair!r} is not of the form stop_id=STOP")
        columns[name] = theirs
    return columns


def print_calibration(facts: Mapping[str, str], cautions: Sequence[str]) -> None:
    for subject, text in facts.items():
        typer.echo(f"{subject}: {text}")
    for caution in cautions:
        typer.echo(f"Warning: {caution}")
