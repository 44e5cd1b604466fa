"""Times a day in SUMO alone, and driven in this process by the bridge and a controller."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import typer

from sumo_bridge.building.files import write_scenario
from sumo_bridge.driving.session import Launch, libsumo, open_sumo
from sumo_bridge.episode import run_day
from unbunch import Controller, load_network
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import prepare_scenario

DRIVERS = {"Driven, with no events": None, "`none`": "none", "`general`": "general"}


class Timing(NamedTuple):
    """In CPU time."""

    total_s: float
    steps_s: float
    controller_s: float


class Stopwatch:
    """A function that adds up the CPU time of its calls."""

    def __init__(self, function: Callable[..., Any] | None) -> None:
        self.function, self.total_s = function, 0.0

    def __call__(self, *arguments: Any) -> Any:
        began_s = time.process_time()
        result = self.function(*arguments)
        self.total_s += time.process_time() - began_s
        return result


def timed(run: Callable[[Stopwatch | None], object], controller: Controller | None) -> Timing:
    steps, advise = Stopwatch(libsumo.simulationStep), Stopwatch(controller and controller.handle)
    whole = Stopwatch(run)
    with patch.object(libsumo, "simulationStep", steps):
        whole(advise if controller else None)
    return Timing(whole.total_s, steps.total_s, advise.total_s)


def run_bare(config: Path) -> None:
    with open_sumo(config, Launch()) as sumo:
        sumo.simulationStep(sumo.simulation.getEndTime())


def main(scenario: str = "city", repeats: int = 3) -> None:
    network = load_network(scenario)
    day, rounds = draw_day(prepare_scenario(network), TUNING_SEEDS), []
    with TemporaryDirectory() as folder:
        config = write_scenario(day, Path(folder))
        for _ in range(repeats):  # In rounds, so that a slow spell falls on all alike.
            rounds.append([timed(lambda _: run_bare(config), None)])
            for model in DRIVERS.values():
                rounds[-1].append(
                    timed(partial(run_day, day), model and Controller(network, model))
                )
    timings = [median_low(own) for own in zip(*rounds, strict=True)]
    bare_s = timings[0].total_s
    print(
        "| Run | SUMO's steps | Bridge and loading | Controller | All | × bare | Less controller |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, (total_s, steps_s, controller_s) in zip(["Bare", *DRIVERS], timings, strict=True):
        parts_s = steps_s, total_s - steps_s - controller_s, controller_s, total_s
        cells = [f"{part_s:.1f} s" for part_s in parts_s]
        cells += [f"{part_s / bare_s:.2f}" for part_s in (total_s, total_s - controller_s)]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    typer.run(main)
