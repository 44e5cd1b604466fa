"""`unbunch visits`."""

from pathlib import Path
from typing import Annotated

import typer

from unbunch.errors import FeedError
from unbunch.gtfs.options import Strict
from unbunch.visits import options
from unbunch.visits.records import read_records
from unbunch.visits.tides import write_package, write_table

app = typer.Typer(add_completion=False)


@app.command()
def visits(
    source: options.GtfsOrNetwork,
    records: options.RecordsPath,
    out: Annotated[Path, typer.Option(help="A .csv file, or a folder for a TIDES package.")],
    route: options.Routes = None,
    dates: options.Dates = None,
    exclude_dates: options.ExcludedDates = None,
    column: options.Columns = None,
    local_times: options.LocalTimes = False,
    simulation: options.Simulation = None,
    strict: Strict = False,
) -> None:
    """Write recorded service as TIDES stop visits, and say what was used and dropped."""
    chosen = options.record_options(
        dates=dates,
        exclude_dates=exclude_dates,
        column=column,
        local_times=local_times,
        simulation=simulation,
    )
    is_table = out.suffix.lower() == ".csv"
    if out.suffix and not is_table and not out.is_dir():
        raise FeedError("--out must name a .csv file, or a folder")
    read_from = Path(records).resolve()
    if out.resolve() in (read_from, read_from.parent):
        raise FeedError(f"--out {out} could overwrite the records")
    network = options.load_gtfs_or_network(source, route, strict)
    found = read_records(records, network, chosen)
    (write_table if is_table else write_package)(found.visits, network.timezone, out)
    options.print_notes(found.notes)
    typer.echo(f"Wrote {len(found.visits):,} stop visits to {out}")
