"""`unbunch fit`, and how its options make the network to fit."""

import importlib
import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import numpy as np
import typer

from training.evaluation.episodes import make_folder, require_fresh
from training.evaluation.specs import Simulator
from training.fit.demand_prior import with_demand_prior
from training.fit.earlier import NETWORK_FILE, Origin, read_fit, write_origin
from training.fit.forecast import COMPARING, TRAINING, TUNING, forecast
from training.fit.learning import FITTED
from training.fit.limits import (
    LIMITS_FILE,
    leave_unadvised,
    refuse_contradictions,
    refuse_overwriting,
    write_limits,
)
from training.fit.places import compare_places, control_stops_by_line
from training.fit.savings import find_savings
from training.fit.sections import (
    ASSUMED,
    assumptions_section,
    findings,
    places_section,
    planning_section,
)
from training.fit.stages import START, Stages, choose, effort_for, write_choice
from training.options import Cache, FirstSeed, RayAddress, Workers
from training.visit_calibration.calibration import calibrate_network
from training.visit_calibration.check import DayCheck
from training.visit_calibration.cli import print_calibration
from training.visit_calibration.section import calibration_section
from unbunch.embeddings.cache import find_cache
from unbunch.errors import FeedError, NetworkError
from unbunch.gtfs import import_gtfs_with_notes
from unbunch.gtfs.options import Strict
from unbunch.gtfs.summary import summarise
from unbunch.network.built_in import BUILT_IN
from unbunch.network.calendar import calendars_on, service_span
from unbunch.network.checks import check_network
from unbunch.network.model import Network
from unbunch.network.store import load_network, save_network
from unbunch.policies import load_policy
from unbunch.pool import Pool
from unbunch.results.comparison import NO_CONTROL, compare
from unbunch.results.report import REPORT_FILE, write_results
from unbunch.results.statistics import FEWEST_BLOCKS
from unbunch.results.summary import PARTIAL_COMPLIANCE, print_summary
from unbunch.results.verdict import print_comparison
from unbunch.scenarios import options
from unbunch.scenarios.scenario import prepare_scenario
from unbunch.terminal import printable
from unbunch.visits import options as recorded
from unbunch.visits.compliance import measure_compliance
from unbunch.visits.records import Records, read_records

app = typer.Typer()

BLOCKS = {Simulator.FAST: 30, Simulator.SUMO: 10}
Names = list[str] | None


@app.command()
def fit(
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to write.")],
    source: Annotated[
        str | None,
        typer.Argument(metavar="GTFS", help="A zip or folder, a network file or a built-in."),
    ] = None,
    earlier: Annotated[
        Path | None,
        typer.Option("--from", help="An earlier fit's folder, in place of the feed and visits."),
    ] = None,
    visits: Annotated[
        str | None, typer.Option(help=f"To calibrate on: {recorded.RECORDS_HELP}")
    ] = None,
    dates: recorded.Dates = None,
    exclude_dates: recorded.ExcludedDates = None,
    column: recorded.Columns = None,
    stop_averages: recorded.Averages = None,
    local_times: recorded.LocalTimes = False,
    simulation: recorded.Simulation = None,
    route: Annotated[Names, typer.Option(help="An id or short name. Repeat for several.")] = None,
    date: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d", "%Y%m%d"], help="Default: the busiest weekday."),
    ] = None,
    boardings: Annotated[
        Names, typer.Option(help="A day's, where there are no counts: N in all, or ROUTE=N.")
    ] = None,
    embeddings: options.Embeddings = None,
    limits: options.Limits = None,
    control_stop: Annotated[Names, typer.Option(help="Hold only at these stop ids.")] = None,
    max_hold: Annotated[float | None, typer.Option(min=1, help="Seconds. Default: 60.")] = None,
    wait_weight: Annotated[
        float | None, typer.Option(min=0.1, help="Of waiting, against riding. Default: 2.")
    ] = None,
    simulator: Annotated[Simulator, typer.Option(help="Where to compare.")] = Simulator.FAST,
    blocks: Annotated[
        int | None, typer.Option(min=FEWEST_BLOCKS, max=1000, help="Default: 30, or 10 in SUMO.")
    ] = None,
    first_seed: FirstSeed = 1,
    effort: Annotated[
        float, typer.Option(min=0.001, max=100, help="A factor on tuning and training.")
    ] = 1.0,
    compliance: Annotated[
        float | None,
        typer.Option(
            help="The share of holds that drivers follow. Default: as measured in --visits, or 1.",
            rich_help_panel="Conditions",
        ),
    ] = None,
    events: options.Events = None,
    event_loss: options.EventLoss = 0.0,
    event_delay: options.EventDelay = 0.0,
    no_loads: options.NoLoads = False,
    reporting: options.Reporting = 1.0,
    cache: Cache = None,
    workers: Workers = None,
    ray: RayAddress = None,
    strict: Strict = False,
) -> None:
    """Tune the rules and adapt the actor to a network, and write the one that tests best.

    Run it again to resume.
    """
    conditions = options.conditions_from(
        drained=True,
        compliance=1.0 if compliance is None else compliance,
        events=events,
        event_loss=event_loss,
        event_delay=event_delay,
        no_loads=no_loads,
        reporting=reporting,
    )
    of_visits = {
        "--dates": dates,
        "--exclude-dates": exclude_dates,
        "--column": column,
        "--stop-averages": stop_averages,
        "--local-times": local_times,
        "--simulation": simulation,
    }
    settled = {
        "GTFS": source,
        "--visits": visits,
        **of_visits,
        "--route": route,
        "--date": date,
        "--boardings": boardings,
        "--strict": strict,
    }
    if earlier and (given := [name for name, value in settled.items() if value]):
        raise NetworkError(
            f"--from takes the earlier fit's network as it is: leave out {' and '.join(given)}"
        )
    if not visits and (given := [name for name, value in of_visits.items() if value]):
        raise FeedError(f"{given[0]} is about --visits, and there are none")
    reading = recorded.record_options(
        dates=dates,
        exclude_dates=exclude_dates,
        column=column,
        stop_averages=stop_averages,
        local_times=local_times,
        simulation=simulation,
    )
    if simulator is Simulator.SUMO:
        importlib.import_module("sumo_bridge.episode")  # A missing extra must not wait to be told.
    if earlier:
        network, origin = read_fit(earlier)
    elif source:
        network = open_source(source, route or (), strict)
        origin = Origin(network.holding, bool(boardings))
    else:
        raise NetworkError("give a GTFS feed or a network to fit, or an earlier fit with --from")
    network = on_date(network, date.date()) if date else network
    network = with_holding(network, control_stop or (), max_hold, wait_weight)
    load_policy(START, network, embeddings)
    rules = options.rules_from(limits, network)
    refuse_contradictions(network, rules, bool(control_stop), max_hold)
    refuse_overwriting(out, limits)
    records = read_records(visits, network, reading) if visits else None
    checks: list[DayCheck] = []
    if boardings:
        # Visits show which routes are counted. Run times must then be fitted net of the new dwell.
        counted = calibrate_network(network, records).network if records else network
        network = with_boardings(counted, boardings)
    if records:
        calibrated = calibrate_network(network, records)
        network, checks = calibrated.network, calibrated.checks
        origin = replace(origin, facts=calibrated.facts(), cautions=calibrated.cautions)
        origin = with_compliance(origin, records)
    if not earlier and (tagged := find_cache(network, embeddings, None)):
        network = with_demand_prior(network, tagged)
    print_calibration(origin.facts, origin.cautions)
    if compliance is None and origin.compliance is not None:
        conditions = replace(conditions, compliance=origin.compliance)

    sized = effort_for(prepare_scenario(network, rules), effort)
    stages = Stages(
        conditions, sized, embeddings, cache or out / "cache", Pool(workers, ray), rules
    )
    specs = stages.specs(first_seed, blocks or BLOCKS[simulator])
    later = range(specs[-1].seed + 1, specs[-1].seed + 1 + sized.stop_days)
    require_fresh(stages.specs(later.stop, 1))
    for folder in (out, stages.cache):
        make_folder(folder)
    expected = forecast(stages, network, specs)
    typer.echo(f"{expected.first_estimate()}\n{expected.beginning(TUNING)}", err=True)
    network = stages.tune(network)
    typer.echo(expected.beginning(TRAINING), err=True)
    fitted = stages.train(network)
    typer.echo(expected.beginning(COMPARING), err=True)
    rules = leave_unadvised(network, rules, stages.routes_without_gain(network, fitted))
    stages = replace(stages, rules=rules)
    episodes = stages.compare(network, fitted, simulator, specs)
    model, why = choose(compare([episode.result for episode in episodes]))

    scenario = prepare_scenario(network, rules)
    chosen = str(fitted.path.resolve()) if model == FITTED else model
    savings = find_savings(scenario, load_policy(chosen, network, embeddings), later, conditions)
    sections, partly_followed = [], []
    if model != NO_CONTROL:
        held = [episode for episode in episodes if episode.result["model"] == model]
        places = compare_places(stages, network, chosen, specs)
        sections.append(places_section(places, control_stops_by_line(scenario, held)))
        if conditions.compliance > PARTIAL_COMPLIANCE:
            partly_followed = stages.run_partly_followed(network, chosen, simulator, specs)
    sections += [
        planning_section(network, rules, why, savings),
        assumptions_section(network, origin.boardings_given, limits),
    ]
    if origin.facts:
        sections.append(calibration_section(network, origin.facts, checks))
    save_network(network, out / NETWORK_FILE)
    write_origin(out, origin)
    write_choice(out / "model", model, why, network, fitted, rules)
    write_limits(out, rules)
    comparison = write_results(
        out,
        scenario,
        episodes,
        simulator=simulator.value,
        conditions=conditions,
        limits=limits,
        featured=model,
        partly_followed=partly_followed,
        cautions=[ASSUMED] * any(route.assumed for route in savings.routes) + origin.cautions,
        sections=sections,
    )
    print_summary(comparison)
    print_comparison(comparison)
    serve = ["unbunch", "serve", "--network", out / NETWORK_FILE, "--model", out / "model"]
    serve += ["--embeddings", embeddings] if embeddings else []
    serve += ["--limits", out / LIMITS_FILE]
    typer.echo("\n" + printable(" ".join([why, *findings(network, rules, savings)])))
    typer.echo(f"\nRead {out / REPORT_FILE}, then:\n  {shlex.join(map(str, serve))}")


def open_source(source: str, routes: Sequence[str], strict: bool = False) -> Network:
    """For a GTFS feed, it prints what was imported and repaired."""
    if source not in BUILT_IN and Path(source).suffix.lower() != ".json":
        network, notes = import_gtfs_with_notes(source, routes, strict)
        today = datetime.now(ZoneInfo(network.timezone)).date()
        typer.echo(summarise(network, notes, today) + "\n")
        return network
    if routes:
        raise NetworkError("--route chooses among a GTFS feed's routes, and this is a network")
    return load_network(source)


def with_compliance(origin: Origin, records: Records) -> Origin:
    """Where the records have holds that were issued."""
    measured = measure_compliance(records.visits).overall
    if not measured.holds:
        return origin
    checked = f"{measured.checked:,} of {measured.holds:,} holds could be checked"
    if measured.share is None:
        return replace(origin, facts=origin.facts | {"Compliance": f"unknown: only {checked}"})
    fact = (
        f"{measured.share:.0%}, between {measured.low:.0%} and {measured.high:.0%} ({checked}). "
        "The simulated drivers follow that share, unless --compliance is given"
    )
    facts = origin.facts | {"Compliance": fact}
    return replace(origin, facts=facts, compliance=round(measured.share, 2))


def on_date(network: Network, day: date) -> Network:
    if not calendars_on(network, day):
        first, last = service_span(network)
        raise NetworkError(f"nothing runs on {day}: the calendar is from {first} to {last}")
    if network.study:
        return replace(network, study=replace(network.study, service_date=day))
    return replace(network, service_date=day)


def with_holding(
    network: Network, stop_ids: Sequence[str], max_hold_s: float | None, wait_weight: float | None
) -> Network:
    holding, index_of = network.holding, {stop.id: n for n, stop in enumerate(network.stops)}
    named = [stop_id.strip() for given in stop_ids for stop_id in _listed(given, index_of)]
    if unknown := [stop_id for stop_id in named if stop_id not in index_of]:
        raise NetworkError(
            f"there is no stop {unknown[0]!r} on these routes: ids are like {network.stops[0].id!r}"
        )
    holding = replace(
        holding,
        control_stops=tuple(sorted({index_of[each] for each in named})) or holding.control_stops,
        max_hold_s=holding.max_hold_s if max_hold_s is None else max_hold_s,
        wait_weight=holding.wait_weight if wait_weight is None else wait_weight,
    )
    network = replace(network, holding=holding)
    check_network(network)
    return network


def with_boardings(network: Network, given: Sequence[str]) -> Network:
    """Each is `ROUTE=N`, or `N` for all the other routes that have no counts together."""
    timetable, route = (
        prepare_scenario(network).timetable,
        np.array([p.route for p in network.patterns]),
    )
    riders = np.bincount(timetable.pattern, timetable.riders, len(route))
    free = np.array([pattern.demand.source != "counted" for pattern in network.patterns])
    ids, scale = [each.id for each in network.routes], np.ones(len(route))
    for text in sorted(given, key=lambda text: "=" not in text):
        name, _, number = (part.strip() for part in text.rpartition("="))
        if name and name not in ids:
            raise NetworkError(f"--boardings {text!r}: the routes are {', '.join(ids)}")
        chosen = free & (route == ids.index(name)) if name else free
        if not riders[chosen].sum():
            raise NetworkError(
                f"--boardings {text!r}: those riders are counted or given already, or no trip runs"
            )
        scale[chosen], free = _count(text, number) / riders[chosen].sum(), free & ~chosen
    patterns = []
    for pattern, factor in zip(network.patterns, scale.tolist(), strict=True):
        by_hour = tuple(round(factor * each, 3) for each in pattern.demand.riders_per_trip)
        scaled = replace(pattern, demand=replace(pattern.demand, riders_per_trip=by_hour))
        patterns.append(pattern if factor == 1 else scaled)
    network = replace(network, patterns=tuple(patterns))
    check_network(network)
    return network


def _listed(given: str, known: dict[str, int]) -> list[str]:
    return [given] if given in known else given.split(",")


def _count(text: str, number: str) -> int:
    if not (number.isascii() and number.isdigit() and 0 < float(number) < 1e9):
        raise NetworkError(f"--boardings {text!r} is not of the form 12000 or ROUTE=12000")
    return int(number)
