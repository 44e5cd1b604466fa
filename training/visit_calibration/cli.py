"""`unbunch network calibrate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from training.visit_calibration.calibration import calibrate_network
from training.visit_calibration.section import calibration_page
from unbunch.files import write_atomically
from unbunch.network.carry_over import carry_over
from unbunch.network.store import load_network, save_network
from unbunch.terminal import printable
from unbunch.visits import options
from unbunch.visits.journal import served_network
from unbunch.visits.records import read_records

app = typer.Typer()


@app.command()
def calibrate(
    network: Annotated[str, typer.Argument(help="A built-in scenario or a network file.")],
    records: options.RecordsPath,
    out: Annotated[Path, typer.Option(dir_okay=False, help="The network file to write.")],
    dates: options.Dates = None,
    exclude_dates: options.ExcludedDates = None,
    column: options.Columns = None,
    stop_averages: options.Averages = None,
    local_times: options.LocalTimes = False,
    simulation: options.Simulation = None,
) -> None:
    """Fit run times, dwell and demand to recorded service, and check them on left-out days."""
    chosen = options.record_options(
        dates=dates,
        exclude_dates=exclude_dates,
        column=column,
        stop_averages=stop_averages,
        local_times=local_times,
        simulation=simulation,
    )
    page = out.with_name(f"{out.stem}-check.html")
    loaded = load_network(network)
    served = served_network(records, loaded, simulation)
    calibrated = calibrate_network(served, read_records(records, served, chosen))
    fitted = calibrated.network
    save_network(fitted if served is loaded else carry_over(loaded, fitted).network, out)
    write_atomically(page, calibration_page(calibrated))
    print_calibration(calibrated.facts(), calibrated.cautions)
    typer.echo(f"Wrote {out}, and plots of recorded against simulated headways in {page}")


def print_calibration(facts: Mapping[str, str], cautions: Sequence[str]) -> None:
    for subject, text in facts.items():
        typer.echo(f"{subject}: {printable(text)}")
    for caution in cautions:
        typer.echo(f"Warning: {caution}")
