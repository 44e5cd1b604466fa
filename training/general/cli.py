"""`unbunch train general`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from rich.progress import Progress

from training.checkpoint import CHECKPOINT
from training.general import VOCABULARY_CACHE
from training.general.actor import export_weights
from training.general.distribution import drawn_days
from training.general.evolution import (
    EARLIEST_S,
    LONGEST_S,
    EvolutionSettings,
    TrainingDistribution,
    evolve,
)
from training.general.weights import TRAINED_INPUTS, read_weights, starting_weights, trained_weights
from training.options import BundleFolder
from unbunch.bundle.store import read_bundle, write_bundle
from unbunch.embeddings.cache import read_cache
from unbunch.errors import ModelError
from unbunch.results.objective import describe_objective

HARM_COST = 4.0
"""A model for any route should not cost riders more time than no control, even to be on time."""


def general(
    out: BundleFolder = Path("runs/general"),
    linear_generations: Annotated[
        int | None,
        typer.Option(min=0, help="Of evolution, for the heads alone. Default: as --generations."),
    ] = None,
    generations: Annotated[
        int, typer.Option(min=0, help="Then these, with the hidden layer too.")
    ] = EvolutionSettings.generations,
    embedding_generations: Annotated[
        int, typer.Option(min=0, help="Then these, for the weights on stop embeddings alone.")
    ] = 20,
    networks: Annotated[int, typer.Option(min=1, help="How many to draw.")] = 800,
    seed: Annotated[int, typer.Option(min=0, help="The training seed.")] = EvolutionSettings.seed,
    warm_start: Annotated[str | None, typer.Option(help="A bundle to start from.")] = None,
) -> None:
    """Train one small actor on randomly drawn networks. Run it again to resume."""
    vocabulary, weights = (
        read_cache(VOCABULARY_CACHE),
        starting_weights(np.random.default_rng(seed)),
    )
    training: dict[str, Any] = {"learner": "evolution strategies", "networks": networks}
    if warm_start:
        bundle = read_bundle(warm_start)
        start = read_weights(bundle)
        if start is None or bundle.manifest.basis not in (None, vocabulary.basis):
            raise ModelError(f"{warm_start} is not an actor of the kind that `train general` makes")
        weights, training["warm_start"] = start.widened(TRAINED_INPUTS), bundle.manifest.training

    draw, count = (
        drawn_days(networks),
        generations if linear_generations is None else linear_generations,
    )
    first = EvolutionSettings(count, harm_cost=HARM_COST, seed=3 * seed)
    # Narrower steps: wide ones find the way, but favour an actor that holds too little.
    second = replace(first, sigma=0.15, sparse_sigma=0.3, learning_rate=0.03)
    second = replace(second, generations=generations, seed=first.seed + 1)
    # What stops' roles can add is small, and these steps are too.
    third = replace(
        second, generations=embedding_generations, learning_rate=0.004, seed=first.seed + 2
    )
    stages = {
        "heads": (first, None, trained_weights(weights)),
        "all": (second, None, trained_weights(weights, hidden=True)),
        "embeddings": (third, vocabulary, trained_weights(weights, heads=False, embeddings=True)),
    }
    curve: list[float] = []
    with Progress() as progress:
        task = progress.add_task("Training", total=sum(s[0].generations for s in stages.values()))

        def show(generation: int, change: float) -> None:
            description = f"Objective {np.expm1(change):+.1%}"
            progress.update(task, completed=len(curve) + generation, description=description)

        for name, (settings, roles, trained) in stages.items():
            distribution = TrainingDistribution(partial(draw, vocabulary=roles), trained)
            weights, more = evolve(
                settings, distribution, weights, out / f"{name}-{CHECKPOINT}", show
            )
            curve += more
            training[name] = settings.describe()
    write_bundle(
        out,
        export_weights(weights),
        name="general",
        features=weights.inputs,
        transforms=first.transforms,
        max_hold_s=LONGEST_S,
        max_early_s=EARLIEST_S,
        training=training | {"objective": describe_objective()},
        basis=vocabulary.basis,
    )
    change = np.expm1(np.mean(curve[-20:] or 0.0))
    typer.echo(f"Wrote {out}. On its last days, the objective was {change:+.1%} from no control.")
