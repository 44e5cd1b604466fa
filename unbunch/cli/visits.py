"""`unbunch visits`."""

from pathlib import Path
from typing import Annotated

import typer

from unbunch.errors import FeedError
from unbunch.gtfs.options import Strict
from unbunch.pool.options import RayAddress, Workers
from unbunch.visits import options
from unbunch.visits.journal import served_network
from unbunch.visits.records import store_records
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
    workers: Workers = None,
    ray: RayAddress = None,
    cache: options.Cache = None,
) -> None:
    """Write recorded service as TIDES stop visits, and say what was used and dropped."""
    is_table = out.suffix.lower() == ".csv"
    chosen = options.record_options(
        dates=dates,
        exclude_dates=exclude_dates,
        column=column,
        local_times=local_times,
        simulation=simulation,
        workers=workers,
        ray=ray,
        cache=cache or (out.with_name(f"{out.name}.cache") if is_table else out / "cache"),
    )
    if out.suffix and not is_table and not out.is_dir():
        raise FeedError("--out must name a .csv file, or a folder")
    # A trips_performed.csv beside the records would be read with them from then on.
    if out.resolve() == Path(records).resolve().parent:
        raise FeedError(f"--out {out} is the folder of the records: name another")
    network = options.load_gtfs_or_network(source, route, strict)
    network = served_network(records, network, simulation)
    found = store_records(records, network, chosen)
    (write_table if is_table else write_package)(found, network, out)
    options.print_notes(found.notes)
    typer.echo(f"Wrote {found.notes.used:,} stop visits to {out}")
