"""Runs the episodes that a dataset still lacks, and checks the dataset from its files alone."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from training.evaluation.specs import HashedNetwork, scenario_of
from training.offline.conversion import has_follower
from training.offline.dataset import (
    MANIFEST,
    DatasetManifest,
    DatasetPlan,
    read_episode,
    read_manifest,
    write_episode,
    write_manifest,
)
from training.offline.process import published_conditions
from training.offline.recording import Account, record_day
from training.offline.trajectory import Trajectory
from unbunch.bundle.batch import NO_HOLD, ROW, action_of
from unbunch.core.transforms import PAPER
from unbunch.errors import TrainingError
from unbunch.pool import Pool, run_jobs
from unbunch.scenarios.day import draw_day

EpisodeId = tuple[int, float, str]
"""Seed, demand level and behaviour."""
LEDGER_TOLERANCE_S = 1e-6


def collect_episodes(
    hashed: HashedNetwork, plan: DatasetPlan, folder: Path, pool: Pool
) -> DatasetManifest:
    """An episode that is in the manifest is never run or written again."""
    manifest = _begin(plan, folder)
    planned = list(product(plan.seeds, plan.demands, plan.behaviours))
    done = {(entry.seed, entry.demand, entry.behaviour): entry for entry in manifest.episodes}
    missing = [episode for episode in planned if episode not in done]
    work = partial(_record, hashed, plan)
    for episode, recorded in run_jobs(work, missing, "Episodes", pool):
        done[episode] = write_episode(folder, *episode, *recorded)
        manifest = replace(manifest, episodes=tuple(done[one] for one in planned if one in done))
        write_manifest(folder, manifest)
    return manifest


def _begin(plan: DatasetPlan, folder: Path) -> DatasetManifest:
    if not (folder / MANIFEST).exists():
        write_manifest(folder, DatasetManifest(plan))
    manifest = read_manifest(folder)
    if manifest.plan.limits_sha256 is None:
        raise TrainingError(
            f"{folder} holds a dataset of format 1, which can be trained on and not added to: "
            "use another --out"
        )
    for name, stored in asdict(manifest.plan).items():
        if stored != getattr(plan, name):
            raise TrainingError(
                f"{folder} holds a dataset whose {name} is {stored}, not {getattr(plan, name)}: "
                "a dataset is never changed, so use another --out"
            )
    return manifest


def _record(
    hashed: HashedNetwork, plan: DatasetPlan, episode: EpisodeId
) -> tuple[Trajectory, Account]:
    seed, demand, behaviour = episode
    day = draw_day(scenario_of(hashed), seed, published_conditions(demand))
    return record_day(day, behaviour, plan.simulator)


@dataclass(frozen=True)
class Integrity:
    episodes: int
    rows: int
    teleports: int
    non_finite_rows: int
    terminal_rows: int
    misplaced_terminals: int
    """Episodes in which the last row is not the only terminal one."""
    misplaced_costs: int
    """Rows that carry cost or time without being their batch's last."""
    ledger_error_s: float
    """The largest gap between an episode's Y and the Y rebuilt from its decisions' costs."""
    largest_batch: int
    zero_hold_share: float
    guard_share: float
    """Of rows: those that meet the reserve's conditions on bus and demand."""
    scheduled_guard_share: float
    """The same, where a bus that has yet to start counts as a follower."""
    guard_rows_in_window: int
    """Of the first, the ones at a time of day when the final reserve acts."""
    guard_rows_held: int
    """Of those, the ones with any hold, and with one within 10 s of the reserve."""
    guard_rows_held_long: int

    @property
    def faults(self) -> list[str]:
        counted = ("non_finite_rows", "misplaced_terminals", "misplaced_costs")
        faults = [name for name in counted if getattr(self, name)]
        return faults if self.ledger_error_s <= LEDGER_TOLERANCE_S else [*faults, "ledger_error_s"]


def check_integrity(folder: Path, manifest: DatasetManifest) -> Integrity:
    counts, errors_s, largest = Counter[str](), [], 0
    for entry in manifest.episodes:
        trajectory, account = read_episode(folder, entry), entry.account
        counts.update(_count(trajectory), teleports=account.teleports)
        rebuilt_s = (account.opening_cost_s + trajectory.cost_s.sum()) / max(account.riders, 1)
        errors_s.append(abs(rebuilt_s - account.y_s))
        largest = max(largest, int(trajectory.rows[:, ROW.index("batch_size")].max()))
    zero_holds, guarded = counts.pop("zero_holds"), counts.pop("guarded")
    return Integrity(
        episodes=len(manifest.episodes),
        ledger_error_s=float(np.max(errors_s)),
        largest_batch=largest,
        zero_hold_share=zero_holds / counts["rows"],
        guard_share=guarded / counts["rows"],
        scheduled_guard_share=counts.pop("guarded_and_last") / counts["rows"],
        **counts,
    )


def _count(trajectory: Trajectory) -> dict[str, int]:
    row = dict(zip(ROW, trajectory.rows.T, strict=True))
    outcomes = trajectory.cost_s + trajectory.elapsed_s
    guarded = (
        (row["leader_present"] == 1)
        & (row["follower_present"] == 0)
        & (row["arrival_rate"] > 0)
        & (row["capacity"] > 0)
        & (row["aboard"] <= PAPER.reserve_load_share * row["capacity"])
    )
    in_window = guarded & (row["time"] >= PAPER.reserve_from) & (row["time"] < PAPER.reserve_until)
    flags = {
        "non_finite_rows": ~np.isfinite(trajectory.rows).all(axis=1) | ~np.isfinite(outcomes),
        "terminal_rows": trajectory.terminal,
        "misplaced_terminals": trajectory.terminal[:-1].any() or not trajectory.terminal[-1],
        "misplaced_costs": (row["batch_position"] < row["batch_size"] - 1) & (outcomes != 0),
        "zero_holds": row["action"] == NO_HOLD,
        "guarded": guarded,
        "guarded_and_last": guarded & ~has_follower(trajectory.rows),
        "guard_rows_in_window": in_window,
        "guard_rows_held": in_window & (row["action"] > NO_HOLD),
        "guard_rows_held_long": in_window & (row["action"] >= action_of(PAPER.reserve_s - 10.0)),
    }
    return {"rows": len(trajectory)} | {name: int(np.sum(flag)) for name, flag in flags.items()}
