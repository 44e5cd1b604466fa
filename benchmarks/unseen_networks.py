"""Compares `general` with each rule tuned for the network, on networks that it never saw.

They are drawn, each with its own operating rules and feed, or else are agencies' GTFS feeds under
the `street` rules.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from training.general.distribution import draw_conditions, draw_network, draw_rules
from training.general.weights import compiled_actor
from training.simulator.simulation import Simulation
from training.simulator.stage import StagedDay, set_stage, stage_day
from training.tuning.search import RANGES, mean_objective_s, search_rule
from unbunch import import_gtfs
from unbunch.core.rules import DEFAULT_RULES
from unbunch.dispatch.limits_file import STREET
from unbunch.policies import load_policy
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import Conditions, Scenario, prepare_scenario


def compare(
    model: str, scenario: Scenario, conditions: Conditions, first: int, tuning: int, fresh: int
) -> dict[str, float]:
    """The mean objective by model, over `fresh` days. The rules are tuned on like days."""
    stage = set_stage(scenario)

    def draw(seed: int, count: int) -> list[StagedDay]:
        return [stage_day(stage, draw_day(scenario, seed + n, conditions)) for n in range(count)]

    tuning_days, days = draw(TUNING_SEEDS + first, tuning), draw(first, fresh)
    scores_s = {"none": mean_objective_s(days, DEFAULT_RULES["none"])}
    for name in RANGES:
        scores_s[name] = mean_objective_s(days, search_rule(name, tuning_days)[0][0])
    scores_s["best rule"] = min(scores_s[name] for name in RANGES)
    actor = compiled_actor(load_policy(model, scenario.network))
    scores_s[model] = float(
        np.mean([Simulation(day).run_actor(*actor).objective_s for day in days])
    )
    return scores_s


def main(
    model: str = "general",
    networks: int = 40,
    first_seed: int = 0,
    tuning_days: int = 12,
    days: int = 60,
    feed: Annotated[list[Path] | None, typer.Option(help="In place of drawn networks.")] = None,
) -> None:
    if feed:
        print(f"| Feed | Objective with no control | Best rule | `{model}` |\n|---|---|---|---|")
        for path in feed:
            scenario = prepare_scenario(import_gtfs(path), STREET)
            row = compare(model, scenario, Conditions(drained=True), first_seed, tuning_days, days)
            best, change = (
                min(RANGES, key=row.get),
                {k: v / row["none"] - 1 for k, v in row.items()},
            )
            print(
                f"| {scenario.network.name} | {row['none']:,.0f} s "
                f"| `{best}` {change[best]:+.2%} | {change[model]:+.2%} |",
                flush=True,
            )
        return
    rows = []
    for seed in range(first_seed, first_seed + networks):
        scenario = prepare_scenario(draw_network(seed), draw_rules(seed))
        rows.append(compare(model, scenario, draw_conditions(seed), days * seed, tuning_days, days))
        typer.echo(
            f"{seed}: { {name: round(scores_s, 1) for name, scores_s in rows[-1].items()} }",
            err=True,
        )
    scores_s = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    print(f"| Model | From no control | Networks where `{model}` is lower |\n|---|---|---|")
    for name, values in scores_s.items():
        change, wins = np.mean(values / scores_s["none"] - 1), np.sum(scores_s[model] < values)
        print(f"| `{name}` | {change:+.2%} | {wins} of {networks} |")


if __name__ == "__main__":
    typer.run(main)
