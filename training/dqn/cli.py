"""`unbunch train dqn`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import Progress

from training.dqn.network import Inputs
from training.dqn.run import Run, train_run
from training.dqn.settings import Settings
from unbunch.network.store import load_network
from unbunch.scenarios.options import Embeddings, ScenarioName


def dqn(
    scenario: ScenarioName = "campus-a",
    out: Annotated[Path, typer.Option(file_okay=False, help="The bundle's folder.")] = Path(
        "runs/dqn"
    ),
    inputs: Annotated[Inputs, typer.Option(help="What it knows of a stop.")] = Settings.inputs,
    embeddings: Embeddings = None,
    days: Annotated[int, typer.Option(min=1, max=100_000)] = Settings.days,
    seed: Annotated[int, typer.Option(min=0, max=1000)] = Settings.seed,
    warm_start: Annotated[str | None, typer.Option(help="A DQN of another route.")] = None,
) -> None:
    """Train one DQN for all of a network's buses. Run it again to resume."""
    run = Run(load_network(scenario), Settings(inputs, seed, days), out, embeddings, warm_start)
    with Progress() as progress:
        task = progress.add_task("Training", total=days)
        last = train_run(run, lambda day: progress.update(task, completed=day))
    typer.echo(
        f"Wrote {out}, with its learning curves in curves.png. On its check days, headway CV is "
        f"{last['headway_cv']:.2f} and Y is {last['y_s']:,.0f} s."
    )
