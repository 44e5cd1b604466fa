"""`unbunch tune`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from training.audit.calibration import read_calibration
from training.evaluation.episodes import (
    block_specs,
    demand_levels,
    make_folder,
    plan_jobs,
    run_episodes,
    tuning_specs,
)
from training.evaluation.specs import Simulator, hash_network, scenario_of
from training.option_groups import Days, Machines, with_groups
from training.options import CalibrationFile
from training.tuning.search import RANGES, Candidate, Search, choose, run_searches, shortlist
from unbunch.errors import ModelError
from unbunch.network.store import load_network, save_network
from unbunch.results.comparison import NO_CONTROL
from unbunch.results.measures import Episode
from unbunch.scenarios import options
from unbunch.scenarios.day import TUNING_SEEDS

app = typer.Typer()


@app.command()
@with_groups
def tune(
    scenario: options.ScenarioName,
    out: Annotated[Path, typer.Option(dir_okay=False, help="The network file to write.")],
    simulator: Annotated[
        Simulator, typer.Option(help="Where the rules will be judged.")
    ] = Simulator.FAST,
    rule: Annotated[
        list[str] | None, typer.Option(help="A rule to tune. Default: all five.")
    ] = None,
    blocks: Annotated[int, typer.Option(min=1, max=1000, help="Days to simulate.")] = 10,
    candidates: Annotated[int, typer.Option(min=1, help="For each rule, to run in SUMO.")] = 6,
    sumo_days: Annotated[int, typer.Option(min=1, max=1000, help="Days for each candidate.")] = 3,
    limits: options.Limits = None,
    calibration: CalibrationFile = None,
    *,
    days: Days,
    machines: Machines,
) -> None:
    """Tune the rules' constants, and write the network with them. Run it again to resume."""
    rules = list(dict.fromkeys(rule or RANGES))
    if unknown := [name for name in rules if name not in RANGES]:
        raise ModelError(f"cannot tune {unknown[0]!r}: the rules are {', '.join(RANGES)}")
    conditions = days.conditions()
    levels, fitted = demand_levels(conditions, days.demand), read_calibration(calibration)
    network = load_network(scenario)
    hashed = hash_network(network, options.rules_from(limits, network))
    cache = machines.cache or out.with_name(f"{out.name}.cache")
    scenario_of(hashed)  # A network with no trips fails here, before any folder is made.
    make_folder(out.parent)
    make_folder(cache)

    specs, pool = tuple(block_specs(TUNING_SEEDS, blocks, levels)), machines.pool
    rivals = 2 * candidates if simulator is Simulator.SUMO else 0
    tried = run_searches([Search(hashed, fitted, r, specs, rivals) for r in rules], cache, pool)
    listed = [shortlist(tried[name], candidates) for name in rules]
    chosen, sumo = [each[0] for each in listed], dict[str, float]()
    if simulator is Simulator.SUMO:
        models = [NO_CONTROL, *(candidate.model for each in listed for candidate in each)]
        few = tuning_specs(sumo_days, levels)
        in_sumo = plan_jobs(hashed, Simulator.SUMO, models, few)
        in_fast = plan_jobs(hashed, Simulator.FAST, models, few, fitted)
        sumo = objective_changes(run_episodes(in_sumo, cache, "SUMO", pool))
        fast = objective_changes(run_episodes(in_fast, cache, "Fast simulator", pool))
        chosen = [choose(each, sumo, fast) for each in listed]

    constants = network.holding.rules | {each.rule: each.constants for each in chosen}
    save_network(replace(network, holding=replace(network.holding, rules=constants)), out)
    _print_choices(chosen, sumo)
    typer.echo(f"Wrote {out}")


def _print_choices(chosen: Sequence[Candidate], sumo: Mapping[str, float]) -> None:
    figures = ["Fast", "SUMO"] if sumo else ["Fast"]
    columns = (Column(name, justify="right", no_wrap=True) for name in figures)
    table = Table("Rule", "Constants", *columns, box=box.SIMPLE)
    for each in chosen:
        constants = " ".join(f"{name}={value:g}" for name, value in each.constants.items())
        changes = [each.change, sumo[each.model]] if sumo else [each.change]
        table.add_row(each.rule, constants, *(f"{change:+.2%}" for change in changes))
    Console().print(table)
    typer.echo("Changes in the objective on the tuning days, which flatter them: evaluate next.")


def objective_changes(episodes: Sequence[Episode]) -> dict[str, float]:
    """By model: the change in the mean objective, as a share of that without control."""
    scores_s: dict[str, list[float]] = {}
    for episode in episodes:
        scores_s.setdefault(episode.result["model"], []).append(episode.result["objective"])
    unheld_s = fmean(scores_s[NO_CONTROL])
    return {
        model: fmean(each) / unheld_s - 1.0 if unheld_s else 0.0 for model, each in scores_s.items()
    }
