"""`unbunch network from-records`."""

from pathlib import Path
from typing import Annotated

import typer

from unbunch.errors import FeedError
from unbunch.gtfs.summary import summarise_inferred
from unbunch.network.checks import is_time_zone
from unbunch.network.from_records import network_from_visits
from unbunch.network.store import save_network
from unbunch.visits.options import (
    Columns,
    Dates,
    ExcludedDates,
    LocalTimes,
    print_notes,
    record_options,
)
from unbunch.visits.records import read_stop_visits

app = typer.Typer(add_completion=False)


@app.command("from-records")
def from_records(
    records: Annotated[Path, typer.Argument(help="Stop visits, with or without scheduled times.")],
    timezone: Annotated[str, typer.Option(help="The agency's, such as America/Chicago.")],
    out: Annotated[Path, typer.Option(help="The network file to write.")],
    dates: Dates = None,
    exclude_dates: ExcludedDates = None,
    column: Columns = None,
    local_times: LocalTimes = False,
) -> None:
    """Make a network from recorded stop visits, where no GTFS feed matches them."""
    if not is_time_zone(timezone):
        raise FeedError(f"--timezone {timezone!r} is not a zone like America/Chicago")
    options = record_options(
        dates=dates, exclude_dates=exclude_dates, column=column, local_times=local_times
    )
    visits, notes = read_stop_visits(records, timezone, options)
    print_notes(notes)
    network, inferred = network_from_visits(visits, records.resolve().stem, timezone)
    summary = summarise_inferred(network, inferred)
    save_network(network, out)
    typer.echo(f"\n{summary}\n\nWrote {out}")
