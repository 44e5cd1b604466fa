"""Compares `general` with each rule tuned for the network, on drawn networks that it never saw.

Exits with 1 unless its mean Y is lower than every rule's.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import typer

from training.general.distribution import draw_conditions, draw_network
from training.general.weights import read_weights
from training.simulator.simulation import Simulation
from training.simulator.stage import StagedDay, set_stage, stage_day
from training.tuning.search import RANGES, mean_y_s, search_rule
from unbunch.bundle.store import Bundle, read_bundle
from unbunch.core.rules import DEFAULT_RULES
from unbunch.core.transforms import PUBLISHED
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import prepare_scenario

TUNING_DAYS, DAYS = 24, 60


def compare(bundle: Bundle, seed: int) -> dict[str, float]:
    """Mean Y by model. A network keeps one kind of feed, and the rules are tuned for that too."""
    stage, conditions = set_stage(prepare_scenario(draw_network(seed))), draw_conditions(seed)

    def days(first: int, count: int) -> list[StagedDay]:
        seeds = range(first + DAYS * seed, first + DAYS * seed + count)
        return [stage_day(stage, draw_day(stage.scenario, s, conditions)) for s in seeds]

    tuning, fresh = days(TUNING_SEEDS, TUNING_DAYS), days(0, DAYS)
    y_s = {"none": mean_y_s(fresh, DEFAULT_RULES["none"])}
    for name in RANGES:
        y_s[name] = mean_y_s(fresh, search_rule(name, partial(mean_y_s, tuning)))
    weights, own = read_weights(bundle), bundle.manifest.transforms
    assert weights is not None, "this bundle cannot be compiled"
    settings = {
        "general": own,
        "general, no reserve": replace(own, reserve_s=0.0, parent_reserve_s=0.0),
        "general:raw": PUBLISHED["raw"],
    }
    for name, transforms in settings.items():
        runs = [Simulation(day).run_actor(weights, transforms) for day in fresh]
        y_s[name] = float(np.mean([run.y_s for run in runs]))
    return y_s


def main(model: str = "general", networks: int = 40, first_seed: int = 0) -> None:
    seeds = range(first_seed, first_seed + networks)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = list(pool.map(partial(compare, read_bundle(model)), seeds))
    y_s = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    print("| Model | Mean Y | From no control | Networks where `general` is lower |")
    print("|---|---|---|---|")
    for name, values in y_s.items():
        change, wins = np.mean(values / y_s["none"] - 1), np.sum(y_s["general"] < values)
        print(f"| `{name}` | {values.mean():,.1f} s | {change:+.2%} | {wins} of {networks} |")
    raise typer.Exit(0 if all(y_s["general"].mean() < y_s[name].mean() for name in RANGES) else 1)


if __name__ == "__main__":
    typer.run(main)
