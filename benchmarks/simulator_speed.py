"""Times the fast simulator on one core, on `city`. Exits with 1 below a million decisions a second.

The time includes copying the day, estimation, features, the actor, transforms and the ledger.
"""

import time
from statistics import median

import typer

from training.general.weights import read_weights
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch.bundle.store import read_bundle
from unbunch.network.store import load_network
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import EVENT_TYPES, Conditions, prepare_scenario

TARGET = 1e6
FEEDS = {"`ready` only": ("ready",), "all events": EVENT_TYPES}


def main(scenario: str = "city", model: str = "general", repeats: int = 100) -> None:
    stage, bundle = set_stage(prepare_scenario(load_network(scenario))), read_bundle(model)
    weights, rates = read_weights(bundle), []
    assert weights is not None, f"{model} cannot be compiled"
    print("| Feed | Decisions a day | Day | Decisions a second |\n|---|---|---|---|")
    for feed, events in FEEDS.items():
        day = stage_day(stage, draw_day(stage.scenario, 0, Conditions(events=events)))
        times_s = []
        for _ in range(repeats):
            started = time.perf_counter()
            simulation = Simulation(day).run_actor(weights, bundle.manifest.transforms)
            assert simulation.y_s > 0
            times_s.append(time.perf_counter() - started)
        decisions, day_s = simulation.clock.decisions, median(times_s)
        rates.append(decisions / day_s)
        print(f"| {feed} | {decisions:,} | {day_s * 1e3:.1f} ms | {rates[-1] / 1e6:.2f} million |")
    raise typer.Exit(0 if min(rates) >= TARGET else 1)


if __name__ == "__main__":
    typer.run(main)
