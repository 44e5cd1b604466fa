"""`unbunch diagnose`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from unbunch.diagnosis.absences import AbsentTrips
from unbunch.diagnosis.headways import Thresholds
from unbunch.diagnosis.options import ON_TIME, OnTime, on_time_window, whole_range
from unbunch.diagnosis.periods import HOURS, Periods
from unbunch.diagnosis.report import Diagnosis, diagnose, write_diagnosis
from unbunch.gtfs.options import Strict
from unbunch.network.spacing import BUNCHED_SHARE, GAP_HEADWAYS
from unbunch.pool.options import RayAddress, Workers
from unbunch.results.report import REPORT_FILE
from unbunch.terminal import printable
from unbunch.visits import options
from unbunch.visits.journal import served_network
from unbunch.visits.records import store_records

PRINTED_LINES = 10

app = typer.Typer(add_completion=False)


@app.command("diagnose")
def diagnose_records(
    source: options.GtfsOrNetwork,
    records: options.RecordsPath,
    out: Annotated[Path, typer.Option(help="The folder for the report and its tables.")],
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
    on_time: OnTime = ON_TIME,
    hours: Annotated[
        list[str] | None,
        typer.Option(metavar="FROM..UNTIL", help="A part of the day, as in 7..9. Repeat for each."),
    ] = None,
    before: Annotated[
        list[str] | None,
        typer.Option(metavar="DATES", help="FIRST..LAST, to set beside --after. May be repeated."),
    ] = None,
    after: Annotated[
        list[str] | None, typer.Option(metavar="DATES", help="The dates to set beside --before.")
    ] = None,
    dates: options.Dates = None,
    exclude_dates: options.ExcludedDates = None,
    column: options.Columns = None,
    stop_averages: options.Averages = None,
    local_times: options.LocalTimes = False,
    simulation: options.Simulation = None,
    strict: Strict = False,
    workers: Workers = None,
    ray: RayAddress = None,
    cache: options.Cache = None,
) -> None:
    """Report where, when and why recorded buses bunch, and whether holding is likely to help."""
    thresholds = Thresholds(
        bunched_share=bunched_share,
        bunched_s=bunched_s,
        gap_headways=gap_headways,
        gap_over_s=gap_over_s,
        absent_trips=absent_trips,
        on_time_s=on_time_window(on_time),
    )
    periods = Periods(
        hours=tuple(whole_range("--hours", text, "7..9") for text in hours or ()) or HOURS,
        before=tuple(options.date_range("--before", text) for text in before or ()),
        after=tuple(options.date_range("--after", text) for text in after or ()),
    )
    reading = options.record_options(
        dates=dates,
        exclude_dates=exclude_dates,
        column=column,
        stop_averages=stop_averages,
        local_times=local_times,
        simulation=simulation,
        workers=workers,
        ray=ray,
        cache=cache or out / "cache",
    )
    network = options.load_gtfs_or_network(source, route, strict)
    network = served_network(records, network, simulation)
    recorded = store_records(records, network, reading)
    options.print_notes(recorded.notes)
    terminal = Console(stderr=True)
    with Progress(console=terminal, transient=True, disable=not terminal.is_terminal) as bar:
        task = bar.add_task("Diagnosing routes", total=len(network.routes))
        diagnosis = diagnose(
            recorded, network, thresholds, periods, lambda done: bar.update(task, completed=done)
        )
    write_diagnosis(out, diagnosis)
    for sentence in _summary(diagnosis):
        typer.echo(printable(sentence))
    typer.echo(printable(f"Wrote {out / REPORT_FILE}"))


def _summary(diagnosis: Diagnosis) -> Iterator[str]:
    for line in diagnosis.lines[:PRINTED_LINES]:
        against = " against even spacing" * (line.yardstick == "even_spacing")
        short = ". The timetable allows too little running time" * line.short_of_time
        yield (
            f"{line.name}: excess wait {line.excess_wait_s:z.0f} s{against}, "
            f"{line.bunched_share:.0%} bunched, {line.gap_share:.0%} gaps{short}"
        )
    for unmeasured in diagnosis.unmeasured_lines[:PRINTED_LINES]:
        yield f"{unmeasured.name}: not measured, since no two trips in a row have a record"
    if diagnosis.misfit_warning:
        yield diagnosis.misfit_warning
