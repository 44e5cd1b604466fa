"""Measures how often an actor's calibration, reserve and embeddings act, and what each is worth.

Each part is taken out in turn, on fresh days in the fast simulator.
"""

from dataclasses import replace

import numpy as np
import typer

from training.audit.calibration import Calibration
from training.evaluation.episodes import block_specs, demand_levels
from training.evaluation.fast import run_fast, staged_day
from training.evaluation.specs import hash_network, scenario_of
from training.simulator.simulation import Simulation
from training.simulator.stage import StagedDay
from unbunch.core.observation import Observation
from unbunch.core.tables import Limits
from unbunch.embeddings.cache import stop_table
from unbunch.network.model import Network
from unbunch.network.store import load_network
from unbunch.policies import ActorPolicy, Question, load_policy
from unbunch.results.statistics import estimate
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions

NOTICED_S = 1.0
"""A part acts where it changes the hold by at least this."""


def without_each(policy: ActorPolicy, network: Network) -> dict[str, ActorPolicy]:
    own = policy.transforms
    return {
        "Calibration": replace(policy, transforms=replace(own, floor_share=1.0)),
        "Reserve": replace(policy, transforms=replace(own, reserve_s=0.0, parent_reserve_s=0.0)),
        "Embeddings": replace(policy, stops=stop_table(network, None)),
    }


def holds_s(policy: ActorPolicy, met: list[Observation]) -> list[float]:
    answers = policy.answer([Question(obs, Limits()) for obs in met])
    return [answer.advice.hold_s for answer in answers]


def observations(day: StagedDay, policy: ActorPolicy) -> list[Observation]:
    simulation, hold_s, met = Simulation(day), 0.0, []
    while seen := simulation.ask(hold_s):
        met.append(seen)
        hold_s = holds_s(policy, [seen])[0]
    return met


def main(scenario: str, model: str, blocks: int = 30, first_seed: int = 201) -> None:
    network = load_network(scenario)
    hashed, policy = hash_network(network), load_policy(model, network)
    assert isinstance(policy, ActorPolicy), "a rule bypasses transforms"
    prepared, others = scenario_of(hashed), without_each(policy, network)

    def stage(seed: int, conditions: Conditions) -> StagedDay:
        return staged_day(hashed, draw_day(prepared, seed, conditions), Calibration())

    def changes(drained: bool) -> np.ndarray:
        """By part and block: Y with the part over Y without it, less 1."""
        levels, y_s = demand_levels(Conditions(drained=drained), None), []
        for spec in block_specs(first_seed, blocks, levels):
            day = stage(*spec)
            ledgers = (run_fast(day, each).ledger for each in (policy, *others.values()))
            y_s.append([one.y_s(prepared.end_s, network.holding.wait_weight) for one in ledgers])
        whole, *lacking = np.reshape(y_s, (blocks, len(levels), -1)).mean(axis=1).T
        return whole / np.array(lacking) - 1

    met = observations(stage(first_seed, Conditions()), policy)
    given_s = [holds_s(each, met) for each in (policy, *others.values())]
    acts = (abs(np.subtract(given_s[1:], given_s[0])) >= NOTICED_S).mean(axis=1)
    print("| Part | Answers that it changes | Change in Y | With drained demand |")
    print("|---|---|---|---|")
    for name, share, *both in zip(others, acts, changes(False), changes(True), strict=True):
        specs = (f"{e.mean:+.2%} ({e.low:+.2%} to {e.high:+.2%}) |" for e in map(estimate, both))
        print(f"| {name} | {share:.1%} |", *specs)


if __name__ == "__main__":
    typer.run(main)
