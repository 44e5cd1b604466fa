"""Times the IQL update on one core, on a day of `city` recorded in the fast simulator."""

import time
from statistics import median

import torch
import typer

from training.evaluation.specs import Simulator
from training.h2o.learner import Iql
from training.h2o.networks import Agent, scales_of
from training.h2o.settings import PRESETS, TripSettings
from training.h2o.trips import episode_trips, feature_inputs
from training.offline.process import published_conditions
from training.offline.recording import BEHAVIOURS, record_day
from unbunch.network.store import load_network
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import prepare_scenario


def main(scenario: str = "city", updates: int = 300) -> None:
    torch.set_num_threads(1)  # As in training.
    prepared = prepare_scenario(load_network(scenario))
    day = draw_day(prepared, TUNING_SEEDS, published_conditions(1.0))
    offline, _ = record_day(day, list(BEHAVIOURS)[-1], Simulator.FAST)
    print("| Preset | Batch | Width | Update | Updates a second |\n|---|--:|--:|--:|--:|")
    for preset, settings in PRESETS.items():
        if isinstance(settings, TripSettings):
            trips = episode_trips(offline, prepared, settings)
            iql = Iql(Agent(feature_inputs(prepared), settings), trips, settings)
        else:
            iql = Iql(Agent(scales_of(prepared), settings), offline, settings)
        times_s = []
        for step in range(1, updates + 1):
            began_s = time.process_time()
            iql.update(step)
            times_s.append(time.process_time() - began_s)
        update_s = median(times_s)
        print(
            f"| `{preset}` | {settings.critic_batch} | {settings.width} "
            f"| {update_s * 1e3:.1f} ms | {1 / update_s:.0f} |"
        )


if __name__ == "__main__":
    typer.run(main)
