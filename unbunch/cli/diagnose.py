"""`unbunch diagnose`."""

from pathlib import Path
from typing import Annotated

import typer

from unbunch.diagnosis.headways import Thresholds
from unbunch.diagnosis.report import diagnose, write_diagnosis
from unbunch.diagnosis.service import AbsentTrips
from unbunch.gtfs.options import Strict
from unbunch.network.spacing import BUNCHED_SHARE, GAP_HEADWAYS
from unbunch.results.report import REPORT_FILE
from unbunch.terminal import printable
from unbunch.visits import options
from unbunch.visits.records import read_records

PRINTED_LINES = 10

app = typer.Typer(add_completion=False)


@app.command("diagnose")
def diagnose_records(
    source: options.GtfsOrNetwork,
    records: options.RecordsPath,
    out: Annotated[Path, typer.Option(help="The folder for report.html and diagnosis.json.")],
    route: options.Routes = None,
    bunched_share: Annotated[
        float, typer.Option(help="Bunched is under this share of the scheduled headway.")
    ] = BUNCHED_SHARE,
    bunched_s: Annotated[
        float | None, typer.Option(help="Or else, bunched is under this many seconds.")
    ] = None,
    gap_headways: Annotated[
        float, typer.Option(help="A gap is over this many scheduled headways.")
    ] = GAP_HEADWAYS,
    gap_over_s: Annotated[
        float | None, typer.Option(help="Or else, a gap is this many seconds over the headway.")
    ] = None,
    absent_trips: Annotated[
        AbsentTrips, typer.Option(help="What a trip with no record is. auto goes by the evidence.")
    ] = AbsentTrips.AUTO,
    dates: options.Dates = None,
    exclude_dates: options.ExcludedDates = None,
    column: options.Columns = None,
    stop_averages: options.Averages = None,
    local_times: options.LocalTimes = False,
    simulation: options.Simulation = None,
    strict: Strict = False,
) -> None:
    """Report where, when and why recorded buses bunch, and whether holding is likely to help."""
    thresholds = Thresholds(bunched_share, bunched_s, gap_headways, gap_over_s, absent_trips)
    reading = options.record_options(
        dates=dates,
        exclude_dates=exclude_dates,
        column=column,
        stop_averages=stop_averages,
        local_times=local_times,
        simulation=simulation,
    )
    network = options.load_gtfs_or_network(source, route, strict)
    recorded = read_records(records, network, reading)
    options.print_notes(recorded.notes)
    diagnosis = diagnose(recorded, network, thresholds)
    write_diagnosis(out, diagnosis)
    for line in diagnosis.lines[:PRINTED_LINES]:
        typer.echo(
            f"{printable(line.name)}: excess wait {line.excess_wait_s:z.0f} s, "
            f"{line.bunched_share:.0%} bunched, {line.gap_share:.0%} gaps"
        )
    typer.echo(printable(f"Wrote {out / REPORT_FILE}"))
