"""`unbunch fit`."""

import importlib
import shlex
from datetime import datetime
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from training.evaluation.days import require_fresh
from training.evaluation.episodes import make_folder
from training.evaluation.jobs import Simulator
from training.fit.choice import choose, write_choice
from training.fit.effort import effort_for
from training.fit.learning import FITTED
from training.fit.savings import find_savings
from training.fit.sections import ASSUMED, assumptions_section, findings, planning_section
from training.fit.source import on_date, open_source, with_boardings, with_holding
from training.fit.stages import START, Stages
from training.history.calibration import calibrate_network
from training.history.cli import Columns, print_calibration, read_columns
from training.history.section import calibration_section
from training.options import Cache, FirstSeed, RayAddress, Workers
from training.pool import Pool
from unbunch.errors import FeedError
from unbunch.gtfs.summary import summarise
from unbunch.network.store import save_network
from unbunch.policies import load_policy
from unbunch.results.comparison import compare
from unbunch.results.printout import print_comparison
from unbunch.results.report import REPORT_FILE, write_results
from unbunch.results.statistics import FEWEST_BLOCKS
from unbunch.scenarios import options
from unbunch.scenarios.scenario import prepare_scenario
from unbunch.terminal import printable

app = typer.Typer()

BLOCKS = {Simulator.FAST: 30, Simulator.SUMO: 10}
Names = list[str] | None


@app.command()
def fit(
    source: Annotated[
        str, typer.Argument(metavar="GTFS", help="A zip or folder, a network file or a built-in.")
    ],
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to write.")],
    visits: Annotated[Path | None, typer.Option(help="TIDES stop visits to calibrate on.")] = None,
    column: Columns = None,
    route: Annotated[Names, typer.Option(help="An id or short name. Repeat for several.")] = None,
    date: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d", "%Y%m%d"], help="Default: the busiest weekday."),
    ] = None,
    boardings: Annotated[
        Names, typer.Option(help="A day's, where there are no counts: N in all, or ROUTE=N.")
    ] = None,
    embeddings: options.Embeddings = None,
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
    compliance: options.Compliance = 1.0,
    events: options.Events = None,
    event_loss: options.EventLoss = 0.0,
    event_delay: options.EventDelay = 0.0,
    no_loads: options.NoLoads = False,
    cache: Cache = None,
    workers: Workers = None,
    ray: RayAddress = None,
) -> None:
    """Tune the rules and adapt the actor to a network, and write the one that tests best.

    Run it again to resume.
    """
    conditions = options.conditions_from(
        drained=True,
        compliance=compliance,
        events=events,
        event_loss=event_loss,
        event_delay=event_delay,
        no_loads=no_loads,
    )
    if column and not visits:
        raise FeedError("--column names a column of --visits, and there are none")
    if simulator is Simulator.SUMO:
        importlib.import_module("sumo_bridge.episode")  # A missing extra must not wait to be told.
    network, notes = open_source(source, route or ())
    if notes is not None:
        typer.echo(
            summarise(network, notes, datetime.now(ZoneInfo(network.timezone)).date()) + "\n"
        )
    network = on_date(network, date.date()) if date else network
    network = with_holding(network, control_stop or (), max_hold, wait_weight)
    load_policy(START, network, embeddings)
    calibrated, columns = None, read_columns(column)
    if boardings:
        # Visits show which routes are counted. Run times must then be fitted net of the new dwell.
        counted = calibrate_network(network, visits, columns).network if visits else network
        network = with_boardings(counted, boardings)
    if visits:
        calibrated = calibrate_network(network, visits, columns)
        network = calibrated.network
        print_calibration(calibrated)

    sized = effort_for(prepare_scenario(network), effort)
    stages = Stages(conditions, sized, embeddings, cache or out / "cache", Pool(workers, ray))
    cells = stages.cells(first_seed, blocks or BLOCKS[simulator])
    later = range(cells[-1].seed + 1, cells[-1].seed + 1 + sized.stop_days)
    require_fresh(stages.cells(later.stop, 1))
    for folder in (out, stages.cache):
        make_folder(folder)
    network = stages.tune(network)
    fitted = stages.train(network)
    episodes = stages.compare(network, fitted, simulator, cells)
    model, why = choose(compare([episode.result for episode in episodes]))

    scenario = prepare_scenario(network)
    policy = load_policy(fitted.path if model == FITTED else model, network, embeddings)
    savings = find_savings(scenario, policy, later, conditions)
    sections = [
        planning_section(network, why, savings),
        assumptions_section(network, bool(boardings)),
    ]
    save_network(network, out / "network.json")
    write_choice(out / "model", model, why, network, fitted)
    comparison = write_results(
        out,
        scenario,
        episodes,
        simulator=simulator.value,
        conditions=conditions,
        featured=model,
        cautions=[ASSUMED] * any(route.assumed for route in savings.routes)
        + (calibrated.cautions if calibrated else []),
        sections=sections + ([calibration_section(calibrated)] if calibrated else []),
    )
    print_comparison(comparison)
    serve = ["unbunch", "serve", "--network", out / "network.json", "--model", out / "model"]
    serve += ["--embeddings", embeddings] if embeddings else []
    typer.echo("\n" + printable(" ".join([why, *findings(network, savings)])))
    typer.echo(f"\nRead {out / REPORT_FILE}, then:\n  {shlex.join(map(str, serve))}")
