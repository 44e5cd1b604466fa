"""Times the fast simulator on one core, on `city`.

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
from unbunch.scenarios.scenario import Conditions, prepare_scenario

FEEDS = {
    "None: buses and riders alone": Conditions(event_loss=1.0),
    "`ready` only": Conditions(events=("ready",)),
    "All events": Conditions(),
}


def main(scenario: str = "city", model: str = "general", repeats: int = 200) -> None:
    stage, bundle = set_stage(prepare_scenario(load_network(scenario))), read_bundle(model)
    weights = read_weights(bundle)
    assert weights is not None, f"{model} cannot be compiled"
    print("| Feed | Decisions a day | Day | Decisions a second |\n|---|---|---|---|")
    for feed, conditions in FEEDS.items():
        day = stage_day(stage, draw_day(stage.scenario, 0, conditions))
        times_s = []
        for _ in range(repeats):
            started = time.process_time()
            simulation = Simulation(day).run_actor(weights, bundle.manifest.transforms)
            assert simulation.y_s > 0
            times_s.append(time.process_time() - started)
        decisions, day_s = simulation.clock.decisions, median(times_s)
        millions = decisions / day_s / 1e6
        print(f"| {feed} | {decisions:,} | {day_s * 1e3:.1f} ms | {millions:.2f} million |")


if __name__ == "__main__":
    typer.run(main)
