"""`unbunch train h2o`."""

import re
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.progress import Progress

from training.audit.calibration import read_calibration
from training.evaluation.episodes import CalibrationFile
from training.evaluation.jobs import ground_of
from training.h2o.run import Run, open_dataset, train_run
from training.h2o.settings import PRESETS
from training.pool import Workers, run_jobs
from unbunch.network.store import load_network
from unbunch.scenarios.options import ScenarioName


class Preset(StrEnum):
    PAPER = "paper"
    QUICK = "quick"


def h2o(
    scenario: ScenarioName = "city",
    dataset: Annotated[Path, typer.Option(help="From `unbunch collect`.")] = Path("runs/dataset"),
    out: Annotated[Path, typer.Option(file_okay=False, help="The bundle's folder.")] = Path(
        "runs/h2o"
    ),
    preset: Preset = Preset.PAPER,
    seed: Annotated[int, typer.Option(min=0, max=1000, help="The first training seed.")] = 0,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Several go in OUT/seed-N.")] = 1,
    online_only: Annotated[
        bool, typer.Option("--online-only", help="The control: SAC, with no dataset.")
    ] = False,
    calibration: CalibrationFile = None,
    workers: Workers = None,
) -> None:
    """Train the completion-aware H2O+ actor for one network. Run it again to resume."""
    ground, fitted = ground_of(load_network(scenario)), read_calibration(calibration)
    settings = PRESETS[preset].online_only() if online_only else PRESETS[preset]
    if not online_only:
        open_dataset(dataset, ground)
    name = re.sub(r"\W+", "-", f"{'sac' if online_only else 'h2o'} {ground.network.name}")[:60]
    runs = [
        Run(
            name,
            ground,
            None if online_only else dataset,
            fitted,
            replace(settings, seed=number),
            out / f"seed-{number}" if seeds > 1 else out,
        )
        for number in range(seed, seed + seeds)
    ]
    if seeds > 1:
        for run, diagnostic in run_jobs(train_run, runs, "Seeds", workers):
            _report(run, diagnostic)
        return
    with Progress() as progress:
        task = progress.add_task("Training", total=settings.iql_updates + settings.events)
        diagnostic = train_run(runs[0], lambda step: progress.update(task, completed=step))
    _report(runs[0], diagnostic)


def _report(run: Run, diagnostic: dict[str, Any]) -> None:
    typer.echo(f"Wrote {run.out}, with its learning curves in curves.png.")
    for rows, score in diagnostic.items():
        typer.echo(
            f"  Ratio diagnostic, {rows.replace('_', ' ')}: AUC {score['auc']:.2f}, "
            f"effective sample share {score['effective_sample_share']:.2f}"
        )
