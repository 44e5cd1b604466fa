"""`unbunch train dqn`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from training.dqn.learner import DqnRun, preset_of, read_sources, train_run
from training.dqn.settings import PRESETS, DqnSettings, Preset, StopInputs
from training.options import BundleFolder, RayAddress, Seed, Seeds, Workers
from training.seeds import DAYS_PER_SEED, seed_folders, train_seeds
from unbunch.network.store import load_network
from unbunch.pool import Pool
from unbunch.scenarios.options import Embeddings, ScenarioName


def dqn(
    scenario: ScenarioName = "campus-a",
    out: BundleFolder = Path("runs/dqn"),
    inputs: Annotated[
        StopInputs, typer.Option(help="What it knows of a stop.")
    ] = DqnSettings.inputs,
    embeddings: Embeddings = None,
    days: Annotated[
        int | None,
        typer.Option(min=1, max=DAYS_PER_SEED, help="Days to learn from. Default: the preset's."),
    ] = None,
    seed: Seed = 0,
    seeds: Seeds = 1,
    warm_start: Annotated[str | None, typer.Option(help="A DQN of another route.")] = None,
    preset: Annotated[
        Preset | None,
        typer.Option(help="The state and reward. Default: the warm start's, or time."),
    ] = None,
    workers: Workers = None,
    ray: RayAddress = None,
) -> None:
    """Train one DQN for all of a network's buses. Run it again to resume."""
    network = load_network(scenario)
    settings = PRESETS[preset or preset_of(warm_start)]
    settings = replace(settings, inputs=inputs, days=days or settings.days)
    runs = [
        DqnRun(network, replace(settings, seed=number), folder, embeddings, warm_start)
        for number, folder in seed_folders(out, seed, seeds).items()
    ]
    train = partial(train_run, sources=read_sources(runs[0]))
    for run, last in train_seeds(train, runs, settings.days, Pool(workers, ray)):
        typer.echo(
            f"Wrote {run.out}, with its learning curves in curves.png. On its check days, headway "
            f"CV is {last['headway_cv']:.2f} and Y is {last['y_s']:,.0f} s."
        )
