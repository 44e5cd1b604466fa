"""`unbunch collect`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from training.evaluation.episodes import demand_levels
from training.evaluation.specs import Simulator, hash_network
from training.offline.collection import check_integrity, collect_episodes
from training.offline.dataset import DatasetPlan
from training.offline.recording import BEHAVIOURS
from training.options import RayAddress, Workers
from unbunch.errors import TrainingError
from unbunch.files import write_atomically
from unbunch.network.store import load_network
from unbunch.pool import Pool
from unbunch.scenarios import options
from unbunch.scenarios.day import TRAINING_SEEDS
from unbunch.scenarios.scenario import Conditions

app = typer.Typer()


@app.command()
def collect(
    scenario: options.ScenarioName = "city",
    out: Annotated[Path, typer.Option(file_okay=False, help="The dataset's folder.")] = Path(
        "runs/dataset"
    ),
    simulator: Annotated[Simulator, typer.Option(help="Where the days are run.")] = Simulator.SUMO,
    blocks: Annotated[int, typer.Option(min=1, max=1000, help="Days to simulate.")] = 10,
    demand: options.Demands = None,
    limits: options.Limits = None,
    workers: Workers = None,
    ray: RayAddress = None,
) -> None:
    """Record eight behaviour policies as an offline dataset. Run it again to resume."""
    network = load_network(scenario)
    hashed = hash_network(network, options.rules_from(limits, network))
    seeds = tuple(range(TRAINING_SEEDS, TRAINING_SEEDS + blocks))
    demands = tuple(level.demand for level in demand_levels(Conditions(), demand))
    plan = DatasetPlan(
        network.name,
        hashed.digest,
        simulator,
        seeds,
        demands,
        tuple(BEHAVIOURS),
        hashed.rules_digest,
    )
    report = check_integrity(out, collect_episodes(hashed, plan, out, Pool(workers, ray)))
    write_atomically(out / "integrity.json", json.dumps(asdict(report), indent=1) + "\n")
    for name, value in asdict(report).items():
        typer.echo(f"{name:<22}{value:,}" if type(value) is int else f"{name:<22}{value:.4g}")
    if report.faults:
        raise TrainingError(f"the dataset in {out} fails its checks: {', '.join(report.faults)}")
    typer.echo(f"The dataset in {out} is complete and sound.")
