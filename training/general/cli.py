"""`unbunch train general`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.progress import Progress

from training.export import export_actor
from training.general.actor import SmallActor
from training.general.evolution import Settings, evolve
from training.general.weights import read_weights
from unbunch.bundle.store import read_bundle, write_bundle
from unbunch.core.features import FEATURES
from unbunch.errors import ModelError
from unbunch.network.model import MAX_HOLD_S


def general(
    out: Annotated[Path, typer.Option(help="The bundle's folder.")] = Path("runs/general"),
    generations: Annotated[int, typer.Option(min=1)] = Settings.generations,
    networks: Annotated[int, typer.Option(min=1, help="How many to draw.")] = Settings.networks,
    seed: Annotated[int, typer.Option(min=0)] = Settings.seed,
    warm_start: Annotated[str | None, typer.Option(help="A bundle to start from.")] = None,
) -> None:
    """Train one small actor on randomly drawn networks. Run it again to resume."""
    settings = Settings(generations=generations, networks=networks, seed=seed)
    start = read_weights(read_bundle(warm_start)) if warm_start else None
    if warm_start and start is None:
        raise ModelError(f"{warm_start} is not an actor of the kind that `train general` makes")
    with Progress() as progress:
        task = progress.add_task("Training", total=generations)

        def show(generation: int, change: float) -> None:
            progress.update(task, completed=generation, description=f"Y {np.expm1(change):+.1%}")

        weights, curve = evolve(settings, out / "checkpoint.npz", show, start)
    examples = np.random.default_rng(0).normal(size=(512, len(FEATURES))).astype(np.float32)
    training = {"learner": "evolution strategies", "warm_start": warm_start, **asdict(settings)}
    del training["transforms"]
    write_bundle(
        out,
        export_actor(SmallActor(weights), examples),
        name="general",
        features=FEATURES,
        transforms=settings.transforms,
        max_hold_s=MAX_HOLD_S,
        training=training,
    )
    change = np.expm1(np.mean(curve[-20:]))
    typer.echo(f"Wrote {out}. On its last training days, Y was {change:+.1%} from no control.")
