"""Runs the episodes that a dataset still lacks."""

from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path

from training.evaluation.specs import HashedNetwork, Simulator, scenario_of
from training.offline.chronicle import Chronicle
from training.offline.dataset import (
    MANIFEST,
    Manifest,
    Plan,
    read_manifest,
    write_episode,
    write_manifest,
)
from training.offline.process import published_conditions
from training.offline.recording import Account, record_day
from training.pool import Pool, run_jobs
from unbunch.errors import TrainingError
from unbunch.scenarios.day import draw_day

EpisodeId = tuple[int, float, str]
"""Seed, demand level and behaviour."""


def collect_episodes(hashed: HashedNetwork, plan: Plan, folder: Path, pool: Pool) -> Manifest:
    """An episode that is in the manifest is never run or written again."""
    manifest = _begin(plan, folder)
    planned = list(product(plan.seeds, plan.demands, plan.behaviours))
    done = {(entry.seed, entry.demand, entry.behaviour): entry for entry in manifest.episodes}
    missing = [episode for episode in planned if episode not in done]
    work = partial(_record, hashed, plan.simulator)
    for episode, recorded in run_jobs(work, missing, "Episodes", pool):
        done[episode] = write_episode(folder, *episode, *recorded)
        manifest = replace(manifest, episodes=tuple(done[one] for one in planned if one in done))
        write_manifest(folder, manifest)
    return manifest


def _begin(plan: Plan, folder: Path) -> Manifest:
    if not (folder / MANIFEST).exists():
        write_manifest(folder, Manifest(plan))
    manifest = read_manifest(folder)
    for name, stored in asdict(manifest.plan).items():
        if stored != getattr(plan, name):
            raise TrainingError(
                f"{folder} holds a dataset whose {name} is {stored}, not {getattr(plan, name)}: "
                "a dataset is never changed, so use another --out"
            )
    return manifest


def _record(
    hashed: HashedNetwork, simulator: Simulator, episode: EpisodeId
) -> tuple[Chronicle, Account]:
    seed, demand, behaviour = episode
    day = draw_day(scenario_of(hashed), seed, published_conditions(demand))
    return record_day(day, behaviour, simulator)
