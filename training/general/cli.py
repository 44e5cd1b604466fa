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
from training.general.distribution import drawn_distribution
from training.general.evolution import EARLIEST_S, LONGEST_S, Settings, evolve
from training.general.weights import linear_terms, read_weights
from training.options import BundleFolder
from unbunch.bundle.store import read_bundle, write_bundle
from unbunch.embeddings.cache import read_cache
from unbunch.errors import ModelError


def general(
    out: BundleFolder = Path("runs/general"),
    generations: Annotated[int, typer.Option(min=0, help="Of evolution.")] = Settings.generations,
    linear_generations: Annotated[
        int | None,
        typer.Option(
            min=0, help="Then these, for the linear terms alone. Default: a third as many."
        ),
    ] = None,
    embedding_generations: Annotated[
        int, typer.Option(min=0, help="Then these, for the weights on stop embeddings alone.")
    ] = 150,
    networks: Annotated[int, typer.Option(min=1, help="How many to draw.")] = Settings.networks,
    seed: Annotated[int, typer.Option(min=0, help="The training seed.")] = Settings.seed,
    warm_start: Annotated[str | None, typer.Option(help="A bundle to start from.")] = None,
) -> None:
    """Train one small actor on randomly drawn networks. Run it again to resume."""
    settings = Settings(generations=generations, networks=networks, seed=seed)
    linear = generations // 3 if linear_generations is None else linear_generations
    vocabulary, start = read_cache(VOCABULARY_CACHE), None
    training: dict[str, Any] = {
        "learner": "evolution strategies",
        "linear_generations": linear,
        "embedding_generations": embedding_generations,
    }
    if warm_start:
        bundle = read_bundle(warm_start)
        start = read_weights(bundle)
        if start is None or bundle.manifest.basis not in (None, vocabulary.basis):
            raise ModelError(f"{warm_start} is not an actor of the kind that `train general` makes")
        training["warm_start"] = bundle.manifest.training
    with Progress() as progress:
        task = progress.add_task("Training", total=generations + linear + embedding_generations)

        def show(before: int, generation: int, change: float) -> None:
            description = f"Y {np.expm1(change):+.1%}"
            progress.update(task, completed=before + generation, description=description)

        distribution, path = drawn_distribution(networks), out / CHECKPOINT
        weights, curve = evolve(settings, distribution, path, partial(show, 0), start)
        # Few weights, so their steps stand out from the luck of the days.
        distribution = replace(distribution, trained=distribution.trained & linear_terms())
        stage = replace(settings, generations=linear), distribution, out / "checkpoint-linear.npz"
        weights, more = evolve(*stage, partial(show, generations), weights)
        curve += more
        distribution, path = drawn_distribution(networks, vocabulary), out / "checkpoint-roles.npz"
        second = settings.for_embeddings(embedding_generations)
        weights, more = evolve(
            second, distribution, path, partial(show, generations + linear), weights
        )
    write_bundle(
        out,
        export_weights(weights),
        name="general",
        features=weights.inputs,
        transforms=settings.transforms,
        max_hold_s=LONGEST_S,
        max_early_s=EARLIEST_S,
        training=training | settings.describe(),
        basis=vocabulary.basis,
    )
    change = np.expm1(np.mean((curve + more)[-20:] or 0.0))
    typer.echo(f"Wrote {out}. On its last training days, Y was {change:+.1%} from no control.")
