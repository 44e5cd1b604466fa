"""Measures the change in Y when only some buses report: fast simulator, drained demand."""

import numpy as np
import typer

from training.evaluation.fast import run_fast
from training.simulator.stage import set_stage, stage_day
from unbunch import load_network
from unbunch.policies import load_policy
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario

SHARES = (0.1, 0.25, 0.5, 0.9, 1.0)


def main(networks: list[str], model: str = "general", days: int = 30, first_seed: int = 1) -> None:
    print("| Network | Model |", *(f"{share:.0%} |" for share in SHARES))
    print("|---" * (2 + len(SHARES)) + "|")
    for name in networks:
        scenario = prepare_scenario(network := load_network(name))
        stage, models = set_stage(scenario), ("none", model, "welfare")
        policies = [load_policy(each, network) for each in models]
        y_s = np.zeros((len(models), len(SHARES)))
        for seed in range(first_seed, first_seed + days):
            for column, share in enumerate(SHARES):
                day = draw_day(scenario, seed, Conditions(drained=True, reporting=share))
                staged = stage_day(stage, day, whole_seconds=True)
                for row, policy in enumerate(policies):
                    if row or not column:  # With no control, it matters not who reports.
                        ledger = run_fast(staged, policy).ledger
                        y_s[row, column] += ledger.y_s(scenario.end_s, network.holding.wait_weight)
        for each, row in zip(models[1:], y_s[1:] / y_s[0, 0] - 1, strict=True):
            print(f"| {network.name} | `{each}` |", *(f"{x:+.2%} |" for x in row), flush=True)


if __name__ == "__main__":
    typer.run(main)
