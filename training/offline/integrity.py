"""Checks a dataset from its files alone, and says how well it covers the reserve's states."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from training.offline.chronicle import Chronicle
from training.offline.dataset import Manifest, read_episode
from unbunch.bundle.batch import NO_HOLD, ROW, action_of
from unbunch.core.transforms import PAPER

LEDGER_TOLERANCE_S = 1e-6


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
    guard_rows_in_window: int
    """Of those, the ones at a time of day when the final reserve acts."""
    guard_rows_held: int
    """Of those, the ones with any hold, and with one within 10 s of the reserve."""
    guard_rows_held_long: int

    @property
    def faults(self) -> list[str]:
        counted = ("non_finite_rows", "misplaced_terminals", "misplaced_costs")
        faults = [name for name in counted if getattr(self, name)]
        return faults if self.ledger_error_s <= LEDGER_TOLERANCE_S else [*faults, "ledger_error_s"]


def check_integrity(folder: Path, manifest: Manifest) -> Integrity:
    counts, errors_s, largest = Counter[str](), [], 0
    for entry in manifest.episodes:
        chronicle, account = read_episode(folder, entry), entry.account
        counts.update(_count(chronicle), teleports=account.teleports)
        rebuilt_s = (account.opening_cost_s + chronicle.cost_s.sum()) / max(account.riders, 1)
        errors_s.append(abs(rebuilt_s - account.y_s))
        largest = max(largest, int(chronicle.rows[:, ROW.index("batch_size")].max()))
    zero_holds, guarded = counts.pop("zero_holds"), counts.pop("guarded")
    return Integrity(
        episodes=len(manifest.episodes),
        ledger_error_s=float(np.max(errors_s)),
        largest_batch=largest,
        zero_hold_share=zero_holds / counts["rows"],
        guard_share=guarded / counts["rows"],
        **counts,
    )


def _count(chronicle: Chronicle) -> dict[str, int]:
    row = dict(zip(ROW, chronicle.rows.T, strict=True))
    outcomes = chronicle.cost_s + chronicle.elapsed_s
    guarded = (
        (row["leader_present"] == 1)
        & (row["follower_present"] == 0)
        & (row["arrival_rate"] > 0)
        & (row["capacity"] > 0)
        & (row["aboard"] <= PAPER.reserve_load_share * row["capacity"])
    )
    in_window = guarded & (row["time"] >= PAPER.reserve_from) & (row["time"] < PAPER.reserve_until)
    flags = {
        "non_finite_rows": ~np.isfinite(chronicle.rows).all(axis=1) | ~np.isfinite(outcomes),
        "terminal_rows": chronicle.terminal,
        "misplaced_terminals": chronicle.terminal[:-1].any() or not chronicle.terminal[-1],
        "misplaced_costs": (row["batch_position"] < row["batch_size"] - 1) & (outcomes != 0),
        "zero_holds": row["action"] == NO_HOLD,
        "guarded": guarded,
        "guard_rows_in_window": in_window,
        "guard_rows_held": in_window & (row["action"] > NO_HOLD),
        "guard_rows_held_long": in_window & (row["action"] >= action_of(PAPER.reserve_s - 10.0)),
    }
    return {"rows": len(chronicle)} | {name: int(np.sum(flag)) for name, flag in flags.items()}
