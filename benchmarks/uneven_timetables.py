"""Looks for harm on drawn timetables with branches, short trips, long gaps and drivers' duties.

Each model runs as shipped, with no limits file and under `street`. A timetable is *harmed* if Y
is over 0.5% above no control's, beyond the standard error. Exits with 1 if any is.
"""

import numpy as np
import typer

from training.general.distribution import draw_network, with_duties
from training.general.weights import compiled_actor
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch.core.rules import DEFAULT_RULES
from unbunch.dispatch.limits_file import STREET
from unbunch.policies import load_policy
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario

HARM = 0.005
SHAPES = ("branch", "short turns", "branch", "line")


def changes(model: str, seed: int, rules, days: int) -> dict[str, tuple[float, float]]:
    """By model: the mean change in Y, and its standard error."""
    network = draw_network(seed, SHAPES[seed % len(SHAPES)])
    if seed % 3 == 0 and network.trips[0].block_id:
        network = with_duties(network, np.random.default_rng(seed))
    stage, y_s = set_stage(prepare_scenario(network, rules)), []
    actor = compiled_actor(load_policy(model, network))
    for number in range(days):
        day = draw_day(stage.scenario, 100 * seed + number, Conditions(drained=True))
        staged = stage_day(stage, day)
        runs = [Simulation(staged).run_rule(DEFAULT_RULES[name]) for name in ("none", "welfare")]
        y_s.append([each.y_s for each in (*runs, Simulation(staged).run_actor(*actor))])
    unheld_s, *held_s = np.transpose(y_s)
    shares = (np.array(held_s) - unheld_s) / unheld_s.mean()
    errors = shares.std(axis=1, ddof=1) / np.sqrt(days)
    return dict(zip(("welfare", model), zip(shares.mean(axis=1), errors, strict=True), strict=True))


def main(model: str = "general", networks: int = 60, first_seed: int = 400, days: int = 30) -> None:
    print("| Rules | Model | Mean change in Y | Worst | Harmed |\n" + "|---" * 5 + "|")
    harmed = 0
    for title, rules in (("None", None), ("`street`", STREET)):
        seeds = range(first_seed, first_seed + networks)
        rows = [changes(model, seed, rules, days) for seed in seeds]
        for name in rows[0]:
            mean, error = np.transpose([row[name] for row in rows])
            hurt = [seed for seed, beyond in zip(seeds, mean - error, strict=True) if beyond > HARM]
            harmed += len(hurt)
            worst = f"{mean.max():+.2%} ± {error[mean.argmax()]:.2%}"
            print(
                f"| {title} | `{name}` | {mean.mean():+.2%} | {worst} | {hurt or 'None'} |",
                flush=True,
            )
    raise typer.Exit(bool(harmed))


if __name__ == "__main__":
    typer.run(main)
