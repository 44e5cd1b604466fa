"""`unbunch train h2o`: trains each seed, and writes its bundles, curves and diagnostic."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer

from training.audit.calibration import Calibration, read_calibration
from training.checkpoint import CHECKPOINT
from training.evaluation.specs import HashedNetwork, hash_as_published, scenario_of
from training.export import export_actor
from training.h2o.learner import Trainer
from training.h2o.networks import Actor, Deployed, scales_of
from training.h2o.rollout import Rollout, SimulatedDays
from training.h2o.settings import PRESETS, Settings
from training.offline.dataset import Dataset, load_dataset, read_manifest
from training.offline.trajectory import Trajectory
from training.options import BundleFolder, CalibrationFile, RayAddress, Seed, Seeds, Workers
from training.pool import Pool
from training.seeds import DAYS_PER_SEED, seed_folders, train_seeds
from unbunch.bundle.batch import EVENT, PREFIX, raw_states, services_digest
from unbunch.bundle.manifest import Binding
from unbunch.bundle.store import write_bundle
from unbunch.core.transforms import PAPER
from unbunch.errors import TrainingError
from unbunch.files import write_atomically
from unbunch.network.model import MAX_HOLD_S
from unbunch.network.store import load_network
from unbunch.scenarios.day import TRAINING_SEEDS
from unbunch.scenarios.options import ScenarioName

HELD_OUT_SHARE = 0.2
"""Of the dataset's blocks: those that the ratio diagnostic is validated on."""


class Preset(StrEnum):
    PAPER = "paper"
    QUICK = "quick"


@dataclass(frozen=True)
class Run:
    name: str
    hashed: HashedNetwork
    dataset: Dataset | None
    """None for the online-only control."""
    calibration: Calibration
    settings: Settings
    out: Path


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
    hashed, fitted = hash_as_published(load_network(scenario)), read_calibration(calibration)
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


def open_dataset(folder: Path, hashed: HashedNetwork) -> Dataset:
    manifest = read_manifest(folder)
    if manifest.plan.network_sha256 != hashed.digest:
        raise TrainingError(
            f"the dataset in {folder} was collected on {manifest.plan.network!r}, and the "
            f"network {hashed.network.name!r} differs from that"
        )
    return load_dataset(folder, manifest)


def train_run(run: Run, on_step: Callable[[int], object] = lambda step: None) -> dict[str, Any]:
    """Gives the ratio diagnostic, which is empty without two blocks of offline data."""
    torch.set_num_threads(1)  # Sums must not depend on the cores, or no run would resume exactly.
    scenario, settings = scenario_of(run.hashed), run.settings
    offline, ratio_rows, digest = Trajectory.blank(0), 0, None
    if run.dataset:
        manifest = run.dataset.manifest
        offline, digest = run.dataset.trajectory(), manifest.digest
        seeds = manifest.plan.seeds
        kept = seeds[: int((1 - HELD_OUT_SHARE) * len(seeds))]
        ratio_rows = sum(entry.rows for entry in manifest.episodes if entry.seed in kept)
    horizon_s = scenario.end_s - scenario.start_s
    trainer = Trainer(settings, scales_of(scenario), offline, ratio_rows, horizon_s)
    first_seed = TRAINING_SEEDS + DAYS_PER_SEED * (1 + settings.seed)  # After the datasets' seeds.
    inputs = {"network": run.hashed.digest, "dataset": digest, **asdict(run.calibration)}
    days = SimulatedDays(scenario, run.calibration, first_seed)
    trainer.train(days, run.out / CHECKPOINT, inputs, on_step)

    trainer.curves.write(run.out, settings.iql_updates)
    unseen_days = SimulatedDays(scenario, run.calibration, first_seed + DAYS_PER_SEED // 2)
    diagnostic = _validate_ratio(trainer, unseen_days) if ratio_rows else {}
    training = asdict(settings) | inputs
    if run.dataset:
        write_atomically(run.out / "ratio.json", json.dumps(diagnostic, indent=1) + "\n")
        _export(run, trainer, trainer.agent.anchor, "iql", {"learner": "IQL", **training})
    learner = "H2O+" if run.dataset else "online-only SAC"
    _export(run, trainer, trainer.agent.actor, "", {"learner": learner, **training})
    return diagnostic


def _validate_ratio(trainer: Trainer, unseen_days: SimulatedDays) -> dict[str, Any]:
    """On whole blocks and whole simulated days that the classifiers never saw."""
    offline, kept, events = trainer.offline, trainer.ratio_rows, trainer.settings.events
    unseen = Rollout(events).run(unseen_days, trainer.continuation.act)
    ends = np.flatnonzero(unseen.terminal)
    whole_days = range(ends[-1] + 1 if len(ends) else events)
    return {
        "training": trainer.ratio.score(
            (offline, range(kept)), (trainer.rollout.trajectory, range(events))
        ),
        "held_out": trainer.ratio.score((offline, range(kept, len(offline))), (unseen, whole_days)),
    }


def _export(run: Run, trainer: Trainer, actor: Actor, part: str, training: dict[str, Any]) -> None:
    index = np.linspace(0, run.settings.events - 1, 512).astype(int)
    examples = raw_states(trainer.rollout.trajectory.rows, index)
    write_bundle(
        run.out / part,
        export_actor(Deployed(actor, trainer.agent.scales), examples),
        name=f"{run.name}-{part}" if part else run.name,
        features=PREFIX + EVENT,
        transforms=PAPER,
        max_hold_s=MAX_HOLD_S,
        training=training,
        batch=Binding(run.hashed.network.name, services_digest(run.hashed.network)),
    )
