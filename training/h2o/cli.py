"""`unbunch train h2o`."""

import re
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from training.audit.calibration import read_calibration
from training.evaluation.specs import hash_network
from training.h2o.run import Run, open_dataset, train_run
from training.h2o.settings import PRESETS
from training.options import BundleFolder, CalibrationFile, RayAddress, Seed, Seeds, Workers
from training.pool import Pool
from training.seeds import seed_folders, train_seeds
from unbunch.network.store import load_network
from unbunch.scenarios.options import ScenarioName


class Preset(StrEnum):
    PAPER = "paper"
    QUICK = "quick"


def h2o(
    scenario: ScenarioName = "city",
    dataset: Annotated[Path, typer.Option(help="From `unbunch collect`.")] = Path("runs/dataset"),
    out: BundleFolder = Path("runs/h2o"),
    preset: Preset = Preset.PAPER,
    seed: Seed = 0,
    seeds: Seeds = 1,
    online_only: Annotated[
        bool, typer.Option("--online-only", help="The control: SAC, with no dataset.")
    ] = False,
    calibration: CalibrationFile = None,
    workers: Workers = None,
    ray: RayAddress = None,
) -> None:
    """Train the completion-aware H2O+ actor for one network. Run it again to resume."""
    hashed, fitted = hash_network(load_network(scenario)), read_calibration(calibration)
    settings = PRESETS[preset].online_only() if online_only else PRESETS[preset]
    offline = None if online_only else open_dataset(dataset, hashed)
    name = re.sub(r"\W+", "-", f"{'sac' if online_only else 'h2o'} {hashed.network.name}")[:60]
    runs = [
        Run(name, hashed, offline, fitted, replace(settings, seed=number), folder)
        for number, folder in seed_folders(out, seed, seeds).items()
    ]
    steps = settings.iql_updates + settings.events
    for run, diagnostic in train_seeds(train_run, runs, steps, Pool(workers, ray)):
        _report(run, diagnostic)


def _report(run: Run, diagnostic: dict[str, Any]) -> None:
    typer.echo(f"Wrote {run.out}, with its learning curves in curves.png.")
    for rows, score in diagnostic.items():
        typer.echo(
            f"  Ratio diagnostic, {rows.replace('_', ' ')}: AUC {score['auc']:.2f}, "
            f"effective sample share {score['effective_sample_share']:.2f}"
        )
