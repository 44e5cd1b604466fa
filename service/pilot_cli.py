"""`unbunch pilot`. It is here because the report reads the plan that the journal followed."""

from contextlib import closing
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from service.journal.opening import chosen_fleet, open_journal
from service.journal.pilots import FollowedPlan, PilotLog
from service.journal.timetables import journal_network
from unbunch.diagnosis.headways import Thresholds, line_days
from unbunch.diagnosis.options import ON_TIME, OnTime, on_time_window
from unbunch.errors import PilotError
from unbunch.network.calendar import DATE_FORMATS, service_span
from unbunch.network.store import load_network
from unbunch.pilot.analysis import FEWEST_PAIRS, days_needed
from unbunch.pilot.findings import analyse
from unbunch.pilot.plan import PilotPlan, draw_plan, read_plan, route_groups, save_plan
from unbunch.pilot.report import PILOT_FILE, write_report
from unbunch.results.report import REPORT_FILE
from unbunch.terminal import printable
from unbunch.visits import options as opt
from unbunch.visits.journal import served_network
from unbunch.visits.records import read_records

app = typer.Typer(
    add_completion=False, no_args_is_help=True, help="Plan a randomised trial, and report on it."
)

NETWORK_HELP = "A built-in scenario or a network file."
REHEARSAL = (
    "The service ran with --clock events, as it does for simulated or replayed buses. If these "
    "were such, this is a rehearsal, and no evidence from the street."
)


@app.command("plan")
def plan_pilot(
    network: Annotated[str, typer.Argument(help=NETWORK_HELP)],
    route: Annotated[list[str], typer.Option(help="A route_id. Repeat for several.")],
    first: Annotated[
        datetime, typer.Option("--from", formats=DATE_FORMATS, help="The first date.")
    ],
    out: Annotated[Path, typer.Option(help="The plan to write.")],
    days: Annotated[
        int | None, typer.Option(help="Days of service, in both arms. Default: as --records need.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Decides the draw.")] = 1,
    records: Annotated[
        str | None, typer.Option(help=f"Days with no holding, for the spread. {opt.RECORDS_HELP}")
    ] = None,
    effect: Annotated[float, typer.Option(help="The cut in excess wait to be found.")] = 0.25,
    dates: opt.Dates = None,
    exclude_dates: opt.ExcludedDates = None,
    column: opt.Columns = None,
    local_times: opt.LocalTimes = False,
) -> None:
    """Draw which route-days are advised, and say how many days are needed."""
    loaded, needed = load_network(network), None
    groups = route_groups(loaded, route)
    if records:
        options = opt.record_options(
            dates=dates, exclude_dates=exclude_dates, column=column, local_times=local_times
        )
        served = served_network(records, loaded, None)
        recorded = read_records(records, served, options)
        opt.print_notes(recorded.notes)
        need = days_needed(line_days(recorded, served), groups, effect)
        needed = need.days
        _say(
            f"On {need.recorded_days} days, excess wait was {need.excess_wait_s:.0f} s, and varied "
            f"from day to day by {need.spread_s:.0f} s. An 80% chance to find a cut of "
            f"{effect:.0%} needs {needed} days."
        )
    if (days := needed if days is None else days) is None:
        raise PilotError("give --days, or --records from which to work out how many are needed")
    plan = draw_plan(loaded, groups, first.date(), days, seed)
    if out.exists() and not _holds(out, plan):
        raise PilotError(f"{out} exists, and a pilot may be following it: give another --out")
    save_plan(plan, out)

    _say(
        f"Wrote {out}: pilot {plan.id}, {len(plan.dates)} days, {plan.dates[0]} to {plan.dates[-1]}"
    )
    for group in plan.groups:
        who = f"Routes {', '.join(group.routes)} share buses or stops, and are advised together"
        who = who if len(group.routes) > 1 else f"Route {group.routes[0]} is advised"
        _say(f"{who} on {', '.join(sorted(str(pair.on) for pair in group.pairs))}")
    start, end = service_span(loaded)
    if not start <= plan.dates[0] <= plan.dates[-1] <= end:
        _say(
            f"The timetable runs from {start} to {end}: load the next one into the service in time."
        )
    if sum(len(group.pairs) for group in plan.groups) < FEWEST_PAIRS:
        _say(f"Warning: with under {FEWEST_PAIRS} pairs of days, the verdict can only be unclear.")
    elif needed is None:
        _say("Give --records to learn whether that many days are enough.")
    elif len(plan.dates) < needed:
        _say(
            f"Warning: that is fewer than the {needed} days needed, so a real effect may be missed."
        )


@app.command()
def report(
    file: Annotated[Path, typer.Argument(help="The pilot's plan.")],
    network: Annotated[str, typer.Option(help=NETWORK_HELP)],
    state: Annotated[str, typer.Option(help="The journal: a file, or redis://...")],
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    exclude_dates: opt.ExcludedDates = None,
    simulation: opt.Simulation = None,
    on_time: OnTime = ON_TIME,
) -> None:
    """Say whether holding helped. The service may be running."""
    thresholds = Thresholds(on_time_s=on_time_window(on_time))
    plan, loaded = read_plan(file), load_network(network)
    with closing(open_journal(state, writing=False)) as journal:
        span, cautions = _dates_followed(plan, PilotLog(journal).record_of(plan))
        if journal.header().get("clock") == "events":
            cautions.append(REHEARSAL)
        loaded = journal_network(journal, loaded, chosen_fleet(journal, simulation))
    if absent := set(plan.routes) - {route.id for route in loaded.routes}:
        raise PilotError(f"the plan has route {min(absent)!r}, and network {loaded.name!r} has not")
    if exclude_dates:
        cautions.append(
            f"Left out on request: {', '.join(exclude_dates)}. The interval holds only if that "
            "was decided without regard to the days' results."
        )
    options = opt.record_options(exclude_dates=exclude_dates, simulation=simulation)
    records = read_records(state, loaded, replace(options, dates=(span,)))
    findings = analyse(plan, loaded, records, thresholds, cautions, options.excluded)
    write_report(out, findings, loaded, thresholds, records.notes.lines())

    opt.print_notes(records.notes)
    _say(f"{findings.headline}. {findings.evidence}")
    if (followed := findings.compliance.overall).share is not None:
        _say(f"Drivers followed {followed.share:.0%} of the {followed.checked:,} holds checked.")
    for caution in findings.cautions:
        _say(f"Caution: {caution}")
    for step in findings.next_steps:
        _say(f"Next: {step}")
    _say(f"Wrote {out / REPORT_FILE} and {out / PILOT_FILE}")


def _holds(path: Path, plan: PilotPlan) -> bool:
    try:
        return read_plan(path) == plan
    except PilotError:
        return False


def _dates_followed(plan: PilotPlan, followed: FollowedPlan) -> tuple[tuple[date, date], list[str]]:
    """The first and last dates on which the plan was in force, and a caution for any others."""
    first, last, cautions = plan.dates[0], plan.dates[-1], []
    if followed.adopted_on and followed.adopted_on > first:
        first = followed.adopted_on
        cautions.append(f"The service took up the plan on {first}, so earlier days are left out.")
    if followed.ended_on and followed.ended_on <= last:
        last = followed.ended_on - timedelta(1)
        cautions.append(f"The pilot was ended early, on {followed.ended_on}, which is left out.")
    if first > last:
        raise PilotError(f"pilot {plan.id} was ended before it had run a whole day")
    return (first, last), cautions


def _say(text: str) -> None:
    typer.echo(printable(text))
