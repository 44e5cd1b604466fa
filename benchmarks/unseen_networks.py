"""Compares `general` with each rule tuned for the network, on networks that it never saw.

They are drawn, each with its own operating rules and feed, or else are agencies' GTFS feeds under
the `street` rules. Every route has the priority `balanced`. Run it again to resume.
"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from training.general.distribution import draw_conditions, draw_network, draw_rules
from training.general.weights import compiled_actor
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from training.tuning.search import RANGES, search_rule
from unbunch import import_gtfs
from unbunch.core.rules import DEFAULT_RULES, Rule
from unbunch.core.tables import BALANCED
from unbunch.dispatch.limits_file import STREET
from unbunch.files import write_atomically
from unbunch.policies import load_policy
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import Conditions, Scenario, prepare_scenario

BEST = "best rule"


class Study:
    def __init__(self, scenario: Scenario, conditions: Conditions, first_seed: int) -> None:
        self.stage, self.conditions, self.first_seed = set_stage(scenario), conditions, first_seed

    def days(self, first_seed: int, count: int) -> list:
        seeds = range(first_seed, first_seed + count)
        return [
            stage_day(self.stage, draw_day(self.stage.scenario, s, self.conditions)) for s in seeds
        ]

    def tuned(self, count: int, folder: Path) -> dict[str, Rule]:
        path = folder / f"{self.stage.scenario.network.name}-{self.first_seed}-{count}.json"
        if not path.exists():
            days = self.days(TUNING_SEEDS + self.first_seed, count)
            found = {name: asdict(search_rule(name, days)[0][0]) for name in RANGES}
            write_atomically(path, json.dumps(found).encode())
        return {name: Rule(**rule) for name, rule in json.loads(path.read_text()).items()}

    def compare(self, model: str, rules: dict[str, Rule], count: int) -> dict[str, np.ndarray]:
        """By model: the change from no control in the objective and in Y, over fresh days."""
        days = self.days(self.first_seed, count)
        actor = compiled_actor(load_policy(model, self.stage.scenario.network))

        def means_s(run, *policy) -> np.ndarray:
            ended = [run(Simulation(day), *policy) for day in days]
            return np.mean([(each.objective_s, each.y_s) for each in ended], axis=0)

        unheld_s = means_s(Simulation.run_rule, DEFAULT_RULES["none"])
        found = {name: means_s(Simulation.run_rule, rule) for name, rule in rules.items()}
        found[BEST] = min(found.values(), key=lambda each: each[0])
        found[model] = means_s(Simulation.run_actor, *actor)
        return {name: each / unheld_s - 1 for name, each in found.items()}


def main(
    model: str = "general",
    networks: int = 60,
    first_seed: int = 200,
    tuning_days: int = 18,
    days: Annotated[int, typer.Option(help="With 0, the rules are only tuned.")] = 50,
    feed: Annotated[list[Path] | None, typer.Option(help="In place of drawn networks.")] = None,
    out: Annotated[Path, typer.Option(help="Keeps the tuned rules.")] = Path("runs/unseen"),
) -> None:
    out.mkdir(parents=True, exist_ok=True)
    drawn = (
        Study(
            prepare_scenario(draw_network(n), draw_rules(n, BALANCED)), draw_conditions(n), 100 * n
        )
        for n in range(first_seed, first_seed + networks)
    )
    real = (
        Study(prepare_scenario(import_gtfs(path), STREET), Conditions(drained=True), first_seed)
        for path in feed or ()
    )
    rows = []
    for study in real if feed else drawn:
        rules, name = study.tuned(tuning_days, out), study.stage.scenario.network.name
        if days:
            rows.append(row := study.compare(model, rules, days))
            changes = (f"{who} {row[who][0]:+.2%}, Y {row[who][1]:+.2%}" for who in (BEST, model))
            typer.echo(f"{name}: {'; '.join(changes)}", err=True)
    if rows:
        changes = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        print(f"| Model | Objective | Y | Worst Y | `{model}` is lower on |\n" + "|---" * 5 + "|")
        for name, (objective, y) in ((name, each.T) for name, each in changes.items()):
            wins = np.sum(changes[model][:, 0] < objective)
            cells = " | ".join(f"{each:+.2%}" for each in (objective.mean(), y.mean(), y.max()))
            print(f"| `{name}` | {cells} | {wins} |")


if __name__ == "__main__":
    typer.run(main)
