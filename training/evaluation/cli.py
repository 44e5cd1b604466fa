"""`unbunch evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from training.audit.calibration import read_calibration
from training.evaluation.episodes import (
    block_specs,
    demand_levels,
    make_folder,
    plan_jobs,
    plan_today,
    read_model_set,
    require_fresh,
    run_episodes,
)
from training.evaluation.specs import Simulator, hash_network, scenario_of
from training.option_groups import Days, Machines, with_groups
from training.options import CalibrationFile, FirstSeed
from unbunch.network.store import load_network
from unbunch.results.report import write_results
from unbunch.results.summary import print_summary
from unbunch.results.verdict import print_comparison
from unbunch.scenarios import options

app = typer.Typer()


@app.command()
@with_groups
def evaluate(
    scenario: options.ScenarioName,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for the results.")],
    simulator: Annotated[Simulator, typer.Option(help="Where the days are run.")] = Simulator.FAST,
    model: Annotated[
        list[str] | None,
        typer.Option(
            help="A rule or bundle, or LABEL=A+B for the training seeds of one learner. "
            "Repeat for several. Default: general."
        ),
    ] = None,
    embeddings: options.Embeddings = None,
    limits: options.Limits = None,
    blocks: Annotated[int, typer.Option(min=1, max=10_000, help="Days to simulate.")] = 10,
    first_seed: FirstSeed = 1,
    trial: Annotated[
        bool, typer.Option("--trial", help="Confirm nothing, and allow tuning and training seeds.")
    ] = False,
    calibration: CalibrationFile = None,
    *,
    days: Days,
    machines: Machines,
) -> None:
    """Compare models with today's service on the same days. Run it again to resume."""
    conditions = days.conditions()
    specs = block_specs(first_seed, blocks, demand_levels(conditions, days.demand))
    if not trial:
        require_fresh(specs)
    model_set, network = read_model_set(model or ["general"]), load_network(scenario)
    hashed = hash_network(network, options.rules_from(limits, network))
    fitted = read_calibration(calibration)
    jobs = plan_jobs(hashed, simulator, model_set.models, specs, fitted, embeddings)
    jobs += plan_today(hashed, simulator, specs, fitted)
    prepared = scenario_of(hashed)
    make_folder(out)
    episodes = run_episodes(jobs, machines.cache_by(out), "Episodes", machines.pool)
    if trial:
        episodes = [replace(each, result=each.result | {"trial": True}) for each in episodes]
    comparison = write_results(
        out,
        prepared,
        episodes,
        simulator=simulator.value,
        conditions=conditions,
        limits=limits,
        groups=model_set.groups,
    )
    print_summary(comparison)
    print_comparison(comparison)
    if simulator is Simulator.SUMO:
        typer.echo(f"Teleports: {sum(episode.result['teleports'] for episode in episodes):,}")
    typer.echo(f"Wrote {out / 'results.json'} and {out / 'report.html'}")
