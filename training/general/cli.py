"""`unbunch train general`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from rich.progress import Progress

from training.checkpoint import CHECKPOINT
from training.general.actor import export_weights
from training.general.distribution import VOCABULARY_CACHE, drawn_distribution
from training.general.evolution import EARLIEST_S, LONGEST_S, Settings, evolve
from training.general.weights import TRAINED_INPUTS, read_weights, reading_only
from training.options import BundleFolder
from unbunch.bundle.store import read_bundle, write_bundle
from unbunch.embeddings.cache import read_cache
from unbunch.errors import ModelError


def general(
    out: BundleFolder = Path("runs/general"),
    generations: Annotated[int, typer.Option(min=0, help="Of evolution.")] = Settings.generations,
    embedding_generations: Annotated[
        int, typer.Option(min=0, help="Then these, for the weights on stop embeddings alone.")
    ] = 150,
    networks: Annotated[int, typer.Option(min=1, help="How many to draw.")] = Settings.networks,
    seed: Annotated[int, typer.Option(min=0, help="The training seed.")] = Settings.seed,
    warm_start: Annotated[str | None, typer.Option(help="A bundle to start from.")] = None,
) -> None:
    """Train one small actor on randomly drawn networks. Run it again to resume."""
    settings = Settings(generations=generations, networks=networks, seed=seed)
    vocabulary, start = read_cache(VOCABULARY_CACHE), None
    training: dict[str, Any] = {
        "learner": "evolution strategies",
        "embedding_generations": embedding_generations,
    }
    if warm_start:
        bundle = read_bundle(warm_start)
        start = read_weights(bundle)
        if start is None or bundle.manifest.basis not in (None, vocabulary.basis):
            raise ModelError(f"{warm_start} is not an actor of the kind that `train general` makes")
        training["warm_start"] = bundle.manifest.training
    new_inputs = set(TRAINED_INPUTS) - set(start.inputs if start else TRAINED_INPUTS)
    first = generations // 15 if new_inputs else 0
    with Progress() as progress:
        task = progress.add_task("Training", total=first + generations + embedding_generations)

        def show(before: int, generation: int, change: float) -> None:
            description = f"Y {np.expm1(change):+.1%}"
            progress.update(task, completed=before + generation, description=description)

        distribution, path = drawn_distribution(networks), out / CHECKPOINT
        if first:
            only_new = replace(distribution, trained=reading_only(new_inputs))
            stage = settings.for_new_inputs(first), only_new, out / "checkpoint-inputs.npz"
            start, _ = evolve(*stage, partial(show, 0), start)
        weights, curve = evolve(settings, distribution, path, partial(show, first), start)
        distribution, path = drawn_distribution(networks, vocabulary), out / "checkpoint-roles.npz"
        second = settings.for_embeddings(embedding_generations)
        weights, more = evolve(
            second, distribution, path, partial(show, first + generations), weights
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
