"""Measures what stop embeddings add to `general`, on fresh drained days in the fast simulator."""

import numpy as np
import typer

from training.general import VOCABULARY_CACHE
from training.general.distribution import (
    draw_conditions,
    draw_embeddings,
    draw_network,
    with_even_demand,
)
from training.general.weights import read_weights
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch.arrays import Floats, Singles
from unbunch.bundle.store import read_bundle
from unbunch.embeddings.cache import find_cache, read_cache, stop_table
from unbunch.network.model import Network
from unbunch.network.store import load_network
from unbunch.results.statistics import estimate
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario


def main(model: str = "general", networks: int = 40, days: int = 30, first_seed: int = 100) -> None:
    bundle, vocabulary = read_bundle(model), read_cache(VOCABULARY_CACHE)
    weights, transforms = read_weights(bundle), bundle.manifest.transforms
    assert weights is not None, "this bundle cannot be compiled"

    def changes(network: Network, embeddings: Singles, conditions: Conditions, seed: int) -> Floats:
        """By day, and by whether the controller knows each stop's demand or assumes it even."""
        scenario, y_s = prepare_scenario(network), []
        stages = set_stage(scenario), set_stage(prepare_scenario(with_even_demand(network)))
        for day in (draw_day(scenario, seed + n, conditions) for n in range(days)):
            for staged in (stage_day(stage, day) for stage in stages):
                runs = (
                    Simulation(staged).run_actor(weights, transforms, stops)
                    for stops in (embeddings, None)
                )
                y_s.append([run.y_s for run in runs])
        return np.divide(*np.transpose(y_s)).reshape(days, 2) - 1

    drawn = []
    for seed in range(first_seed, first_seed + networks):
        network = draw_network(seed)
        roles = draw_embeddings(network, vocabulary, np.random.default_rng(seed))
        drawn.append(changes(network, roles, draw_conditions(seed), days * seed).mean(axis=0))
    rows = {f"{networks} drawn networks": np.array(drawn)}
    for name in ("city", "campus-a", "campus-b"):
        network = load_network(name)
        table = stop_table(network, find_cache(network, None, bundle.manifest.basis))
        rows[f"`{name}`"] = changes(network, table.vectors, Conditions(drained=True), first_seed)

    print("| Change in Y from embeddings | Demand known by stop | Demand assumed even |")
    print("|---|---|---|")
    for name, both in rows.items():
        found = map(estimate, both.T)
        print(f"| {name} |", *(f"{e.mean:+.2%} ({e.low:+.2%} to {e.high:+.2%}) |" for e in found))


if __name__ == "__main__":
    typer.run(main)
