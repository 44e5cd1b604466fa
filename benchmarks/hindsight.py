"""Measures the share that models win of the gain from a search of all holds in hindsight.

The days are drained, in the fast simulator, with `ready` events. On `city` each takes minutes.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import typer

from training.audit.calibration import Calibration
from training.evaluation.episodes import demand_levels
from training.evaluation.fast import run_fast, staged_day
from training.evaluation.specs import EpisodeSpec, hash_network, scenario_of
from training.hindsight import search_holds
from unbunch.network.store import load_network
from unbunch.policies import RulePolicy, load_policy
from unbunch.results.measures import measure
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions


def main(scenario: str, models: list[str], days: int = 3, first_seed: int = 1) -> None:
    network = load_network(scenario)
    hashed, rule = hash_network(network), load_policy("welfare", network)
    assert isinstance(rule, RulePolicy)
    prepared, names = scenario_of(hashed), ["none", "welfare", *models]
    levels = demand_levels(Conditions(drained=True, events=("ready",)), None)
    specs = [EpisodeSpec(first_seed + day, levels[day % len(levels)]) for day in range(days)]
    staged = [staged_day(hashed, draw_day(prepared, *spec), Calibration()) for spec in specs]
    y_s = {}
    for name in names:
        traces = (run_fast(day, load_policy(name, network)) for day in staged)
        y_s[name] = np.mean([measure(prepared, trace).y_s for trace in traces])
    with ThreadPoolExecutor() as pool:
        plans = pool.map(lambda day: search_holds(day, rule.rule), staged)
        y_s["search"] = np.mean([plan.y_s for plan in plans])

    print("| Model | Y (s) | From no control | Share of the search's gain |\n|---|---|---|---|")
    for name, mean_s in y_s.items():
        share = (y_s["none"] - mean_s) / (y_s["none"] - y_s["search"])
        print(f"| `{name}` | {mean_s:,.1f} | {mean_s / y_s['none'] - 1:+.2%} | {share:.0%} |")


if __name__ == "__main__":
    typer.run(main)
