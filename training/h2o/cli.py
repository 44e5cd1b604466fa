"""`unbunch train h2o`: trains each seed, and writes its bundles, curves and diagnostic."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer

from training.audit.calibration import Calibration, read_calibration
from training.checkpoint import CHECKPOINT
from training.evaluation.specs import (
    HashedNetwork,
    hash_as_published,
    hash_network,
    hash_rules,
    scenario_of,
)
from training.export import export_actor
from training.h2o.learner import Experience, Trainer
from training.h2o.networks import Deployed, Inputs, scales_of
from training.h2o.rollout import OnlineEvents, SimulatedDays
from training.h2o.settings import PRESETS, H2oSettings, TripSettings
from training.h2o.trips import OnlineTrips, episode_trips, feature_inputs, trip_transforms
from training.offline.dataset import (
    Dataset,
    DatasetManifest,
    DatasetPlan,
    load_dataset,
    read_manifest,
)
from training.offline.trajectory import FEATURES, Replay, Trajectory, join
from training.options import BundleFolder, CalibrationFile, RayAddress, Seed, Seeds, Workers
from training.seeds import DAYS_PER_SEED, seed_folders, train_seeds
from unbunch.bundle.batch import EVENT, PREFIX, SLOTS, services_digest
from unbunch.bundle.manifest import Binding
from unbunch.bundle.store import write_bundle
from unbunch.core.network_index import OperatingRules, RouteRules
from unbunch.core.tables import Limits
from unbunch.core.transforms import PAPER
from unbunch.dispatch.limits_file import PUBLISHED_RULES
from unbunch.errors import TrainingError
from unbunch.files import write_atomically
from unbunch.network.model import MAX_HOLD_S, Network
from unbunch.network.store import load_network
from unbunch.pool import Pool
from unbunch.scenarios import options
from unbunch.scenarios.day import TRAINING_SEEDS

HELD_OUT_SHARE = 0.2
"""Of the dataset's blocks: those that the ratio diagnostic is validated on."""


class H2oPreset(StrEnum):
    PER_TRIP = "per-trip"
    PAPER = "paper"
    QUICK = "quick"


@dataclass(frozen=True)
class H2oRun:
    name: str
    hashed: HashedNetwork
    dataset: Dataset | None
    """None for the online-only control."""
    calibration: Calibration
    settings: H2oSettings
    out: Path


def h2o(
    scenario: options.ScenarioName = "city",
    dataset: Annotated[Path, typer.Option(help="From `unbunch collect`.")] = Path("runs/dataset"),
    out: BundleFolder = Path("runs/h2o"),
    preset: Annotated[
        H2oPreset, typer.Option(help="quick is a small paper, for trials.")
    ] = H2oPreset.PER_TRIP,
    seed: Seed = 0,
    seeds: Seeds = 1,
    online_only: Annotated[
        bool, typer.Option("--online-only", help="The control: SAC, with no dataset.")
    ] = False,
    limits: options.Limits = None,
    calibration: CalibrationFile = None,
    workers: Workers = None,
    ray: RayAddress = None,
) -> None:
    """Train the completion-aware H2O+ actor for one network. Run it again to resume."""
    hashed = _limits_for(preset, limits, load_network(scenario))
    fitted = read_calibration(calibration)
    settings = PRESETS[preset].online_only() if online_only else PRESETS[preset]
    offline = None if online_only else open_dataset(dataset, hashed)
    if offline:
        _check_limits(offline.manifest.plan, hashed, preset)
    name = re.sub(r"\W+", "-", f"{'sac' if online_only else 'h2o'} {hashed.network.name}")[:60]
    runs = [
        H2oRun(name, hashed, offline, fitted, replace(settings, seed=number), folder)
        for number, folder in seed_folders(out, seed, seeds).items()
    ]
    steps = settings.iql_updates + settings.events
    for run, diagnostic in train_seeds(train_run, runs, steps, Pool(workers, ray)):
        _report(run, diagnostic)


def _report(run: H2oRun, diagnostic: dict[str, Any]) -> None:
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


def _limits_for(preset: H2oPreset, limits: str | None, network: Network) -> HashedNetwork:
    if preset is H2oPreset.PER_TRIP:
        return hash_network(network, options.rules_from(limits, network))
    if limits not in (None, "published"):
        raise TrainingError(
            f"the preset {preset} runs as published: "
            f"for --limits {limits}, use {H2oPreset.PER_TRIP}"
        )
    return hash_as_published(network)


def _check_limits(plan: DatasetPlan, hashed: HashedNetwork, preset: H2oPreset) -> None:
    """The guards change few holds, so a dataset with them is as good as one without."""
    network, digests = hashed.network, {plan.limits_sha256, hashed.rules_digest}
    if preset is not H2oPreset.PER_TRIP and network.holding.max_hold_s != MAX_HOLD_S:
        raise TrainingError(f"the published actions need a longest hold of {MAX_HOLD_S:g} s")
    if len(digests) == 1 or digests <= {None, *map(hash_rules, _with_guards_lifted(network))}:
        return
    if preset is not H2oPreset.PER_TRIP:
        raise TrainingError(
            f"the preset {preset} runs as published, and the dataset has other --limits"
        )
    typer.echo(
        "Warning: the dataset was collected under other limits, so it teaches less. "
        "Give `collect` the same --limits.",
        err=True,
    )


def _with_guards_lifted(network: Network) -> Iterator[OperatingRules]:
    """Any choice of them, since a dataset's `published` lifted only those that there then were."""
    lifted = asdict(PUBLISHED_RULES.defaults.limits).items() - asdict(Limits()).items()
    for count in range(len(lifted) + 1):
        for chosen in combinations(lifted, count):
            rules = RouteRules(Limits(**dict(chosen)))
            yield OperatingRules({route.id: rules for route in network.routes}, rules)


def train_run(run: H2oRun, on_step: Callable[[int], object] = lambda step: None) -> dict[str, Any]:
    """Gives the ratio diagnostic, which is empty without two blocks of offline data."""
    torch.set_num_threads(1)  # Sums must not depend on the cores, or no run would resume exactly.
    scenario, settings = scenario_of(run.hashed), run.settings
    origin = {
        "network": run.hashed.digest,
        "dataset": run.dataset.manifest.digest if run.dataset else None,
        **asdict(run.calibration),
    }
    inputs: Inputs
    offline: Replay = Trajectory.blank(0)
    if isinstance(settings, TripSettings):
        inputs, lengths = feature_inputs(scenario), []
        origin["limits"] = run.hashed.rules_digest
        if run.dataset:
            episodes = [episode_trips(one, scenario, settings) for one in run.dataset.episodes()]
            offline, lengths = join(episodes), [len(episode) for episode in episodes]
            del episodes
    else:
        inputs, lengths = scales_of(scenario), []
        if run.dataset:
            offline = run.dataset.trajectory()
            lengths = [entry.rows for entry in run.dataset.manifest.episodes]
    ratio_rows = _ratio_rows(run.dataset.manifest, lengths) if run.dataset else 0
    trainer = Trainer(settings, inputs, offline, ratio_rows, scenario.end_s - scenario.start_s)
    first_seed = TRAINING_SEEDS + DAYS_PER_SEED * (1 + settings.seed)  # After the datasets' seeds.
    played = trainer.train(_online(run, first_seed), run.out / CHECKPOINT, origin, on_step)

    trainer.curves.write(run.out, settings.iql_updates)
    diagnostic = {}
    if ratio_rows:
        # Validated on whole blocks and whole simulated days that the classifiers never saw.
        unseen = _online(run, first_seed + DAYS_PER_SEED // 2).whole_days(trainer.agent)
        diagnostic = {
            "training": trainer.ratio.score((offline, range(ratio_rows)), played),
            "held_out": trainer.ratio.score((offline, range(ratio_rows, len(offline))), unseen),
        }
    training, agent = asdict(settings) | origin, trainer.agent
    if run.dataset:
        write_atomically(run.out / "ratio.json", json.dumps(diagnostic, indent=1) + "\n")
        _export(run, Deployed(agent.anchor, inputs), played, "iql", {"learner": "IQL", **training})
    learner = "H2O+" if run.dataset else "online-only SAC"
    _export(run, Deployed(agent.actor, inputs), played, "", {"learner": learner, **training})
    return diagnostic


def _ratio_rows(manifest: DatasetManifest, lengths: list[int]) -> int:
    """The transitions of the first blocks, given each episode's number of them."""
    seeds = manifest.plan.seeds
    kept = seeds[: int((1 - HELD_OUT_SHARE) * len(seeds))]
    return sum(n for entry, n in zip(manifest.episodes, lengths, strict=True) if entry.seed in kept)


def _online(run: H2oRun, first_seed: int) -> OnlineEvents | OnlineTrips:
    days = SimulatedDays(scenario_of(run.hashed), run.calibration, first_seed)
    if isinstance(run.settings, TripSettings):
        return OnlineTrips(days.staged, run.settings)
    return OnlineEvents(days, run.settings)


def _export(
    run: H2oRun, actor: Deployed, played: Experience, part: str, training: dict[str, Any]
) -> None:
    (replay, rows), network = played, run.hashed.network
    examples = replay.transitions(np.linspace(0, rows.stop - 1, 512).astype(int), SLOTS).state
    per_trip = isinstance(run.settings, TripSettings)
    write_bundle(
        run.out / part,
        export_actor(actor, examples),
        name=f"{run.name}-{part}" if part else run.name,
        features=FEATURES if per_trip else PREFIX + EVENT,
        transforms=trip_transforms(network, actor.inputs.longest_hold_s) if per_trip else PAPER,
        max_hold_s=actor.inputs.longest_hold_s,
        training=training,
        batch=None if per_trip else Binding(network.name, services_digest(network)),
    )
