"""Chooses the days to run: blocks of seeds, each at every demand level."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from unbunch.errors import UnbunchError
from unbunch.scenarios.options import DEMAND_LEVELS
from unbunch.scenarios.scenario import Conditions
from unbunch.scenarios.seeds import TUNING_SEEDS


class Cell(NamedTuple):
    """One block at one demand level: a day that every model meets alike."""

    seed: int
    conditions: Conditions


def demand_levels(conditions: Conditions, demands: Sequence[float] | None) -> list[Conditions]:
    return [replace(conditions, demand=demand) for demand in sorted(set(demands or DEMAND_LEVELS))]


def block_cells(first_seed: int, blocks: int, levels: Sequence[Conditions]) -> list[Cell]:
    return [Cell(first_seed + block, level) for block in range(blocks) for level in levels]


def tuning_cells(days: int, levels: Sequence[Conditions]) -> list[Cell]:
    """Where days are dear, each has a seed of its own and the demand levels take turns."""
    return [Cell(TUNING_SEEDS + day, levels[day % len(levels)]) for day in range(days)]


def require_fresh(cells: Sequence[Cell]) -> None:
    if (seed := max(cell.seed for cell in cells)) >= TUNING_SEEDS:
        raise UnbunchError(
            f"seed {seed} may have shaped the models, as may any from {TUNING_SEEDS} up: "
            "confirm on lower seeds, or mark this run with --trial"
        )
