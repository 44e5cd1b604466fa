"""Runs one day under one behaviour policy, and records its decisions with their costs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from training.evaluation.specs import Simulator
from training.offline.process import Batch, DecisionProcess
from training.offline.trajectory import Trajectory, context_of
from unbunch.bundle.batch import ACTION, action_of
from unbunch.control.decisions import Advisor
from unbunch.core.advice import advise
from unbunch.core.observation import Observation
from unbunch.core.rules import DAGANZO, DEFAULT_RULES, TWO_WAY, WELFARE, Rule, rule_hold_s
from unbunch.core.transforms import RAW
from unbunch.errors import TrainingError
from unbunch.results.trace import Ledger
from unbunch.scenarios.day import Day

Behaviour = Callable[[Observation, np.random.Generator], float]
"""Gives a hold in seconds. The eight kinds are published; their constants are ours."""


def _by_rule(rule: Rule, observation: Observation, random: np.random.Generator) -> float:
    return rule_hold_s(rule, observation)


def _at_random(
    chance: float, skew: float, observation: Observation, random: np.random.Generator
) -> float:
    """Holds with a fixed chance, for a share of the longest hold drawn from Beta(1, `skew`)."""
    return observation.max_hold_s * random.beta(1.0, skew) if random.random() < chance else 0.0


BEHAVIOURS: dict[str, Behaviour] = {
    "no-hold": partial(_by_rule, DEFAULT_RULES["none"]),
    "random-short": partial(_at_random, 0.35, 4.0),
    "random-long": partial(_at_random, 0.1, 1.0),
    "forward-gentle": partial(_by_rule, Rule(DAGANZO, gain=0.1, slack_s=-10.0)),
    "forward-firm": partial(_by_rule, Rule(DAGANZO, gain=0.3, slack_s=-20.0)),
    "two-way-gentle": partial(_by_rule, Rule(TWO_WAY, gain=0.25, threshold_s=15.0)),
    "two-way-firm": partial(_by_rule, Rule(TWO_WAY, gain=0.5, threshold_s=15.0)),
    "welfare": partial(_by_rule, Rule(WELFARE, gain=1.0, downstream_share=0.25)),
}


@dataclass(frozen=True)
class Account:
    """An episode's totals: Y = (`opening_cost_s` + the decisions' costs) / `riders`."""

    riders: int
    opening_cost_s: float
    """Before the first decision."""
    y_s: float
    """From the ledger itself."""
    teleports: int


def record_day(day: Day, behaviour: str, simulator: Simulator) -> tuple[Trajectory, Account]:
    batches: list[Batch] = []
    contexts: list[list[float]] = []
    level = round(100 * day.conditions.demand)
    random = np.random.default_rng([day.seed, level, *behaviour.encode()])

    def decide(batch: Batch) -> None:
        for row, (obs, limits), bus in zip(
            batch.rows, batch.questions, batch.vehicles, strict=True
        ):
            proposal_s = BEHAVIOURS[behaviour](obs, random)
            row[ACTION] = action_of(advise(limits, RAW, obs, proposal_s).hold_s)
            contexts.append(context_of(obs, bus))
        batches.append(batch)

    ledger, teleports = _simulate(day, DecisionProcess(day, decide).handle, simulator)
    if not batches:
        raise TrainingError(f"no bus of {day.scenario.network.name!r} asks for a decision")
    end_s, wait_weight = day.scenario.end_s, day.scenario.network.holding.wait_weight
    rows = np.concatenate([batch.rows for batch in batches])
    times_s = np.array([*(batch.time_s for batch in batches for _ in batch.rows), end_s])
    costs_s = ledger.cost_curve_s(times_s, wait_weight)
    terminal = np.arange(len(rows)) == len(rows) - 1
    y_s = ledger.y_s(end_s, wait_weight)
    account = Account(ledger.started(end_s), float(costs_s[0]), y_s, teleports)
    context = np.array(contexts, np.float32)
    return Trajectory(rows, np.diff(costs_s), np.diff(times_s), terminal, context), account


def _simulate(day: Day, advisor: Advisor, simulator: Simulator) -> tuple[Ledger, int]:
    # Each simulator has an extra of its own, so only the one that is used is imported.
    if simulator is Simulator.SUMO:
        from sumo_bridge.episode import run_day

        run = run_day(day, advisor)
        return run.trace.ledger, run.teleports
    from training.simulator.simulation import Simulation
    from training.simulator.stage import set_stage, stage_day

    staged = stage_day(set_stage(day.scenario), day, whole_seconds=True)
    return Simulation(staged).run_feed(advisor).ledger, 0
